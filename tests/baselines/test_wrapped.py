import numpy as np
import pytest
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.loda import LODA
from sklearn.cluster import KMeans
from sklearn.covariance import EllipticEnvelope
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import OneClassSVM

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError

HEALTHY = np.random.default_rng(0).normal(50, 5, size=(200, 2))


def wrapped(estimator, **settings):
    return cv.register_estimator("wrapped", estimator)(**settings)


@pytest.fixture(autouse=True)
def registry_is_restored():
    from cloudvigil.core.saving.registry import _registered

    yield
    _registered.pop("wrapped", None)


@pytest.mark.parametrize(
    "estimator",
    [
        OneClassSVM(),
        IsolationForest(n_estimators=20),
        LocalOutlierFactor(),
        GaussianMixture(2),
        EllipticEnvelope(),
        make_pipeline(PCA(), LocalOutlierFactor()),
        KNN(),
        IForest(n_estimators=20),
        LODA(),
        make_pipeline(PCA(), KNN()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_higher_is_worse_and_a_loaded_model_agrees(estimator, tmp_path):
    model = wrapped(estimator).fit(HEALTHY)
    assert model.score([[50, 50], [99, 99]]).flagged.tolist() == [False, True]
    model.save(tmp_path)
    np.testing.assert_array_equal(cv.load(tmp_path).score(HEALTHY), model.score(HEALTHY))


@pytest.mark.parametrize("estimator", [IsolationForest(n_estimators=5), LODA()])
def test_the_seed_decides_and_global_state_is_kept(estimator):
    before = np.random.get_state()[1].tolist()  # noqa: NPY002
    a, b, c = (wrapped(estimator, seed=s).fit(HEALTHY).score(HEALTHY).values for s in (1, 1, 2))
    assert (a == b).all()
    assert (a != c).any()
    assert np.random.get_state()[1].tolist() == before  # noqa: NPY002


def test_parameters_are_settings():
    pipeline = make_pipeline(PCA(), KNN(n_neighbors=3))
    model = wrapped(pipeline, pca_n_components=1).clone(knn_method="mean").fit(HEALTHY)
    reducer, knn = model.estimator
    assert (reducer.n_components_, knn.method, knn.n_neighbors) == (1, "mean", 3)
    with pytest.raises(ConfigError, match="did you mean 'nu'"):
        wrapped(OneClassSVM(), nuu=0.1)
    with pytest.raises(ConfigError, match="'nu' parameter"):
        wrapped(OneClassSVM(), nu=7).fit(HEALTHY)


def test_an_estimator_that_reads_later_rows_is_kept_from_them():
    with pytest.warns(cv.DataWarning, match="scored alone"):
        model = wrapped(ECOD()).fit(HEALTHY)
    later = np.vstack([HEALTHY[:5], 9 * HEALTHY[:20]])
    np.testing.assert_array_equal(model.score(later).values[:5], model.score(later[:5]))


def test_a_save_is_refused_once_the_estimator_has_changed(tmp_path):
    wrapped(make_pipeline(PCA(1), OneClassSVM())).fit(HEALTHY).save(tmp_path)
    changed = make_pipeline(PCA(1), OneClassSVM())
    changed.steps.insert(1, ("stretched", FunctionTransformer(np.sinh)))
    wrapped(changed)
    with pytest.raises(InputError, match="does not score as it did"):
        cv.load(tmp_path)


@pytest.mark.parametrize(
    ("estimator", "message"), [(KMeans(), "no outlier scores"), (OneClassSVM, "needs an estimator")]
)
def test_what_gives_no_scores_is_refused(estimator, message):
    with pytest.raises(ConfigError, match=message):
        wrapped(estimator)
