"""The seasonal residual: a reading against its recent level and its daily and weekly profile.

    forecast  = level + the median over five days of (x - moving mean) at this time of day
    z         = (x - forecast) / deviation
    nearest   = the forecast or, if the weekly band reaches far from it, their point nearest to x
    departure = (x - nearest) / max(deviation, 0.4 * the largest residual usual at this time)

Level and deviation learn from residuals clipped at four deviations, so an incident hardly moves
them. A departure that settles becomes the new level, and going back from it is no departure.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats
from cloudvigil.evidence.state import (
    LARGEST_Z,
    TINY,
    Pace,
    Timeline,
    clipped,
    fields,
    inlined,
    kernel,
    middle,
    records,
)

LEVEL_HOURS = 2.0
FAR = 4.0
"""In deviations: a reading further out teaches no more than one here."""
LASTING_ROWS = 6
"""Far readings for this long are an incident, and say little about a metric's usual noise."""
DAYS = 6
"""The daily profile keeps today and the five days before."""

LEVEL = fields(
    "count",  # readings so far
    "step",  # the latest one's time
    "level",
    "mean",  # like the level, but it follows incidents; the profile is measured from it
    "variance",  # of the residuals
    "least_deviation",
    "swing",  # the variance around the mean
    "first_move",  # of a metric that has no variance yet
    "in_band",  # how far from the forecast the weekly band has lately explained the readings
    "last_in_band",
    # A departure
    "far_rows",
    "drag",  # how far it has pulled the level
    "onset",  # what was expected when it began
    "quick_mean",
    "slow_mean",
    "shift",  # how far departures that settled have moved the level
    "shift_rows",  # since the latest did
    # The part of the day in progress
    "slot",  # counted from 1970, plus 0.5; 0 before the first
    "slot_rows",
    "slot_peak",
    "offset",
    "allowance",
)
PEAK = fields("usual", "last", kind=np.float32)
"""The largest residual in a part of the day."""

_VARIANCE_DAYS = 3.0
_SETTLE_HOURS, _PATIENCE_HOURS, _RECOVERY_HOURS = 3.0, 12.0, 48.0
_SETTLED = 0.15
"""A departure has settled once its slow and its quick mean agree to this share of it."""
_PEAK_SHARE, _PEAK_RATE = 0.4, 0.5


class Seasonal(NamedTuple):
    """By row and metric. NaN for a missing reading, and during a metric's warm-up."""

    expected: Floats
    """From earlier rows alone: the forecast, moved into the weekly band if they lay there."""
    nearest: Floats
    z: Floats
    deviation: Floats
    """The size of one unit of `z`. It is 0 for a metric that has never varied."""
    departure: Floats
    """What is left of `z` once the habits of this time of day and of week are allowed for."""


def habitual(seasonal: Seasonal) -> Bools:
    """The rows in which a habit, such as a quiet weekend, explains a far reading."""
    return np.asarray(((abs(seasonal.z) > FAR) & (abs(seasonal.departure) < 1)).any(axis=1))


def blank_profile(vms: int, metrics: int, pace: Pace) -> Array:
    """By VM, part of the day, metric and day: the mean of `x - moving mean`."""
    return np.full((vms, pace.slots, metrics, DAYS), np.nan, np.float32)


def seasonal_residuals(
    readings: Floats, band: Floats, timeline: Timeline, memory: dict[str, Array], pace: Pace
) -> Seasonal:
    """Compare each reading with its forecast, then learn from it."""
    found = Seasonal(
        *np.full((2, *readings.shape), np.nan), *np.full((3, *readings.shape), np.nan, np.float32)
    )
    levels, peaks = records(memory["levels"], LEVEL), records(memory["peaks"], PEAK)
    _follow(readings, band, timeline, levels, memory["profile"], peaks, pace, found)
    return found


def start_at(level: Floats, row: Timeline, memory: dict[str, Array], pace: Pace) -> None:
    """Make a borrowed baseline expect `level` at this row, and learn its deviation anew."""
    vm, slot = row.vms[0], int(row.days[0] * pace.slots) % pace.slots
    offsets = np.nan_to_num(np.ma.median(np.ma.masked_invalid(memory["profile"][vm, slot]), axis=1))
    own = records(memory["levels"], LEVEL)[vm]
    own["level"] = own["mean"] = level - np.ma.filled(offsets, 0)
    own["count"], own["step"] = np.minimum(own["count"], pace.warm_up), row.steps[0] - 1
    own["far_rows"] = own["drag"] = own["shift"] = own["slot"] = own["slot_rows"] = 0


