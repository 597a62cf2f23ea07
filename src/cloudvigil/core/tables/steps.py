"""The sampling step, where a VM's series breaks, and filling single cells from the past."""

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.tables.telemetry import Telemetry

ASSUMED_STEP = 60 * 10**9
"""How far apart rows without dates are taken to be, in nanoseconds."""

# Up to two missing rows are bridged; a longer silence is a gap, which no window crosses.
LONGEST_INTERVAL_STEPS = 3.5
CARRY_LIMIT = 5


def intervals(data: Telemetry) -> Ints:
    """Ticks since the VM's previous row; -1 at its first."""
    ticks = data.ticks
    since = np.empty(len(data), np.int64)
    since[1:] = ticks[1:] - ticks[:-1]
    since[data.offsets[:-1]] = -1
    return since


def sampling_step(data: Telemetry) -> int:
    """The usual interval between rows, in ticks; 0 if no VM has two rows."""
    since = intervals(data)
    return typical_step(since[since > 0])


def typical_step(intervals: Ints) -> int:
    """The median interval between rows, rounded once it is long enough for jitter."""
    if not len(intervals):
        return 0
    median = int(np.partition(intervals, (len(intervals) - 1) // 2)[(len(intervals) - 1) // 2])
    if median > 25 * 10**9 and abs(median - round(median, -10)) <= 2 * 10**9:
        return round(median, -10)
    return round(median, -9) if median >= 5 * 10**9 else median


def describe_step(step: int, dated: bool) -> str:
    """A step in words, for messages."""
    return f"{step / 1e9:g} s" if dated else f"{step} ticks"


def run_depth(data: Telemetry, step: int | None = None) -> Ints:
    """For each row, how many rows lead up to it without a gap or a change of VM."""
    since = intervals(data)
    longest = LONGEST_INTERVAL_STEPS * (sampling_step(data) if step is None else step)
    rows = np.arange(len(data))
    return rows - np.maximum.accumulate(np.where((since < 0) | (since > longest), rows, 0))


def carry_forward(values: Floats, depth: Ints, limit: int = CARRY_LIMIT) -> Floats:
    """Fill NaN with the last reading, if that is at most `limit` rows back in the same run."""
    filled = values.copy()
    rows, columns = np.nonzero(np.isnan(values))
    for back in range(1, limit + 1):
        reachable = depth[rows] >= back
        rows, columns = rows[reachable], columns[reachable]
        filled[rows, columns] = values[rows - back, columns]
        still_missing = np.isnan(filled[rows, columns])
        rows, columns = rows[still_missing], columns[still_missing]
    return filled


def blank_rows(values: Floats) -> Bools:
    """Rows without a single reading."""
    blank = np.isnan(values[:, 0])
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    return blank
