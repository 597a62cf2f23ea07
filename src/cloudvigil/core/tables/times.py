"""Reading a time column."""

import re
import warnings
from dataclasses import dataclass
from typing import Literal
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import InputError, option, suggest

NANOSECONDS_PER_DAY = 86_400 * 10**9

# Epoch numbers are told apart by size, since headers lie. Each bound is a day in 1973.
_EPOCH_UNITS = (("ns", 1e17), ("us", 1e14), ("ms", 1e11), ("s", 1e8))
_SPREADSHEET_DAYS, _SPREADSHEET_1970 = (32_874, 73_051), 25_569  # the years 1990 to 2100
_EARLIEST, _LATEST = pd.Timestamp("1900", tz="UTC"), pd.Timestamp("2200", tz="UTC")

_GO_SUFFIX = r"([+-]\d{4}) [A-Z]+(?: m=\S+)?$"
_ZONE = r"\d:?\d\d(?:[.,]\d+)?(?: ?[AP]M)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_DAY_AND_MONTH = r"^(\d\d?)([./-])(\d\d?)[./-](\d{4}|\d\d)\b,?"
DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?![\d.])|\d\d?([-/.])\d\d?\1(\d{4}|\d\d)(?![\d.])|\d{8}T\d"
    r"|(\w{3,9},? )?(\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})"
)


@dataclass(frozen=True)
class Clock:
    """What a file does not say about its dates."""

    timezone: str | None = None
    """Of the times that name none. UTC by default."""
    date_order: Literal["dmy", "mdy"] | None = None
    """For dates such as 01/02/2025, where no day above 12 settles it."""

    def __post_init__(self) -> None:
        if self.timezone and self.timezone not in (known := available_timezones()):
            raise InputError(
                f"unknown time zone {self.timezone!r}; {suggest(self.timezone, known)}"
            )


def parse_times(
    column: pd.Series, clock: Clock | None = None, series: Array | None = None
) -> Array:
    """Dates as `datetime64[ns]` in UTC; counts as integers.

    `series` tells the VMs apart, so that each one's order of rows settles a repeated autumn hour.
    """
    clock = clock or Clock()
    if column.array.isna().any():
        row = int(column.isna().to_numpy().argmax()) + 1
        raise InputError(f"column {column.name!r} has no time in data row {row}")
    if pd.api.types.is_numeric_dtype(column):
        if _counts_rows(column):
            return column.to_numpy(np.int64)
        dates = _from_numbers(column)
    elif pd.api.types.is_datetime64_any_dtype(column):
        dates = column
    else:
        codes, texts = pd.factorize(column)
        distinct = _from_text(pd.Series(texts, name=column.name).astype("str"), clock)
        dates = distinct.take(codes).set_axis(column.index)
    zoned = pd.DatetimeIndex(dates)
    if not zoned.tz and clock.timezone:
        zoned = pd.DatetimeIndex(_in_zone(dates, clock.timezone, series))

    # In numpy, since pandas' overhead is most of the cost of a stream's few rows.
    utc = (zoned.tz_convert(None) if zoned.tz else zoned).to_numpy()
    unread = ~((utc >= _EARLIEST.asm8) & (utc <= _LATEST.asm8))
    if unread.any():
        raise InputError(
            f"column {column.name!r}: cannot read {str(column[unread].iloc[0])!r} as a time; "
            "use ISO 8601, such as 2025-01-31T14:00:00Z, or epoch seconds"
        )
    return utc.astype("datetime64[ns]")


def is_zoneless(column: pd.Series) -> bool:
    """Whether the column holds clock times that name no zone."""
    if pd.api.types.is_numeric_dtype(column):
        return not _counts_rows(column) and _is_spreadsheet_day(column)
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.dt.tz is None
    return not _cleaned(column.head(1).astype("str")).str.contains(_ZONE).all()


def _counts_rows(numbers: pd.Series) -> bool:
    return not numbers.abs().median() >= _EPOCH_UNITS[-1][1] and bool((numbers % 1 == 0).all())


