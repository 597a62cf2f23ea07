"""Two residuals of a metric against the VM's other metrics, in training spreads.

regression = x - its ridge regression on all the other metrics
map        = x - the nearest neuron of a self-organising map of the VM's training rows
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.evidence.state import LARGEST_Z, Timeline, clipped, kernel
from cloudvigil.som.map import Schedule, SelfOrganisingMap

NAMES = ("regression", "map")
NEURONS = 64

_UPDATES = 4000
_RIDGE = 0.03
_WIDEST = 6.0
"""In spreads. Readings beyond this would only teach an incident, or choose a neuron by it."""


@storable("evidence-relations")
@dataclass(frozen=True, eq=False)
class Relations:
    """Each training VM's regression and map, stacked so that one loop serves them all."""

    gains: Floats
    """By VM and metric, what scales a reading to its spread; 0 if it had none."""
    weights: Floats
    """By VM, metric and neuron; after the neurons, each metric's part in every regression."""

    @classmethod
    def blank(cls, vms: int, metrics: int) -> Self:
        """Relations that give no residual."""
        return cls(
            np.zeros((vms, metrics)), np.zeros((vms, metrics, NEURONS + metrics), np.float32)
        )

    @classmethod
    def fit(cls, readings: Floats, spreads: Floats, seed: int) -> Self:
        """Learn from one VM's readings."""
        gains = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)
        scaled = np.clip(np.nan_to_num(readings * gains), -_WIDEST, _WIDEST)
        precision = np.linalg.inv(scaled.T @ scaled / len(scaled) + _RIDGE * np.eye(len(gains)))
        rng = np.random.default_rng(seed)
        start = scaled[rng.integers(len(scaled), size=NEURONS)]
        som = SelfOrganisingMap.from_weights(start, Schedule(math.isqrt(NEURONS) / 2))
        som.fit(scaled, min(_UPDATES, 8 * len(scaled)), 0, rng)
        weights = np.hstack([som.weights.T, precision / np.diag(precision)])
        return cls(gains[None], np.ascontiguousarray(weights[None], np.float32))

    def residuals(
        self, readings: Floats, timeline: Timeline, places: Ints, latest: Array, found: Floats
    ) -> None:
        """Write both residuals to the last places of `found`, by row and metric.

        `places` gives each VM's place here. A missing reading is taken from `latest`.
        """
        _follow(readings, timeline.vms, places, latest, self.gains, self.weights, found)


@kernel
def _follow(
    readings: Floats,
    vms: Ints,
    places: Ints,
    latest: Floats,
    gains: Floats,
    weights: Floats,
    found: Floats,
) -> None:
    metrics = readings.shape[1]
    squared, regression = np.empty(NEURONS, np.float32), np.empty(metrics, np.float32)
    for t in range(len(readings)):
        vm, place = vms[t], places[vms[t]]
        for n in range(NEURONS):
            squared[n] = 0
        for k in range(metrics):
            regression[k] = 0
        for k in range(metrics):
            if not math.isnan(readings[t, k]):
                latest[vm, k] = clipped(readings[t, k] * gains[place, k], LARGEST_Z)
            x, near = latest[vm, k], np.float32(clipped(latest[vm, k], _WIDEST))
            for n in range(NEURONS):
                apart = near - weights[place, k, n]
                squared[n] += apart * apart
            for other in range(metrics):
                regression[other] += x * weights[place, k, NEURONS + other]
        winner, least = 0, squared[0]
        for n in range(NEURONS):
            if squared[n] < least:
                winner, least = n, squared[n]
        for k in range(metrics):
            if math.isnan(found[t, k, 0]):
                found[t, k, -2] = found[t, k, -1] = np.nan
            else:
                found[t, k, -2] = regression[k]
                found[t, k, -1] = latest[vm, k] - weights[place, k, winner]
