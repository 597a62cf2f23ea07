"""The linear part: autoregressions refitted on each series' latest values as time goes on."""

import math

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.compiled import compiled

REFITS_PER_WINDOW = 16


@compiled(fastmath=True)
def autoregress(
    values: Floats, origins: Ints, ages: Ints, clock: Ints, steps: Ints, window: int, order: int
) -> tuple[Floats, Floats]:
    """Origins by steps of forecasts, and the share of variance that each one's model leaves.

    The fit is to `window` values, squashed so that a spike does not rule it. It is renewed at
    fixed times of `clock`, so a forecast does not depend on which other origins are asked for.
    """
    forecasts, unexplained = np.empty(steps.shape), np.empty(len(origins))
    path, weights = np.empty(order + steps.max(), np.float32), np.zeros(order, np.float32)
    fitted_at, centre, scale, mean, left = -1, 0.0, 0.0, 0.0, 1.0
    for index, origin in enumerate(origins):
        stale = clock[index] % (window // REFITS_PER_WINDOW)
        stale = stale if 2 * stale < ages[index] else 0
        if origin - stale != fitted_at:
            fitted_at = origin - stale
            seen = values[fitted_at + 1 - min(window, ages[index] - stale) : fitted_at + 1]
            centre = scale = mean = 0.0
            for value in seen:
                centre += value
            centre /= len(seen)
            for value in seen:
                scale += 3 * abs(value - centre) / len(seen)
            squashed = np.empty(len(seen), np.float32)
            for row in range(len(seen)):
                squashed[row] = _squashed((seen[row] - centre) / (scale or 1.0))
                mean += squashed[row] / len(seen)
            for row in range(len(seen)):
                squashed[row] -= mean
            left = _burg(squashed, weights)
        for lag in range(order):
            path[lag] = (
                _squashed((values[origin + 1 - order + lag] - centre) / (scale or 1.0)) - mean
            )
        for step in range(steps[index, -1]):
            lagged, total = path[step:], np.float32(0)
            for lag in range(order):
                total += weights[lag] * lagged[lag]
            # A path that died away into subnormal numbers would be many times slower.
            path[order + step] = total if abs(total) > 1e-20 else 0
        for column, step in enumerate(steps[index]):
            ahead = min(max(path[order + step - 1] + mean, -8.0), 8.0)
            forecasts[index, column] = centre + scale * np.sinh(ahead)
        unexplained[index] = left
    return forecasts, unexplained


@compiled(fastmath=True)
def _squashed(value: float) -> float:
    """arcsinh, at a fraction of the library's cost."""
    return math.copysign(math.log(abs(value) + math.sqrt(value * value + 1)), value)


@compiled(fastmath=True)
def _burg(forward: Floats, weights: Floats) -> float:
    """Fill `weights`, oldest lag first, by Burg's method, whose fits are always stable."""
    backward, coefficients, left = forward.copy(), np.zeros(len(weights)), 1.0
    for order in range(min(len(weights), len(forward) // 3)):
        ahead, behind = forward[order + 1 :], backward
        product, power = np.float32(0), np.float32(1e-6)
        for row in range(len(ahead)):
            product += ahead[row] * behind[row]
            power += ahead[row] * ahead[row] + behind[row] * behind[row]
        reflection = np.float32(2) * product / power
        for row in range(len(ahead)):
            error = ahead[row]
            ahead[row] -= reflection * behind[row]
            behind[row] -= reflection * error
        for low in range((order + 1) // 2):
            first, last = coefficients[low], coefficients[order - 1 - low]
            coefficients[low] = first - reflection * last
            coefficients[order - 1 - low] = last - reflection * first
        coefficients[order] = reflection
        left *= float(1 - reflection * reflection)
    for lag in range(len(weights)):
        weights[lag] = coefficients[-1 - lag]
    return left
