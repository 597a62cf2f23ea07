"""Finding what keys a table's rows: the time, the VM, and any column that tells series apart."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.errors import InputError, listed, option, suggest
from cloudvigil.core.tables.columns import (
    ENTITY_NAMES,
    TARGET_NAME,
    find_time,
    holds_numbers,
    holds_small_numbers,
    is_feature,
    is_measurement,
    plain_name,
)
from cloudvigil.data.reading.numbers import plain_numbers
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import group_codes
from cloudvigil.data.reading.spacing import are_even, side_by_side, zigzags
from cloudvigil.data.reading.times import DATE, Clock, in_named_zone, is_zoneless, parse_times

_CLOCK_TIME = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?")
_ZONE_IN_HEADER = re.compile(
    r"[(\[_ ]((?:UTC|GMT)(?: ?[+-][\d:]{1,5})?|(?:[A-Z][SD]|[A-Z]{2}[SD]|[CEW]E)T"
    r"|[A-Z][a-z]+/[A-Z][\w/]+)[)\]]?$"
)
_MAY_NAME_SERIES = ("id", "type", "fault", "class", "role", "pid", "ip", "address", "addr")
_SAMPLE = 200
_SAMPLED_VMS = 20


def pop_times(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> Array | None:
    """Take the time out of `table`, if it has any."""
    name = _time_column(table, options)
    if name is None:
        notes.say("No time column: the rows are taken to be in order and evenly spaced")
        return None
    column = table.pop(name)
    if pd.api.types.is_string_dtype(column):
        column = _with_other_half(column, table)
    zone = _ZONE_IN_HEADER.search(name)
    keys = _text_columns(table, options.entity) if zone or options.timezone else []
    series = group_codes(table[keys]) if keys else None
    return read_times(column, options, notes, series, zone[1] if zone else None)


def read_times(
    column: pd.Series,
    options: ReadOptions,
    notes: Notes,
    series: Ints | None = None,
    zone: str | None = None,
) -> Array:
    """A column of times. Those without a zone are in the `zone` that the header names, if any."""
    if pd.api.types.is_string_dtype(column):
        column = column.replace("", None) if (column == "").any() else column
        if not DATE.match(str(column.iloc[0])):
            numbers = plain_numbers(column.str.replace(",", "."))
            column = column if numbers is None else pd.Series(numbers, name=column.name)
    if not column.hasnans and is_zoneless(column):
        if zone:
            notes.say(f"Times were read as {zone}, as the header says")
            local = parse_times(column, Clock(None, options.date_order))
            return in_named_zone(local, zone, options.clock, series)
        notes.say(options.zone_remark)
    return parse_times(column, options.clock, series)


def without_untimed_ends(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> pd.DataFrame:
    """Without a row of units below the header, or a row of totals at the end."""
    name = _time_column(table, options)
    if name is None or len(table) < 4 or not pd.api.types.is_string_dtype(table[name]):
        return table
    first, last = table[name].iloc[[0, -1]].str.contains(r"\d", na=False)
    for row in [0] * (not first) + [-1] * (not last):
        notes.warnings.append(f"left out a row without a time: {listed(table.iloc[row], 4)!r:.80}")
    return (
        table
        if first and last
        else table[int(not first) : None if last else -1].reset_index(drop=True)
    )


def chosen_column(table: pd.DataFrame, name: str | None) -> str | None:
    """The column that an option names, which must be there."""
    if name is not None and name not in table:
        raise InputError(f"there is no column {name!r}; {suggest(name, table.columns)}")
    return name


def guess_entity(texts: pd.DataFrame, times: Array | None, notes: Notes) -> str | None:
    """Among columns that are no readings, the one that splits the rows into parallel series."""
    if times is None:
        found = [name for name in texts if name == "0"]
    else:
        ticks = times.view(np.int64)
        names = [name for name in texts if not TARGET_NAME.fullmatch(plain_name(name))]
        found = [name for name in names if side_by_side(group_codes(texts[[name]]), ticks)]
        found = [name for name in found if is_feature(name)] or found
    if len(found) > 1:
        raise InputError(
            f"each of {listed(found)} could name the VM; choose with {option('entity')}"
        )
    if found:
        notes.say(f"Column {found[0]!r} was taken to name the VM")
    return found[0] if found else None


def series_columns(
    texts: pd.DataFrame, vms: Ints, times: Array | None, readings: Collection[Floats]
) -> list[str]:
    """The columns that split one VM's rows into parallel series, as a device or a mount does."""

    def splits(names: Sequence[str], ticks: Ints) -> bool:
        codes = group_codes(texts[names].assign(**{"": vms}))
        owners = vms[np.unique(codes, return_index=True)[1]]
        for vm in np.flatnonzero(np.bincount(owners) > 1)[:_SAMPLED_VMS]:
            rows = np.flatnonzero(vms == vm)
            rows = rows[np.argsort(ticks[rows], kind="stable")]
            if not side_by_side(codes[rows], ticks[rows]):
                continue
            # On one even grid, text that merely takes turns is a feature or a class.
            if not are_even(np.diff(ticks[rows])) or (
                not any(TARGET_NAME.fullmatch(plain_name(name)) for name in names)
                and any(zigzags(codes[rows], values[rows]) for values in readings)
            ):
                return True
        return False

    if times is None:
        return []
    ticks = times.view(np.int64)
    names = [name for name in texts if is_feature(name) or plain_name(name) in _MAY_NAME_SERIES]
    found = [name for name in names if splits([name], ticks)]
    # The others may have to help, as a direction helps a device.
    if len(found) < len(names) > 1 and not _leaves_no_repeats(texts[found], vms, ticks):
        return names if splits(names, ticks) else found
    return found