@kernel
def _follow(
    readings: Floats,
    band: Floats,
    timeline: Timeline,
    levels: Array,
    profile: Array,
    peaks: Array,
    pace: Pace,
    found: Seasonal,
) -> None:
    expected, nearests, z, deviations, departures = found
    for t in range(len(readings)):
        vm, step, now = timeline.vms[t], timeline.steps[t], timeline.days[t] * pace.slots
        now = math.floor(now)
        slot, today = now % pace.slots, now // pace.slots % DAYS
        for k in range(readings.shape[1]):
            x, own = readings[t, k], levels[vm, k]
            if math.isnan(x):
                continue
            if own.slot != now + 0.5:
                _close_slot(own, peaks, vm, k, pace.slots)
                own.slot, own.offset = now + 0.5, _median_of_other_days(profile, vm, slot, k, today)
                before, after = peaks[vm, slot - 1, k], peaks[vm, slot + 1 - pace.slots, k]
                own.allowance = _PEAK_SHARE * max(
                    before.usual, peaks[vm, slot, k].usual, after.usual
                )
            elapsed, own.step, own.count = step - own.step, step, own.count + 1
            if own.count <= 3:
                _start(own, x)
                continue
            foreseen = own.level + own.offset + own.in_band
            if timeline.after_gap[t] or not 0 < elapsed <= _SETTLE_HOURS * pace.hour:
                _resume(own, x - own.offset, elapsed, pace.hour)
                elapsed = 1

            deviation = max(math.sqrt(own.variance), own.least_deviation)
            unit = max(deviation, own.allowance)
            _recover(own, x - own.offset, FAR * unit, pace)
            forecast = own.level + own.offset
            # For a week after a shift, the band still holds the level that was left.
            low, high = band[t, k, 0], band[t, k, 1]
            low = low if low < forecast - 3 * unit and own.shift <= 0 else forecast
            high = high if high > forecast + 3 * unit and own.shift >= 0 else forecast
            nearest = min(max(x, low), high)
            residual = x - nearest
            if own.count > pace.warm_up:
                expected[t, k], nearests[t, k], deviations[t, k] = foreseen, nearest, deviation
                z[t, k] = clipped((x - forecast) / deviation, LARGEST_Z) if x != forecast else 0
                departures[t, k] = clipped(residual / unit, LARGEST_Z) if residual else 0

            habit = nearest - forecast if abs(residual) <= FAR * unit else own.in_band
            own.in_band += (middle(habit, own.last_in_band, 0) - own.in_band) / 3 + TINY
            own.slot_rows, own.last_in_band = own.slot_rows + 1, habit
            own.slot_peak = max(own.slot_peak, abs(residual))
            so_far = profile[vm, slot, k, today] if own.slot_rows > 1 else 0
            profile[vm, slot, k, today] = so_far + (x - own.mean - so_far) / own.slot_rows
            if nearest == forecast:
                _learn_variance(own, x, residual, deviation, pace)
            _learn_level(own, x, nearest, FAR * unit, elapsed, pace)


@inlined
def _start(own: Any, x: float) -> None:
    """The first level is the median of three readings, since one may be a glitch."""
    own.level = own.mean = middle(x, own.quick_mean, own.slow_mean)
    own.quick_mean, own.slow_mean = x, own.quick_mean


@inlined
def _resume(own: Any, level: float, elapsed: float, hour: float) -> None:
    """After a gap the level may have moved as far as it ever does, but no further."""
    allowed = 6 * math.sqrt(own.swing) * (min(elapsed / (3 * hour), 1) if elapsed > 0 else 1)
    move = level - own.level
    if elapsed <= 0:  # Back in the training rows, whose median is zero.
        own.level, own.shift, move = 0, 0, level
    own.level = own.mean = own.level + clipped(move, allowed)
    own.far_rows = own.drag = 0
    if abs(move) > allowed:
        own.far_rows, own.drag = 1, clipped(move, allowed)
        own.quick_mean, own.slow_mean, own.onset = level, level, own.level + own.offset


