import numpy as np
import pytest
from torch import nn

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError

RAMP = np.arange(100.0)


class Spy(cv.NeuralDetector):
    """Notes the readings that it is trained and validated on."""

    window: int = 5
    epochs: int = 1

    def _module(self, metrics):
        module = nn.Linear(metrics, metrics)
        module.seen = {True: set(), False: set()}
        return module

    def _loss(self, module, windows):
        readings = self._scaler.inverse(windows.numpy()).round()
        module.seen[module.training].update(readings.ravel().tolist())
        return (module(windows) - windows).square()


def test_validation_is_each_vms_latest_part_and_shares_no_row_with_training():
    model = Spy().fit(np.stack([RAMP, 1000 + RAMP])[:, :, None])
    assert model.network.seen[True] == {*range(77), *range(1000, 1077)}
    assert model.network.seen[False] == {*range(77, 100), *range(1077, 1100)}


def test_faulty_rows_and_validation_rows_shape_neither_training_nor_scaling():
    model = Spy().fit(np.where(RAMP == 30, 9999, RAMP), RAMP == 30)
    assert max(model.network.seen[True]) == 77
    assert (model._scaler.offset + model._scaler.scale).tolist() == [77]


def test_a_loss_that_is_averaged_over_the_batch_is_refused():
    class Averaged(Spy):
        def _loss(self, module, windows):
            return super()._loss(module, windows).mean()

    with pytest.raises(ConfigError, match="reduction='none'"):
        Averaged().fit(RAMP)


def test_weights_that_no_longer_fit_the_module_are_refused():
    class Wider(Spy):
        def _module(self, metrics):
            return nn.Linear(metrics, 2)

    with pytest.raises(InputError, match="do not fit their network"):
        Wider.from_saved(Spy().fit(RAMP).to_saved())
