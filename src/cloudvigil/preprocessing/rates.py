"""Features derived from counters and counts, looking only backwards."""

import numpy as np

from cloudvigil.core.arrays import Bools, Floats
from cloudvigil.core.tables.steps import intervals, run_depth
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.preprocessing.smoothing import smooth


def counter_rate(data: Telemetry, metric: str) -> Floats:
    """A running total's increase per second (per tick if undated); NaN where a run begins.

    A fall is a reset to zero, so the increase is then the new total.
    """
    total = data[metric]
    increase = np.diff(total, prepend=np.nan)
    increase = np.where(increase < 0, total, increase)
    elapsed = intervals(data) / (1e9 if data.dated else 1)
    return np.where(run_depth(data) > 0, increase / elapsed, np.nan)


def running_totals(values: Floats) -> Bools:
    """Which columns of one VM's rows are counters: they keep rising, and fall only to restart."""
    change = np.diff(values, axis=0)
    rises, falls = (change > 0).sum(axis=0), (change < 0).sum(axis=0)
    restarts = ((change < 0) & (values[1:] < 0.5 * values[:-1])).sum(axis=0)
    return np.asarray(
        (rises >= max(20, len(change) / 4)) & (falls == restarts) & (falls <= rises / 20)
    )


def trailing_sum(data: Telemetry, metrics: list[str], window: int) -> Floats:
    """The sum of `metrics` over the last `window` rows, such as a burst of bytes in and out."""
    depth = run_depth(data)
    mean = smooth(data.select(metrics=metrics).values.sum(axis=1), depth, window)
    return np.where(depth >= window - 1, mean * window, np.nan)
