"""What each metric is expected to read: a moving level, plus its habit at this time of day.

Everything is learnt a row at a time, so training, scoring and a new VM's warm-up are one loop.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.core.tables.steps import LONGEST_INTERVAL_STEPS
from cloudvigil.fleet.detector.constants import FAST_MATH, Constants
from cloudvigil.fleet.detector.memory import HABIT, TRACK, records

_SETTLED = 0.15
"""A departure has settled once the slow and the quick mean agree to this share of it."""
MOST_GROWTH = 4.0
"""No reading is learnt as more than this many times the largest so far: it may be a glitch."""
_MOST_DEVIATIONS = 1e6


class Departures(NamedTuple):
    """By row and metric. NaN for a missing reading; in a warm-up, so is all that judges one."""

    readings: Floats
    """With counters as rates."""
    expected: Floats
    misses: Floats
    deviations: Floats
    """The size of each miss, against what is usual for the metric at that time of day."""
    leaks: Floats
    """1 or more where the metric has been climbing, or falling, for hours."""


def depart(
    values: Floats, rows: Ints, vms: Ints, memory: dict[str, Array], constants: Constants
) -> Departures:
    """Compare each reading with its baseline, then learn from it. `rows` are times in steps."""
    shape = values.shape
    found = Departures(*np.full((3, *shape), np.nan), *np.full((2, *shape), np.nan, np.float32))
    tracks, habits = records(memory["tracks"], TRACK), records(memory["habits"], HABIT)
    _follow(np.require(values, np.float64, ["C", "W"]), rows, vms, tracks, habits, constants, found)
    return found


@compiled(fastmath=FAST_MATH, error_model="numpy")
def _follow(
    values: Floats,
    rows: Ints,
    vms: Ints,
    tracks: Array,
    habits: Array,
    c: Constants,
    found: Departures,
) -> None:
    readings, expected, misses, deviations, leaks = found
    for t in range(len(values)):
        vm, row = vms[t], rows[t]
        place = (row % c.day + 0.5) * c.slots / c.day
        slot = min(int(place), c.slots - 1)
        before, after = (slot - 1) % c.slots, (slot + 1) % c.slots
        nearer, lean = (after if place - slot > 0.5 else before), abs(place - slot - 0.5)

        for k in range(values.shape[1]):
            x, track = values[t, k], tracks[vm, k]
            if math.isnan(x):
                continue
            elapsed, last_total = row - track.row, track.total
            track.row, track.total = row, x
            if track.is_counter:
                if elapsed < 1 or not x >= last_total or last_total == 0:
                    continue  # a restart
                x = (x - last_total) / elapsed
            if slot != track.slot:
                _close_slot(track, habits[vm, int(track.slot), k], c)
                track.slot = slot

            habit = (1 - lean) * habits[vm, slot, k].offset + lean * habits[vm, nearer, k].offset
            reading, x = x, _clipped(x, MOST_GROWTH * track.largest) if track.largest else x
            track.largest, track.smallest = max(track.largest, abs(x)), min(track.smallest, x)
            spread = max(track.spread, c.least_spread * track.largest, 1e-100)
            if track.count == 0 or not 0 <= elapsed <= LONGEST_INTERVAL_STEPS:
                _resume(track, x - habit, spread, elapsed, c)
            reach = max(
                habits[vm, before, k].reach, habits[vm, slot, k].reach, habits[vm, after, k].reach
            )
            deviation = max(
                math.sqrt(max(track.trained_variance, track.recent_variance)),
                c.least_deviation * spread,
                c.reach_share * reach,
            )
            _return_if_back(track, x - habit, c.clip * deviation)
            miss = x - track.level - habit
            readings[t, k], misses[t, k] = x, miss
            if track.count >= c.warm_up:
                leak = _leak(track, c.leak_spreads * spread)
                norm = max(track.level + habit - (track.climb if leak > 1 else 0), track.smallest)
                deviations[t, k] = min(abs(miss + reading - x) / deviation, _MOST_DEVIATIONS)
                leaks[t, k] = leak
                expected[t, k] = last_total + norm * elapsed if track.is_counter else norm
            track.count += 1
            _learn_scale(track, x, miss, deviation, c)
            _learn_level(track, x, habit, miss, deviation, c)
            _learn_climb(track, x, habit, spread, c)


@njit(inline="always")
def _resume(track: Any, level: float, spread: float, elapsed: float, c: Constants) -> None:
    """After a gap the level may have moved as far as it ever does, but no further."""
    allowed = 3 * spread * (min(elapsed / (3 * c.hour), 1) if elapsed > 0 else 1)
    move = level - track.level
    moved = _clipped(move, allowed) if track.count else move
    track.level += moved
    track.strain, track.shift = (0.0, 0.0) if moved == move else (1.0, moved)
    track.mean = track.latest = track.level
    track.hour_sum = track.hour_rows = track.usual_gain = 0
    track.last_hour = math.nan
    if elapsed <= 0:
        track.climb = track.pace = 0


@njit(inline="always")
def _learn_scale(track: Any, x: float, miss: float, deviation: float, c: Constants) -> None:
    if track.count > c.warm_up:
        if track.strain >= c.lasting_rows:
            return
        miss = _clipped(miss, c.clip * deviation)
    rate = 1 / min(track.count, c.variance_days * 24 * c.hour)
    track.recent_variance += rate * (miss**2 - track.recent_variance)
    if track.count <= 24 * c.hour:
        change = x - track.centre
        track.centre += change / track.count
        variance = track.spread**2
        track.spread = math.sqrt(variance + (change * (x - track.centre) - variance) / track.count)


@njit(inline="always")
def _learn_level(
    track: Any, x: float, habit: float, miss: float, deviation: float, c: Constants
) -> None:
    track.slot_rows += 1
    track.slot_sum += x - track.mean
    track.slot_miss = max(track.slot_miss, abs(miss))

    rate, taught = 1 / (c.level_hours * c.hour), _clipped(miss, c.clip * deviation)
    track.mean += rate * (x - track.mean)
    track.level += rate * (habit + taught)
    jump = x - habit - track.latest
    track.latest += jump * 4 / c.hour
    track.scatter += (jump**2 - track.scatter) * 4 / c.hour
    far = taught != miss
    track.calm = 0 if track.strain else track.calm + 1
    if (far and not track.strain) or track.calm > 24 * c.hour:
        track.shift = 0
    track.strain = track.strain + 1 if far else max(track.strain - 1, 0)
    if track.strain:
        track.shift += rate * taught
        gap = track.latest - track.level
        steady = abs(track.latest - track.mean) < _SETTLED * abs(gap + track.shift)
        if track.strain > (c.steady_hours if steady else c.patience_hours) * c.hour:
            track.shift += gap
            track.mean = track.level = track.latest
            track.recent_variance = max(track.recent_variance, track.scatter)
            track.strain = 0


@njit(inline="always")
def _return_if_back(track: Any, level: float, far: float) -> None:
    """A metric that returns within a day to the level that it left is not departing again."""
    if abs(level - track.level + track.shift) < far < abs(level - track.level):
        track.mean = track.latest = track.level = track.level - track.shift
        track.shift = track.strain = 0


@njit(inline="always")
def _learn_climb(track: Any, x: float, habit: float, spread: float, c: Constants) -> None:
    """Add up the gains from hour to hour. Each is capped, so a step adds little and a leak much."""
    track.hour_sum += x - habit - track.usual_gain
    track.usual_gain += habit / (c.level_hours * c.hour)
    track.hour_rows += 1
    if track.hour_rows >= c.hour:
        mean, hours = track.hour_sum / track.hour_rows, 24 * c.leak_days
        if not math.isnan(track.last_hour):
            gain = _clipped(mean - track.last_hour, c.leak_spreads * spread / c.leak_hours)
            track.pace += (gain * hours - track.pace) / 3
            stopped = track.pace * track.climb < 0
            track.climb += gain - track.climb / (3 if stopped else hours)
        track.last_hour = mean + track.usual_gain
        track.hour_sum = track.hour_rows = track.usual_gain = 0


@njit(inline="always")
def _leak(track: Any, far: float) -> float:
    """How far the level has moved one way, if it still moves that way and away from its centre.

    A leak keeps its highest score until it has clearly stopped, so that it makes one alert.
    """
    away = track.level - track.centre
    leak = max(min(track.climb, track.pace, away), -max(track.climb, track.pace, away), 0) / far
    track.leak = max(leak, track.leak) if track.leak > 1 and leak > 0.4 else leak
    return track.leak


@njit(inline="always")
def _close_slot(track: Any, habit: Any, c: Constants) -> None:
    """A habit moves only as far as two days in a row agree, so one incident leaves no echo."""
    if track.slot_rows:
        habit.days += 1
        rate = max(c.habit_rate, 1 / max(habit.days - 2, 1))
        offset, reach = track.slot_sum / track.slot_rows, track.slot_miss
        habit.offset += rate * _agreed(offset - habit.offset, habit.last_offset - habit.offset)
        habit.reach += rate * _agreed(reach - habit.reach, habit.last_reach - habit.reach)
        habit.last_offset, habit.last_reach = offset, reach
    track.slot_rows = track.slot_sum = track.slot_miss = 0


@njit(inline="always")
def _agreed(today: float, yesterday: float) -> float:
    """The median of the two and zero."""
    return max(min(today, yesterday), min(max(today, yesterday), 0))


@njit(inline="always")
def _clipped(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)
