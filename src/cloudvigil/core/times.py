"""Reading a time column, and the sampling step that it implies."""

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Ints
from cloudvigil.core.errors import InputError

NANOSECONDS_PER_DAY = 86_400 * 10**9

# Epoch numbers are told apart by size, since headers lie. Each bound is a day in 1973.
_EPOCH_UNITS = (("ns", 1e17), ("us", 1e14), ("ms", 1e11), ("s", 1e8))


def parse_times(column: pd.Series) -> Array:
    """Dates as `datetime64[ns]` in UTC, which zoneless ones are taken to be; counts as integers."""
    if column.isna().any():
        row = int(column.isna().to_numpy().argmax()) + 1
        raise InputError(f"column {column.name!r} has no time in data row {row}")
    if pd.api.types.is_numeric_dtype(column):
        size = column.abs().median() if len(column) else 0
        unit = next((unit for unit, least in _EPOCH_UNITS if size >= least), None)
        if unit is None and (column % 1 == 0).all():
            return column.to_numpy(np.int64)
        dates = pd.to_datetime(column, unit=unit or "s", utc=True, errors="coerce")
    elif pd.api.types.is_datetime64_any_dtype(column):
        dates = column if column.dt.tz else column.dt.tz_localize("UTC")
    else:
        dates = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")

    unread = dates.isna() | (dates < _EARLIEST) | (dates > _LATEST)
    if unread.any():
        raise InputError(
            f"column {column.name!r}: cannot read {str(column[unread].iloc[0])!r} as a time; "
            "use ISO 8601, such as 2025-01-31T14:00:00Z, or epoch seconds"
        )
    return np.asarray(dates.dt.tz_convert(None).to_numpy("datetime64[ns]"))


def typical_step(intervals: Ints) -> int:
    """The median interval between rows, to the second once it is long enough for jitter."""
    if not len(intervals):
        return 0
    median = int(np.partition(intervals, (len(intervals) - 1) // 2)[(len(intervals) - 1) // 2])
    return round(median, -9) if median >= 5 * 10**9 else median


def describe_step(step: int, dated: bool) -> str:
    """A step in words, for messages."""
    return f"{step / 1e9:g} s" if dated else f"{step} ticks"


_EARLIEST, _LATEST = pd.Timestamp("1900", tz="UTC"), pd.Timestamp("2200", tz="UTC")
