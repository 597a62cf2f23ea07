"""Exported models, run as an agent would run them, against the library's own scores."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from registered import fitted, for_each, later, quick, training

import cloudvigil as cv
from cloudvigil.export import to_onnx
from cloudvigil.nn.scorer import Exportable, Scorer

SAMPLE = Path(__file__).parents[1] / "stored/format-1/export.onnx"


def opened(path):
    session = onnxruntime.InferenceSession(path)
    facts = session.get_modelmeta().custom_metadata_map
    return session, {name: json.loads(text) for name, text in facts.items()}


def windows_of(rows, metrics, window):
    return sliding_window_view(rows[list(metrics)].to_numpy(), window, axis=0).swapaxes(1, 2).copy()


def in_bytes(rows):
    """Changes that single precision would round away."""
    return rows.assign(memory=rows["memory"] + 8e9)


@for_each(Exportable)
def test_the_scorer_is_the_whole_way_from_readings_to_scores(name):
    model = fitted(name)
    rows = later()[later()["entity"] == model.inputs.entities[2]].reset_index(drop=True)
    rows.loc[50, "cpu"] = 1e20
    windows, scorer = windows_of(rows, model.inputs.metrics, model.window), model.scorer()
    vm = torch.full([len(windows)], 2) if scorer.by_vm else None
    with torch.no_grad():
        scores = scorer.cpu()(torch.from_numpy(windows), vm)[0]
    np.testing.assert_allclose(scores, model.score(rows).values[model.window - 1 :], atol=1e-4)


def test_tcn_cnn_gives_the_same_probabilities_in_any_batch(cli, tmp_path):
    model = quick("tcn-cnn", window=37, epochs=1).fit(in_bytes(training()), "label")
    model.save("model")
    assert cli("export", "model", "--onnx", "model.onnx").code == 0
    session, facts = opened("model.onnx")
    assert (facts["window"], facts["step_seconds"], facts["threshold"]) == (37, 300, 0.5)
    assert tuple(facts["classes"]) == model.classes
    assert facts.keys() >= opened(SAMPLE)[1].keys()
    assert str(Path(cv.__file__).parent).encode() not in (tmp_path / "model.onnx").read_bytes()

    rows = in_bytes(later()[:100])
    windows = windows_of(rows, facts["metrics"], 37)
    expected = model.predict_proba(rows).values[36:]
    for batch in (slice(1), slice(3, 6), slice(None, None, -1)):
        scores, probabilities = session.run(None, {"readings": windows[batch]})
        np.testing.assert_allclose(probabilities, expected[batch], atol=1e-5)
        np.testing.assert_allclose(scores, 1 - expected[batch, 0], atol=1e-5)

    windows[0, 5, 1], windows[1, 0, 0] = np.nan, np.inf
    assert np.isnan(session.run(None, {"readings": windows[:3]})[0]).tolist() == [True, True, False]


def test_the_contrastive_detector_scales_each_vm_by_its_own_statistics(tmp_path):
    model = fitted("contrastive")
    to_onnx(model, tmp_path / "model.onnx")
    session, facts = opened(tmp_path / "model.onnx")
    assert facts["threshold"] == model.threshold
    for name, rows in later().groupby("entity"):
        windows = windows_of(rows, facts["metrics"], facts["window"])
        feed = {"readings": windows, "vm": np.full(len(windows), facts["vms"].index(name))}
        expected = model.score(rows).values[facts["window"] - 1 :]
        np.testing.assert_allclose(session.run(["score"], feed)[0], expected, atol=1e-5)


def test_a_file_that_would_differ_from_its_model_is_not_written(tmp_path, monkeypatch):
    model, path = fitted("linear-classifier"), tmp_path / "model.onnx"
    monkeypatch.setattr(type(model), "scorer", lambda self: Scorer(self._scaler, 1, self.network))
    path.write_text("earlier")
    with pytest.raises(cv.CloudvigilError, match="differs from the model"):
        to_onnx(model, path, overwrite=True)
    assert path.read_text() == "earlier"


def test_refusals_name_their_cause(cli, tmp_path, monkeypatch):
    fitted("robust-z").save("plain")
    fitted("linear-classifier").save("neural")
    cv.create("tcn-cnn").save("unfitted")
    (tmp_path / "taken.onnx").write_text("mine")
    for folder, file, cause in [
        ("plain", "new.onnx", "robust-z cannot be exported"),
        ("unfitted", "new.onnx", "not fitted"),
        ("absent", "new.onnx", "no saved model"),
        ("neural", "taken.onnx", "--overwrite"),
        ("neural", "plain", "is a folder"),
    ]:
        refused = cli("export", folder, "--onnx", file)
        assert (refused.code, cause in refused.err) == (2, True)
    assert [path.read_text() for path in tmp_path.glob("*.onnx")] == ["mine"]

    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, "cloudvigil.export")
    assert "cloudvigil[onnx]" in cli("export", "neural", "--onnx", "new.onnx").err
