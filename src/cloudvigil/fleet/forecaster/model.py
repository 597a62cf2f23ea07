"""`FleetForecaster`: one pre-trained model for every VM and metric."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field

from cloudvigil.core.arrays import Floats, Ints, offsets_of
from cloudvigil.core.estimators.forecaster import Forecaster
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.storage import read_folder
from cloudvigil.fleet.forecaster import coarse, training
from cloudvigil.fleet.forecaster.bounds import (
    GLITCH_ROWS,
    add_weekly_peaks,
    keep_within_bounds,
    without_glitches,
)
from cloudvigil.fleet.forecaster.design import Calendar, Design
from cloudvigil.fleet.forecaster.examples import TrainingCases
from cloudvigil.fleet.forecaster.features import FeatureMaker, companions_in, with_every_feature
from cloudvigil.fleet.forecaster.mixer import Mixer
from cloudvigil.fleet.forecaster.past import LEAST_ROWS
from cloudvigil.nn.device import Device, choose_device, seeded

PRETRAINED = Path(__file__).with_name("pretrained")

# Small enough to stay in the processor's cache, where the work is quickest.
_VALUES_AT_ONCE, _VALUES_PER_SERIES = 24_000, 200
_CALIBRATION_CASES, _CALIBRATION_ORIGINS, _TRUSTED_CASES = 1200, 12, 100
_STRETCHES = (0.5, 2.0)
_HELD_SHARE = 0.15
_FINE_TUNING_RATE, _TRAINING_RATE = 0.004, 0.03


@register("fleet-forecaster")
class FleetForecaster(Forecaster):
    """Forecasts every metric of every VM, by mixing simple forecasts from each one's own history.

    Those are autoregressions, analogues, calendar cycles, levels and trends. The network that
    mixes them is pre-trained and ships with the package, so `fit` only calibrates the intervals
    unless `fine_tune` is set. The model serves VMs that it has never seen, at any sampling step.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> disk = 50 + 0.5 * np.arange(40.0)[:, None]
    >>> forecast = cv.FleetForecaster(horizon=9).fit(disk).forecast(disk)
    >>> round(float(forecast.median[0, -1, 0]))
    74
    """

    fine_tune: bool = False
    """Also train the network on the fleet. The settings from `networks` on are for that."""
    window: int = Field(default=8, ge=1, le=1000)
    """The latest readings that the network sees one by one. Any other number fine-tunes it."""
    width: int | None = Field(default=None, ge=4, le=1024)
    """Train new networks of this width on the fleet alone, in place of the pre-trained one."""
    samples: int = Field(default=120_000, ge=100)
    """About the most cases to learn from; a case is one metric of one VM at one origin."""
    networks: int = Field(default=1, ge=1, le=100)
    """So many are trained apart, and averaged."""
    epochs: int = Field(default=2, ge=1)
    """The passes over the cases."""
    batch_size: int = Field(default=512, ge=1)
    """The most cases in an update. Little data get smaller batches, and a rate to match."""
    learning_rate: float | None = Field(default=None, gt=0)
    """By default 0.004 for the pre-trained network, and 0.03 for new ones."""
    weight_decay: float = Field(default=0.05, ge=0)
    """The share of each weight that an update takes off, over the learning rate."""
    device: Device = "auto"
    """Where the network runs. "auto" is CUDA where there is one, and otherwise the CPU."""

    _maker: FeatureMaker
    _mixers: list[Mixer]
    _stretch: float

    @property
    def context(self) -> int:
        return max(self.window, LEAST_ROWS + 4)

    @property
    def reach(self) -> int:
        rows, size = self._maker.reach(self._direct_steps), self._block_size()
        if size > 1:
            rows = max(rows, size * self._coarser(size).reach(self.horizon))
        return rows + GLITCH_ROWS * bool(self._maker.design.glitch_ratio)

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """A format-1 model is one that was trained on its fleet alone, as its `width` says."""
        state = dict(saved["state"])
        if "view" in state:
            state["maker"] = state.pop("view")
        return super().migrate(saved | {"state": state}, version)

    @property
    def _direct_steps(self) -> int:
        return min(self.horizon, self._maker.design.direct_steps or self.horizon)

    def _block_size(self, rows: float = math.inf) -> int:
        return coarse.block_size(self.horizon, self._direct_steps, self.inputs.duration, rows)

    def _coarser(self, size: int) -> FeatureMaker:
        return self._maker.coarser(size * self.inputs.duration)

    def _learn(self, fleet: list[Series]) -> None:
        rng, (design, mixer) = np.random.default_rng(self.seed), pretrained()
        trains = self.fine_tune or self.width is not None or self.window != design.window
        own = design
        if self.window != design.window:
            own = with_every_feature(replace(design, window=self.window))
        calendar = Calendar.at(fleet[0].step if self.inputs.dated else self.inputs.duration)
        # From under a week of rows, the time of day would only be memorised.
        if trains and max(map(len, fleet)) >= 7 * calendar.long:
            calendar = replace(calendar, reads_clock=True)
        cleaned = [without_glitches(series, own.glitch_ratio) for series in fleet]
        self._maker, self._stretch = FeatureMaker(own, calendar, companions_in(cleaned)), 1.0

        with seeded(self.seed, self.device):
            self._mixers = [
                training.new_mixer(own, self.width, depth=0)
                if self.width
                else training.adapted(mixer, design, own)
                for _ in range(self.networks if trains else 1)
            ]
            for network in self._mixers:
                network.to(choose_device(self.device)).eval()
            unseen = self._train(cleaned, rng) if trains else [len(vm) // 2 for vm in fleet]
        self._stretch = self._calibrated(fleet, unseen, rng)

    def _train(self, fleet: list[Series], rng: np.random.Generator) -> list[int]:
        """Train on all but the latest rows of every third VM. Gives the rows used of each."""
        held = [int(_HELD_SHARE * len(vm)) * (index % 3 == 0) for index, vm in enumerate(fleet)]
        fleet = [vm.until(len(vm) - rows) for vm, rows in zip(fleet, held, strict=True)]
        sources = [(self._maker, fleet, self._direct_steps)]
        if (size := self._block_size(max(map(len, fleet)))) > 1:
            blocks = [coarse.block_means(vm, size) for vm in fleet if len(vm) >= size]
            sources.append((self._coarser(size), blocks, math.ceil(self.horizon / size)))
        most = self.samples // len(sources)
        parts = [part for source in sources for part in training.draw_examples(*source, most, rng)]
        if sum(map(len, parts)):
            examples = TrainingCases.joined(parts)
            rate = self.learning_rate or (_TRAINING_RATE if self.width else _FINE_TUNING_RATE)
            settings = self.model_dump(include={"epochs", "batch_size", "weight_decay"})
            for mixer in self._mixers:
                training.train_mixer(mixer, examples, rng, learning_rate=rate, **settings)
        return list(map(len, fleet))

    def _calibrated(
        self, fleet: list[Series], unseen: list[int], rng: np.random.Generator
    ) -> float:
        """The factor on the intervals with which they cover the rows from `unseen` on."""
        count = _CALIBRATION_ORIGINS if self.horizon == self._direct_steps else 2
        cases = min(self.samples, _CALIBRATION_CASES) * 24 // max(self._direct_steps // 2, 24)
        chosen, origins = [], []
        for index in rng.permutation(len(fleet)):
            series, latest = fleet[index], _CALIBRATION_ORIGINS * max(self.horizon, 24)
            first = max(unseen[index], self.context, len(series) - latest) - 1
            if len(rows := first + np.flatnonzero(series.present[first:-1])):
                chosen.append(series)
                origins.append(np.sort(rng.permutation(rows)[:count]))
                if (cases := cases - len(origins[-1]) * len(self.inputs.metrics)) <= 0:
                    break

        needed, cases = [np.empty(0)], 0
        found = self._unbounded(chosen, origins)
        for series, rows, (_, median, lower, upper) in zip(chosen, origins, found, strict=True):
            read = series.ahead(rows, self.steps)
            reach = np.where(read < median, median - lower, upper - median)
            ratios = np.abs(read - median) / np.where(reach > 0, reach, np.nan)
            # An interval that dips under the floor is lifted to it, and so covers a reading there.
            ratios[(read <= self._floor) & (median <= self._floor) & (reach > 0)] = 0
            needed.append(ratios[~np.isnan(ratios)])
            # Forecasts that overlap tell little more than one of them.
            apart = 1 + (rows[-1] - rows[0]) / self.horizon
            cases += min(len(rows), apart) * (~np.isnan(ratios)).any(axis=(0, 1)).sum()
        if not cases:
            return 1.0
        stretch = np.clip(np.quantile(np.concatenate(needed), self.coverage), *_STRETCHES)
        return float(stretch ** (cases / (cases + _TRUSTED_CASES)))

    def _forecast(self, series: Series, origins: Ints) -> Floats:
        return self._forecast_fleet([series], [origins])[0]

    def _forecast_fleet(self, fleet: Sequence[Series], origins: Sequence[Ints]) -> list[Floats]:
        found, meanings = self._unbounded(fleet, origins), list(self.meanings.values())
        if not self._maker.design.keeps_bounds:
            return found
        reach = self.reach
        for series, rows, statistics in zip(fleet, origins, found, strict=True):
            for index, row in enumerate(rows):
                seen = series.values[: row + 1][-reach:]
                add_weekly_peaks(statistics[:, index], seen, self.inputs.duration)
                keep_within_bounds(statistics[:, index], seen[-self._maker.history :], meanings)
        return found

    def _unbounded(self, fleet: Sequence[Series], origins: Sequence[Ints]) -> list[Floats]:
        fleet = [without_glitches(series, self._maker.design.glitch_ratio) for series in fleet]
        found = self._mixed(self._maker, fleet, origins, self._direct_steps)
        if self.horizon > self._direct_steps:
            pasts = [
                vm.until(row + 1) for vm, rows in zip(fleet, origins, strict=True) for row in rows
            ]
            far = iter(self._far_ahead(pasts))
            found = [
                np.concatenate([near, np.stack([next(far) for _ in near[0]], axis=1)], axis=2)
                for near in found
            ]
        for mean, median, lower, upper in found:
            for end in (lower, upper):
                end[:] = median + self._stretch * (end - median)
            # A mean outside the interval is more often a slip than a rare spike foreseen.
            mean.clip(lower, upper, out=mean)
        return found

    def _far_ahead(self, pasts: list[Series]) -> list[Floats]:
        """From the end of each past, the steps after the direct ones, by way of coarser rows."""
        by_size, found = defaultdict(list), {}
        for series in pasts:
            by_size[self._block_size(len(series))].append(series)
        for size, group in by_size.items():
            blocks = [coarse.block_means(series, size) for series in group]
            last = [np.array([len(means) - 1]) for means in blocks]
            ahead = self._mixed(
                self._coarser(size), blocks, last, math.ceil(self.horizon / size) + 1
            )
            for series, means, statistics in zip(group, blocks, ahead, strict=True):
                rows = statistics[:, 0]
                if size > 1:
                    detail = means.values, rows, size, self.inputs.duration, self.tails[0]
                    rows = coarse.with_detail(series, *detail)
                found[series] = rows[:, self._direct_steps : self.horizon]
        return [found[series] for series in pasts]

    def _mixed(
        self, maker: FeatureMaker, fleet: Sequence[Series], origins: Sequence[Ints], horizon: int
    ) -> list[Floats]:
        """For each VM, `STATISTICS` by origins by steps by metrics, before calibration."""
        metrics, steps = len(maker.companions), np.arange(1, horizon + 1)[None]
        parts: list[list[Floats]] = [[] for _ in fleet]
        for vms, rows in _batches(origins, metrics, horizon):
            features = maker.features([fleet[vm] for vm in vms], rows, steps, horizon)
            with torch.inference_mode():
                outputs = [mixer.predict(features.inputs, self.coverage) for mixer in self._mixers]
            scaled = torch.stack(outputs).mean(dim=0).cpu().numpy().transpose(2, 0, 1)
            found = features.centre[:, None] + features.scale[:, None] * scaled
            edges = metrics * offsets_of(np.array(list(map(len, rows))))[1:-1]
            for vm, part in zip(vms, np.split(found, edges, axis=1), strict=True):
                parts[vm].append(part.reshape(4, metrics, -1, horizon).transpose(0, 2, 3, 1))
        return [np.concatenate(part, axis=1) for part in parts]


@cache
def pretrained() -> tuple[Design, Mixer]:
    """The network that ships with the package, and the design of the features that it reads."""
    saved = read_folder(PRETRAINED, "pre-trained forecaster")
    return saved["design"], saved["mixer"]


def _batches(
    origins: Sequence[Ints], metrics: int, horizon: int
) -> Iterator[tuple[list[int], list[Ints]]]:
    """VMs and their origins, in batches of bounded size. One VM's may be cut among several."""
    vms, rows, values = [], [], 0
    for vm, own in enumerate(origins):
        size = len(own) * metrics * horizon
        for part in np.array_split(own, min(len(own), math.ceil(size / _VALUES_AT_ONCE))):
            vms.append(vm)
            rows.append(part)
            values += metrics * (len(part) * horizon + _VALUES_PER_SERIES)
            if values >= _VALUES_AT_ONCE / 2:
                yield vms, rows
                vms, rows, values = [], [], 0
    if vms:
        yield vms, rows
