"""Readings as the residuals see them: a running total as its rate, less the metric's origin.

    reading = (x - total) / elapsed - origin    for a metric that only ever moved one way
    reading = x - origin                        for any other

The origin is the training median. Taking it out first keeps an offset from costing precision.
"""

import math

import numpy as np

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.evidence.state import Pace, Timeline, fields, kernel, records

RATE = fields(
    "direction",  # 1 for a total that rises, -1 for one that falls, 0 for a gauge
    "origin",
    "total",  # the latest reading, or during a setback what it should have been
    "step",  # that reading's time; exactly 0 only before the first
    "setback",  # the rows for which the total has been behind
)
_SETBACK_HOURS = 2
_RESTART_STEPS = 20
"""A total that falls to within this many steps' growth of zero has started again."""
_LARGEST = 1e30


def directions(values: Floats) -> Floats:
    """For each column of one VM's rows: 1 if it keeps rising, -1 if it keeps falling, else 0.

    A few moves the other way are allowed if they are large, as restarts and glitches are.
    """
    found = np.zeros(values.shape[1])
    early = np.diff(values[:200], axis=0)
    unclear = np.minimum((early > 0).sum(axis=0), (early < 0).sum(axis=0)) < 20
    for metric in np.flatnonzero(unclear):
        change = np.diff(values[~np.isnan(values[:, metric]), metric])
        direction = np.sign(np.sign(change).sum())
        ahead, back = (np.abs(change[change * sign > 0]) for sign in (direction, -direction))
        steady = len(ahead) >= max(20, len(change) / 4, 20 * len(back))
        if steady and (back > 3 * np.median(ahead)).all():
            found[metric] = direction
    return found


def to_readings(
    values: Floats, timeline: Timeline, state: Array, pace: Pace
) -> tuple[Floats, Floats, Floats]:
    """The readings, and the `base` and `gain` that turn one back: `x = base + gain * reading`."""
    found = np.empty((3, *values.shape))
    values = np.require(values, np.float64, ["C", "W"])
    _follow(values, timeline, records(state, RATE), pace, found)
    return found[0], found[1], found[2]


@kernel
def _follow(values: Floats, timeline: Timeline, state: Array, pace: Pace, found: Floats) -> None:
    for t in range(len(values)):
        vm, step = timeline.vms[t], timeline.steps[t]
        for k in range(values.shape[1]):
            x, own = values[t, k], state[vm, k]
            base, gain = own.origin, 1.0
            if own.direction and not math.isnan(x):
                gain = step - own.step
                base, growth = own.total + own.origin * gain, own.origin * gain
                behind = (x - own.total) * own.direction < 0
                restarted = 0 <= x <= _RESTART_STEPS * growth and x < own.total / 2
                # A dip is measured from where the total should be, so its end is no second event.
                held = behind and not restarted and own.setback < _SETBACK_HOURS * pace.hour
                known = gain > 0 and own.step != 0
                own.setback = own.setback + 1 if held and known else 0
                own.total, own.step = base if own.setback else x, step or 1e-9
                if restarted or not known:
                    x = math.nan
            reading = (x - base) / gain
            if abs(reading) > _LARGEST:
                reading = math.copysign(_LARGEST, reading)
            found[0, t, k], found[1, t, k], found[2, t, k] = reading, base, gain
