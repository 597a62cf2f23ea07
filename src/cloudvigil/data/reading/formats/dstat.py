"""The CSV of dstat, dool and pcp-dstat: for each run, a few lines about it and two header rows."""

import re

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.columns import holds_numbers
from cloudvigil.data.reading.delimited import read_section, split_line, warn_of_rows_above
from cloudvigil.data.reading.keys import read_times
from cloudvigil.data.reading.numbers import find_decimal, parse_numbers
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import UNNAMED, Part

HEADER = re.compile(
    r'^"?Host:"?(?P<delimiter>[,;\t]) ?"?(?P<host>[^",;\t]*).*\s+'
    r'"?Cmdline:.*Date:"?[,;\t] ?"?(?P<date>[^",;\t\r\n]*).*',
    re.M,
)

_TITLE = re.compile(r'^"?(?:(?:pcp-)?d(?:stat|ool) .*CSV output|Author:).*', re.M | re.I)
_TIME_COLUMNS = ("epoch", "time", "date/time")
# dstat writes 14-03 09:00:00, and dool Mar-14 09:00:00.
_WITHOUT_YEAR = r"^(\d\d-\d\d|[A-Z][a-z]{2}-\d\d) (.+)"


def read_text(text: str, options: ReadOptions, notes: Notes) -> list[Part]:
    """A part for each run, with metrics such as `memory usage used`."""
    notes.say("Read as dstat's output")
    runs = list(HEADER.finditer(text := _TITLE.sub("", text)))
    warn_of_rows_above(text[: runs[0].start()], notes)
    parts = []
    for run, end in zip(runs, [*(later.start() for later in runs[1:]), None], strict=True):
        delimiter = run["delimiter"]
        lines = [line for line in text[run.end() : end].split("\n") if line.strip(f' "{delimiter}')]
        if len(lines) < 3:
            continue
        names = _names(*(split_line(line, delimiter) for line in lines[:2]))
        # Some versions end each row in a comma.
        rows = [
            line.removesuffix(delimiter) if line.count(delimiter) == len(names) else line
            for line in lines[2:]
            if line not in lines[:2]
        ]
        table = read_section("\n".join(rows), names, delimiter, notes)
        if len(table):
            parts.append(_part(table, run["host"].strip(), run["date"].strip(), options, notes))
    return parts


def _names(groups: list[str], columns: list[str]) -> list[str]:
    """Each column's group, which is written only above its first column, and its own name."""
    while columns and not columns[-1] and not "".join(groups[len(columns) - 1 :]):
        columns.pop()
    names, group = [], ""
    for place, column in enumerate(columns):
        group = "".join(groups[place : place + 1]) or group
        if column in _TIME_COLUMNS or ":" in column or column == group:
            names.append(column.replace(":", " "))
        else:
            names.append(f"{group} {column}".strip())
    return names


def _part(table: pd.DataFrame, host: str, date: str, options: ReadOptions, notes: Notes) -> Part:
    stamps = [table.pop(name) for name in _TIME_COLUMNS if name in table]
    if not stamps:
        notes.say("No time column: the rows are taken to be in order (dstat -t adds one)")
    time = _times(stamps[0], date, options, notes) if stamps else None
    # Such as the name of the most expensive process.
    texts = {name: np.asarray(table.pop(name)) for name in table if not holds_numbers(table[name])}
    decimal = options.decimal or find_decimal(table[name] for name in table) or "point"
    metrics = {name: parse_numbers(table[name], decimal, notes) for name in table}
    return Part((host or UNNAMED,), time, metrics, annotations=texts)


def _times(stamps: pd.Series, date: str, options: ReadOptions, notes: Notes) -> Array:
    """The times, in the zone and from the year of the run's `Date:`."""
    started = re.search(r"(\d{4}) [\d:]+ ?(\S*)$", date)
    if not started:
        raise InputError(f"cannot read the Date: {date!r}")
    parts = stamps.str.extract(_WITHOUT_YEAR)
    if parts[0].notna().all():
        layout = "%d-%m %Y" if stamps.iloc[0][0].isdigit() else "%b-%d %Y"
        days = pd.to_datetime(parts[0] + " 2000", format=layout)  # a leap year
        in_january = re.search(r"\bDec\b", date) and days.iloc[0].month == 1
        years = int(started[1]) + bool(in_january) + (days.dt.month.diff() < 0).cumsum()
        stamps = (years.astype("str") + days.dt.strftime("-%m-%d ") + parts[1]).rename(stamps.name)
    return read_times(stamps, options, notes, zone=started[2] or None)