@inlined
def _recover(own: Any, level: float, far: float, pace: Pace) -> None:
    """A metric that returns to the level that it left is not departing again."""
    shift = own.shift if own.shift_rows < _RECOVERY_HOURS * pace.hour else 0
    moved, here = shift + own.drag, level - own.level
    if moved and abs(here) > far / 2 and abs(here + moved) < min(far + abs(moved) / 4, abs(here)):
        own.level = own.mean = level if shift else own.level - moved
        own.shift, own.drag, own.far_rows = own.shift - shift, 0, 0


@inlined
def _learn_variance(own: Any, x: float, residual: float, deviation: float, pace: Pace) -> None:
    if own.variance == 0:
        # One move of a constant metric may be a glitch. The smaller of two gives it a scale.
        if abs(residual) > FAR * deviation and (not own.far_rows or own.count <= pace.warm_up):
            own.variance = (min(abs(residual), own.first_move) / 10) ** 2
            own.first_move = abs(residual)
        return
    lasting = own.far_rows >= LASTING_ROWS and own.count > pace.warm_up
    rate = 1 / min(own.count, _VARIANCE_DAYS * 24 * pace.hour)
    taught = clipped(residual, (1.5 if lasting else FAR) * deviation)
    own.variance += rate * (taught**2 - own.variance)
    swing = max(own.swing, deviation**2)
    own.swing = swing + rate * (min((x - own.mean) ** 2, FAR**2 * swing) - swing)


@inlined
def _learn_level(
    own: Any, x: float, nearest: float, far: float, elapsed: float, pace: Pace
) -> None:
    rate = min(elapsed / (LEVEL_HOURS * pace.hour), 0.5)
    widest, taught = 8 * math.sqrt(own.swing), clipped(x - nearest, far)
    own.mean += rate * clipped(x - own.mean, widest)
    own.level += rate * clipped(nearest + taught - own.level, widest)
    own.shift_rows += elapsed
    if own.shift_rows > 7 * 24 * pace.hour:
        own.shift = 0

    level, is_far = x - own.offset, taught != x - nearest
    if is_far and not own.far_rows:
        own.quick_mean, own.slow_mean, own.onset = level, level, nearest
    own.far_rows = own.far_rows + elapsed if is_far else max(own.far_rows - elapsed, 0)
    if not own.far_rows:
        own.drag = 0
        return
    own.drag += rate * taught
    own.quick_mean += min(8 * rate, 1) * (level - own.quick_mean)
    own.slow_mean += rate * (level - own.slow_mean)
    gap = own.quick_mean - own.level
    settled = abs(own.quick_mean - own.slow_mean) < _SETTLED * abs(gap + own.drag)
    # A metric that stays put while its profile moves on has not shifted: its load is missing.
    settled &= abs(x - own.onset) > abs(gap + own.drag) / 2
    if own.far_rows > (_SETTLE_HOURS if settled else _PATIENCE_HOURS) * pace.hour:
        own.shift, own.shift_rows = own.shift + own.drag + gap, 0
        own.variance = max(own.variance, (level - own.quick_mean) ** 2)
        own.level = own.mean = own.quick_mean
        own.far_rows = own.drag = 0


@inlined
def _close_slot(own: Any, peaks: Array, vm: int, k: int, slots: int) -> None:
    """The usual peak moves only as far as two days in a row agree, so an incident has no echo."""
    if own.slot_rows:
        peak = peaks[vm, math.floor(own.slot) % slots, k]
        peak.usual += _PEAK_RATE * (middle(own.slot_peak, peak.last, peak.usual) - peak.usual)
        peak.last = own.slot_peak
    own.slot_rows = own.slot_peak = 0


@inlined
def _median_of_other_days(profile: Array, vm: int, slot: int, k: int, today: int) -> float:
    """With fewer than five days, zero has a vote too, so that no single day makes a profile."""
    first = second = third = np.inf  # the lowest three
    known = 0
    for day in range(DAYS):
        value = float(profile[vm, slot, k, day])
        if day != today and not math.isnan(value):
            known += 1
            third, second = middle(second, third, value), middle(first, second, value)
            first = min(first, value)
    if known < 2:
        return 0.0
    if known % 2:
        return second if known == 3 else third
    return middle(first, second, 0.0) if known == 2 else middle(second, third, 0.0)
