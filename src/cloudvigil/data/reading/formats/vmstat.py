"""vmstat's report: columns aligned with spaces, under two header lines that come again."""

import re

import pandas as pd

from cloudvigil.core.errors import InputError
from cloudvigil.data.reading.keys import read_times
from cloudvigil.data.reading.numbers import parse_numbers
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import UNNAMED, Part

HEADER = re.compile(r"^.*?(?<!\S)r\s+b\s+(?:w\s+)?(?:swpd|avm|swap)\s+free?\b.*\bid\b.*", re.M)

_GROUPS = re.compile(r"-+memory-+|\bmemory +page\b")


def read_text(text: str, options: ReadOptions, notes: Notes) -> list[Part]:
    """A part for each header. The time is `vmstat -t`'s, or one put before each line."""
    notes.say("Read as vmstat's output, whose first row holds averages since the machine started")
    sections: dict[tuple[str, ...], list[list[str]]] = {}
    above, first, *later = HEADER.split(text)
    # The end of a longer log starts with rows, whose header comes later.
    for header, body in zip(HEADER.findall(text), [above + first, *later], strict=True):
        words = header.split()
        rows = [
            line.split() for line in body.split("\n") if line.strip() and not _GROUPS.search(line)
        ]
        start = words.index("r")
        sections.setdefault(("",) * start + tuple(words[start:]), []).extend(rows)
    return [part for words, rows in sections.items() for part in _part(words, rows, options, notes)]


def _part(
    header: tuple[str, ...], rows: list[list[str]], options: ReadOptions, notes: Notes
) -> list[Part]:
    start = header.count("")
    # With -t, the last word is the zone, over a date and a time.
    zone = None if header[-1].islower() else header[-1]
    names = [
        f"{name}.{place}" if name in header[start : start + place] else name
        for place, name in enumerate(header[start : -1 if zone else None])
    ]
    width = start + len(names) + 2 * bool(zone)
    uneven = [row for row in rows if len(row) != width]
    if len(uneven) > max(3, len(rows) / 2):
        raise InputError(f"the line {' '.join(uneven[0])!r:.80} does not fit vmstat's header")
    notes.warnings += [
        f"left out a line that is no row: {' '.join(row)!r:.80}" for row in uneven[:3]
    ]
    notes.count("Lines that are no rows, left out", len(uneven))
    if not (rows := [row for row in rows if len(row) == width]):
        return []
    table = pd.DataFrame(
        [row[start : start + len(names)] for row in rows], columns=names, dtype="str"
    )
    time = None
    if zone or start:
        stamps = pd.Series(
            [" ".join(row[-2:] if zone else row[:start]) for row in rows], name="timestamp"
        )
        time = read_times(stamps.str.strip("[]"), options, notes, zone=zone)
    else:
        notes.say("No time column: the rows are taken to be in order (vmstat -t adds one)")
    return [Part((UNNAMED,), time, {n: parse_numbers(table[n], "point", notes) for n in names})]