def _leaves_no_repeats(labels: pd.DataFrame, vms: Ints, ticks: Ints) -> bool:
    return (
        bool(len(labels.columns)) and not labels.assign(**{"": vms, " ": ticks}).duplicated().any()
    )


def _time_column(table: pd.DataFrame, options: ReadOptions) -> str | None:
    if options.time:
        return chosen_column(table, options.time)
    free = [name for name in table.columns if name not in (options.metrics or ())]
    name = find_time(table, free)
    if name and not _holds_durations(table[name].head(_SAMPLE)):
        return name
    return next((other for other in free if _holds_times(table[other])), name)


def _holds_durations(column: pd.Series) -> bool:
    numbers = plain_numbers(column) if holds_small_numbers(column) else None
    return numbers is not None and is_measurement(str(column.name), numbers)


def _text_columns(table: pd.DataFrame, also: str | None) -> list[str]:
    return [
        name
        for name in table.columns
        if name == also
        or plain_name(name) in ENTITY_NAMES
        or (is_feature(name) and not holds_numbers(table[name]))
    ]


def _holds_times(column: pd.Series) -> bool:
    if column.dtype.kind == "M":
        return True
    sample = column.head(_SAMPLE).astype("str").fillna("")
    if all(map(DATE.match, sample)):
        return True
    # Without a name to go by, only an unnamed column of recent epoch times will do.
    return str(column.name) in ("0", "1") and bool(
        sample.str.fullmatch(r"[12]\d{9}(\d{3}|\.\d+)?").all()
    )


def _with_other_half(column: pd.Series, table: pd.DataFrame) -> pd.Series:
    """Join a date and a time of day that stand in two columns."""
    own = str(column.iloc[0])
    if _CLOCK_TIME.fullmatch(own) or DATE.fullmatch(own):
        for name in table.columns:
            other = str(table[name].iloc[0]).removesuffix(" 00:00:00")
            if _CLOCK_TIME.fullmatch(own) and DATE.fullmatch(other):
                return (table.pop(name).astype("str") + " " + column).rename(column.name)
            if DATE.fullmatch(own) and _CLOCK_TIME.fullmatch(other):
                return (column + " " + table.pop(name).astype("str")).rename(column.name)
    return column
