"""The two compiled loops. Each update depends on the last, so numpy cannot batch training."""

import math

import numpy as np
from numba import njit

from cloudvigil.core.arrays import Floats, Ints

# Everything but the assumption of finite values: a wild reading must score high, not undefined.
_FAST = {"reassoc", "contract", "nsz", "arcp"}
_BLOCK = 256


@njit(cache=True, fastmath=_FAST)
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
    """Update `weights` (metrics by neurons) with `samples[order]`; return the steps taken.

    `last_move` is the length of each neuron's latest change, or NaN if it never moved.
    """
    metrics, neurons = weights.shape
    side = round(math.sqrt(neurons))
    squared = np.empty(neurons)
    moved, total_move = np.sum(~np.isnan(last_move)), np.nansum(last_move)

    for step in range(len(order)):
        x = samples[order[step]]
        squared[:] = 0
        for k in range(0, metrics - 3, 4):
            x0, x1, x2, x3 = x[k], x[k + 1], x[k + 2], x[k + 3]
            w0, w1, w2, w3 = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
            for n in range(neurons):
                a, b, c, d = x0 - w0[n], x1 - w1[n], x2 - w2[n], x3 - w3[n]
                squared[n] += a * a + b * b + c * c + d * d
        for k in range(metrics - metrics % 4, metrics):
            x0, w0 = x[k], weights[k]
            for n in range(neurons):
                squared[n] += (x0 - w0[n]) ** 2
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
                    weights[k, n] += pull * (x[k] - weights[k, n])
                if math.isnan(last_move[n]):
                    moved, last_move[n] = moved + 1, 0
                move = pull * math.sqrt(squared[n])
                total_move, last_move[n] = total_move + move - last_move[n], move

        if step >= first_test and total_move < epsilon * moved:  # Eq 6
            return step + 1
    return len(order)


@njit(cache=True, fastmath=_FAST)
def nearest(weights: Floats, samples: Floats, offset: Floats, scale: Floats) -> tuple[Ints, Floats]:
    """Eq 10: for each `(sample - offset) / scale`, the closest row of `weights` and its distance.

    The search runs in single precision across a block of samples, four metrics at a time, which
    is the shape that vectorises. The distance to the winner is then taken in double precision.
    """
    neurons, metrics = weights.shape
    padded = (metrics + 3) // 4 * 4
    w = np.zeros((neurons, padded), np.float32)
    w[:, :metrics] = weights
    x = np.zeros((padded, _BLOCK), np.float32)
    squared, least = np.zeros(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    best = np.empty(_BLOCK, np.int32)
    winners, distances = np.empty(len(samples), np.int64), np.empty(len(samples))
    gain = 1 / scale

    for first in range(0, len(samples), _BLOCK):
        rows = min(_BLOCK, len(samples) - first)
        for r in range(rows):
            for k in range(metrics):
                x[k, r] = (samples[first + r, k] - offset[k]) * gain[k]
        least[:], best[:] = np.inf, 0
        for n in range(neurons):
            for k in range(0, padded, 4):
                w0, w1, w2, w3 = w[n, k], w[n, k + 1], w[n, k + 2], w[n, k + 3]
                x0, x1, x2, x3 = x[k], x[k + 1], x[k + 2], x[k + 3]
                for r in range(rows):
                    a, b, c, d = x0[r] - w0, x1[r] - w1, x2[r] - w2, x3[r] - w3
                    squared[r] += a * a + b * b + c * c + d * d
            for r in range(rows):
                closer = squared[r] < least[r]
                best[r] = n if closer else best[r]
                least[r] = squared[r] if closer else least[r]
                squared[r] = 0
        for r in range(rows):
            total = 0.0
            for k in range(metrics):
                total += ((samples[first + r, k] - offset[k]) * gain[k] - weights[best[r], k]) ** 2
            winners[first + r], distances[first + r] = best[r], math.sqrt(total)
    return winners, distances
