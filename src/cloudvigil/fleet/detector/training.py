"""Learning one VM's habits and scales from training rows that may well hold incidents."""

from statistics import NormalDist

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.fleet.detector.baseline import MOST_GROWTH, depart
from cloudvigil.fleet.detector.constants import Constants
from cloudvigil.fleet.detector.memory import TRACK, records
from cloudvigil.preprocessing import running_totals


def learn_baselines(
    values: Floats, steps: Ints, memory: dict[str, Array], constants: Constants
) -> Floats:
    """Fill one VM's `memory`, and return its readings outside incidents.

    The first pass learns the habits. The second, which expects them, shows the incidents.
    """
    tracks, vm = records(memory["tracks"], TRACK)[0], np.zeros(len(values), np.int64)
    tracks["is_counter"] = running_totals(values)
    first = depart(values, steps, vm, memory, constants)
    tracks["recent_variance"] = _robust_variance(first.misses)
    tracks["largest"] /= MOST_GROWTH  # or a glitch, met again, would be learnt as larger still
    found = depart(values, steps, vm, memory, constants)

    incident = _runs_of(constants.lasting_rows, found.deviations > constants.clip)
    usual = ~incident & ~np.isnan(found.readings)
    tracks["centre"] = _mean(found.readings, usual)
    tracks["spread"] = np.sqrt(_mean((found.readings - tracks["centre"]) ** 2, usual))
    tracks["recent_variance"] = tracks["trained_variance"] = _mean(found.misses**2, usual)
    calm = ~incident.any(axis=1)
    return found.readings[calm] if calm.mean() > 0.5 else found.readings


def _runs_of(rows: int, marked: Bools) -> Bools:
    """The marked cells that lie in a run of at least this many rows."""
    ends = marked.copy()
    for back in range(1, rows):
        ends[back:] &= marked[:-back]
    ends[: rows - 1] = False
    inside = ends.copy()
    for back in range(1, rows):
        inside[:-back] |= ends[back:]
    return inside


def _robust_variance(misses: Floats) -> Floats:
    """As if the misses were normal, from a quantile that incidents do not reach."""
    sample = np.sort(np.abs(misses[:: 1 + len(misses) // 2000]), axis=0)
    rows = (0.8 * np.count_nonzero(~np.isnan(sample), axis=0)).astype(int)
    return np.nan_to_num(sample[rows, np.arange(len(rows))] / NormalDist().inv_cdf(0.9)) ** 2


def _mean(values: Floats, chosen: Bools) -> Floats:
    return np.where(chosen, values, 0).sum(axis=0) / np.maximum(chosen.sum(axis=0), 1)
