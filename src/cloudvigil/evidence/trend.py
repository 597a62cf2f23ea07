"""The trend: how far a metric has climbed, or sunk, beyond its profile, if it still does.

    gain  = the level's unexpected move in one row, capped; a plain step adds nothing
    climb = the sum of the gains, fading over three days
    trend = min(climb, three days at the last hours' gain, the distance from the centre) / 4 spreads

So 1 or more is a leak: too slow for any one row to stand out, but far beyond the usual range.
"""

import math

import numpy as np

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.evidence.seasonal import FAR, LEVEL_HOURS, Seasonal
from cloudvigil.evidence.state import Pace, Timeline, clipped, fields, kernel, records

TREND = fields("count", "centre", "spread", "climb", "gain")

_SPREADS, _DAYS, _LEAST_HOURS = 4.0, 3.0, 6.0


def trends(seasonal: Seasonal, timeline: Timeline, state: Array, pace: Pace) -> Floats:
    """The trend by row and metric. A large climb is taken off `seasonal.expected`."""
    found = np.zeros(seasonal.z.shape, np.float32)
    _follow(seasonal, timeline, records(state, TREND), pace, found)
    return found


@kernel
def _follow(
    seasonal: Seasonal, timeline: Timeline, state: Array, pace: Pace, found: Floats
) -> None:
    expected, nearest, scores, deviations, departures = seasonal
    span, last_hours = _DAYS * 24 * pace.hour, 3 * pace.hour
    for t in range(len(scores)):
        vm = timeline.vms[t]
        for k in range(scores.shape[1]):
            z, deviation, own = scores[t, k], deviations[t, k], state[vm, k]
            if math.isnan(z):
                continue
            away = nearest[t, k] - own.centre
            if own.count < 24 * pace.hour:  # A VM that was not in training, on its first day.
                own.count += 1
                own.centre += away / own.count
                square = away * (nearest[t, k] - own.centre)
                own.spread = math.sqrt(own.spread**2 + (square - own.spread**2) / own.count)
                continue
            if abs(z) > 3:  # A habit, or a step, is no trend.
                z = departures[t, k] if abs(z) < 2 * FAR else 0
            far = _SPREADS * max(own.spread, deviation)
            gain = clipped(z * deviation / LEVEL_HOURS, far / _LEAST_HOURS) / pace.hour
            own.gain += (gain - own.gain) / last_hours
            own.climb += gain - own.climb / (last_hours if own.gain * own.climb < 0 else span)
            ahead = own.gain * span
            moved = max(min(own.climb, ahead, away), -max(own.climb, ahead, away))
            found[t, k] = moved / far if moved > 0 else 0
            if found[t, k] > 0.8:
                expected[t, k] -= own.climb
