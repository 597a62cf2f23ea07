from functools import cache

import pytest

from cloudvigil.nn.device import seeded


@pytest.fixture(autouse=True)
def nothing_is_downloaded(monkeypatch):
    monkeypatch.setattr("cloudvigil.baselines.chronos.load_pipeline", cache(tiny_chronos))


def tiny_chronos(checkpoint, device):
    """Chronos-2's own code around a tiny untrained network."""
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model, Chronos2Pipeline

    patches = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size"], 16)
    levels = [tenths / 10 for tenths in range(1, 10)]
    forecasting = {
        "context_length": 8192,
        "quantiles": levels,
        "max_output_patches": 8,
        "use_reg_token": True,
    }
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    with seeded(0):
        model = Chronos2Model(Chronos2CoreConfig(**sizes, chronos_config=patches | forecasting))
    return Chronos2Pipeline(model.eval().to(device))
