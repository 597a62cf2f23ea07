"""The levels at which each VM's metrics usually lie."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.telemetry import Telemetry

HOURS = 24
_ROWS_SAMPLED = 1021  # A prime, so that the sample does not lock on to a cycle.
_NO_PERIOD = (0, -1)
_SHARES = {"least": 0.002, "low": 0.05, "median": 0.5, "high": 0.95, "peak": 0.99}


@storable("levels")
@dataclass(frozen=True, eq=False)
class Levels:
    """VMs by metrics, with a last row of medians that stands for any other VM."""

    least: Floats
    low: Floats
    median: Floats
    high: Floats
    """A VM spends 90 % of its time from `low` to `high`."""
    peak: Floats
    """The 99th percentile, which a few glitches do not move."""
    daily: Floats
    """VMs by hours of the day by metrics: how far that hour usually lies above the others."""
    period: Ints
    """The times of each VM's first and last rows."""

    @classmethod
    def of(cls, data: Telemetry, day: float) -> Self:
        """From an even sample of each VM's rows. `day` is the length of one in ticks."""
        count = min(_ROWS_SAMPLED, data.lengths.max())
        rows = np.linspace(data.offsets[:-1], data.offsets[1:] - 1, count, axis=1).astype(int)
        sample = np.ascontiguousarray(data.values[rows].swapaxes(1, 2))
        ordered, read = np.sort(sample), (~np.isnan(sample)).sum(axis=2, keepdims=True)
        ranks = np.rint(np.maximum(read - 1, 0) * [*_SHARES.values()]).astype(int)
        least, low, median, high, peak = np.moveaxis(np.take_along_axis(ordered, ranks, 2), 2, 0)

        departures = np.clip(sample, low[..., None], high[..., None]) - median[..., None]
        in_hour = np.eye(HOURS)[(data.ticks[rows] % day * HOURS // day).astype(int)]
        readings = ~np.isnan(departures) @ in_hour
        daily = (np.nan_to_num(departures) @ in_hour / np.maximum(readings, 1)).swapaxes(1, 2)
        daily[np.ptp(data.ticks[rows], axis=1) < day] = 0
        by_vm = (least, low, median, high, peak, daily.astype(np.float32))
        period = np.vstack([data.ticks[rows[:, [0, -1]]], _NO_PERIOD])
        return cls(*[*map(_with_others, by_vm), period])

    @classmethod
    def flat(cls, medians: Floats) -> Self:
        """From the medians alone, which is all that a model in format 1 kept."""
        daily = np.zeros((len(medians), HOURS, medians.shape[1]), np.float32)
        period = np.tile(_NO_PERIOD, (len(medians), 1))
        return cls(medians, medians, medians, medians, medians, daily, period)


def _with_others(by_vm: Floats) -> Floats:
    with warnings.catch_warnings(action="ignore"):  # No VM may have read a metric.
        others = np.nanmedian(by_vm, axis=0) if np.isnan(by_vm).any() else np.median(by_vm, axis=0)
    return np.concatenate([np.where(np.isnan(by_vm), others, by_vm), others[None]])
