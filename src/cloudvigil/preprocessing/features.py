"""Smoothed values, rates and sums. Each reads only the current row and earlier ones."""

from typing import Literal

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.tables.steps import intervals, run_depth
from cloudvigil.core.tables.telemetry import Telemetry

Smoother = Literal["mean", "exponential", "gaussian"]


def smooth(
    values: Floats, depth: Ints, window: int, kind: Smoother = "mean", alpha: float = 0.5
) -> Floats:
    """Replace each row by a weighted mean of it and the rows before it.

    Parameters
    ----------
    values : numpy.ndarray
        Rows, or rows by metrics.
    depth : numpy.ndarray
        How many unbroken rows precede each row, from `run_depth`. Before the start of a run, its
        first row is repeated.
    window : int
        The rows in each mean, the current one included.
    kind : {"mean", "exponential", "gaussian"}
        "exponential" is s = alpha x + (1 - alpha) s, begun at the window's oldest row. "gaussian"
        is the past half of a bell that is two deviations wide.
    alpha : float
        The weight of the newest row in the exponential smoother.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import smooth
    >>> smooth(np.array([2.0, 4.0, 8.0, 0.0]), depth=np.arange(4), window=2)
    array([2., 3., 6., 4.])
    """
    if window == 1:
        return values
    rows = np.arange(len(values))
    smoothed = np.zeros_like(values)
    for back, weight in enumerate(_weights(window, kind, alpha)):
        smoothed += weight * values[rows - np.minimum(back, depth)]
    return smoothed


def _weights(window: int, kind: Smoother, alpha: float) -> Floats:
    back = np.arange(window)
    if kind == "exponential":
        weights = np.where(back < window - 1, alpha, 1) * (1 - alpha) ** back
    elif kind == "gaussian":
        weights = np.exp(-0.5 * (2 * back / (window - 1)) ** 2)
    else:
        weights = np.ones(window)
    return np.asarray(weights / weights.sum())


def counter_rate(data: Telemetry, metric: str) -> Floats:
    """Turn a running total into its increase per second, or per tick for undated data.

    A fall is a reset to zero, so the increase is then the new total.

    Parameters
    ----------
    data : Telemetry
        The VMs' rows.
    metric : str
        The name of the running total.

    Returns
    -------
    numpy.ndarray
        One rate per row, which is NaN at a VM's first row and after a gap.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil import Telemetry
    >>> from cloudvigil.preprocessing import counter_rate
    >>> counter_rate(Telemetry.from_frame(pd.DataFrame({"sent": [100, 130, 190, 20]})), "sent")
    array([nan, 30., 60., 20.])
    """
    total = data[metric]
    increase = np.diff(total, prepend=np.nan)
    increase = np.where(increase < 0, total, increase)
    elapsed = intervals(data) / (1e9 if data.dated else 1)
    return np.where(run_depth(data) > 0, increase / elapsed, np.nan)


def running_totals(values: Floats) -> Bools:
    """Tell which columns are counters: they keep rising, and fall only to restart.

    Parameters
    ----------
    values : numpy.ndarray
        One VM's rows by metrics. A counter must rise at least 20 times to be recognised.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import running_totals
    >>> running_totals(np.column_stack([np.arange(50.0), np.sin(np.arange(50))]))
    array([ True, False])
    """
    change = np.diff(values, axis=0)
    rises, falls = (change > 0).sum(axis=0), (change < 0).sum(axis=0)
    restarts = ((change < 0) & (values[1:] < 0.5 * values[:-1])).sum(axis=0)
    return np.asarray(
        (rises >= max(20, len(change) / 4)) & (falls == restarts) & (falls <= rises / 20)
    )


def trailing_sum(data: Telemetry, metrics: list[str], window: int) -> Floats:
    """Add up some metrics over the latest rows, such as a burst of bytes in and out.

    Parameters
    ----------
    data : Telemetry
        The VMs' rows.
    metrics : list of str
        The metrics to add together.
    window : int
        The rows in each sum. A row with fewer unbroken rows behind it gets NaN.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil import Telemetry
    >>> from cloudvigil.preprocessing import trailing_sum
    >>> data = Telemetry.from_frame(pd.DataFrame({"sent": [1, 2, 5], "received": [10, 30, 20]}))
    >>> trailing_sum(data, ["sent", "received"], window=2)
    array([nan, 43., 57.])
    """
    depth = run_depth(data)
    mean = smooth(data.select(metrics=metrics).values.sum(axis=1), depth, window)
    return np.where(depth >= window - 1, mean * window, np.nan)
