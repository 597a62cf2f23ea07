"""`FleetForecaster`: one fit for every VM and metric."""

import math

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.forecaster import Forecaster
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.registry import register
from cloudvigil.fleet.forecaster.examples import Examples
from cloudvigil.fleet.forecaster.features import View
from cloudvigil.fleet.forecaster.mixer import Mixer, forecast_loss
from cloudvigil.fleet.forecaster.optimiser import Muon
from cloudvigil.fleet.forecaster.past import LEAST_ROWS
from cloudvigil.fleet.forecaster.record import RECORD_ROWS, Trials
from cloudvigil.nn.device import Device, choose_device, seeded
from cloudvigil.nn.training import linear_decay, shuffled_batches, train

_VALUES_AT_ONCE = 50_000
_TRUSTED_CASES = 100
_LEAST_STRETCH = 0.5
_LEAST_BATCH, _LEAST_BATCHES = 32, 64
_WARM_UP_UPDATES = 20


@register("fleet-forecaster")
class FleetForecaster(Forecaster):
    """Mixes autoregressions, analogues, calendar cycles, levels and trends for each series.

    The candidates come from the history given to `forecast`. Only the mixing is learnt, so the
    model serves VMs that it has never seen, and follows a VM whose behaviour changes.
    """

    window: int = Field(default=8, ge=1, le=1000)
    """The latest readings that the network sees one by one."""
    samples: int = Field(default=170_000, ge=100)
    """About the most cases to train on; a case is one metric of one VM at one origin."""
    networks: int = Field(default=2, ge=1, le=100)
    """Trained apart and averaged, which steadies forecasts in situations that training lacked."""
    width: int = Field(default=64, ge=4, le=1024)
    """Of each network."""
    epochs: int = Field(default=3, ge=1)
    batch_size: int = Field(default=512, ge=1)
    """The most. Little data get smaller batches, and a smaller rate to match."""
    learning_rate: float = Field(default=0.03, gt=0)
    weight_decay: float = Field(default=0.15, ge=0)
    device: Device = "auto"

    _view: View
    _mixers: list[Mixer]
    _stretch: float

    @property
    def context(self) -> int:
        return max(self.window, LEAST_ROWS + 4)

    @property
    def reach(self) -> int:
        return self._view.reach + self.horizon + RECORD_ROWS

    def _learn(self, fleet: list[Series]) -> None:
        rng = np.random.default_rng(self.seed)
        self._view = View.learn(fleet, self.inputs, self.window)
        examples = Examples.draw(fleet, self._view, self.horizon, self.samples, rng)
        with seeded(self.seed, self.device):
            self._mixers = [self._trained_mixer(examples, rng) for _ in range(self.networks)]
        self._stretch = self._calibrated(examples)

    def _trained_mixer(self, examples: Examples, rng: np.random.Generator) -> Mixer:
        mixer = Mixer(
            by_origin=examples.by_origin.shape[-1],
            by_step=examples.by_step.shape[-1],
            candidates=examples.candidates,
            width=self.width,
        ).to(choose_device(self.device))

        def loss(rows: Ints) -> Tensor:
            output = mixer.read(examples.by_origin[rows], examples.by_step[rows])
            wanted = mixer.tensor(examples.targets[rows]), mixer.tensor(examples.weights[rows])
            return forecast_loss(output, *wanted, self.tails[0])

        if len(trained := np.flatnonzero(~examples.held)):
            # Few rows get smaller batches, to make enough updates, and a smaller rate to match.
            size = min(self.batch_size, max(_LEAST_BATCH, len(trained) // _LEAST_BATCHES))
            rate = self.learning_rate * (size / self.batch_size) ** 0.75
            updates = self.epochs * math.ceil(len(trained) / size)
            optimiser = Muon(mixer.parameters(), rate, self.weight_decay)
            train(
                mixer,
                optimiser,
                lambda: shuffled_batches(trained, size, rng),
                loss,
                epochs=self.epochs,
                scheduler=linear_decay(optimiser, updates, updates, _WARM_UP_UPDATES),
                clip_norm=1.0,
            )
        return mixer.eval()

    def _mixed(self, by_origin: Floats, by_step: Floats) -> Floats:
        """The networks' outputs, averaged, as four arrays of cases by steps."""
        with torch.inference_mode():
            outputs = torch.stack([mixer.read(by_origin, by_step) for mixer in self._mixers])
        return outputs.mean(dim=0).cpu().numpy().transpose(2, 0, 1)

    def _calibrated(self, examples: Examples) -> float:
        """The factor on the intervals' widths with which they cover the held-out readings."""
        held = np.flatnonzero(examples.held)
        targets, zeros = examples.targets[held], examples.zeros[held, None]
        _, median, below, above = self._mixed(examples.by_origin[held], examples.by_step[held])
        needed = np.maximum((median - targets) / below, (targets - median) / above)
        # An interval that dips under the floor is lifted to it, and so covers a reading there.
        needed[(targets <= zeros) & (median <= zeros)] = 0
        needed = needed[~np.isnan(needed)]
        if not len(needed):
            return 1.0
        trust = len(held) / (len(held) + _TRUSTED_CASES)
        return float(max(np.quantile(needed, self.coverage), _LEAST_STRETCH) ** trust)

    def _forecast(self, series: Series, origins: Ints) -> Floats:
        metrics = len(self.inputs.metrics)
        parts = math.ceil(len(origins) * self.horizon * metrics / _VALUES_AT_ONCE)
        chunks = np.array_split(origins, min(parts, len(origins)))
        return np.concatenate([self._mix(series, chunk) for chunk in chunks], axis=1)

    def _mix(self, series: Series, origins: Ints) -> Floats:
        features = self._view.features(series, origins, np.tile(self.steps, (len(origins), 1)))
        features = Trials.before(series, origins, self._view, self.horizon).added_to(
            features, origins
        )
        mean, median, below, above = self._mixed(features.by_origin, features.by_step)
        lower, upper = median - self._stretch * below, median + self._stretch * above
        # A mean outside the interval is more often a slip than a rare spike foreseen.
        found = [mean.clip(lower, upper), median, lower, upper]
        found = features.centre[:, None] + features.scale[:, None] * np.stack(found)
        return found.reshape(len(found), -1, len(origins), self.horizon).transpose(0, 2, 3, 1)
