import numpy as np
import pytest
import torch

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError
from cloudvigil.nn import device, seeded

CPU = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]


def refuse(*args, **kwargs):
    raise RuntimeError("The NVIDIA driver on your system is too old")


@pytest.fixture
def unusable_gpu(monkeypatch):
    """As with an old driver: torch counts a GPU, and fails at any use of it."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(device, "cuda_available", lambda: False)
    for name in ("init", "get_rng_state", "set_rng_state", "manual_seed_all", "current_device"):
        monkeypatch.setattr(torch.cuda, name, refuse)


def verdicts_after_saving(name, folder):
    model = cv.create("linear-classifier", window=2, epochs=10, device=name)
    model.fit(CPU, CPU[:, 0] > 50).save(folder)
    return cv.load(folder).score(CPU).flagged[[15, 35]].tolist()


def test_auto_falls_back_to_the_cpu_where_the_driver_is_too_old(unusable_gpu, tmp_path):
    assert verdicts_after_saving("auto", tmp_path) == [False, True]
    with pytest.raises(ConfigError, match="no CUDA device"):
        verdicts_after_saving("cuda", tmp_path)


def test_a_cpu_run_does_not_even_look_for_cuda(unusable_gpu, monkeypatch, tmp_path):
    monkeypatch.setattr(device, "cuda_available", refuse)
    monkeypatch.setattr(torch.cuda, "device_count", refuse)
    assert verdicts_after_saving("cpu", tmp_path) == [False, True]


def test_seeding_repeats_and_leaves_the_global_state_alone():
    before = torch.get_rng_state()
    with seeded(7, "cpu"):
        drawn = torch.rand(3)
    assert torch.equal(drawn, torch.rand(3, generator=torch.Generator().manual_seed(7)))
    assert torch.equal(torch.get_rng_state(), before)
