import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import StandardScaler

import cloudvigil as cv

TRAIN, TEST = np.random.default_rng(0).normal(5, [1, 10, 100], (2, 400, 3))
SCALED_TRAIN, SCALED_TEST = map(StandardScaler().fit(TRAIN).transform, (TRAIN, TEST))


def scores(name, **settings):
    return cv.create(name, holdout=0, **settings).fit(TRAIN).score(TEST).values


def test_k_nn_is_the_distance_to_the_fifth_neighbour():
    expected = np.sort(cdist(SCALED_TEST, SCALED_TRAIN), axis=1)[:, 4]
    np.testing.assert_allclose(scores("k-nn"), expected)


def test_k_means_with_one_centre_is_the_distance_to_the_mean():
    np.testing.assert_allclose(scores("k-means", centres=1), np.linalg.norm(SCALED_TEST, axis=1))


def test_the_isolation_forest_equals_scikit_learns():
    expected = -IsolationForest(random_state=3).fit(SCALED_TRAIN).score_samples(SCALED_TEST)
    np.testing.assert_allclose(scores("isolation-forest", seed=3), expected)


def test_the_robust_z_score_ignores_an_outlier_in_training():
    model = cv.create("robust-z", holdout=0).fit([[1], [2], [3], [4], [1000]])
    assert model.score([[3], [6]]).values == pytest.approx([0, 3 * 0.67449], abs=1e-4)


def test_random_scores_are_uniform_and_follow_the_seed():
    first, second = (cv.create("random", seed=s).fit(TRAIN).score(TEST).values for s in (0, 1))
    assert np.quantile(first, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.07)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.15


@pytest.mark.parametrize("name", ["domain-som", "isolation-forest", "k-means", "k-nn", "robust-z"])
@pytest.mark.parametrize("rows", [1, 2, 50])
def test_constant_data_are_never_abnormal(name, rows):
    flat = np.full((rows, 2), 7.0)
    found = cv.create(name).fit(flat).score(flat)
    assert np.isfinite(found.values).all()
    assert not found.flagged.any()
