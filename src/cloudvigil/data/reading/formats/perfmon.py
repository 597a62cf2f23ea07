"""Windows Performance Monitor's CSV and TSV logs, as perfmon, relog and typeperf write them."""

import re

import pandas as pd

from cloudvigil.data.reading.keys import read_times, without_untimed_ends
from cloudvigil.data.reading.numbers import find_decimal, parse_numbers
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import UNNAMED, Part

_CORNER = re.compile(r"\(PDH-[CT]SV [\d.]+\)(?:.*\((?P<minutes_behind>[-+]?\d+)\)$)?")
_COUNTER = re.compile(r"(?:\\\\(?P<host>[^\\]+))?\\(?P<counter>.+\\.+)")


def recognises(names: list[str]) -> bool:
    """Whether the time is headed as in `(PDH-CSV 4.0) (Tokyo Standard Time)(-540)`."""
    return any(map(_CORNER.match, names))


def read_table(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> list[Part]:
    r"""A part for each host, with metrics such as `Processor(_Total)\% Processor Time`."""
    notes.say("Read as a Windows performance log")
    corner, zone = next(filter(_CORNER.match, table.columns)), None
    # The dates are month first in every locale.
    options = options.model_copy(update={"time": corner, "date_order": options.date_order or "mdy"})
    if (match := _CORNER.match(corner)) and match["minutes_behind"]:
        ahead = -int(match["minutes_behind"])
        zone = f"UTC{'-' if ahead < 0 else '+'}{abs(ahead) // 60:02}:{abs(ahead) % 60:02}"
    table = without_untimed_ends(table, options, notes)
    time = read_times(table.pop(corner), options, notes, zone=zone)
    counters = [match for name in table if (match := _COUNTER.fullmatch(name))]
    notes.left_out(table.columns.drop([match[0] for match in counters]))
    decimal = options.decimal or find_decimal(table[match[0]] for match in counters) or "point"
    hosts: dict[str, Part] = {}
    for match in counters:
        host = match["host"] or UNNAMED
        part = hosts.setdefault(host.casefold(), Part((host,), time, {}))
        part.metrics[match["counter"]] = parse_numbers(table[match[0]], decimal, notes)
    return list(hosts.values())
