"""Models and results as scikit-learn and a notebook meet them."""

import inspect
import pydoc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError

RNG = np.random.default_rng(0)
Y = (np.arange(600) % 100 >= 95).astype(int)
X = RNG.normal(size=(600, 3)) + 8 * Y[:, None]
TEXT = np.where(Y, "cpu_hog", "normal")


def forest():
    return cv.create("random-forest-classifier", window=1, trees=5)


@pytest.mark.parametrize("name", cv.model_names())
def test_every_model_clones_and_shows_its_settings(name):
    model = cv.create(name, seed=7)
    assert clone(model).get_params() == model.get_params()
    assert model.get_params(deep=False).keys() == inspect.signature(type(model)).parameters.keys()
    page = pydoc.render_doc(type(model), renderer=pydoc.plaintext)
    assert "seed : int, default 0" in page
    assert "model_validate" not in page + " ".join(dir(model))


def test_help_gives_each_setting_its_default_and_meaning():
    class Narrow(cv.Detector):
        """One line.

        Examples
        --------
        Some.
        """

        window: int = 9

    assert str(inspect.signature(Narrow)) == "(*, window: int = 9, seed: int = 0)"
    assert Narrow.__doc__.startswith(
        "One line.\n\nParameters\n----------\nwindow : int, default 9\n    The rows behind each"
    )
    assert Narrow.__doc__.endswith("never touched.\n\nExamples\n--------\nSome.")


def test_set_params_checks_its_values_and_drops_the_fit():
    model = cv.create("k-nn").fit(X)
    with pytest.raises(ConfigError, match="did you mean 'window'"):
        model.set_params(windw=3)
    assert model.fitted
    assert (model.set_params(k=3).k, model.fitted) == (3, False)
    shield = cv.create("vmshield").set_params(tbc__trees=7)
    assert shield.get_params()["tbc__trees"] == 7


def test_a_grid_search_gives_the_scores_of_the_models_themselves():
    pipeline = make_pipeline(StandardScaler(), cv.create("k-nn").as_sklearn())
    grid = {"sklearndetector__k": [1, 40]}
    folds = TimeSeriesSplit(2)
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=folds, error_score="raise").fit(
        X, Y
    )
    by_hand = []
    for train, test in folds.split(X):
        scaler = StandardScaler().fit(X[train])
        model = cv.create("k-nn", k=1).fit(scaler.transform(X[train]))
        by_hand.append(roc_auc_score(Y[test], model.score(scaler.transform(X[test])).values))
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(np.mean(by_hand))
    assert search.best_params_ == {"sklearndetector__k": 40}
    assert search.best_estimator_[-1].model.k == 40
    assert search.decision_function(X)[Y == 1].min() > search.decision_function(X)[Y == 0].mean()


def test_a_wrapped_detector_gets_no_labels_and_no_nan():
    model = cv.create("k-nn", window=4)
    scores = model.as_sklearn().fit(X, Y).decision_function(X)
    assert not model.fitted
    own = model.fit(X).score(X).values
    np.testing.assert_array_equal(scores, np.nan_to_num(own, nan=np.nanmin(own)))
    assert model.as_sklearn().score(X, Y) == average_precision_score(Y, scores)
    np.testing.assert_array_equal(model.as_sklearn().predict(X), own > model.threshold)


def test_labels_that_scikit_learn_would_invert_never_give_a_wrong_measure():
    with pytest.raises(InputError, match="takes 'normal' for the positive class"):
        cv.create("robust-z").as_sklearn().fit(X, TEXT)
    for labels in (Y, TEXT):
        found = cross_val_score(forest().as_sklearn(), X, labels, scoring="roc_auc", cv=KFold(2))
        assert found.tolist() == [1, 1]
        assert (forest().as_sklearn().fit(X, labels).predict(X) == labels).all()


def test_a_grid_search_backtests_a_forecaster():
    cycle = np.tile([1.0, 5, 9, 2], 60)
    model = cv.create("seasonal-naive", horizon=4).as_sklearn()
    search = GridSearchCV(model, {"season": [3, 4]}, cv=TimeSeriesSplit(2), error_score="raise")
    assert (search.fit(cycle).best_params_, search.best_score_) == ({"season": 4}, 0)
    assert search.predict(cycle).ravel().tolist() == [1, 5, 9, 2]


def test_a_series_and_cases_are_rows_like_any_others():
    def scores(data):
        return cv.create("k-nn", window=3).fit(data).score(data)

    np.testing.assert_array_equal(scores(X[:, 0]), scores(X[:, :1]))
    np.testing.assert_array_equal(scores(pd.Series(X[:, 0])), scores(X[:, :1]))
    fleet = pd.DataFrame(X).assign(entity=np.arange(600) // 100)
    assert scores(X.reshape(6, 100, 3)).equals(scores(fleet))
    with pytest.raises(InputError, match=r"\(cases, time, metrics\), not \(2, 3, 100, 3\)"):
        scores(X.reshape(2, 3, 100, 3))


def test_cases_take_one_label_each_or_one_per_row():
    cases, labels = X.reshape(120, 5, 3), Y.reshape(120, 5)
    by_row = forest().fit(cases, labels).predict_proba(cases)
    assert by_row.equals(forest().fit(cases, labels[:, 0]).predict_proba(cases))
    predicted = forest().as_sklearn().fit(cases, labels[:, 0]).predict(cases)
    np.testing.assert_array_equal(predicted, labels[:, 0])


def test_scores_compare_slice_and_display():
    frame = pd.DataFrame({"entity": ["<b>", "b"] * 3, "cpu": [1, 2, 3, 2, 1, 90.0]})
    scores = cv.create("robust-z").fit(X[:, 0]).score(frame.rename(columns={"cpu": "0"}))
    assert (scores > 20).tolist() == (scores.values > 20).tolist() == [0, 0, 0, 0, 0, 1]
    assert scores[-1] == scores.max() == np.max(scores) == (scores * 2)[5] / 2
    assert scores[scores > 20].to_frame()[["entity", "time"]].values.tolist() == [["b", 2]]
    assert scores[1:3]["entity"].tolist() == ["b", "<b>"]
    assert repr(scores[:1]).startswith("Scores(1 VM, 1 row)\n")
    assert "&lt;b&gt;" in scores._repr_html_()
    assert "<b>" not in scores._repr_html_()


def test_alerts_compare_and_slice():
    model = cv.create("robust-z").fit(X[:95])
    alerts = model.alerts(X)
    assert alerts["start"].tolist() == [95, 195, 295, 395, 495, 595]
    assert alerts == model.alerts(X)
    assert alerts[:2] == alerts[alerts["start"] < 200] != alerts
