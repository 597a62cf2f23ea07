"""What is not left to the network: impossible readings and forecasts, and weekly jobs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cloudvigil.core.arrays import Bools, Floats
from cloudvigil.core.compiled import compiled
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.tables.meaning import Meaning
from cloudvigil.fleet.forecaster.past import LEAST_ROWS, middle

GLITCH_ROWS = 2016

_LEAST_PRECEDENTS = 3
_OVERSHOOT = 1.5
_DAY, _WEEK = 86_400 * 10**9, 604_800 * 10**9
_MOST_WEEKS, _STANDS_OUT, _ALIKE = 3, 8.0, 0.6


def without_glitches(series: Series, ratio: float | None) -> Series:
    """The series less any reading that is `ratio` times larger than nearly all before it."""
    if not ratio or not (glitches := _glitches(np.abs(series.values), ratio)).any():
        return series
    fallback = np.where(glitches[0], np.median(series.values[:LEAST_ROWS], axis=0), series.fallback)
    return replace(series, readings=np.where(glitches, np.nan, series.readings), fallback=fallback)


def add_weekly_peaks(found: Floats, seen: Floats, duration: int) -> None:
    """Give one forecast any peak that it lacks, and that each of the last weeks had alike.

    A brief weekly job has too few precedents for the network to trust it. Daily jobs are left to
    the network, which sees sooner that one has stopped.
    """
    day, week, steps = _DAY // duration, _WEEK // duration, found.shape[1]
    if (
        _DAY % duration
        or day < 24
        or (weeks := min(_MOST_WEEKS, (len(seen) - day // 2) // week)) < 2
    ):
        return
    before = np.arange(-(day // 2), 0)
    rows = np.append(before, np.arange(steps) % week)
    earlier = seen[len(seen) + rows - week * np.arange(1, weeks + 1)[:, None]]
    lacking = earlier - np.concatenate([seen[before], found[1]])
    # Growth and shifts of level are taken out, as the median over the last half day.
    size = max(1, len(before) // 12)
    blocks = np.arange(steps) // size
    windows = size * (np.arange(blocks[-1] + 1)[:, None] + np.arange(12))
    shift = middle(np.sort(lacking[:, windows].swapaxes(-1, -2)))[:, blocks]
    lacking = lacking[:, len(before) :] - shift
    least, most = lacking.min(axis=0), lacking.max(axis=0)

    noise = np.abs(earlier[0] - earlier[1]).mean(axis=0)
    day_before = seen[len(seen) + rows[len(before) :] - week - day]
    weekly = earlier[0, len(before) :] - day_before > least / 2
    found += np.where((least > _STANDS_OUT * noise) & (least > _ALIKE * most) & weekly, least, 0)


def keep_within_bounds(found: Floats, seen: Floats, meanings: Sequence[Meaning]) -> None:
    """Narrow one forecast, of `STATISTICS` by steps by metrics, to what its history allows.

    A bound such as 100 % gives way as far as several readings have passed it, and a little more.
    The interval of a store, such as a disk, allows for no larger a purge than it has had.
    """
    for statistics, values, meaning in zip(found.transpose(2, 0, 1), seen.T, meanings, strict=True):
        if meaning.fills:
            side, end = (-1, 3) if meaning.worse == "low" else (1, 2)
            used = side * values
            floor = used[-1] - (np.maximum.accumulate(used) - used).max()
            floor = np.minimum(floor, side * statistics[1])
            statistics[end] = side * np.maximum(side * statistics[end], floor)
            statistics[0].clip(*statistics[2:], out=statistics[0])
        if meaning.high:
            passed = np.partition(values, -_LEAST_PRECEDENTS)[-_LEAST_PRECEDENTS] - meaning.high
            statistics.clip(max=meaning.high + _OVERSHOOT * max(passed, 0), out=statistics)


@compiled()
def _glitches(sizes: Floats, ratio: float) -> Bools:
    """A size that recurs or lasts is real, and so is the first that is not zero."""
    found = np.zeros(sizes.shape, np.bool_)
    for metric in range(sizes.shape[1]):
        for row in range(len(sizes)):
            least, precedents, smaller = sizes[row, metric] / ratio, 0, 0
            # No forecast starts within the first rows, so those may be judged by each other.
            for earlier in range(
                max(row, min(LEAST_ROWS, len(sizes))) - 1, max(row - GLITCH_ROWS, -1), -1
            ):
                precedents += sizes[earlier, metric] >= least
                smaller += 0 < sizes[earlier, metric] < least
                if precedents == _LEAST_PRECEDENTS:
                    break
            found[row, metric] = precedents < _LEAST_PRECEDENTS <= smaller
    return found
