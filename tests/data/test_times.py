"""Spellings of times: all of them in the reader, and the clear ones in a model's DataFrame."""

import pandas as pd
import pytest

from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.times import as_times
from cloudvigil.data.reading.times import Clock, parse_times

CLEAR = [
    ("2025-01-13T14:00:00+02:00", "2025-01-13 12:00"),
    ("2025-01-13 14:00:00 UTC", "2025-01-13 14:00"),
    ("2025/01/13 14:00", "2025-01-13 14:00"),
    ("13 Jan 2025 14:00", "2025-01-13 14:00"),
    ("13/01/2025 14:00", "2025-01-13 14:00"),
    ("01/13/2025 14:00", "2025-01-13 14:00"),
    ("1/13/2025 2:00:00 PM", "2025-01-13 14:00"),
    (1736776800, "2025-01-13 14:00"),
    (1736776800250, "2025-01-13 14:00:00.25"),
    (20250125, "2025-01-25"),
    (2025012510, "2025-01-25 10:00"),
    (202501251001, "2025-01-25 10:01"),
    (20250125100102, "2025-01-25 10:01:02"),
]
READER_ONLY = [
    ("2025-01-13 14:00:00 UTC+2", "2025-01-13 12:00"),
    ("2025-01-13 14:00 GMT-3", "2025-01-13 17:00"),
    ("2025-01-13 14:00:00 UTC+5:30", "2025-01-13 08:30"),
    ("13.01.2025 14:00 (UTC+10:00)", "2025-01-13 04:00"),
    ("1/13/25 2:00 PM UTC+2", "2025-01-13 12:00"),
    ("Mon Jan 13 2025 14:00:00 GMT+0100 (Central European Standard Time)", "2025-01-13 13:00"),
    ("Mon Jan 13 14:00:00 PST 2025", "2025-01-13 22:00"),
    ("2025-07-13 14:00:00 CEST", "2025-07-13 12:00"),
    ("2025-01-13 14:00:00.5 +0100 CET m=+0.11", "2025-01-13 13:00:00.5"),
    ("01.02.2025 14:00", "2025-02-01 14:00"),
    (45670.5, "2025-01-13 12:00"),
]


@pytest.mark.parametrize(("spelt", "utc"), CLEAR + READER_ONLY)
def test_the_reader_knows_each_spelling(spelt, utc):
    assert parse_times(pd.Series([spelt]))[0] == pd.Timestamp(utc)


@pytest.mark.parametrize(("spelt", "utc"), CLEAR)
def test_a_model_takes_clear_times(spelt, utc):
    assert as_times(pd.Series([spelt]))[0] == pd.Timestamp(utc)


@pytest.mark.parametrize("spelt", [spelt for spelt, _ in READER_ONLY])
def test_a_model_points_to_the_reader_for_the_rest(spelt):
    with pytest.raises(InputError, match=r"cloudvigil\.read"):
        as_times(pd.Series([spelt]))


@pytest.mark.parametrize(
    "days", [["25-01-13", "25-01-14"], ["13-01-25", "14-01-25"], ["25/01/13", "25/01/14"]]
)
def test_the_part_that_changes_is_the_day_and_not_the_year(days):
    assert list(parse_times(pd.Series(days))) == list(pd.date_range("2025-01-13", periods=2))


@pytest.mark.parametrize(
    ("spelt", "option", "clock", "utc"),
    [
        ("25-01-13 14:00", "--date-order", Clock(date_order="ymd"), "2025-01-13 14:00"),
        ("2025-01-13 14:00 CST", "--timezone", Clock("Asia/Shanghai"), "2025-01-13 06:00"),
    ],
)
def test_an_ambiguous_time_names_the_option_that_settles_it(spelt, option, clock, utc):
    with pytest.raises(InputError, match=option):
        parse_times(pd.Series([spelt]))
    assert parse_times(pd.Series([spelt]), clock)[0] == pd.Timestamp(utc)
