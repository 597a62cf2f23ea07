"""How much a change in a metric matters, and the severity that follows from it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.core.tables.meaning import Meaning

SEVERITIES = INFO, WARNING, CRITICAL = ("info", "warning", "critical")

SERIOUS, GRAVE, MOST_HARM = 1.0, 2.0, 6.0
WARNING_MINUTES, CRITICAL_MINUTES = 30.0, 60.0
"""Of harm times minutes. So a full CPU is a warning in 15 minutes, and 40 % of errors in five."""
_SERIOUS_SHARE_OF_ROOM = 2 / 3

_NUMBERS = ("low", "high", "least_change", "serious_change", "serious_share")
_FLAGS = ("rise", "fall", "holds")
SCALE = np.dtype([(name, float) for name in _NUMBERS] + [(name, bool) for name in _FLAGS], True)


def scales_of(meanings: Iterable[Meaning]) -> Array:
    """The meanings as records for `harm`, with NaN for whatever a metric lacks."""
    records = []
    for one in meanings:
        flags = one.worse != "low", one.worse != "high", one.holds
        records.append((*(getattr(one, name) for name in _NUMBERS), *flags))
    return np.array(records, SCALE)


@compiled(error_model="numpy")
def harm(reading: float, expected: float, scale: Any) -> float:
    """0 for a change that does not matter, 1 for a serious one, and 2 or more for a grave one.

    It is the larger of two views: the share of the room before the metric's bound that the change
    has used up, and the size of the change against what the metric's meaning calls serious.
    """
    rising, change = reading > expected, abs(reading - expected)
    if not (change > scale.least_change and (scale.rise if rising else scale.fall)):
        return 0.0
    bound, good_end = (scale.high, scale.low) if rising else (scale.low, scale.high)
    room = (bound - expected) if rising else (expected - bound)
    used = change / max(room, change) if np.isfinite(room) else 0.0

    # A success rate is judged by how far it is from 100, as an error rate is from 0.
    level = abs(expected - good_end) if np.isfinite(good_end) else abs(expected)
    serious = np.fmin(
        scale.serious_change, np.maximum(scale.serious_share * level, scale.least_change)
    )
    return min(np.fmax((used / _SERIOUS_SHARE_OF_ROOM) ** 2, np.sqrt(change / serious)), MOST_HARM)


def severities(minutes: Floats, worst: Floats) -> Ints:
    """Positions in `SEVERITIES`, from harm summed over minutes and from the greatest harm."""
    return (minutes >= WARNING_MINUTES) + ((minutes >= CRITICAL_MINUTES) & (worst >= GRAVE)) * 1
