"""Finding the earlier moments that a series' present resembles most."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.fleet.forecaster.past import Past

NEAREST_LAG, FURTHEST_LAG = 24, 2304

Search = tuple[int, bool, int]
"""The rows compared, whether their level is taken out first, and the analogues kept."""


@dataclass(frozen=True, eq=False)
class Analogues:
    """The outcome of one search, with a row per case."""

    lags: Ints
    """How long ago each analogue was, the best first."""
    distances: Floats
    """The mean absolute difference at the best lag, at the worst one kept, and over all lags."""

    def take(self, chosen: Bools) -> Self:
        """Only these cases."""
        return type(self)(self.lags[chosen], self.distances[chosen])


def find_analogues(past: Past, searches: dict[str, Search]) -> dict[str, Analogues]:
    """Run each search for every case."""
    raw, detrended = past.values.astype(np.float32), (past.values - past.levels).astype(np.float32)
    return {
        name: Analogues(
            *nearest_lags(detrended if without_level else raw, past.origins, past.ages, rows, count)
        )
        for name, (rows, without_level, count) in searches.items()
    }


@compiled(fastmath=True)
def nearest_lags(
    values: Floats, origins: Ints, ages: Ints, window: int, count: int
) -> tuple[Ints, Floats]:
    """The fields of `Analogues` for each origin's last `window` values.

    `origins` ascend. Each has `ages` real values, behind enough equal ones for the furthest lag.
    """
    lags, fits = np.empty((len(origins), count), np.int64), np.empty((len(origins), 3))
    tried = min(max(ages.max() - NEAREST_LAG, count), FURTHEST_LAG - NEAREST_LAG + 1)
    furthest = NEAREST_LAG + tried - 1
    # Sums of single-precision terms are exact in double precision, so sliding changes no tie.
    distances, best = np.zeros(tried), np.empty(count)
    previous = -window
    for index, origin in enumerate(origins):
        if 2 * (origin - previous) < window:
            _add_differences(distances, values, previous + 1, origin + 1, furthest, 1.0)
            first = max(previous - window, origin - ages[index]) + 1
            _add_differences(distances, values, first, origin + 1 - window, furthest, -1.0)
        else:
            distances[:] = 0
            first = origin + 1 - min(window, ages[index])
            _add_differences(distances, values, first, origin + 1, furthest, 1.0)
        previous = origin

        searched = min(max(ages[index] - NEAREST_LAG, count), tried)
        best[:] = worst = 1e300
        nearest = distances[tried - searched :]
        by_lag = nearest[::-1]
        for offset in range(searched):
            distance = by_lag[offset]
            if distance < worst:
                rank = count - 1
                while rank and best[rank - 1] > distance:
                    best[rank], lags[index, rank] = best[rank - 1], lags[index, rank - 1]
                    rank -= 1
                best[rank], lags[index, rank] = distance, NEAREST_LAG + offset
                worst = best[-1]
        fits[index, 0], fits[index, 1], fits[index, 2] = best[0], best[-1], nearest.mean()
    return lags, np.maximum(fits, 0) / window


@compiled(fastmath=True)
def _add_differences(
    distances: Floats, values: Floats, start: int, stop: int, furthest: int, sign: float
) -> None:
    """Four rows a pass where there are so many, which spares most of the loads and stores."""
    while start + 4 <= stop:
        a, b, c, d = values[start], values[start + 1], values[start + 2], values[start + 3]
        earlier = values[start - furthest :]
        for at in range(len(distances)):
            distances[at] += sign * (
                np.float64(abs(a - earlier[at]))
                + np.float64(abs(b - earlier[at + 1]))
                + np.float64(abs(c - earlier[at + 2]))
                + np.float64(abs(d - earlier[at + 3]))
            )
        start += 4
    for row in range(start, stop):
        value, earlier = values[row], values[row - furthest :]
        for at in range(len(distances)):
            distances[at] += sign * abs(value - earlier[at])
