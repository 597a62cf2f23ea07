"""The time column of a DataFrame. The reader, which knows more spellings, builds on this."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import InputError

NANOSECONDS_PER_DAY = 86_400 * 10**9

# Epoch numbers are told apart by size, since headers lie. Each bound is a day in 1973.
_EPOCH_UNITS = (("ns", 1e17), ("us", 1e14), ("ms", 1e11), ("s", 1e8))
_DIGIT_LAYOUTS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SPREADSHEET_DAYS = (32_874, 73_051)  # the years 1990 to 2100
_EARLIEST, _LATEST = np.datetime64("1900-01-01"), np.datetime64("2200-01-01")

# A date with its year first or its month by name, in which no part can be taken for another.
CLEAR_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?![\d.])|\d{8}[T_ -]\d"
    r"|(\w{3,9},? )?(\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} +\d\d?,?( [\d:]+)? \d{4})"
)
_OTHER_SPELLINGS = "cloudvigil.read takes a DataFrame too, and knows more spellings"


def as_times(column: pd.Series) -> Array:
    """Dates as `datetime64[ns]` in UTC; row numbers as integers."""
    refuse_missing(column)
    dates = column
    if pd.api.types.is_numeric_dtype(column):
        if counts_rows(column):
            return column.to_numpy(np.int64)
        if are_spreadsheet_days(column):
            raise InputError(f"column {column.name!r} holds spreadsheet days; {_OTHER_SPELLINGS}")
        dates = from_numbers(column)
    elif not pd.api.types.is_datetime64_any_dtype(column):
        codes, found = pd.factorize(column)
        texts = pd.Series(found).astype("str").str.strip()
        dates = from_text(texts)
        dates = (dates.fillna(_in_the_one_order(texts)) if dates.hasnans else dates).take(codes)
    return in_utc(dates, column, _OTHER_SPELLINGS)


def refuse_missing(column: pd.Series) -> None:
    """Every row needs a time."""
    if column.array.isna().any():
        row = int(column.isna().to_numpy().argmax()) + 1
        raise InputError(f"column {column.name!r} has no time in data row {row}")


def in_utc(dates: pd.Series, column: pd.Series, advice: str) -> Array:
    """`dates` as `datetime64[ns]`, or an error that quotes what could not be read in `column`."""
    zoned = pd.DatetimeIndex(dates)
    # In numpy, since pandas' overhead is most of the cost of a stream's few rows.
    utc = (zoned.tz_convert(None) if zoned.tz else zoned).to_numpy()
    unread = ~((utc >= _EARLIEST) & (utc <= _LATEST))
    if unread.any():
        text = str(column[unread].iloc[0])
        raise InputError(f"column {column.name!r}: cannot read {text!r:.80} as a time; {advice}")
    return utc.astype("datetime64[ns]", copy=False)


def counts_rows(numbers: pd.Series) -> bool:
    """Whether the numbers are whole, and too small to be dates."""
    small = not numbers.abs().median() >= _EPOCH_UNITS[-1][1]
    return small and bool((numbers % 1 == 0).all()) and from_digits(numbers) is None


def are_spreadsheet_days(numbers: pd.Series) -> bool:
    """Whether the numbers could be days since 1900, as a spreadsheet counts them."""
    return bool(numbers.between(*_SPREADSHEET_DAYS).all())


def from_numbers(numbers: pd.Series) -> pd.Series:
    """Dates from epoch numbers, or from digits that spell them."""
    if (spelt := from_digits(numbers)) is not None:
        return spelt
    size = numbers.abs().median()
    unit = next((unit for unit, least in _EPOCH_UNITS if size >= least), "s")
    dates = pd.to_datetime(numbers, unit=unit, utc=True, errors="coerce")
    return dates.dt.round("us") if numbers.dtype.kind == "f" else dates


def from_digits(numbers: pd.Series) -> pd.Series | None:
    """Dates such as 202501251000, if all are such. As epoch numbers they would be decades off."""
    first = f"{numbers.iloc[0]:.0f}" if len(numbers) else ""
    if len(first) not in _DIGIT_LAYOUTS or not "1990" <= first < "2100" or (numbers % 1).any():
        return None
    layout = _DIGIT_LAYOUTS[len(first)]
    dates = pd.to_datetime(numbers.astype(np.int64).astype("str"), format=layout, errors="coerce")
    return None if dates.hasnans else dates


def from_text(texts: pd.Series) -> pd.Series:
    """ISO 8601 and other clear dates, in UTC. The rest are NaT."""
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if dates.hasnans:
        # pandas follows POSIX, where UTC+2 is two hours behind UTC.
        texts = texts.mask(texts.str.contains(r"(?:UTC|GMT) ?[+-]"), "")
    # One layout at a time, since a spreadsheet writes midnight without its hour.
    while (unread := texts[dates.isna()]).size and re.match(CLEAR_DATE, unread.iloc[0]):
        with warnings.catch_warnings(action="ignore"):
            layout = guess_datetime_format(unread.iloc[0]) or "mixed"
            dates = dates.fillna(pd.to_datetime(unread, format=layout, utc=True, errors="coerce"))
        if pd.isna(dates[unread.index[0]]):
            break
    return dates


def _in_the_one_order(texts: pd.Series) -> pd.Series:
    """Dates such as 13/01/2025, if either day first or month first reads all, but not both."""
    # pandas guesses a 12-hour layout only from a time that reads the same on a 24-hour clock.
    example = re.sub(r"\d\d?(:[\d:.]+ ?)[AP]M", r"09\1AM", texts[0])
    with warnings.catch_warnings(action="ignore"):
        layouts = {guess_datetime_format(example, dayfirst=first) for first in (True, False)}
    readings = [
        pd.to_datetime(texts, format=layout, utc=True, errors="coerce")
        for layout in layouts
        if layout and layout.startswith(("%d", "%m")) and "%Z" not in layout
    ]
    whole = [dates for dates in readings if not dates.hasnans]
    agreed = whole and whole[0].equals(whole[-1])
    return whole[0] if agreed else pd.Series(pd.NaT, texts.index, "datetime64[us, UTC]")
