"""Disks and memory that are on their way to being full.

A steady rise is no surprise to a detector, so this looks at the room that is left, hour by hour.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.levels import HOURS, Levels
from cloudvigil.core.tables.meaning import Meaning
from cloudvigil.core.tables.telemetry import Telemetry

# A single step up shows in a day's worth of the day-on-day changes, which is two thirds of these.
_CHANGES_COMPARED = 36
_HOURS_KEPT = HOURS + _CHANGES_COMPARED
_FAST_HOURS, _FAST_DAYS_AHEAD = 4, 0.5
_FULL, _NEARLY_FULL, _TIGHT, _CLEARED = 0.005, 0.05, 0.1, 0.05
"""The room that is left, as a share of the store's size."""

STORE = np.dtype(
    [
        ("period", np.int64),  # The current hour, or step if that is longer.
        ("total", float),
        ("readings", float),
        ("least", float),  # The least room since the store was last cleared.
        ("survived", float),  # The least from which it has come back.
        ("roomiest", float),  # The most in the last day.
        ("days_left", float),  # NaN unless it is running out.
    ],
    align=True,
)


def stores_among(meanings: Sequence[Meaning]) -> list[int]:
    """The positions of the metrics that can run out."""
    return [n for n, one in enumerate(meanings) if one.fills and _bound(one) is not None]


def _bound(meaning: Meaning) -> Any:
    return meaning.low if meaning.worse == "low" else meaning.high


@storable("alert-stores")
@dataclass(eq=False)
class Stores:
    """By VM slot and store: its `STORE` record, and its mean room in each of the latest hours."""

    records: Array
    hourly: Floats

    @classmethod
    def none(cls, stores: int) -> Self:
        """No VM has been seen yet."""
        return cls(np.empty((0, stores), STORE), np.empty((0, stores, _HOURS_KEPT), np.float32))

    def keep(self, slots: Bools) -> None:
        """Drop the other VMs."""
        kept = slots[: len(self.records)]
        self.records, self.hourly = self.records[kept], self.hourly[kept]

    def days_left(
        self,
        data: Telemetry,
        slots: Ints,
        meanings: Sequence[Meaning],
        levels: Levels,
        places: Ints,
        rows_per_day: float,
        step: int,
        days_ahead: float,
    ) -> Floats:
        """Advance by `data`. Gives rows by stores, with NaN wherever one is not running out.

        `places` are the VMs' rows in `levels`.
        """
        self._grow(slots.max(initial=-1) + 1)
        found = np.full((len(data), self.records.shape[1]), np.nan, np.float32)
        per_day = int(np.clip(round(rows_per_day), 1, HOURS))
        period = max(rows_per_day / per_day, 1) * step
        for store, column in enumerate(stores_among(meanings) if days_ahead else ()):
            meaning, bound = meanings[column], _bound(meanings[column])
            toward = -1.0 if meaning.worse == "low" else 1.0
            extremes = toward * (bound - np.stack([levels.least, levels.peak])[:, places, column])
            whole = meaning.high and meaning.high - (meaning.low or 0)
            sizes = np.full(len(slots), whole) if whole else extremes.max(axis=0)
            _follow(
                np.maximum(toward * (bound - data.values[:, column]), 0),
                ((data.ticks + step // 2) // period).astype(np.int64),
                data.offsets,
                slots,
                sizes,
                extremes.min(axis=0),
                store,
                self.records,
                self.hourly,
                (per_day, period / (rows_per_day * step), float(days_ahead)),
                found,
            )
        return found

    def _grow(self, vms: int) -> None:
        if (more := vms - len(self.records)) > 0:
            fresh = np.array((0, 0, 0, np.inf, np.inf, np.inf, np.nan), STORE)
            self.records = np.concatenate(
                [self.records, np.full((more, *self.records.shape[1:]), fresh)]
            )
            self.hourly = np.pad(self.hourly, ((0, more), (0, 0), (0, 0)), constant_values=np.nan)


@compiled(error_model="numpy")
def _follow(
    rooms: Floats,
    periods: Ints,
    offsets: Ints,
    slots: Ints,
    sizes: Floats,
    least_in_training: Floats,
    store: int,
    records: Array,
    hourly: Floats,
    clock: tuple[int, float, float],
    found: Floats,
) -> None:
    for vm, slot in enumerate(slots):
        own, past, size = records[slot, store], hourly[slot, store], sizes[vm]
        own.survived = min(own.survived, least_in_training[vm])
        for row in range(offsets[vm], offsets[vm + 1]):
            if not np.isnan(rooms[row]):
                if periods[row] != own.period and own.readings:
                    gone = min(periods[row] - own.period, _HOURS_KEPT)
                    for hour in range(_HOURS_KEPT):
                        past[hour] = past[hour + gone] if hour + gone < _HOURS_KEPT else np.nan
                    past[-gone] = own.total / own.readings
                    own.total = own.readings = 0
                    if gone == 1:
                        _judge(own, past, size, *clock)
                if rooms[row] > own.roomiest + _CLEARED * size:  # More than any daily purge frees.
                    own.days_left, own.roomiest, past[:] = np.nan, np.inf, np.nan
                    own.total = own.readings = 0
                own.period = periods[row]
                own.total += rooms[row]
                own.readings += 1
            found[row, store] = own.days_left


@compiled(error_model="numpy")
def _judge(
    own: Any, past: Floats, size: float, per_day: int, days_a_period: float, days_ahead: float
) -> None:
    """At the end of an hour, decide whether the store is running out, and when."""
    room, tightest, roomiest = past[-1], past[-1], past[-1]
    for hour in range(2, per_day + 2):
        tightest, roomiest = np.fmin(tightest, past[-hour]), np.fmax(roomiest, past[-hour])
    if room > own.least + _TIGHT * size:
        own.survived, own.least = min(own.survived, own.least), room
    own.least = min(own.least, room)
    own.roomiest = roomiest if np.isfinite(past[-per_day - 1]) or own.days_left >= 0 else np.inf

    # Comparing each hour with the same one a day before takes out any daily sawtooth.
    changes = max(_CHANGES_COMPARED * per_day // HOURS, _FAST_HOURS)
    days = tightest * per_day * days_a_period / _steady_fall(past, per_day, changes)
    fast = room * days_a_period / _steady_fall(past, 1, _FAST_HOURS)
    days = np.fmin(days, fast if fast <= _FAST_DAYS_AHEAD else np.inf)
    if np.isnan(own.days_left):
        new_ground = tightest < max(own.survived - _NEARLY_FULL * size / 2, _TIGHT * size)
        own.days_left = days if days <= days_ahead and new_ground else np.nan
    elif days <= 2 * days_ahead:
        own.days_left = days
    elif tightest > _NEARLY_FULL * size and past[-per_day - 1] - room < room / (2 * days_ahead):
        own.days_left = np.nan
    if room <= _FULL * size and not np.isnan(own.days_left):
        own.days_left = 0


@compiled()
def _steady_fall(past: Floats, lag: int, count: int) -> float:
    """The typical fall over `lag` hours, if most of the latest `count` come near it."""
    falls = past[-count - lag : -lag] - past[-count:]
    fell = falls > 0
    if fell.sum() <= 3 * count // 4:
        return 0.0
    typical = np.median(falls[fell])
    return typical if (falls > typical / 3).sum() > 3 * count // 4 else 0.0
