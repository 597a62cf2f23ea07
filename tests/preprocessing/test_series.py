import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan

from cloudvigil import Telemetry
from cloudvigil import preprocessing as pre
from cloudvigil.core.errors import InputError

EPOCH = 1_700_000_400  # a multiple of ten minutes


def series(values, seconds=None, entity="a"):
    seconds = np.arange(len(values)) * 60 if seconds is None else np.array(seconds)
    return Telemetry.from_frame(
        pd.DataFrame({"entity": entity, "time": EPOCH + seconds, "x": values})
    )


def test_the_grid_averages_within_a_step_and_leaves_gaps_empty():
    gridded = pre.to_grid(series([1, 3, 5, 7, 9], [0, 60, 120, 360, 420]), "2min")
    np.testing.assert_array_equal(gridded["x"], [2, 5, nan, 8])
    assert (gridded.ticks // 10**9 - EPOCH).tolist() == [0, 120, 240, 360]


@given(st.integers(0, 59), st.integers(0, 100))
def test_jitter_never_merges_or_splits_rows_wherever_in_the_minute_they_fall(phase, seed):
    seconds = phase + np.arange(50) * 60 + np.random.default_rng(seed).integers(-2, 3, 50)
    gridded = pre.to_grid(series(np.arange(50), seconds), "1min")
    assert gridded["x"].tolist() == list(range(50))


def test_the_size_of_a_grid_is_checked_before_it_is_allocated():
    with pytest.raises(InputError, match="3 rows would become 31,536,000,00"):
        pre.to_grid(series([1, 2, 3], [0, 0.001, 365 * 86_400]), "1ms")


def test_a_gap_is_more_than_two_missing_rows():
    data = series([1, 1, 1, 1, 1, 1, 1], [0, 60, 240, 300, 540, 600, 660])
    assert pre.run_depth(data).tolist() == [0, 1, 2, 3, 0, 1, 2]
    ((entity, start, end),) = pre.find_gaps(data).to_numpy()
    assert (entity, start.timestamp() - EPOCH, end.timestamp() - EPOCH) == ("a", 360, 480)


def test_imputation_uses_only_the_recent_past_of_the_same_vm():
    data = series([1, nan, nan, nan, 5, nan, 7, nan], entity=[*"aaaaa", *"bbb"])
    np.testing.assert_array_equal(pre.impute(data, limit=2)["x"], [1, 1, 1, nan, 5, nan, 7, 7])
    assert pre.impute(data, limit=2, fallback=np.array([0]))["x"].tolist() == [
        1,
        1,
        1,
        0,
        5,
        0,
        7,
        7,
    ]


def test_interpolation_fills_isolated_cells_only():
    filled = pre.impute(series([1, nan, 3, nan, nan, 9]), interpolate=True)
    assert filled["x"].tolist() == [1, 2, 3, 3, 3, 9]


def test_smoothers_equal_pandas():
    x, depth = pd.Series(np.random.default_rng(0).random(30)), np.arange(30)
    np.testing.assert_allclose(pre.smooth(x.to_numpy(), depth, 5)[4:], x.rolling(5).mean()[4:])
    exponential = pre.smooth(x.to_numpy(), depth, 30, "exponential", alpha=0.3)
    np.testing.assert_allclose(exponential, x.ewm(alpha=0.3, adjust=False).mean())
    bell = np.exp([0, -0.5, -2])
    assert pre.smooth(x.to_numpy(), depth, 3, "gaussian")[9] == pytest.approx(
        bell @ x[[9, 8, 7]] / bell.sum()
    )


@pytest.mark.parametrize("kind", ["mean", "exponential", "gaussian"])
def test_smoothing_crosses_no_break(kind):
    smoothed = pre.smooth(np.array([9.0, 9, 1, 1]), np.array([0, 1, 0, 1]), 4, kind)
    assert smoothed == pytest.approx([9, 9, 1, 1])


def test_a_counter_becomes_a_rate_through_its_reset():
    np.testing.assert_array_equal(
        pre.counter_rate(series([600, 720, 840, 60]), "x"), [nan, 2, 2, 1]
    )


def test_a_trailing_sum_needs_a_full_window():
    np.testing.assert_allclose(pre.trailing_sum(series([1, 2, 3, 4]), ["x"], 3), [nan, nan, 6, 9])


@given(st.lists(st.sampled_from([60, 60, 60, 900]), min_size=8, max_size=40), st.integers(1, 5))
def test_windows_are_views_that_cross_no_gap_and_no_vm(intervals, length):
    seconds = np.cumsum([60] * len(intervals) + intervals)
    vms = np.where(np.arange(len(seconds)) < 5, "a", "b")
    data = series(seconds + 10**6 * (vms == "b"), seconds, vms)
    windows = pre.Windows(data.values, np.flatnonzero(pre.run_depth(data) >= length - 1), length)
    assert np.shares_memory(windows.view, data.values)
    assert (np.diff(windows[:], axis=1) == 60).all()
    np.testing.assert_array_equal(windows[:][:, -1], data.values[windows.ends])
