"""A regular time grid, and the gaps in a series."""

from datetime import timedelta

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Ints, offsets_of
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.steps import blank_rows, describe_step, run_depth, sampling_step
from cloudvigil.core.tables.telemetry import RowKeys, Telemetry

MOST_GRID_CELLS = 1_000_000_000
MOST_GRID_GROWTH = 1_000


def to_grid(data: Telemetry, step: str | timedelta | int | None = None) -> Telemetry:
    """One row per step, from each VM's first reading to its last, at multiples of `step`.

    `step` is a duration such as "5min", ticks for undated data, or by default the data's own.
    Readings that share a step are averaged, and text keeps the last. Empty steps are NaN.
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
    """Each VM's own sampling step, in ticks; 0 for a VM with one row."""
    return np.array([sampling_step(vm) for _, vm in data.by_entity()], np.int64)


def find_gaps(data: Telemetry) -> pd.DataFrame:
    """Each silence that breaks a VM's series: `entity`, and the first and last missing step."""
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