def _is_spreadsheet_day(numbers: pd.Series) -> bool:
    return bool(numbers.between(*_SPREADSHEET_DAYS).all())


def _from_numbers(numbers: pd.Series) -> pd.Series:
    if _is_spreadsheet_day(numbers):
        return pd.to_datetime(((numbers - _SPREADSHEET_1970) * 86_400).round(), unit="s")
    size = numbers.abs().median()
    unit = next((unit for unit, least in _EPOCH_UNITS if size >= least), "s")
    dates = pd.to_datetime(numbers, unit=unit, utc=True, errors="coerce")
    return dates.dt.round("us") if numbers.dtype.kind == "f" else dates


def _cleaned(texts: pd.Series) -> pd.Series:
    texts = texts.str.strip().str.replace(_GO_SUFFIX, r"\1", regex=True)
    return texts.str.replace(r" ?(UTC|GMT)$", "+00:00", regex=True)


def _from_text(texts: pd.Series, clock: Clock) -> pd.Series:
    texts = _year_first(_cleaned(texts), clock)
    zoned = texts.str.contains(_ZONE)
    if zoned.any() and not zoned.all() and clock.timezone:
        raise InputError(
            f"column {texts.name!r}: {texts[zoned].iloc[0]!r} names its zone, but "
            f"{texts[~zoned].iloc[0]!r} does not"
        )
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    # One layout at a time, since a spreadsheet writes midnight without its hour.
    while (unread := texts[dates.isna()]).size and DATE.match(unread.iloc[0]):
        with warnings.catch_warnings(action="ignore"):
            layout = guess_datetime_format(unread.iloc[0]) or "mixed"
            dates = dates.fillna(pd.to_datetime(unread, format=layout, utc=True, errors="coerce"))
        if pd.isna(dates[unread.index[0]]):
            break
    return dates if zoned.any() else dates.dt.tz_convert(None)


def _year_first(texts: pd.Series, clock: Clock) -> pd.Series:
    """31.01.2025 and 1/31/25 as 2025-01-31."""
    if not texts.head(1).str.match(_DAY_AND_MONTH).any():
        return texts
    parts = texts.str.extract(_DAY_AND_MONTH + "(.*)").dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    order = clock.date_order
    if order is None and (first.max() > 12 or (parts[1] == ".").all() or first.equals(second)):
        order = "dmy"
    if order is None and second.max() <= 12:
        raise InputError(
            f"column {texts.name!r}: {texts.iloc[0]!r} could be day/month or month/day; "
            f"say which with {option('date_order', 'dmy')} or mdy"
        )
    day, month = (parts[0], parts[2]) if order == "dmy" else (parts[2], parts[0])
    year = parts[3].where(parts[3].str.len() == 4, "20" + parts[3])
    dated = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[4]
    # Left as it is, a month above 12 would be taken for the day.
    return dated.where(month.astype(int) <= 12, "").reindex(texts.index, fill_value="")


def _in_zone(dates: pd.Series, zone: str, series: Array | None) -> pd.Series:
    local = dates.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    unsure = (local.isna() & dates.notna()).to_numpy()
    if not unsure.any():
        return local
    # In the hour that comes twice, a VM's clock steps back once, when summer time ends.
    ticks = pd.Series(dates.to_numpy("datetime64[ns]").view(np.int64))
    vms = np.zeros(len(dates)) if series is None else series
    direction = 1 if ticks.groupby(vms).diff().median() >= 0 else -1
    night = [vms[unsure], ticks[unsure] // NANOSECONDS_PER_DAY]
    stepped = (direction * ticks[unsure].groupby(night).diff() <= 0).groupby(night).cummax()
    summer = np.zeros(len(dates), bool)
    summer[unsure] = stepped == (direction < 0)
    local = dates.dt.tz_localize(zone, ambiguous=summer, nonexistent="NaT")
    if (skipped := local.isna() & dates.notna()).any():
        raise InputError(f"{dates[skipped].iloc[0]} does not exist in {zone}; is that the zone?")
    return local
