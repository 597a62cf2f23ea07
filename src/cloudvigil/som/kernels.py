"""The two compiled loops. Each update depends on the last, so numpy cannot batch training.

Both search for the nearest neuron in single precision, which is twice as fast. Weights and the
distances returned stay in double precision.
"""

import math

import numpy as np
from numba import njit

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.compiled import compiled

# Everything but the assumption of finite values: a wild reading must score high, not undefined.
_FAST = {"reassoc", "contract", "nsz", "arcp"}
_BLOCK = 256


@compiled(fastmath=_FAST)
def train(
    weights: Floats,
    last_move: Floats,
    samples: Floats,
    order: Ints,
    sigmas: Floats,
    alphas: Floats,
    reach: float,
    first_test: int,
    epsilon: float,
) -> int:
    """Update `weights` in place with `samples[order]`, and return the steps taken.

    `last_move` is the length of each neuron's latest change, or NaN if it never moved.
    """
    neurons, metrics = weights.shape
    side = round(math.sqrt(neurons))
    columns = np.zeros((_multiple(metrics, 4), _multiple(neurons, 32)), np.float32)
    point, squared = np.zeros(len(columns), np.float32), np.empty(columns.shape[1], np.float32)
    moved, total_move = 0, 0.0
    for n in range(neurons):
        for k in range(metrics):
            columns[k, n] = weights[n, k]
        if not math.isnan(last_move[n]):
            moved, total_move = moved + 1, total_move + last_move[n]

    for step in range(len(order)):
        x = samples[order[step]]
        for k in range(metrics):
            point[k] = x[k]
        _squared_distances(columns, point, squared)
        winner, least = 0, squared[0]
        for n in range(neurons):  # Eq 2
            if squared[n] < least:
                winner, least = n, squared[n]

        row, column = winner // side, winner % side
        radius = reach * sigmas[step]
        span = int(radius)
        for i in range(max(row - span, 0), min(row + span + 1, side)):
            for j in range(max(column - span, 0), min(column + span + 1, side)):
                apart = (i - row) ** 2 + (j - column) ** 2
                if apart > radius**2:
                    continue
                n = i * side + j
                pull = alphas[step] * math.exp(-apart / (2 * sigmas[step] ** 2))  # Eq 3-4
                for k in range(metrics):  # Eq 5
                    weights[n, k] += pull * (x[k] - weights[n, k])
                    columns[k, n] = weights[n, k]
                if math.isnan(last_move[n]):
                    moved, last_move[n] = moved + 1, 0
                move = pull * math.sqrt(squared[n])
                total_move, last_move[n] = total_move + move - last_move[n], move

        if step >= first_test and total_move < epsilon * moved:  # Eq 6
            return step + 1
    return len(order)


@compiled(fastmath=_FAST)
def nearest(weights: Floats, samples: Floats, offset: Floats, scale: Floats) -> tuple[Ints, Floats]:
    """Eq 10: for each `(sample - offset) / scale`, the closest of `weights` and its distance."""
    neurons, metrics = weights.shape
    block = min(_BLOCK, _multiple(len(samples) + 1, 32))
    columns = np.zeros((_multiple(metrics, 4), block), np.float32)
    points = np.zeros((neurons, len(columns)), np.float32)
    for n in range(neurons):
        for k in range(metrics):
            points[n, k] = weights[n, k]
    squared, least = np.empty(block, np.float32), np.empty(block, np.float32)
    best = np.empty(block, np.int32)
    winners, distances = np.empty(len(samples), np.int64), np.empty(len(samples))

    for first in range(0, len(samples), block):
        rows = min(block, len(samples) - first)
        for r in range(rows):
            least[r], best[r] = np.inf, 0
            for k in range(metrics):
                columns[k, r] = (samples[first + r, k] - offset[k]) / scale[k]
        for n in range(neurons):
            _squared_distances(columns, points[n], squared)
            for r in range(rows):
                closer = squared[r] < least[r]
                best[r] = n if closer else best[r]
                least[r] = squared[r] if closer else least[r]
        for r in range(rows):
            total = 0.0
            for k in range(metrics):
                total += ((samples[first + r, k] - offset[k]) / scale[k] - weights[best[r], k]) ** 2
            winners[first + r], distances[first + r] = best[r], math.sqrt(total)
    return winners, distances


@njit(inline="always")
def _squared_distances(columns: Floats, point: Floats, squared: Floats) -> None:
    """From `point` to each column, four metrics at a time: the shape that vectorises."""
    for n in range(len(squared)):
        squared[n] = 0
    for k in range(0, len(point), 4):
        p0, p1, p2, p3 = point[k], point[k + 1], point[k + 2], point[k + 3]
        for n in range(len(squared)):
            a, b = columns[k, n] - p0, columns[k + 1, n] - p1
            c, d = columns[k + 2, n] - p2, columns[k + 3, n] - p3
            squared[n] += a * a + b * b + c * c + d * d


@njit(inline="always")
def _multiple(size: int, of: int) -> int:
    """`size` rounded up, so that a vector loop has no remainder."""
    return (size + of - 1) // of * of
