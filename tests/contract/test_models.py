"""What holds for every registered model, whatever its role."""

import json
import random

import numpy as np
import pytest
import torch
from registered import fitted, for_each, quick, training

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError, NotFittedError
from cloudvigil.core.estimators.model import Model


def saved_form(model, folder):
    model.save(folder)
    return json.loads((folder / "manifest.json").read_text())


@for_each(Model)
def test_works_with_no_arguments_and_its_settings_survive_json(name):
    model = cv.create(name)
    settings = json.loads(json.dumps(model.model_dump(mode="json")))
    assert cv.create(name, **settings).model_dump() == model.model_dump()


@for_each(Model)
def test_unknown_and_out_of_range_settings_are_errors(name):
    with pytest.raises(ConfigError, match="did you mean 'seed'"):
        cv.create(name, sed=1)
    with pytest.raises(ConfigError, match="seed: should be greater"):
        cv.create(name, seed=-1)


@for_each()
def test_use_before_fit_is_an_error(name):
    with pytest.raises(NotFittedError):
        cv.create(name).stream()


@for_each()
@pytest.mark.filterwarnings("ignore:constant or collinear")
def test_fit_starts_fresh_follows_its_seed_and_leaves_global_random_state(name, tmp_path):
    def global_state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return (
            random.getstate(),
            numpy_state[1].tolist(),
            numpy_state[2],
            torch.get_rng_state().tolist(),
        )

    before = global_state()
    model = quick(name).fit(training().assign(cpu=1.0, extra=2.0), "label")
    assert model.fit(training(), "label") is model
    assert saved_form(model, tmp_path / "again") == saved_form(fitted(name), tmp_path / "once")
    cv.load(tmp_path / "once")
    assert global_state() == before


@for_each()
def test_labels_follow_their_rows_in_any_order(name, tmp_path):
    by_time = training().sort_values("time", kind="stable")
    model = quick(name).fit(by_time.drop(columns="label"), by_time["label"].tolist())
    assert saved_form(model, tmp_path / "a") == saved_form(fitted(name), tmp_path / "b")


@for_each()
def test_a_failed_fit_keeps_the_earlier_one(name, tmp_path):
    before = saved_form(fitted(name), tmp_path)
    model = cv.load(tmp_path)
    with pytest.raises(InputError, match="3 labels for 1,200 rows"):
        model.fit(training(), [0, 1, 0])
    with pytest.raises(InputError, match=r"needs \d+ rows in a row, but 'web-000' has 2"):
        model.fit(training().head(2), "label")
    assert saved_form(model, tmp_path) == before


@for_each()
def test_a_saved_model_is_a_manifest_and_safetensors(name, tmp_path):
    assert saved_form(fitted(name), tmp_path)["format_version"] == 2
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]
