"""Times as files spell them: day first, with a named zone, or as a spreadsheet's day number."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import InputError, option, suggest
from cloudvigil.core.tables import times
from cloudvigil.core.tables.times import CLEAR_DATE, NANOSECONDS_PER_DAY

DATE = re.compile(CLEAR_DATE + r"|\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(\d{4}|\d\d)(?![\d.])")

_ADVICE = "use ISO 8601, such as 2025-01-31T14:00:00Z, or epoch seconds"
_SPREADSHEET_1970 = 25_569
_OFFSET = r"\d:?\d\d(?:[.,]\d+)?(?: ?[AP]M)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"
_ZONE_NAME = r"(?:\d|[AP]M) ([A-Z]{2,4}T|MSK)$"
_NUMERIC_DATE = r"^(\d\d?)([./-])(\d\d?)[./-](\d{4}|\d\d)\b,?"
_RESPELLINGS = (
    ("[\xa0\u202f]", " "),
    (r"([+-]\d{4}) (?:[A-Z]+|[+-]\d+)(?: m=\S+)?$", r"\1"),  # Go: +0100 CET m=+0.1
    (r"([+-]\d\d:?\d\d) ?(?:\(.*\)|\[.*\])$", r"\1"),  # JavaScript and Java name the zone again
    (r"^(\w{3} \w{3}) +(\d+) ([\d:]+(?: [AP]M)?) (\S+) (\d{4})$", r"\1 \2 \5 \3 \4"),  # date(1)
    (r" @ ", " "),  # Kibana
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"(UTC|GMT) ?\+(\d(?::?\d\d)?\)?)$", r"\1+0\2"),
    (r"(UTC|GMT) ?-(\d(?::?\d\d)?\)?)$", r"\1-0\2"),
    (r" ?\(?(?:UTC|GMT) ?([+-]\d\d(?::?\d\d)?)\)?$", r"\1"),
    (r" ?\(?(?:UTC|GMT)\)?$", "+00:00"),
    (r"(:\d\d(?:\.\d+)?(?: ?[AP]M)? ?[+-]\d\d)$", r"\1:00"),
)
# Zones whose abbreviations mean one offset the world over, which CST and IST do not.
_ABBREVIATED = (
    *("Europe/London", "Europe/Lisbon", "Europe/Berlin", "Europe/Helsinki", "Europe/Moscow"),
    *("America/New_York", "America/Denver", "America/Los_Angeles", "Asia/Tokyo", "Asia/Seoul"),
    *("Asia/Hong_Kong", "Australia/Sydney", "Australia/Perth", "Pacific/Auckland"),
)


@dataclass(frozen=True)
class Clock:
    """What a file does not say about its dates."""

    timezone: str | None = None
    """Of the times that name none. UTC by default."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """For dates such as 01/02/2025, where no day above 12 settles it."""

    def __post_init__(self) -> None:
        if self.timezone and self.timezone not in (known := available_timezones()):
            raise InputError(
                f"unknown time zone {self.timezone!r}; {suggest(self.timezone, known)}"
            )

    def zone_called(self, abbreviation: str) -> tuple[str | None, str]:
        """The zone that uses an abbreviation such as CEST, and the offset that it stands for."""
        if offset := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(\d\d?):?(\d\d)?", abbreviation):
            return None, f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}"
        for zone in filter(None, (self.timezone, "UTC", "GMT", *_ABBREVIATED)):
            for month in (1, 7):
                noon = datetime(2025, month, 15, 12, tzinfo=ZoneInfo(zone))
                if noon.tzname() == abbreviation:
                    return zone, f"{noon:%z}"
        raise InputError(
            f"{abbreviation} could be more than one zone; name the one that is meant with "
            f"{option('timezone', 'America/Chicago')}"
        )


def parse_times(
    column: pd.Series, clock: Clock | None = None, series: Array | None = None
) -> Array:
    """Dates as `datetime64[ns]` in UTC; row numbers as integers.

    `series` tells the VMs apart, so that each one's order of rows settles a repeated autumn hour.
    """
    clock = clock or Clock()
    times.refuse_missing(column)
    if pd.api.types.is_datetime64_any_dtype(column):
        dates = column
    elif not pd.api.types.is_numeric_dtype(column):
        codes, texts = pd.factorize(column)
        dates = _from_text(pd.Series(texts, name=column.name).astype("str"), clock).take(codes)
    elif times.counts_rows(column):
        return column.to_numpy(np.int64)
    elif times.are_spreadsheet_days(column):
        dates = pd.to_datetime(((column - _SPREADSHEET_1970) * 86_400).round(), unit="s")
    else:
        dates = times.from_numbers(column)
    if clock.timezone and not dates.dt.tz:
        dates = _in_zone(dates.reset_index(drop=True), clock.timezone, series)
    return times.in_utc(dates, column, _ADVICE)


def in_named_zone(local: Array, name: str, clock: Clock, series: Array | None = None) -> Array:
    """Local times in UTC, given the zone that a header names, such as CET or +0100.

    A header holds the offset at the start. A zone that agrees with it also knows when that changes.
    """
    zone, offset = (name, None) if "/" in name else clock.zone_called(name)
    first = pd.Timestamp(local[0]).to_pydatetime(warn=False)
    for known in filter(None, (zone, clock.timezone)):
        if offset in (None, f"{first.replace(tzinfo=ZoneInfo(known)):%z}"):
            return parse_times(pd.Series(local), Clock(known), series)
    return np.asarray(local - pd.Timedelta(pd.Timestamp(f"2025-01-01T00:00{offset}").utcoffset()))


def is_zoneless(column: pd.Series) -> bool:
    """Whether the column holds clock times that name no zone."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.dt.tz is None
    if pd.api.types.is_numeric_dtype(column):
        spelt = times.are_spreadsheet_days(column) or times.from_digits(column) is not None
        return spelt and not times.counts_rows(column)
    first = _respelt(column.head(1).astype("str")).iloc[0]
    return not re.search(f"{_OFFSET}|{_ZONE_NAME}", first)


