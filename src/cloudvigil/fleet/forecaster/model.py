"""`FleetForecaster`: one fit for every VM and metric."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.forecaster import Forecaster
from cloudvigil.core.registry import register
from cloudvigil.core.series import Series
from cloudvigil.fleet.forecaster.examples import Examples
from cloudvigil.fleet.forecaster.features import View
from cloudvigil.fleet.forecaster.mixer import Mixer, forecast_loss
from cloudvigil.fleet.forecaster.optimiser import Muon
from cloudvigil.fleet.forecaster.past import LEAST_ROWS
from cloudvigil.nn.device import seeded
from cloudvigil.nn.training import Training, shuffled_batches

_VALUES_AT_ONCE = 50_000
_TRUSTED_CASES = 100
_LEAST_BATCH, _LEAST_BATCHES = 32, 64


@register("fleet-forecaster")
class FleetForecaster(Forecaster, Training):
    """Mixes autoregressions, analogues, calendar cycles, levels and trends for each series.

    The candidates come from the history given to `forecast`. Only the mixing is learnt, so the
    model serves VMs that it has never seen, and follows a VM whose behaviour changes.
    """

    window: int = Field(default=8, ge=1, le=1000)
    """The latest readings that the network sees one by one."""
    samples: int = Field(default=170_000, ge=100)
    """About the most cases to train on; a case is one metric of one VM at one origin."""
    width: int = Field(default=64, ge=4, le=1024)
    """Of the network."""
    epochs: int = Field(default=4, ge=1)
    batch_size: int = Field(default=512, ge=1)
    """The most. Little data get smaller batches, and a smaller rate to match."""
    learning_rate: float = Field(default=0.03, gt=0)
    weight_decay: float = Field(default=0.15, ge=0)
    clip_norm: float | None = Field(default=1.0, gt=0)

    _view: View
    _mixer: Mixer
    _stretch: float
    _updates: int
    _rate: float

    @property
    def context(self) -> int:
        return max(self.window, LEAST_ROWS + 4)

    @property
    def reach(self) -> int:
        return self._view.reach

    def _learn(self, fleet: list[Series]) -> None:
        rng = np.random.default_rng(self.seed)
        self._view = View.learn(fleet, self.inputs, self.window)
        self._fit_mixer(Examples.draw(fleet, self._view, self.horizon, self.samples, rng), rng)

    def _fit_mixer(self, examples: Examples, rng: np.random.Generator) -> None:
        trained, held = np.flatnonzero(~examples.held), np.flatnonzero(examples.held)
        size = min(self.batch_size, max(_LEAST_BATCH, len(trained) // _LEAST_BATCHES))
        self._updates = self.epochs * math.ceil(len(trained) / size)
        self._rate = self.learning_rate * (size / self.batch_size) ** 0.75
        with seeded(self.seed):
            mixer = self._mixer = Mixer(
                by_origin=examples.by_origin.shape[-1],
                by_step=examples.by_step.shape[-1],
                candidates=examples.candidates,
                width=self.width,
            )

            def output(rows: Ints) -> Tensor:
                # torch widens half precision many times faster than numpy does.
                arrays = examples.by_origin[rows], examples.by_step[rows]
                device = mixer.step.weight.device
                return mixer(
                    *(torch.from_numpy(array).to(device, torch.float32) for array in arrays)
                )

            def loss(rows: Ints) -> Tensor:
                wanted = mixer.tensor(examples.targets[rows]), mixer.tensor(examples.weights[rows])
                return forecast_loss(output(rows), *wanted, self.tails[0])

            if len(trained):
                self._train(mixer, lambda: shuffled_batches(trained, size, rng), loss)
        with torch.inference_mode():
            self._stretch = self._calibrated(examples, held, output(held).cpu().numpy())

    def _calibrated(self, examples: Examples, held: Ints, output: Floats) -> float:
        """The factor on the intervals' widths with which they cover the held-out readings."""
        targets, zeros = examples.targets[held], examples.zeros[held, None]
        _, median, below, above = np.moveaxis(output, -1, 0)
        needed = np.maximum((median - targets) / below, (targets - median) / above)
        # An interval that dips under the floor is lifted to it, and so covers a reading there.
        needed[(targets <= zeros) & (median <= zeros)] = 0
        needed = needed[~np.isnan(needed)]
        trust = len(held) / (len(held) + _TRUSTED_CASES)
        return float(np.quantile(needed, self.coverage) ** trust) if len(needed) else 1.0

    def _optimiser(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        return Muon(parameters, self._rate, self.weight_decay, self._updates)

    def _forecast(self, series: Series, origins: Ints) -> Floats:
        metrics = len(self.inputs.metrics)
        parts = math.ceil(len(origins) * self.horizon * metrics / _VALUES_AT_ONCE)
        chunks = np.array_split(origins, min(parts, len(origins)))
        return np.concatenate([self._mix(series, chunk) for chunk in chunks], axis=1)

    def _mix(self, series: Series, origins: Ints) -> Floats:
        features = self._view.features(series, origins, np.tile(self.steps, (len(origins), 1)))
        with torch.inference_mode():
            output = self._mixer(*map(self._mixer.tensor, (features.by_origin, features.by_step)))
        mean, median, below, above = output.cpu().numpy().transpose(2, 0, 1)
        found = [mean, median, median - self._stretch * below, median + self._stretch * above]
        found = features.centre[:, None] + features.scale[:, None] * np.stack(found)
        return found.reshape(len(found), -1, len(origins), self.horizon).transpose(0, 2, 3, 1)
