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
    """The usual interval between a VM's rows.

    Parameters
    ----------
    data : Telemetry

    Returns
    -------
    int
        Nanoseconds for dated rows, otherwise row numbers. It is 0 if no VM has two rows.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.preprocessing import sampling_step
    >>> sampling_step(cv.simulate(vms=1)) / 1e9
    300.0
    """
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
    """For each row, how many rows lead up to it without a gap or a change of VM.

    Parameters
    ----------
    data : Telemetry
    step : int, optional
        The sampling step in ticks, by default the data's own.

    Examples
    --------
    >>> import pandas as pd
    >>> import cloudvigil as cv
    >>> from cloudvigil.preprocessing import run_depth
    >>> run_depth(cv.Telemetry.from_frame(pd.DataFrame({"time": [0, 1, 2, 9, 10], "cpu": 5})))
    array([0, 1, 2, 0, 1])
    """
    since = intervals(data)
    longest = LONGEST_INTERVAL_STEPS * (sampling_step(data) if step is None else step)
    rows = np.arange(len(data))
    return rows - np.maximum.accumulate(np.where((since < 0) | (since > longest), rows, 0))


def carry_forward(values: Floats, depth: Ints, limit: int | Ints = CARRY_LIMIT) -> Floats:
    """Fill empty cells with the last reading in the same unbroken run of rows.

    Parameters
    ----------
    values : ndarray
        Rows by metrics, with NaN for an empty cell.
    depth : ndarray
        For each row, how many unbroken rows lead up to it, as `run_depth` gives.
    limit : int or ndarray
        The most rows that a reading is carried, for all cells or for each.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import carry_forward
    >>> carry_forward(np.array([[7.0], [np.nan], [np.nan]]), np.arange(3), limit=1).ravel()
    array([ 7.,  7., nan])
    """
    filled, limits = values.copy(), np.broadcast_to(limit, values.shape)
    for column, missing in enumerate(np.isnan(values).T):
        rows = np.flatnonzero(missing)
        starts_run = np.diff(rows, prepend=-2) > 1
        last_read = np.maximum.accumulate(np.where(starts_run, rows - 1, -1))
        near = rows - last_read <= np.minimum(depth[rows], limits[rows, column])
        filled[rows[near], column] = values[last_read[near], column]
    return filled


def carry_limits(data: Telemetry) -> Ints:
    """VMs by metrics: the rows without a reading after which a metric counts as silent.

    That is `CARRY_LIMIT`, unless the VM sends the metric less often than its rows. Then, as for
    a whole VM, up to two missed readings are bridged.
    """
    limits = np.full((len(data.entities), len(data.metrics)), CARRY_LIMIT)
    present = ~np.isnan(data.values)
    readings = np.add.reduceat(present, data.offsets[:-1], dtype=np.int64)
    for vm, metric in np.argwhere((readings > 1) & (2 * readings < data.lengths[:, None])):
        rows = np.flatnonzero(present[data.offsets[vm] : data.offsets[vm + 1], metric])
        limits[vm, metric] = max(CARRY_LIMIT, 3 * int(np.median(np.diff(rows))) - 1)
    return limits


def blank_rows(values: Floats) -> Bools:
    """Rows without a single reading."""
    blank = np.isnan(values[:, 0])
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    return blank


def round_multiples(step: int, least: int) -> list[int]:
    """The multiples of `step` nanoseconds that make a round time, from 1 to the first that is at
    least `least`. For a step that divides no round time, that is every number up to `least`."""
    seconds = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
    hours = (2, 3, 4, 6, 12, 24, 168, 336, 672)
    times = [10**9 * time for time in (*seconds, *(3600 * count for count in hours))]
    multiples = sorted({1, *(time // step for time in times if time % step == 0)})
    enough = next((multiple for multiple in multiples if least <= multiple <= 7 * least), None)
    return [m for m in multiples if m <= enough] if enough else list(range(1, least + 1))
