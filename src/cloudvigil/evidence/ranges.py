"""Past range: each metric's lowest and highest reading in every hour of the last week.

    excess = 10 * max(x - high, low - x, 0) / (high - low)

for three ranges: the last day's, the last week's, and that of the same hours on earlier days.
The last two hours are left out, so that an incident does not become its own precedent.

The same hours give the weekly profile, a band that is usual for each hour of the week. It starts
as the first week seen, and then moves only as far as two weeks in a row agree.
"""

import math
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.evidence.state import Pace, Timeline, fields, inlined, kernel, middle, records

NAMES = ("day range", "week range", "hour range")
WEEK = 168

RANGES = fields(
    "hour",  # the one in progress, in hours since 1970, plus 0.5; 0 before the first
    "count",  # its readings so far
    "low",
    "high",
    # Worked out when it began
    *(f"{name}_{edge}" for name in ("day", "week", "hour", "band") for edge in ("low", "high")),
)
# Lows are kept negated, so that one piece of code serves both sides. Minus infinity is unknown.
LAST, USUAL = 0, 1
LOW, HIGH = 0, 1
_LAG = 2
_LARGEST_EXCESS = 100.0


def blank_hours(vms: int, metrics: int) -> Array:
    """By VM, metric, `LAST` week or `USUAL` week, `LOW` or `HIGH`, and hour of the week."""
    return np.full((vms, metrics, 2, 2, WEEK), -np.inf, np.float32)


def past_ranges(
    readings: Floats, timeline: Timeline, state: Array, hours: Array, pace: Pace
) -> tuple[Floats, Floats]:
    """By row and metric: the three excesses, and the low and high edge of the weekly band."""
    excess = np.zeros((*readings.shape, len(NAMES)), np.float32)
    band = np.empty((*readings.shape, 2), np.float32)
    _follow(readings, timeline, records(state, RANGES), hours, pace, excess, band)
    return excess, band


@kernel
def _follow(
    readings: Floats,
    timeline: Timeline,
    state: Array,
    hours: Array,
    pace: Pace,
    excess: Floats,
    band: Floats,
) -> None:
    top = np.empty((2, 6), np.float32)
    for t in range(len(readings)):
        vm, hour = timeline.vms[t], math.floor(timeline.days[t] * 24)
        for k in range(readings.shape[1]):
            x, own = float(np.float32(readings[t, k])), state[vm, k]
            if math.isnan(x):
                continue
            if own.hour != hour + 0.5:
                _close_hour(own, hours[vm, k], hour)
                _open_hour(own, hours[vm, k], hour, pace.dated, top)
            own.count, own.low, own.high = own.count + 1, min(own.low, x), max(own.high, x)
            excess[t, k, 0] = _excess(x, own.day_low, own.day_high)
            excess[t, k, 1] = _excess(x, own.week_low, own.week_high)
            excess[t, k, 2] = _excess(x, own.hour_low, own.hour_high)
            band[t, k, 0], band[t, k, 1] = own.band_low, own.band_high


@inlined
def _excess(x: float, low: float, high: float) -> float:
    beyond = max(x - high, low - x)
    return min(10 * beyond / (high - low), _LARGEST_EXCESS) if beyond > 0 and low <= high else 0.0


@kernel
def _close_hour(own: Any, hours: Array, following: int) -> None:
    if not own.hour:
        return
    hour = math.floor(own.hour)
    # A metric that is stuck at one value has no habit to teach, however regularly it happens.
    stuck = own.count > 2 and own.low == own.high
    for side in range(2):
        edge, place = own.high if side == HIGH else -own.low, hour % WEEK
        last, usual = hours[LAST, side, place], hours[USUAL, side, place]
        if usual == -np.inf:
            hours[USUAL, side, place] = edge
        elif last > -np.inf and not stuck:
            hours[USUAL, side, place] = middle(edge, last, usual)
        hours[LAST, side, place] = edge
        for skipped in range(hour + 1, min(following, hour + 1 + WEEK)):
            hours[LAST, side, skipped % WEEK] = -np.inf
        # Rows that are read a second time, as history often is, must not vouch for themselves.
        for repeated in range(following, min(hour + 1, following + WEEK)):
            hours[LAST, side, repeated % WEEK] = hours[USUAL, side, repeated % WEEK] = -np.inf


@kernel
def _open_hour(own: Any, hours: Array, hour: int, dated: bool, top: Floats) -> None:
    own.hour, own.count, own.low, own.high = hour + 0.5, 0, np.inf, -np.inf
    # A glitch falls in an hour or two, so no range goes far beyond the third widest hours.
    _highest(hours, LAST, hour - WEEK + 1, WEEK - _LAG, 1, top, 3)
    width = top[LOW, 2] + top[HIGH, 2] if top[HIGH, 2] > -np.inf else np.inf
    low = -min(top[LOW, 0], max(top[LOW, 2], -1e35) + width)
    high = min(top[HIGH, 0], max(top[HIGH, 2], -1e35) + width)
    own.week_low, own.week_high = low, high
    _highest(hours, LAST, hour - 23 - _LAG, 24, 1, top, 1)
    own.day_low, own.day_high = max(-top[LOW, 0], low), min(top[HIGH, 0], high)

    same_low, same_high = np.inf, -np.inf
    for shift in range(-1, 2):
        _highest(hours, LAST, hour + shift - 24, 7 if shift >= 0 else 6, -24, top, 1)
        same_low, same_high = min(same_low, -top[LOW, 0]), max(same_high, top[HIGH, 0])
    known = same_low <= same_high
    own.hour_low = max(same_low, low) if known else low
    own.hour_high = min(same_high, high) if known else high
    own.band_low, own.band_high = _weekly_band(own, hours, hour, dated, top)


@inlined
def _weekly_band(own: Any, hours: Array, hour: int, dated: bool, top: Floats) -> Any:
    if hours[USUAL, HIGH, hour % WEEK] > -np.inf:
        # After a trend or a shift, last week's readings say nothing about today's.
        _highest(hours, USUAL, hour, 24, 1, top, 1)
        apart = top[HIGH, 0] < own.day_low or -top[LOW, 0] > own.day_high
        if apart and own.day_low <= own.day_high:
            return np.inf, -np.inf
        return -float(hours[USUAL, LOW, hour % WEEK]), float(hours[USUAL, HIGH, hour % WEEK])

    # In the first week, what two earlier days did at this hour is usual.
    _highest(hours, LAST, hour - 24, 6, -24, top, 2)
    low, high = -float(top[LOW, 1]), float(top[HIGH, 1])
    if dated and (hour // 24 + 3) % 7 >= 5:
        # A first weekend may rest at any level that filled a quarter of the day before.
        _highest(hours, LAST, hour // 24 * 24 - 24, 24, 1, top, 6)
        low, high = min(low, -top[LOW, 5]), max(high, top[HIGH, 5])
    return low, high


@kernel
def _highest(
    hours: Array, week: int, first: int, count: int, stride: int, top: Floats, ranks: int
) -> None:
    """Put each side's `ranks` widest edges among these hours in `top`, the widest first."""
    for side in range(2):
        for rank in range(ranks):
            top[side, rank] = -np.inf
        place, forward = first % WEEK, stride % WEEK
        for _ in range(count):
            edge = hours[week, side, place]
            if edge > top[side, ranks - 1]:
                for rank in range(ranks):
                    top[side, rank], edge = max(top[side, rank], edge), min(top[side, rank], edge)
            place += forward - WEEK if place + forward >= WEEK else forward
