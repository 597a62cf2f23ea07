"""The linear part: autoregressions refitted on each series' latest values as time goes on."""

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.compiled import compiled

REFITS_PER_WINDOW = 16


@compiled(fastmath=True)
def autoregress(
    values: Floats, origins: Ints, ages: Ints, clock: Ints, window: int, order: int, horizon: int
) -> tuple[Floats, Floats]:
    """Origins by steps of forecasts, and the share of variance that each one's model leaves.

    The fit is to `window` values, squashed so that a spike does not rule it. It is renewed at
    fixed times of `clock`, so a forecast does not depend on which other origins are asked for.
    """
    forecasts, unexplained = np.empty((len(origins), horizon)), np.empty(len(origins))
    path, weights = np.empty(order + horizon, np.float32), np.zeros(order, np.float32)
    fitted_at, centre, scale, mean, left = -1, 0.0, 0.0, 0.0, 1.0
    for index, origin in enumerate(origins):
        stale = clock[index] % (window // REFITS_PER_WINDOW)
        stale = stale if 2 * stale < ages[index] else 0
        if origin - stale != fitted_at:
            fitted_at = origin - stale
            seen = values[fitted_at + 1 - min(window, ages[index] - stale) : fitted_at + 1]
            centre = seen.mean()
            scale = 3 * np.abs(seen - centre).mean()
            squashed = np.arcsinh(((seen - centre) / (scale or 1.0)).astype(np.float32))
            mean = squashed.mean()
            left = _burg(squashed - np.float32(mean), weights)
        for lag in range(order):
            path[lag] = np.arcsinh((values[origin + 1 - order + lag] - centre) / (scale or 1.0))
            path[lag] -= mean
        for step in range(horizon):
            lagged, total = path[step:], np.float32(0)
            for lag in range(order):
                total += weights[lag] * lagged[lag]
            path[order + step] = total
            forecasts[index, step] = centre + scale * np.sinh(
                min(max(float(total + mean), -8.0), 8.0)
            )
        unexplained[index] = left
    return forecasts, unexplained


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
