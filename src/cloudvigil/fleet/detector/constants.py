"""The detector's fixed choices. A model saves them, so it scores alike in later releases."""

from typing import NamedTuple

import numpy as np

from cloudvigil.core.arrays import Floats

# Everything but the assumption of finite values, since NaN marks a missing reading.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}

_MOST_SLOTS = 144
_USUAL_DAYS = (24, 96, 144, 288, 720, 1440, 2880, 5760)
"""Rows in a day at the usual sampling steps, from an hour to 15 seconds."""


class Constants(NamedTuple):
    """Durations are in rows. A spread is a metric's deviation over its training rows."""

    day: float
    hour: float
    """Kept within 6 and 240 rows, so that very slow and very fast data still adapt."""
    slots: int
    """The parts of a day, each with its own habit."""
    warm_up: int

    level_hours: float = 2.0
    """How far back the moving level reaches."""
    clip: float = 4.0
    """In deviations: a reading further out than this is far, and teaches no more than one here."""
    lasting_rows: int = 6
    """Far readings for this long are an incident, and say nothing about a metric's usual noise."""
    steady_hours: float = 3.0
    """A departure that has settled, and lasted this long, is the new level."""
    patience_hours: float = 12.0
    """One that keeps moving is the new level after this long."""
    variance_days: float = 7.0
    habit_rate: float = 0.05
    reach_share: float = 0.4
    """Of the largest miss that is usual at a time of day, the part that counts as one deviation."""
    least_spread: float = 0.02
    """As a share of the metric's largest reading, which keeps a constant metric watched."""
    least_deviation: float = 0.1
    """In spreads."""

    leak_spreads: float = 4.0
    """A leak has moved this far within about `leak_days`, and taken at least `leak_hours`."""
    leak_days: float = 3.0
    leak_hours: float = 6.0

    map_weight: float = 0.45
    """The map's part in the geometric mean of the two views."""
    least_map_deviation: float = 0.4
    """In spreads."""


def constants_for(rows_per_day: float, warm_up: int) -> Constants:
    """The constants at one sampling step."""
    hour = float(np.clip(rows_per_day / 24, 6, 240))
    slots = int(np.clip(rows_per_day, 1, _MOST_SLOTS))
    return Constants(float(rows_per_day), hour, slots, warm_up)


def guess_rows_per_day(values: Floats) -> int | None:
    """For undated rows: the shortest usual day at which they repeat, if there is one."""
    spread = values.std(axis=0)
    scaled = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)

    def likeness(lag: int) -> float:
        return float(np.einsum("ij,ij", scaled[lag:], scaled[:-lag]) / scaled[lag:].size)

    # Any smooth series resembles its near past; a daily one does so more than half a day back.
    fits = {
        day: likeness(day) - likeness(day // 2) for day in _USUAL_DAYS if 3 * day <= len(values)
    }
    enough = max(0.7 * max(fits.values(), default=0), 0.1)
    return next((day for day, fit in fits.items() if fit >= enough), None)
