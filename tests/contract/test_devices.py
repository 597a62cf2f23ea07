"""Every torch model on a stand-in for CUDA and, where there is one, on a real GPU."""

import json
from contextlib import nullcontext

import gymnasium
import numpy as np
import pytest
import torch
from mock_cuda import MockCuda, forbid_cuda
from registered import fitted, later, models_of, quick, training

import cloudvigil as cv
from cloudvigil.alerting import AlertStream
from cloudvigil.core.errors import ConfigError
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.saving.registry import model_class
from cloudvigil.dqn import DQNAgent
from cloudvigil.nn import device

HAS_CUDA = torch.cuda.is_available()
WITH_DEVICE = [name for name in models_of(Estimator) if "device" in model_class(name).model_fields]
# A GPU rounds differently, most of all in convolutions.
CLOSE = {"rtol": 1e-2, "atol": 1e-2}


@pytest.fixture(params=["mock", "real"])
def gpu_work(request, monkeypatch):
    """A function that tells whether the GPU has been used since it was last asked."""
    if request.param == "real" and not HAS_CUDA:
        pytest.skip("needs CUDA")
    mock, seen = MockCuda(), []

    def count():
        return mock.calls or torch.cuda.memory_stats().get("allocation.all.allocated", 0)

    def used():
        seen.append(count())
        return seen[-1] > seen[-2]

    if request.param == "mock":
        monkeypatch.setattr(device, "cuda_available", lambda: True)
        monkeypatch.setattr(device, "has_bfloat16", lambda _: False)
    seen.append(count())
    with mock if request.param == "mock" else nullcontext():
        yield used


def answers(model):
    if isinstance(model, cv.Forecaster):
        return model.forecast(training()).mean
    scores, _ = AlertStream(model).update(later())
    return scores.values


def test_the_stand_in_catches_a_tensor_left_behind():
    with MockCuda():
        there = torch.nn.Linear(2, 2).to("cuda")(torch.ones(2, device="cuda"))
        with pytest.raises(RuntimeError, match="both cuda and cpu"):
            there + torch.ones(2)
        with pytest.raises(TypeError):
            there.detach().numpy()
        assert there.detach().cpu().numpy().shape == (2,)


@pytest.mark.filterwarnings("ignore:constant or collinear")
@pytest.mark.parametrize("name", WITH_DEVICE)
def test_a_model_trained_on_the_gpu_loads_on_either(name, gpu_work, tmp_path):
    model = quick(name, device="cuda").fit(training(), "label")
    expected = answers(model)
    assert gpu_work()
    model.save(tmp_path)
    gpu_work()
    np.testing.assert_allclose(answers(cv.load(tmp_path, device="cpu")), expected, **CLOSE)
    assert not gpu_work()
    np.testing.assert_allclose(answers(cv.load(tmp_path)), expected, **CLOSE)
    assert gpu_work()


@pytest.mark.skipif(not torch.__version__.startswith("2.13"), reason="seen in torch 2.13")
def test_the_stand_in_catches_torchs_own_adam_starting_cuda(monkeypatch):
    forbid_cuda(monkeypatch)
    with pytest.raises(RuntimeError, match="CUDA was started"):
        torch.optim.Adam([torch.ones(1)]).step()


@pytest.mark.filterwarnings("ignore:constant or collinear")
@pytest.mark.parametrize("name", WITH_DEVICE)
def test_training_on_the_cpu_never_starts_cuda(name, monkeypatch, tmp_path):
    forbid_cuda(monkeypatch)
    assert quick(name, device="cpu").fit(training(), "label", checkpoint=tmp_path).fitted


def test_a_model_trained_on_the_cpu_goes_on_learning_on_the_gpu(gpu_work, tmp_path):
    settings = {"device": "cpu", "policy": "always", "stride": 1}
    model = quick("adaptive", **settings).fit(training(), "label")
    model.update(training()[:60], "label")
    model.save(tmp_path)
    expected = model.update(training()[60:150], "label").values
    assert not gpu_work()
    moved = cv.load(tmp_path, device="cuda")
    np.testing.assert_allclose(moved.update(training()[60:150], "label").values, expected, **CLOSE)
    assert gpu_work()
    assert len(moved.decisions) == len(model.decisions) > 2


def test_the_agent_trains_and_acts_on_the_gpu(gpu_work, tmp_path):
    agent = DQNAgent(steps=30, learning_starts=10, device="cuda").fit(gymnasium.make("CartPole-v1"))
    assert gpu_work()
    agent.save(tmp_path)
    state = np.ones(4)
    np.testing.assert_allclose(cv.load(tmp_path, "cpu").values(state), agent.values(state), **CLOSE)


def test_the_commands_use_the_device_asked_for(cli, gpu_work):
    training().to_csv("fleet.csv", index=False)
    fit = ["fit", "fleet.csv", "--model", "mlp-classifier", "--labels", "label", "--set=epochs=1"]
    forecast = ["forecast", "fleet.csv", "--model", "var-mlp", "--set=epochs=1", "--set=samples=99"]
    for name, wanted in (("cpu", False), ("cuda", True)):
        for command in (fit, ["detect", "fleet.csv", "--model", "fit-cpu"], forecast):
            assert cli(*command, "--device", name, "--out", f"{command[0]}-{name}").code == 0
            assert gpu_work() == wanted


@pytest.mark.skipif(HAS_CUDA, reason="needs a machine without CUDA")
def test_a_model_saved_for_cuda_opens_without_it_unless_cuda_is_asked_for(tmp_path):
    fitted("adaptive").save(tmp_path)
    manifest = (tmp_path / "manifest.json").read_text()
    manifest = manifest.replace('"device": "auto"', '"device": "cuda"')
    assert json.loads(manifest)["content"]["saved"]["settings"]["dict"]["device"] == "cuda"
    (tmp_path / "manifest.json").write_text(manifest)
    model = cv.load(tmp_path)
    np.testing.assert_array_equal(answers(model), answers(fitted("adaptive")))
    model.fit(training(), "label")
    with pytest.raises(ConfigError, match="no CUDA device"):
        cv.load(tmp_path, device="cuda")
    with pytest.raises(ConfigError, match="device: should be"):
        cv.load(tmp_path, device="gpu")
