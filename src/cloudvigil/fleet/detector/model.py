"""The recommended detector."""

import warnings
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.alerting import AlertRule
from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.errors import DataWarning, InputError, listed
from cloudvigil.core.estimators.detector import Detector, healthy_windows
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.per_vm import per_vm
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.fleet.detector.baseline import Departures, depart
from cloudvigil.fleet.detector.calibration import USUAL_BUDGET, calibrate
from cloudvigil.fleet.detector.constants import Constants, constants_for, guess_rows_per_day
from cloudvigil.fleet.detector.maps import Maps
from cloudvigil.fleet.detector.memory import NO_MAP, TRACK, blank_memory, records
from cloudvigil.fleet.detector.scoring import combine, discount_lone_spikes
from cloudvigil.fleet.detector.training import learn_baselines


@register("fleet-detector")
class FleetDetector(Detector):
    """Scores each VM against its own recent level, daily habits and usual states, without labels.

    It goes on adapting as it scores, in the stream's memory. The threshold is 1 for every VM.
    """

    false_alerts_per_day: float = Field(default=USUAL_BUDGET, gt=0, le=10)
    """The budget for each VM."""
    window: int = Field(default=14, ge=1, le=1000)
    """The rows that a score is smoothed over, the latest counting most."""
    warm_up: int = Field(default=60, ge=10)
    """The fewest rows to learn from. A VM first seen at scoring gets no score for this many."""

    _threshold: float | None = 1.0
    _constants: dict[str, Any]
    _opening_bars: Floats
    _maps: Maps
    _learnt: dict[str, Array]
    """The memory that each training VM starts with, and last that of any other VM."""

    @property
    def context(self) -> int:
        """Earlier rows act through the memory, so the first row after a gap has a score too."""
        return 1

    @property
    def rows_per_day(self) -> float:
        """For undated rows, the length of the daily cycle that `fit` found, if it found one."""
        return float(self._constants["day"])

    @property
    def alert_rule(self) -> AlertRule:
        """How `alerts`, and any alert stream by default, turn this model's scores into alerts."""
        # The scores are smoothed already, so one row above the threshold is enough.
        return AlertRule(min_rows=1, false_alerts_per_day=self.false_alerts_per_day)

    def opening_bars(self, entities: Sequence[str]) -> Floats:
        """The score that each VM's first alert needs: above 1 if its training rows were wild."""
        return self._opening_bars[self._places(entities)]

    def _fit(self, batch: Batch, labels: Labels) -> None:
        batch = batch.keep(healthy_windows(batch, labels, self.context))
        by_vm = self._learnable(batch)
        day = super().rows_per_day
        if not self.inputs.dated:
            day = guess_rows_per_day(batch.data.values[max(by_vm.values(), key=len)]) or day
        self._constants = constants_for(day, self.warm_up)._asdict()
        steps = [self._in_steps(batch, rows) for rows in by_vm.values()]
        values, depths = (
            [column[rows] for rows in by_vm.values()] for column in (batch.raw, batch.depth)
        )
        fits = per_vm(self._fit_vm, values, steps, depths)

        vms, metrics = len(self.inputs.entities), len(self.inputs.metrics)
        self._maps = Maps.untrained(vms, metrics)
        self._learnt = blank_memory(vms + 1, metrics, self.window, self._constants["slots"])
        self._opening_bars = np.ones(vms + 1)
        for vm, (memory, own_map, opening_bar) in zip(by_vm, fits, strict=True):
            for name, array in memory.items():
                self._learnt[name][vm] = array[0]
            self._maps.put(vm, own_map)
            self._learnt["map"][vm], self._opening_bars[vm] = vm, opening_bar

        # Any other VM starts from what is typical of these.
        learnt = self._learnt["map"] != NO_MAP
        counters = records(self._learnt["tracks"], TRACK)["is_counter"]
        for known in (counters, self._learnt["alert_level"], self._opening_bars):
            known[~learnt] = np.quantile(known[learnt], 0.5, axis=0, method="higher")

    def _learnable(self, batch: Batch) -> dict[int, Ints]:
        """The rows of each VM that has enough of them."""
        counts = np.bincount(batch.codes, minlength=len(batch.data.entities))
        short = [
            f"{batch.data.entities[vm]!r} has {counts[vm]}"
            for vm in np.flatnonzero(counts < self.warm_up)
        ]
        problem = f"FleetDetector needs {self.warm_up} rows in a row, but {listed(short)}"
        if len(short) == len(counts):
            raise InputError(problem)
        if short:
            warnings.warn(f"{problem}; left to warm up when scored", DataWarning, stacklevel=4)
        by_vm = enumerate(np.split(batch.ends, np.cumsum(counts)[:-1]))
        return {vm: rows for vm, rows in by_vm if len(rows) >= self.warm_up}

    def _fit_vm(
        self, values: Floats, steps: Ints, depth: Ints
    ) -> tuple[dict[str, Array], Maps, float]:
        """A fleet of one: its baselines and the level of its scores, its map, its opening bar."""
        constants, one = Constants(**self._constants), np.zeros(len(values), np.int64)
        memory = blank_memory(1, values.shape[1], self.window, constants.slots)
        maps = Maps.untrained(1, values.shape[1])
        samples = learn_baselines(values, steps, memory, constants)
        tracks = records(memory["tracks"], TRACK)[0]
        spreads = np.maximum(tracks["spread"], constants.least_spread * tracks["largest"])
        memory["map"][0] = 0
        memory["map_variances"][0] = maps.train(0, samples, tracks["centre"], spreads, self.seed)

        scores = self._advance(values, steps, one, depth, deepcopy(memory), maps)[0]
        metrics = max(int(np.count_nonzero(tracks["count"])), 1)
        memory["alert_level"][0], opening_bar = calibrate(
            scores, metrics, constants.day, self.false_alerts_per_day
        )
        return memory, maps, opening_bar

    def _score(self, batch: Batch) -> Floats:
        return self._explain(batch)[0]

    def _explain(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        """Expected is the baseline; a metric's share is its part of recent squared deviations."""
        rows, vms = batch.ends, batch.codes
        values = batch.raw if len(rows) == len(batch.raw) else batch.raw[rows]
        steps, depth = self._in_steps(batch, rows), batch.depth[rows]
        scores, shares, found = self._advance(values, steps, vms, depth, batch.memory, self._maps)
        scores /= batch.memory["alert_level"][vms]

        leak = np.fmax.reduce(found.leaks, axis=1)
        leaking = leak > np.maximum(scores, 1)
        scores[leaking] = leak[leaking]
        squared = np.nan_to_num(found.leaks[leaking]) ** 2
        shares[leaking] = squared / squared.sum(axis=1, keepdims=True)
        return scores, shares, found.expected

    def _advance(
        self,
        values: Floats,
        steps: Ints,
        vms: Ints,
        depth: Ints,
        memory: dict[str, Array],
        maps: Maps,
    ) -> tuple[Floats, Floats, Departures]:
        constants = Constants(**self._constants)
        found = depart(values, steps, vms, memory, constants)
        discount_lone_spikes(found.deviations, vms, depth, memory["last_deviations"])
        distances = maps.distances(found.readings, found.deviations, vms, memory, constants)
        scores, shares = combine(
            found.deviations, distances, vms, depth, memory["recent"], memory["energies"], constants
        )
        return scores, shares, found

    def _in_steps(self, batch: Batch, rows: Ints) -> Ints:
        """The rows' times in whole steps, which takes the jitter out."""
        return (batch.data.ticks[rows] + self.inputs.step // 2) // self.inputs.step

    def _new_memory(self, entities: tuple[str, ...]) -> dict[str, Array]:
        vms = self._places(entities)
        return {name: array[vms] for name, array in self._learnt.items()}

    def _rows_needed(self, entity: str) -> int:
        return 1 if self._learnt["map"][self._places([entity])[0]] != NO_MAP else self.warm_up + 1

    def _places(self, entities: Sequence[str]) -> Ints:
        """Each VM's place among the training VMs; the last place is for all others."""
        return pd.Index(self.inputs.entities).get_indexer(pd.Index(entities, dtype="str"))
