"""Three smoothers, each reading only the current row and earlier ones."""

from typing import Literal

import numpy as np

from cloudvigil.core.arrays import Floats, Ints

Smoother = Literal["mean", "exponential", "gaussian"]


def smooth(
    values: Floats, depth: Ints, window: int, kind: Smoother = "mean", alpha: float = 0.5
) -> Floats:
    """A weighted mean of each row and the `window - 1` before it, within its run (`run_depth`).

    Before a run's start its first row repeats. "exponential" is s = alpha x + (1 - alpha) s,
    begun at the window's oldest row. "gaussian" is the past half of a bell two deviations wide.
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
