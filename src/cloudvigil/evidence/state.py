"""What the residuals share: the clock, the rows that they read, and named state in plain arrays."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.compiled import compiled

LARGEST_Z = 300.0
"""No residual counts as more deviations than this, which bounds what a glitch can do."""
TINY = 1e-18
"""Added to what fades, since the processor is slow with numbers that are almost zero."""
_MOST_SLOTS, _CELLS_AT_ONCE = 144, 40_000
_USUAL_DAYS = (24, 96, 144, 288, 720, 1440, 2880, 5760)
"""Rows in a day at the usual sampling steps, from an hour to 15 seconds."""

# Everything but the assumption of finite values, since NaN marks a missing reading.
kernel = compiled(fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")
inlined = njit(inline="always")


class Pace(NamedTuple):
    """Durations in rows, at one sampling step."""

    hour: float
    """Kept within 6 and 240 rows, so that very slow and very fast data still adapt."""
    slots: int
    """The parts of a day, each with its own place in the daily profile."""
    warm_up: int
    dated: bool

    @classmethod
    def of(cls, rows_per_day: float, warm_up: int, dated: bool) -> "Pace":
        """The pace of data with this many rows in a day."""
        hour = float(np.clip(rows_per_day / 24, 6, 240))
        return cls(hour, int(np.clip(rows_per_day, 1, _MOST_SLOTS)), warm_up, dated)


class Timeline(NamedTuple):
    """Whose each row is, and when. A VM's rows are in time order."""

    vms: Ints
    steps: Ints
    """The time in whole steps, which takes the jitter out."""
    days: Floats
    """The local time, in days since Thursday, 1 January 1970."""
    after_gap: Bools

    def take(self, rows: slice | Ints | Bools) -> "Timeline":
        """These rows alone."""
        return Timeline(self.vms[rows], self.steps[rows], self.days[rows], self.after_gap[rows])


def parts(rows: int, metrics: int) -> list[slice]:
    """Rows, few enough at a time for their residuals to stay in the processor's cache."""
    size = max(_CELLS_AT_ONCE // (metrics + 20), 1)
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


def fields(*names: str, kind: type = np.float64) -> np.dtype[Any]:
    """A record of numbers. The names and their order are part of the saved format."""
    return np.dtype([(name, kind) for name in names])


def blank(record: np.dtype[Any], *shape: int) -> Array:
    """Records of zeros, as a plain array that can be saved."""
    return np.zeros((*shape, len(record.descr)), record[0])


def records(state: Array, record: np.dtype[Any]) -> Array:
    """A plain array as named fields, sharing its memory."""
    return state.view(record)[..., 0]


@inlined
def clipped(value: float, bound: float) -> float:
    """`value`, kept within `bound` of zero."""
    return min(max(value, -bound), bound)


@inlined
def middle(a: float, b: float, c: float) -> float:
    """The median of three."""
    return max(min(a, b), min(max(a, b), c))


def guess_rows_per_day(values: Floats) -> int | None:
    """For undated rows: the shortest usual day at which they repeat, if there is one."""
    values = np.clip(values, *np.quantile(values, [0.01, 0.99], axis=0))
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
