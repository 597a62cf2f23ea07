"""Finding the earlier moments that a series' present resembles most."""

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.compiled import compiled

NEAREST_LAG, FURTHEST_LAG = 24, 2304


@compiled(fastmath=True)
def nearest_lags(
    values: Floats, origins: Ints, ages: Ints, window: int, count: int
) -> tuple[Ints, Floats]:
    """The `count` lags at which each origin's last `window` values recur best, the best first.

    Also the mean absolute difference at the best of them, at the worst, and over all lags.
    `origins` ascend, and `FURTHEST_LAG + window` values precede each, `ages` of them real.
    """
    lags, fits = np.empty((len(origins), count), np.int64), np.empty((len(origins), 3))
    # Sums of single-precision terms are exact in double precision, so sliding changes no tie.
    distances, best = np.zeros(FURTHEST_LAG - NEAREST_LAG + 1), np.empty(count)
    previous = -window
    for index, origin in enumerate(origins):
        if 2 * (origin - previous) < window:
            for row in range(previous + 1, origin + 1):
                _add_differences(distances, values, row, 1.0)
                _add_differences(distances, values, row - window, -1.0)
        else:
            distances[:] = 0
            for row in range(origin + 1 - window, origin + 1):
                _add_differences(distances, values, row, 1.0)
        previous = origin

        searched = min(max(ages[index] - NEAREST_LAG, count), len(distances))
        best[:] = worst = 1e300
        for lag in range(NEAREST_LAG, NEAREST_LAG + searched):
            distance = distances[FURTHEST_LAG - lag]
            if distance < worst:
                rank = count - 1
                while rank and best[rank - 1] > distance:
                    best[rank], lags[index, rank] = best[rank - 1], lags[index, rank - 1]
                    rank -= 1
                best[rank], lags[index, rank] = distance, lag
                worst = best[-1]
        fits[index] = best[0], worst, distances[-searched:].mean()
    return lags, np.maximum(fits, 0) / window


@compiled(fastmath=True)
def _add_differences(distances: Floats, values: Floats, row: int, sign: float) -> None:
    value, earlier = values[row], values[row - FURTHEST_LAG :]
    for index in range(len(distances)):
        distances[index] += sign * abs(value - earlier[index])
