import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.core.saving import registry
from cloudvigil.core.saving.storage import read_folder, write_folder

ROWS = np.random.default_rng(0).random((50, 2))


@pytest.fixture
def saved(tmp_path):
    cv.create("k-nn").fit(ROWS).save(tmp_path)
    return tmp_path


def test_state_keeps_its_types(tmp_path):
    state = {
        "tuple": (1, [None, "x", float("inf")], {"array": "a key like ours"}),
        "dates": np.array(["2025-01-01"], "datetime64[ns]"),
        "transposed": np.arange(6).reshape(2, 3).T,
        "text": np.array(["007", ""], object),
        "scalar": np.array(3),
        "empty": np.empty((0, 2), bool),
    }
    write_folder(tmp_path, "model", state)
    assert repr(read_folder(tmp_path, "model")) == repr(state)


@pytest.mark.parametrize(("file", "message"), [("arrays-*", "truncated"), ("*.json", "damaged")])
def test_a_truncated_model_is_a_clear_error(saved, file, message):
    path = next(saved.glob(file))
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=message):
        cv.load(saved)


def test_a_newer_format_is_a_clear_error(saved):
    manifest = json.loads((saved / "manifest.json").read_text())
    (saved / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        cv.load(saved)


@pytest.mark.parametrize("failing", ["arrays", "manifest"])
def test_a_full_disk_leaves_the_earlier_model_whole(saved, monkeypatch, failing):
    replace = Path.replace

    def full(draft, path):
        if path.name.startswith(failing):
            raise OSError(28, "No space left on device")
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(OSError, match="No space"):
        cv.create("robust-z").fit(ROWS).save(saved)
    assert cv.load(saved).registered_as == "k-nn"
    assert not list(saved.glob("*.part"))


def test_someone_elses_manifest_is_not_replaced(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "my web app"}')
    with pytest.raises(InputError, match="not written by cloudvigil"):
        cv.create("k-nn").save(tmp_path)
    assert "my web app" in (tmp_path / "manifest.json").read_text()


def test_an_unregistered_subclass_is_not_saved_as_its_parent(tmp_path):
    class Changed(registry.model_class("k-nn")):
        pass

    with pytest.raises(InputError, match="cannot save a Changed"):
        Changed().save(tmp_path)


def test_a_model_joins_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "plugin.py").write_text(
        "from cloudvigil.baselines.detectors import RobustZScore\nclass Mine(RobustZScore): pass\n"
    )
    (tmp_path / "plugin-1.dist-info").mkdir()
    (tmp_path / "plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1\n")
    (tmp_path / "plugin-1.dist-info/entry_points.txt").write_text(
        "[cloudvigil.models]\nmine = plugin:Mine"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    cv.create("mine").fit(ROWS).save(tmp_path / "model")
    assert type(cv.load(tmp_path / "model")).__name__ == "Mine"


def test_names_are_checked():
    with pytest.raises(ConfigError, match="did you mean 'domain-som'"):
        cv.create("domainsom")
    with pytest.raises(ConfigError, match="built-in"):
        cv.register("k-nn")(cv.Detector)


def test_a_stream_notices_that_its_model_was_fitted_again():
    model = cv.create("k-nn").fit(ROWS)
    stream = model.stream()
    model.fit(ROWS[:20])
    with pytest.raises(InputError, match="fitted again"):
        stream.update(ROWS)


def test_chunks_of_an_array_follow_one_another():
    model = cv.create("k-nn", window=3).fit(ROWS)
    stream = model.stream()
    streamed = [stream.update(row[None]).values[0] for row in ROWS]
    np.testing.assert_allclose(streamed, model.score(ROWS))


def test_state_that_no_longer_fits_its_class_is_refused(tmp_path, monkeypatch):
    def define(**state):
        hooks = {"_fit": lambda *_: None, "_score": lambda _, batch: batch.values[:, 0]}
        annotations = {"__annotations__": dict.fromkeys(state, float), "__module__": __name__}
        return cv.register("mine")(type("Mine", (cv.Detector,), state | hooks | annotations))

    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    define(_mean=0.0)().fit(ROWS).save(tmp_path)
    for state, problem in [
        ({"_centre": 0.0}, "has no _mean and also needs _centre"),
        ({"_mean": 0.0, "_scale": 1.0}, "also needs _scale"),
        ({}, "has no _mean"),
    ]:
        define(**state)
        with pytest.raises(InputError, match=f"does not fit Mine, which {problem};"):
            cv.load(tmp_path)


def test_saves_at_the_same_time_leave_one_whole_model_and_the_users_files(tmp_path):
    (tmp_path / "arrays-mine.safetensors").write_text("mine")
    models = [cv.create("k-nn").fit(ROWS[:rows]) for rows in (20, 30, 40)]
    models[0].save(tmp_path)

    def save_and_load(model):
        model.save(tmp_path)
        return cv.load(tmp_path).threshold

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(save_and_load, models * 10)) <= {model.threshold for model in models}
    assert len(list(tmp_path.glob("arrays-*"))) == 2
    assert (tmp_path / "arrays-mine.safetensors").read_text() == "mine"
