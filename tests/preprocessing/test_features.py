import numpy as np
import pytest
from scipy import stats
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.class_weight import compute_class_weight

from cloudvigil import preprocessing as pre

VALUES = np.random.default_rng(0).lognormal(size=(100, 3))
CODES = np.repeat([0, 1, 2], [80, 15, 5])


def test_scalers_equal_their_references_and_do_not_clip():
    deviation = stats.median_abs_deviation(VALUES, scale="normal")
    references = {
        "min-max": MinMaxScaler().fit(VALUES).transform(VALUES * 3),
        "z-score": StandardScaler().fit(VALUES).transform(VALUES * 3),
        "robust": (VALUES * 3 - np.median(VALUES, axis=0)) / deviation,
    }
    for kind, expected in references.items():
        scaler = pre.Scaler.fit(VALUES, kind)
        np.testing.assert_allclose(scaler.transform(VALUES * 3), expected)
        np.testing.assert_allclose(scaler.inverse(expected), VALUES * 3)


@pytest.mark.parametrize("kind", ["min-max", "z-score", "robust"])
def test_a_constant_metric_is_measured_against_its_own_size(kind):
    scaler = pre.Scaler.fit(np.tile([0.1, 1e9 + 0.1, 0], (1000, 1)), kind)
    assert scaler.transform(np.array([0.2, 2e9, 3])) == pytest.approx([1, 1, 3])


def test_unseen_rare_and_missing_categories_are_unknown():
    encoder = pre.CategoryEncoder.fit({"cmd": np.array([*"bbaac", "", "", ""], object)}, most=2)
    later = {"cmd": np.array(["a", "b", "c", "new", ""], object)}
    assert encoder.codes(later).ravel().tolist() == [1, 2, 0, 0, 0]
    assert encoder.one_hot(later)[:3].tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


def test_balancing_evens_the_classes():
    rng = np.random.default_rng(0)
    fewer, more = pre.undersample(CODES, rng), pre.oversample(CODES, rng)
    assert np.bincount(CODES[np.unique(fewer)]).tolist() == [5, 5, 5]
    assert np.bincount(CODES[more]).tolist() == [80, 80, 80]
    assert set(more) == set(range(100))
    expected = compute_class_weight("balanced", classes=np.arange(3), y=CODES)
    assert pre.class_weights(CODES, 4) == pytest.approx([*expected, 0])


def test_smote_keeps_the_shape_of_windows_and_stays_inside_each_class():
    windows = CODES[:, None, None] * 10 + np.random.default_rng(0).random((100, 4, 2))
    grown, codes = pre.smote(windows, CODES, seed=0)
    assert grown.shape == (240, 4, 2)
    assert (grown // 10 == codes[:, None, None]).all()
