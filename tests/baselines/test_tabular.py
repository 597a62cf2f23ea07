"""The tree classifiers, their table, and SMOTE for the networks."""

import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier

import cloudvigil as cv
from cloudvigil.nn.sampling import with_synthetic
from cloudvigil.preprocessing import Windows, window_table

VALUES = np.random.default_rng(0).normal(50, 5, (200, 2))


@given(st.integers(2, 40))
def test_the_table_holds_pandas_rolling_moments(window):
    rolling, ends = pd.DataFrame(VALUES).rolling(window), np.arange(window - 1, 200)
    expected = np.hstack([VALUES, rolling.mean(), rolling.std(ddof=0)])[ends]
    np.testing.assert_allclose(window_table(VALUES, ends, window), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "random-forest"])
@pytest.mark.parametrize("smote", [False, True])
def test_trees_read_categories_and_skip_unlabelled_rows(name, smote):
    frame = pd.DataFrame({"cpu": VALUES[:, 0], "process": ["web", "cron", "web", "miner"] * 50})
    truth = frame["process"] == "miner"
    model = cv.create(f"{name}-classifier", trees=20, smote=smote)
    model.fit(pd.concat([frame] * 6), [*truth] * 3 + [None] * 600)
    np.testing.assert_array_equal(model.score(frame).flagged, truth)


def test_the_forest_is_scikit_learns():
    codes = np.digitize(VALUES.sum(axis=1), [97, 103])
    ours = cv.create("random-forest-classifier", trees=5).fit(VALUES[:150], codes[:150])
    theirs = RandomForestClassifier(5, random_state=0).fit(VALUES[:150], codes[:150])
    np.testing.assert_allclose(ours.predict_proba(VALUES), theirs.predict_proba(VALUES))


def test_missing_xgboost_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(cv.CloudvigilError, match=r"cloudvigil\[xgboost\]"):
        cv.create("xgboost-classifier").fit(VALUES, VALUES[:, 0] > 50)


def test_synthetic_windows_lie_among_the_rare_training_ones():
    windows = Windows(np.arange(100.0)[:, None], np.arange(2, 100), 3)
    codes, training = (windows.ends >= 50).astype(int), np.arange(58)
    more, codes, training = with_synthetic(windows, codes, training, 0)
    assert np.bincount(codes[training]).tolist() == [48, 48]
    made = more[training[58:]][:, :, 0]
    np.testing.assert_allclose(np.diff(made), 1)
    assert made[:, -1].min() >= 50 and made[:, -1].max() <= 59
