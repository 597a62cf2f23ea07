"""Growth: straight lines that a purge does not bend, and cycles that ride on a drift."""

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.compiled import compiled

_BLOCKS, _OUTLYING = 24, 4.0
_MOST_DRIFT_ROWS = 336


@compiled(fastmath=True)
def fit_trends(values: Floats, origins: Ints, ages: Ints, span: int) -> Floats:
    """Lines through the block means of each origin's last `span` values.

    The six rows are: the least-squares line's value at the origin, its slope, and its mean
    absolute residual; the median slope from block to block; the mean slope without the jumps
    that go against the rest, such as a disk's purges; and the slopes' interquartile range.
    """
    found, means, ranked = np.empty((6, len(origins))), np.empty(_BLOCKS), np.empty(_BLOCKS)
    for case, origin in enumerate(origins):
        rows = min(span, ages[case])
        size = max(1, (rows + _BLOCKS // 2) // _BLOCKS)
        count, last = min(_BLOCKS, rows // size), values[origin]
        mean = slope = residual = 0.0
        for block in range(count):
            part, total = values[origin + 1 - (count - block) * size :], 0.0
            for row in range(size):
                total += part[row] - last
            means[block] = total / size
            mean += means[block] / count
            slope += means[block] * (block - (count - 1) / 2) * 12 / (count**3 - count)
        for block in range(count):
            residual += abs(means[block] - mean - slope * (block - (count - 1) / 2)) / count

        moves = count - 1
        for block in range(moves):
            move, rank = means[block + 1] - means[block], block
            while rank and ranked[rank - 1] > move:
                ranked[rank], rank = ranked[rank - 1], rank - 1
            ranked[rank] = move
        median, low, high = ranked[moves // 2], ranked[moves // 4], ranked[moves - 1 - moves // 4]
        margin, drops, rises = _OUTLYING * (high - low), 0, 0
        for rank in range(moves):
            drops += ranked[rank] < low - margin
            rises += ranked[rank] > high + margin
        # The direction is that of the usual moves or, if those cancel out, of most of the jumps.
        direction = low + high if abs(low + high) > (high - low) / 2 else float(rises - drops)
        first, stop = drops * (direction >= 0), moves - rises * (direction <= 0)
        steady = 0.0
        for rank in range(first, stop):
            steady += ranked[rank] / (stop - first)

        found[0, case] = last + mean + slope * (count * size - 1) / 2 / size
        found[1, case], found[2, case] = slope / size, residual
        found[3, case], found[4, case], found[5, case] = median / size, steady / size, high - low
    return found


@compiled(fastmath=True)
def means_a_lag_apart(values: Floats, origins: Ints, ages: Ints, lags: Ints, rows: int) -> Floats:
    """Two arrays of cases by lags: the mean of the latest values, and that of those a lag earlier.

    Each is over at most `rows` values, and one lag. They are equal if history is too short.
    """
    found = np.empty((2, lags.shape[0], lags.shape[1]))
    for case, origin in enumerate(origins):
        for column, lag in enumerate(lags[case]):
            count = min(rows, lag, ages[case] - lag, _MOST_DRIFT_ROWS)
            back, count = (lag, count) if count > 0 else (0, 1)
            for side in range(2):
                part, total = values[origin + 1 - count - side * back :], 0.0
                for row in range(count):
                    total += part[row]
                found[side, case, column] = total / count
    return found