def _respelt(texts: pd.Series) -> pd.Series:
    texts = texts.str.strip()
    if texts.str.fullmatch(r"[\d-]{10}(?:[T ][\d:.]+(?:Z|[+-]\d\d:\d\d)?)?").all():
        return texts
    for spelling, plain in _RESPELLINGS:
        texts = texts.str.replace(spelling, plain, regex=True)
    return texts


def _from_text(texts: pd.Series, clock: Clock) -> pd.Series:
    texts = _year_first(_respelt(texts), clock)
    named = texts[texts.str.contains(r"[A-Z][TK]$")]
    for name in named.str.extract(_ZONE_NAME)[0].dropna().unique():
        texts = texts.str.replace(f" {name}$", clock.zone_called(name)[1], regex=True)
    zoned = texts.str.contains(_OFFSET)
    if zoned.any() and not zoned.all() and clock.timezone:
        raise InputError(
            f"column {texts.name!r}: {texts[zoned].iloc[0]!r} names its zone, but "
            f"{texts[~zoned].iloc[0]!r} does not"
        )
    dates = times.from_text(texts)
    return dates if zoned.any() else dates.dt.tz_convert(None)


def _year_first(texts: pd.Series, clock: Clock) -> pd.Series:
    """31.01.2025, 1/31/25 and 25-01-31 as 2025-01-31."""
    if not texts.head(1).str.match(_NUMERIC_DATE).any():
        return texts
    parts = texts.str.extract(_NUMERIC_DATE + "(.*)").dropna()
    order = clock.date_order or _date_order(parts, texts)
    field = dict(zip(order, (parts[0], parts[2], parts[3]), strict=True))
    year = field["y"].where(field["y"].str.len() == 4, "20" + field["y"])
    dated = year + "-" + field["m"].str.zfill(2) + "-" + field["d"].str.zfill(2) + parts[4]
    # Left as it is, a month above 12 would be taken for the day.
    return dated.where(field["m"].astype(int) <= 12, "").reindex(texts.index, fill_value="")


def _date_order(parts: pd.DataFrame, texts: pd.Series) -> str:
    first, second, third = (parts[number].astype(int) for number in (0, 2, 3))
    orders = "day/month or month/day; say which with {} or mdy"
    could_start_with_year = first.min() >= 10 and second.max() <= 12 and third.max() <= 31
    # In telemetry the day changes more often than the year.
    if could_start_with_year and third.nunique() > first.nunique():
        return "ymd"
    if could_start_with_year and third.nunique() == first.nunique() and parts[1].iloc[0] == "-":
        orders = "day first or year first; say which with {} or ymd"
    elif first.max() > 12 or (parts[1] == ".").all() or first.equals(second):
        return "dmy"
    elif second.max() > 12:
        return "mdy"
    raise InputError(
        f"column {texts.name!r}: {texts.iloc[0]!r} could be "
        + orders.format(option("date_order", "dmy"))
    )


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
