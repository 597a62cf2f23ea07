import pytest
import torch
from stand_ins import fleet

import cloudvigil as cv


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_the_option_overrides_the_configs_device(watch, cli):
    rows = fleet(200, hogs=[("a", 50, 80)])
    model = cv.create("linear-classifier", window=4, epochs=1)
    model.fit(rows, rows["cpu"].to_numpy() > 50).save(watch.folder / "neural")
    command = ["watch", watch.config(model="neural", device="cuda"), "--once"]
    assert "no CUDA device" in cli(*command).err
    assert cli(*command, "--device", "cpu").code == 0
