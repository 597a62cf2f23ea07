"""One score from the two views, smoothed over the latest rows."""

import math

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.fleet.detector.constants import FAST_MATH, Constants

_LEAST_DISTANCE = 0.5


@compiled(fastmath=FAST_MATH)
def discount_lone_spikes(deviations: Floats, vms: Ints, depth: Ints, last: Floats) -> None:
    """A row's largest deviation counts in full only if another metric or the last row backs it."""
    for t in range(len(deviations) if deviations.shape[1] > 1 else 0):
        vm, top, largest, second = vms[t], 0, 0.0, 0.0
        for k in range(deviations.shape[1]):
            if deviations[t, k] > largest:
                top, largest, second = k, deviations[t, k], largest
            elif deviations[t, k] > second:
                second = deviations[t, k]
        backing = max(second, last[vm, top] if depth[t] else 0, 1)
        for k in range(deviations.shape[1]):
            if not math.isnan(deviations[t, k]):
                last[vm, k] = deviations[t, k]
        if largest > backing:
            deviations[t, top] = math.sqrt(largest * backing)


@compiled(fastmath=FAST_MATH, error_model="numpy")
def combine(
    deviations: Floats,
    distances: Floats,
    vms: Ints,
    depth: Ints,
    recent: Floats,
    energies: Floats,
    c: Constants,
) -> tuple[Floats, Floats]:
    """Each row's unusualness, and each metric's share in it.

    It is a weighted geometric mean of the views, as a root mean square over the VM's `recent` rows.
    `energies` are the metrics' squared deviations, fading likewise. A gap empties both.
    """
    window = recent.shape[1]
    weights = (1 - np.arange(window) / window) ** 2
    weights /= weights.sum()
    scores = np.full(len(deviations), np.nan)
    shares = np.zeros(deviations.shape, np.float32)
    for t in range(len(deviations)):
        vm, total, present, energy = vms[t], 0.0, 0, 1e-30
        if depth[t] == 0:
            recent[vm], energies[vm] = 0, 0
        for k in range(deviations.shape[1]):
            squared = 0.0
            if not math.isnan(deviations[t, k]):
                squared = float(deviations[t, k]) ** 2
                total, present = total + squared, present + 1
            energies[vm, k] += weights[0] * (squared - energies[vm, k])
            energy += energies[vm, k]
        if not present:
            continue
        view = math.sqrt(total / present)
        if not math.isnan(distances[t]):
            view = view ** (1 - c.map_weight) * max(distances[t], _LEAST_DISTANCE) ** c.map_weight
        smoothed = 0.0
        for back in range(window - 1, -1, -1):
            recent[vm, back] = recent[vm, back - 1] if back else view**2
            smoothed += weights[back] * recent[vm, back]
        scores[t] = math.sqrt(smoothed)
        for k in range(deviations.shape[1]):
            shares[t, k] = energies[vm, k] / energy
    return scores, shares
