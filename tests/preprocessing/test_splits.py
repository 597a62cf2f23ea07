import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cloudvigil as cv
from cloudvigil import preprocessing as pre
from cloudvigil.core.errors import InputError


@pytest.mark.parametrize("at", [0.75, "2025-01-06T06:00", "2025-01-06T07:00+01:00"])
def test_a_split_by_time_puts_every_vms_past_first(at):
    before, after = pre.split_by_time(cv.simulate(3, 96), at)
    assert (before.lengths.tolist(), after.lengths.tolist()) == ([72] * 3, [24] * 3)
    assert before.time.max() < after.time.min()


@pytest.mark.parametrize("at", [1.0, "2030-01-01", "soon", 80])
def test_a_split_that_cannot_be_made_is_an_error(at):
    with pytest.raises(InputError, match="split"):
        pre.split_by_time(cv.simulate(1, 96), at)


def test_held_out_blocks_span_each_series():
    held = pre.hold_out_blocks(np.repeat(["long", "short"], [50, 5]), 0.2)
    assert np.flatnonzero(held).tolist() == [8, 9, 18, 19, 28, 29, 38, 39, 48, 49, 54]


@given(st.integers(0, 100))
def test_episodes_stay_whole_and_every_class_is_on_both_sides(seed):
    episodes = np.repeat(np.arange(12), 5)
    classes = np.array([*"aaaaaaaa", *"bb", *"cc"])[episodes]
    held = pre.hold_out_groups(episodes, 0.25, np.random.default_rng(seed), strata=classes)
    assert not set(episodes[held]) & set(episodes[~held])
    assert sorted(classes[held][::5]) == [*"aabc"]


@given(st.integers(2, 6), st.integers(0, 4))
def test_folds_cover_every_row_once_and_keep_their_distance(folds, gap):
    classes = np.repeat([0, 1], [120, 60])
    splits = list(pre.contiguous_folds(classes, folds, gap))
    assert (sum(test.astype(int) for _, test in splits) == 1).all()
    for train, test in splits:
        assert np.bincount(classes[test]).tolist() == [120 // folds, 60 // folds]
        assert np.abs(np.flatnonzero(train)[:, None] - np.flatnonzero(test)).min() == gap + 1
