"""A regular time grid, the gaps in a series, and filling its empty cells."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Floats, Ints, offsets_of
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.steps import (
    CARRY_LIMIT,
    blank_rows,
    carry_forward,
    describe_step,
    run_depth,
    sampling_step,
)
from cloudvigil.core.tables.telemetry import RowKeys, Telemetry

MOST_GRID_CELLS = 1_000_000_000
MOST_GRID_GROWTH = 1_000


def to_grid(data: Telemetry, step: str | timedelta | int | None = None) -> Telemetry:
    """Give each VM one row per step, from its first reading to its last.

    Rows fall on multiples of the step. Readings that share a step are averaged, text keeps the
    last, and a step without a reading is NaN.

    Parameters
    ----------
    data : Telemetry
        Rows at any times.
    step : str, timedelta or int, optional
        A duration such as "5min", or a number of ticks for undated data. By default it is the
        data's own sampling step.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil import Telemetry
    >>> from cloudvigil.preprocessing import to_grid
    >>> time = pd.to_datetime(["2024-01-01 00:00", "2024-01-01 00:01", "2024-01-01 00:04"])
    >>> data = Telemetry.from_frame(pd.DataFrame({"time": time, "cpu": [10.0, 20.0, 40.0]}))
    >>> to_grid(data, "2min")["cpu"]
    array([15., nan, 40.])
    """
    native = sampling_step(data) or 1
    ticks = native if step is None else _ticks(step, data.dated)
    slot = _slots(data, ticks, native)
    first = slot[data.offsets[:-1]]
    lengths = slot[data.offsets[1:] - 1] - first + 1
    size = int(lengths.sum())
    if size * len(data.metrics) > MOST_GRID_CELLS or size > MOST_GRID_GROWTH * max(len(data), 1000):
        raise InputError(
            f"{len(data):,} rows would become {size:,} at a step of "
            f"{describe_step(ticks, data.dated)}; look for a stray time, or choose a longer step"
        )
    offsets = offsets_of(lengths)
    row = slot + (offsets[:-1] - first)[data.codes]

    values = np.full((size, len(data.metrics)), np.nan)
    if (row[1:] > row[:-1]).all():
        values[row] = data.values
    else:
        means = pd.DataFrame(data.values).groupby(row).mean()
        values[means.index] = means.to_numpy()

    def spread(column: Array, empty: object) -> Array:
        kind = float if column.dtype.kind in "biuf" else object
        gridded = np.full(size, np.nan if kind is float else empty, dtype=kind)
        gridded[row] = column
        return gridded

    time = (np.arange(size) + np.repeat(first - offsets[:-1], lengths)) * ticks
    return Telemetry(
        data.entities,
        offsets,
        time.view(data.time.dtype),
        data.metrics,
        values,
        {name: spread(column, "") for name, column in data.categories.items()},
        {name: spread(column, None) for name, column in data.annotations.items()},
    )


def steps_by_vm(data: Telemetry) -> Ints:
    """Find each VM's own sampling step.

    Parameters
    ----------
    data : Telemetry
        The VMs' rows.

    Returns
    -------
    numpy.ndarray
        One step for each of `data.entities`, in ticks, which are nanoseconds for dated rows. It is
        0 for a VM with one row.

    Examples
    --------
    >>> from cloudvigil import simulate
    >>> from cloudvigil.preprocessing import steps_by_vm
    >>> steps_by_vm(simulate(vms=2, steps=50, step_seconds=60, faults=[])) / 1e9
    array([60., 60.])
    """
    return np.array([sampling_step(vm) for _, vm in data.by_entity()], np.int64)


def find_gaps(data: Telemetry) -> pd.DataFrame:
    """List the silences that are long enough to break a VM's series.

    Parameters
    ----------
    data : Telemetry
        The VMs' rows. A row without any reading counts as missing.

    Returns
    -------
    pandas.DataFrame
        One row per gap: its `entity`, and its first and last missing step as `start` and `end`.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil import simulate
    >>> from cloudvigil.preprocessing import find_gaps
    >>> data = simulate(vms=1, steps=50, step_seconds=60, faults=[])
    >>> gaps = find_gaps(data.take(np.r_[0:10, 20:50]))
    >>> (gaps["end"] - gaps["start"]).tolist()
    [Timedelta('0 days 00:09:00')]
    """
    step = sampling_step(data)
    present = data.take(~blank_rows(data.values))
    resumes = np.flatnonzero((run_depth(present, step) == 0) & (present.positions > 0))

    def at(ticks: Ints) -> pd.DataFrame:
        time = ticks.view(data.time.dtype)
        return RowKeys(present.entities, present.codes[resumes], time).to_frame()

    gaps = at(present.ticks[resumes - 1] + step).rename(columns={"time": "start"})
    return gaps.assign(end=at(present.ticks[resumes] - step)["time"])


def _ticks(step: str | timedelta | int, dated: bool) -> int:
    if dated == isinstance(step, int):
        wanted = "a duration such as '5min'" if dated else "a whole number, as the data are undated"
        raise InputError(f"the step must be {wanted}, not {step!r}")
    try:
        ticks = step if isinstance(step, int) else pd.Timedelta(step).value
    except ValueError:
        raise InputError(f"cannot read the step {step!r}; write it like '30s' or '5min'") from None
    if ticks <= 0:
        raise InputError(f"the step must be positive, not {step!r}")
    return ticks


def _slots(data: Telemetry, step: int, native: int) -> Ints:
    """The grid step of each row, tolerating jitter wherever in the step a VM reports."""
    fine = min(step, native)
    turn = np.exp(2j * np.pi * (data.ticks % fine) / fine)
    phase = np.angle(np.add.reduceat(turn, data.offsets[:-1])) / (2 * np.pi)
    # A VM that reports just before the boundary is early for that step, not late for the last.
    phase = np.where(phase < -0.05, phase + 1, phase)
    slots: Ints = (data.ticks + ((0.5 - phase) * fine).astype(np.int64)[data.codes]) // step
    return slots


def impute(
    data: Telemetry,
    *,
    limit: int = CARRY_LIMIT,
    fallback: Floats | None = None,
    interpolate: bool = False,
) -> Telemetry:
    """Fill empty cells with the last reading, never across a gap or from another VM.

    Models do this themselves, so it is needed only to prepare data for other tools.

    Parameters
    ----------
    data : Telemetry
        Rows with empty cells.
    limit : int
        The most rows that a reading is carried forward.
    fallback : numpy.ndarray, optional
        One value per metric, taken from training data, for the cells that are still empty.
    interpolate : bool
        First give an isolated cell the mean of its neighbours. This reads one step ahead.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil import Telemetry
    >>> from cloudvigil.preprocessing import impute
    >>> data = Telemetry.from_frame(pd.DataFrame({"cpu": [10, None, 30], "disk": [1, 2, 3]}))
    >>> impute(data)["cpu"]
    array([10., 10., 30.])
    >>> impute(data, interpolate=True)["cpu"]
    array([10., 20., 30.])
    """
    depth = run_depth(data)
    values = data.values
    if interpolate:
        values = values.copy()
        isolated = np.isnan(values[1:-1]) & (depth[2:] >= 2)[:, None]
        values[1:-1][isolated] = ((values[:-2] + values[2:]) / 2)[isolated]
    values = carry_forward(values, depth, limit)
    if fallback is not None:
        values = np.where(np.isnan(values), fallback, values)
    return replace(data, values=values)
