"""Three residuals of the last few rows, in the units of the seasonal residual z.

jump       = the change from the last two or three rows, as far as the profile did not expect it
drift      = the mean of z over about six rows, which shows a small departure that lasts
volatility = the mean size of the jumps over about twelve rows
"""

import math

import numpy as np

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.evidence.seasonal import Seasonal
from cloudvigil.evidence.state import (
    LARGEST_Z,
    TINY,
    Timeline,
    clipped,
    fields,
    kernel,
    middle,
    records,
)

NAMES = ("seasonal", "jump", "drift", "volatility")
RECENT = fields("reading", "z", "drift", "volatility")


def recent_residuals(
    readings: Floats, seasonal: Seasonal, timeline: Timeline, state: Array, found: Floats
) -> None:
    """Write z and the three residuals to the first places of `found`, by row and metric."""
    _follow(readings, seasonal, timeline, records(state, RECENT), found)


@kernel
def _follow(
    readings: Floats, seasonal: Seasonal, timeline: Timeline, state: Array, found: Floats
) -> None:
    _, nearest, scores, deviations, _ = seasonal
    for t in range(len(scores)):
        vm = timeline.vms[t]
        for k in range(scores.shape[1]):
            z, deviation, own = scores[t, k], deviations[t, k], state[vm, k]
            if math.isnan(z):
                for place in range(len(NAMES)):
                    found[t, k, place] = np.nan
                continue
            reading = nearest[t, k] + clipped(readings[t, k] - nearest[t, k], LARGEST_Z * deviation)
            if timeline.after_gap[t]:
                own.reading, own.z, own.drift = nearest[t, k], 0, 0
            jump = z - own.z
            if deviation:
                jump = middle(jump, clipped((reading - own.reading) / deviation, LARGEST_Z), 0)
            own.reading += (reading - own.reading) / 2 + TINY
            own.z += (z - own.z) / 2 + TINY
            own.drift += (z - own.drift) / 6 + TINY
            own.volatility += (abs(jump) - own.volatility) / 12 + TINY
            found[t, k, 0], found[t, k, 1] = z, jump
            found[t, k, 2], found[t, k, 3] = own.drift, own.volatility
