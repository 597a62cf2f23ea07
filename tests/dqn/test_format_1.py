"""A format-1 save that holds Adam's state goes on learning as it would have in its own release.

`format-1/` is an `AdaptiveClassifier` around a tiny `TcnCnn`, with `layers="all"`, saved after
`update(rows(200, 300), "label")`. `expected.txt` is what that release gave for `learn_on`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import cloudvigil as cv

SAVED = Path(__file__).parent / "format-1"


def rows(start, stop):
    t = np.arange(start, stop)
    faulty = t % 50 >= 30
    readings = {"cpu": np.sin(t * t) + 3 * faulty + t / 100, "memory": np.cos(3 * t * t)}
    return pd.DataFrame({"time": t, **readings, "label": np.where(faulty, "cpu_hog", "normal")})


def learn_on(model):
    model.update(rows(300, 340), "label")
    return model.predict_proba(rows(420, 440)).values[3:, 1]


def test_it_goes_on_learning_with_its_optimiser_state(tmp_path):
    expected, model = np.loadtxt(SAVED / "expected.txt"), cv.load(SAVED)
    model.save(tmp_path)
    np.testing.assert_allclose(learn_on(model), expected, atol=1e-4)
    np.testing.assert_allclose(learn_on(cv.load(tmp_path)), expected, atol=1e-4)
    assert model.decisions["batch"].tolist() == [1, 2, 3, 4]


def test_a_new_optimiser_would_have_learnt_something_else():
    model = cv.load(SAVED)
    model._module.tuner.to_saved()["moments"].clear()
    assert np.abs(learn_on(model) - np.loadtxt(SAVED / "expected.txt")).max() > 0.01
