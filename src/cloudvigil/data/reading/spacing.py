"""How series lie in time: whether rows hold several of them, and bringing a VM's onto one grid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import InputError, listed, option
from cloudvigil.core.tables.steps import (
    blank_rows,
    describe_step,
    intervals,
    sampling_step,
    typical_step,
)
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading.options import Notes

_MOST_INTERLEAVED = 16
_SAMPLE = 400
_LATE_ROWS = 10
_EARLY = 3 * 10**9


def are_even(gaps: Ints) -> bool:
    """Whether most of these intervals are about one step."""
    step = typical_step(gaps)
    return bool(step > 0 and np.mean(np.abs(gaps - step) <= step / 4) >= 0.8)


def side_by_side(codes: Ints, ticks: Ints) -> bool:
    """Whether the rows are evenly spaced series that run at the same time, one for each code."""
    order = np.lexsort((ticks, codes))
    same = np.diff(codes[order]) == 0
    gaps = pd.Series(np.diff(ticks[order])[same])
    if len(gaps) < len(codes) / 2:
        return False
    steps = gaps.groupby(codes[order][1:][same]).transform("median")
    even = (steps > 0) & ((gaps - steps).abs() <= steps / 4)
    by_time = np.argsort(ticks, kind="stable")
    crowded = (np.diff(ticks[by_time]) < 0.75 * steps.median()) & (np.diff(codes[by_time]) != 0)
    # All but the longest series crowd in between its rows, however few they are.
    beside = len(codes) - np.bincount(codes).max()
    return bool(even.mean() >= 0.8 and beside > 1 and crowded.sum() >= beside / 2)


def zigzags(codes: Ints, values: Floats) -> bool:
    """Whether readings in time order jump far more from row to row than within each code."""
    within = pd.Series(values).groupby(codes).diff().abs().median()
    changes = pd.Series(values).diff()
    both_ways = min((changes > 0).mean(), (changes < 0).mean()) >= 1 / _MOST_INTERLEAVED
    return bool(both_ways and changes.abs().mean() > 5 * within + 1e-12)


def refuse_interleaved(data: Telemetry) -> None:
    """Refuse a VM whose rows come in regular bunches, each place in which has its own level."""
    for name, vm in data.by_entity():
        ticks, values = vm.ticks[:_SAMPLE], vm.values[:_SAMPLE]
        if are_even(np.diff(ticks)):
            continue
        for count in range(2, min(_MOST_INTERLEAVED, len(ticks) // 6) + 1):
            turns = np.arange(len(ticks)) % count
            rounds = ticks[count:] - ticks[:-count]
            regular = np.mean(np.abs(rounds / np.median(rounds) - 1) < 0.1 / count + 0.02) > 0.9
            if regular and any(zigzags(turns, column) for column in values.T):
                raise InputError(
                    f"the rows of VM {name!r} look like {count} series that take turns; name the "
                    f"column that tells them apart with {option('entity')}, or keep them as one "
                    f"with {option('repeats', 'merge')}"
                )


def without_padding(data: Telemetry) -> list[Telemetry]:
    """Each metric alone, if the empty cells only pad it to the stamps of other series."""
    filled = np.isfinite(data.values)
    fullest = filled[:, filled.sum(axis=0).argmax()]
    if fullest.mean() > 0.75 or fullest.sum() < 4:
        return [data]
    rows, readings = intervals(data), intervals(data.take(fullest))
    rows, readings = rows[rows > 0], readings[readings > 0]
    if not (are_even(readings) and np.quantile(rows, 0.25) < 0.75 * typical_step(readings)):
        return [data]
    return [
        data.select(metrics=[metric]).take(column)
        for metric, column in zip(data.metrics, filled.T, strict=True)
    ]


def on_one_grid(tables: Sequence[Telemetry], notes: Notes) -> list[Telemetry]:
    """Where a VM's series are stamped differently, all move to the grid of its fastest one."""
    stamps: dict[str, list[Ints]] = {}
    for table in tables:
        for name, start, stop in zip(
            table.entities, table.offsets, table.offsets[1:], strict=False
        ):
            stamps.setdefault(name, []).append(table.ticks[start:stop])
    steps = {name: step for name, series in stamps.items() if (step := _shared_step(series))}
    if not steps:
        return list(tables)
    described = listed(describe_step(step, True) for step in sorted(set(steps.values())))
    notes.say(f"A VM's series had different stamps, and were moved to one grid of {described}")
    moved = []
    for table in tables:
        ticks = table.ticks.copy()
        for name, start, stop in zip(
            table.entities, table.offsets, table.offsets[1:], strict=False
        ):
            if name in steps:
                ticks[start:stop] = _snapped(ticks[start:stop], steps[name])
        moved.append(replace(table, time=ticks.view(table.time.dtype)))
    return moved


def _shared_step(series: list[Ints]) -> int:
    """The step of the fastest series, or 0 if the series already share their stamps."""
    if all(np.array_equal(ticks, series[0]) for ticks in series[1:]):
        return 0
    gaps = [np.diff(ticks) for ticks in series if len(ticks) > 1]
    # A few readings in quick succession do not set the pace.
    longest = max(map(len, gaps), default=0)
    step = min((_step(own) for own in gaps if len(own) >= longest / 10), default=0)
    crowded = np.sum(np.diff(np.unique(np.concatenate(series))) < 3 * step // 4)
    return step if crowded > sum(np.sum(own < 3 * step // 4) for own in gaps) else 0


def _step(gaps: Ints) -> int:
    """The typical step, from a mean, in which jitter cancels."""
    median = np.median(gaps)
    usual = gaps[np.abs(gaps - median) <= median / 2]
    step = typical_step(np.array([round(usual.mean() if len(usual) else median)]))
    # Below five seconds a typical step is not rounded, but a grid has to be.
    return round(step, 2 - len(str(step))) if step < 5 * 10**9 else step


def _snapped(ticks: Ints, step: int) -> Ints:
    """Each stamp at the start of its step, wherever in the step the series reports."""
    phase = np.angle(np.exp(2j * np.pi * (ticks % step) / step).sum()) / (2 * np.pi) * step
    # A series that reports just before the boundary is early for that step, not late for the last.
    if phase < -max(0.05 * step, min(_EARLY, step / 4)):
        phase += step
    return np.asarray((ticks + int(step / 2 - phase)) // step * step)


def note_sparse_metrics(data: Telemetry, notes: Notes) -> None:
    """Name the metrics that are sampled less often than the rows, and those that start late."""
    filled: Bools = ~np.isnan(data.values)
    if filled.all():
        return
    step, slower, late = sampling_step(data), dict[int, list[str]](), []
    first_row = data.ticks[~blank_rows(data.values)].min(initial=np.iinfo(np.int64).max)
    for metric, column in zip(data.metrics, filled.T, strict=True):
        if column.all() or not column.any():
            continue
        ticks = data.ticks[column]
        own = typical_step(np.diff(ticks)[np.diff(data.codes[column]) == 0])
        if own > 1.5 * step:
            slower.setdefault(own, []).append(metric)
        if ticks.min() - first_row > max(_LATE_ROWS * step, 2 * own):
            late.append(f"{metric} ({pd.Timestamp(ticks.min()):%Y-%m-%d %H:%M})")
    for own, metrics in slower.items():
        notes.say(
            f"Sampled every {describe_step(own, True)}, and empty in between: {listed(metrics)}"
        )
    if late:
        notes.say(f"Metrics that start late, and are empty until then: {listed(late)}")
