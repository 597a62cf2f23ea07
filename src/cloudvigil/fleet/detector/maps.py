"""A small self-organising map for each VM: the states, across all metrics, that it is seen in."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.core.saving.storage import storable
from cloudvigil.fleet.detector.constants import FAST_MATH, Constants
from cloudvigil.fleet.detector.memory import NO_MAP
from cloudvigil.som.map import Schedule, SelfOrganisingMap

_SIDE = 8
_UPDATES = 4000


@storable("fleet-maps")
@dataclass(frozen=True, eq=False)
class Maps:
    """The maps, stacked so that one loop serves every VM."""

    centres: Floats
    gains: Floats
    """What scales each metric to its spread; 0 if it had none."""
    neurons: Floats
    """VMs by metrics by neurons."""

    @classmethod
    def untrained(cls, vms: int, metrics: int) -> Self:
        """Room for this many maps."""
        return cls(
            np.zeros((vms, metrics)),
            np.zeros((vms, metrics)),
            np.zeros((vms, metrics, _SIDE**2), np.float32),
        )

    def train(self, vm: int, readings: Floats, centre: Floats, spread: Floats, seed: int) -> Floats:
        """Fit one VM's map. Returns each metric's mean squared distance from it."""
        self.centres[vm] = centre
        np.divide(1, spread, out=self.gains[vm], where=spread > 0)
        rng = np.random.default_rng(seed)
        scaled = np.nan_to_num((readings - self.centres[vm]) * self.gains[vm])
        start = scaled[rng.integers(len(scaled), size=_SIDE**2)]
        som = SelfOrganisingMap.from_weights(start, Schedule(_SIDE / 2)).fit(
            scaled, _UPDATES, 0, rng
        )
        self.neurons[vm] = som.weights.T
        misses = scaled - som.weights[som.nearest(scaled)[0]]
        return np.einsum("ij,ij->j", misses, misses) / len(misses)

    def put(self, vm: int, single: Self) -> None:
        """Take in a map that was trained by itself."""
        for name, stacked in vars(self).items():
            stacked[vm] = getattr(single, name)[0]

    def distances(
        self,
        readings: Floats,
        deviations: Floats,
        vms: Ints,
        memory: dict[str, Array],
        constants: Constants,
    ) -> Floats:
        """Each row's distance from its VM's map; NaN for a VM without one.

        A metric counts in units of its own recent distance, and for no more than a few times its
        `deviations` from the baseline, so drift that the baseline has accepted is forgiven.
        """
        state = memory["map"], memory["map_variances"]
        return _distances(
            readings, deviations, vms, *state, self.centres, self.gains, self.neurons, constants
        )


@compiled(fastmath=FAST_MATH, error_model="numpy")
def _distances(
    readings: Floats,
    deviations: Floats,
    vms: Ints,
    map_of: Ints,
    variances: Floats,
    centres: Floats,
    gains: Floats,
    neurons: Floats,
    c: Constants,
) -> Floats:
    distances = np.full(len(readings), np.nan)
    scaled = np.empty(readings.shape[1], np.float32)
    squared = np.empty(neurons.shape[2], np.float32)
    for t in range(len(readings)):
        vm, own = vms[t], map_of[vms[t]]
        if own == NO_MAP:
            continue
        squared[:] = 0
        for k in range(len(scaled)):
            scaled[k] = min(max((readings[t, k] - centres[own, k]) * gains[own, k], -1e6), 1e6)
            x = scaled[k]
            if not math.isnan(deviations[t, k]):
                for n in range(len(squared)):
                    squared[n] += (x - neurons[own, k, n]) ** 2
        winner, total, present = squared.argmin(), 0.0, 0
        for k in range(len(scaled)):
            if not math.isnan(deviations[t, k]):
                miss = (scaled[k] - neurons[own, k, winner]) ** 2
                variance = max(variances[vm, k], c.least_map_deviation**2)
                most = (c.clip * max(deviations[t, k], 0.5)) ** 2
                total, present = total + min(miss / variance, most), present + 1
                taught = min(miss, c.clip**2 * variance)
                variances[vm, k] += (taught - variances[vm, k]) / (24 * c.hour)
        distances[t] = math.sqrt(total / present)
    return distances
