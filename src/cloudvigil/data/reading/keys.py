"""Finding a table's time and its VM: by the column's name, or else by what it holds."""

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import InputError, listed, option, suggest
from cloudvigil.core.tables.columns import (
    ENTITY_NAMES,
    TIME_NAMES,
    find_column,
    holds_numbers,
    is_feature,
    plain_name,
)
from cloudvigil.core.tables.steps import typical_step
from cloudvigil.data.reading.numbers import plain_numbers
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.times import DATE, Clock, is_zoneless, parse_times

_CLOCK_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?"
_SAMPLE = 200


def pop_times(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> Array | None:
    """Take the time out of `table`, if it has any."""
    name = _time_column(table, options)
    if name is None:
        notes.say("No time column: the rows are taken to be in order and evenly spaced")
        return None
    column = table.pop(name)
    if pd.api.types.is_string_dtype(column):
        column = _with_other_half(column, table).replace("", None)
        if not DATE.match(str(column.iloc[0])):
            numbers = plain_numbers(column.str.replace(",", "."))
            column = column if numbers is None else pd.Series(numbers, name=name)
    clock = Clock(options.timezone, options.date_order)
    if column.notna().all() and is_zoneless(column):
        notes.say(zone_remark(options))
    series = None
    if options.timezone and (texts := _text_columns(table, options.entity)):
        series = table.groupby(texts, dropna=False).ngroup().to_numpy()
    return parse_times(column, clock, series)


def without_untimed_ends(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> pd.DataFrame:
    """Without a row of units below the header, or a row of totals at the end."""
    name = _time_column(table, options)
    if name is None or len(table) < 4 or not pd.api.types.is_string_dtype(table[name]):
        return table
    first, last = table[name].iloc[[0, -1]].str.contains(r"\d")
    for row in [0] * (not first) + [-1] * (not last):
        notes.warnings.append(f"left out a row without a time: {listed(table.iloc[row], 4)!r:.80}")
    return (
        table
        if first and last
        else table[int(not first) : None if last else -1].reset_index(drop=True)
    )


def _time_column(table: pd.DataFrame, options: ReadOptions) -> str | None:
    name = _chosen(table, options.time) or find_column(list(table.columns), TIME_NAMES, "time")
    return name or next((name for name in table.columns if _holds_times(table[name])), None)


def zone_remark(options: ReadOptions) -> str:
    """What the notes say of times without a zone."""
    return f"Times without a zone were read as {options.timezone or 'UTC'}"


def entity_column(
    table: pd.DataFrame, times: Array | None, options: ReadOptions, notes: Notes
) -> str | None:
    """The column that names the VM, if any."""
    if options.entity:
        return _chosen(table, options.entity)
    free = [name for name in table.columns if name not in options.annotations + options.categories]
    if named := find_column(free, ENTITY_NAMES, "entity"):
        return named
    texts = [name for name in _text_columns(table[free]) if is_feature(name) or name == "id"]
    if times is None:
        found = [name for name in texts if name == "0"]
    else:
        found = [name for name in texts if _separates_series(table[name], times.view(np.int64))]
    if len(found) > 1:
        raise InputError(
            f"each of {listed(found)} could name the VM; choose with {option('entity')}"
        )
    if found:
        notes.say(f"Column {found[0]!r} was taken to name the VM")
    return found[0] if found else None


def _chosen(table: pd.DataFrame, name: str | None) -> str | None:
    if name is not None and name not in table:
        raise InputError(f"there is no column {name!r}; {suggest(name, table.columns)}")
    return name


def _text_columns(table: pd.DataFrame, also: str | None = None) -> list[str]:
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
    first = table.head(1).astype("str").fillna("").iloc[0] if len(table.columns) else {}
    is_clock = column.head(1).str.fullmatch(_CLOCK_TIME).all()
    for name, cell in first.items():
        if is_clock and DATE.fullmatch(cell):
            return (table.pop(name) + " " + column).rename(column.name)
        if DATE.fullmatch(column.iloc[0]) and pd.Series([cell]).str.fullmatch(_CLOCK_TIME).all():
            return (column + " " + table.pop(name)).rename(column.name)
    return column


def _separates_series(column: pd.Series, ticks: Array) -> bool:
    """Whether the rows run side by side as evenly spaced series, one for each of its values."""
    codes = pd.factorize(column)[0]
    order = np.lexsort((ticks, codes))
    within = np.diff(ticks[order])[np.diff(codes[order]) == 0]
    step = typical_step(within)
    even = step > 0 and np.mean(np.abs(within - step) <= step / 4) >= 0.8
    return bool(even and np.mean(np.diff(np.sort(ticks)) < 0.75 * step) >= 0.25)
