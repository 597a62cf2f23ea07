"""From the parts of all files to one table with a row per VM and time."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Bools, Floats, Ints, offsets_of
from cloudvigil.core.errors import InputError, listed, option, suggest
from cloudvigil.core.tables.columns import row_numbers
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading.options import Notes, ReadOptions, refuse_oversized
from cloudvigil.data.reading.parts import Part, told_apart
from cloudvigil.data.reading.spacing import (
    note_sparse_metrics,
    on_one_grid,
    refuse_interleaved,
    without_padding,
)
from cloudvigil.preprocessing import running_totals

_KEYS = ("entity", "time")  # the first two columns of every table that is made from telemetry
_MOST_CLASHES = 0.2
_MONTHS_WHEN_SUMMER_TIME_ENDS = (4, 10, 11)


def join(parts: Sequence[Part], options: ReadOptions, notes: Notes) -> Telemetry:
    """The fleet. Each VM's series share their rows, and a cell that none of them fills is NaN."""
    vms = list(dict.fromkeys(vm for part in parts for vm in part.vms))
    parts = _with_final_roles(told_apart(parts), options, notes)
    if len({part.time is not None and part.time.dtype.kind for part in parts}) > 1:
        raise InputError("some of the files have dates and some have none")
    layouts: dict[frozenset[str], list[Part]] = {}
    for part in parts:
        layouts.setdefault(frozenset(part.metrics), []).append(part)
    tables = [_packed(alike, vms, options, notes) for alike in layouts.values()]
    if tables[0].dated:
        tables = [series for table in tables for series in without_padding(table) if len(series)]
        if options.repeats != "merge":
            for table in tables:
                refuse_interleaved(table)
        tables = on_one_grid(tables, notes)
    # Unless two tables hold one metric, only the grid can make readings share a cell.
    if max(Counter(metric for table in tables for metric in table.metrics).values()) == 1:
        options = options.model_copy(update={"repeats": "merge"})
    data = _packed(list(map(_unpacked, tables)), vms, options, notes) if tables[1:] else tables[0]
    data = data.select(metrics=options.metrics)
    if unread := sorted({*vms} - {*data.entities}):
        notes.warnings.append(f"left out {listed(unread)}, which had no readings")
    _describe(data, notes)
    return data


def _with_final_roles(parts: Sequence[Part], options: ReadOptions, notes: Notes) -> list[Part]:
    """Parts that agree on which columns are metrics, without the columns that hold nothing."""
    names = list(dict.fromkeys(name for part in parts for name in (*part.metrics, *part.texts)))
    chosen = (*(options.metrics or ()), *options.categories, *options.annotations)
    for name in chosen:
        if name not in names:
            raise InputError(f"the data have no column {name!r}; {suggest(name, names)}")
    measured = _filled(part.metrics for part in parts)
    kept = {*chosen, *measured, *_filled(part.texts for part in parts)}
    if empty := [name for name in names if name not in kept and not name.startswith("Unnamed: ")]:
        notes.say(f"Columns without any reading, left out: {listed(empty)}")
    metrics = set(options.metrics or measured) - set(options.annotations)
    if not metrics:
        raise InputError(f"no column holds numeric readings; the columns are {listed(names, 8)}")
    categories = set(options.categories)
    if options.metrics is None:
        categories |= {name for part in parts for name in part.categories}
    annotations = kept - metrics - categories

    settled, unused = [], list[str]()
    for part in parts:
        columns = part.metrics | part.texts
        if texts := [n for n in metrics & part.texts.keys() if columns[n].dtype.kind not in "iuf"]:
            raise InputError(f"column {texts[0]!r} holds numbers in one file and text in another")
        if len(part) and metrics & columns.keys():
            settled.append(
                replace(
                    part,
                    metrics=_among(columns, metrics),
                    categories=_among(part.categories, categories),
                    annotations=_among(columns, annotations),
                )
            )
        else:
            unused += _among(columns, kept)
    notes.left_out(unused)
    for name in kept & {*_KEYS}:
        notes.say(f"The column {name!r} is called {name}_value, as its name is taken")
    return settled


def _filled(tables: Iterable[dict[str, Array]]) -> set[str]:
    """The columns that hold a value in any of the tables."""
    found: set[str] = set()
    for table in tables:
        found |= {name for name in table.keys() - found if pd.notna(table[name]).any()}
    return found


def _among(columns: dict[str, Array], names: set[str]) -> dict[str, Array]:
    return {
        f"{name}_value" if name in _KEYS else name: column
        for name, column in columns.items()
        if name in names
    }


def _packed(
    parts: Sequence[Part], order: Sequence[str], options: ReadOptions, notes: Notes
) -> Telemetry:
    """A row per VM, in this `order`, and time. Readings that share a cell are averaged, if safe."""
    present = {vm for part in parts for vm in part.vms}
    code_of = {vm: code for code, vm in enumerate(vm for vm in order if vm in present)}
    codes = np.concatenate([np.array([code_of[vm] for vm in p.vms])[p.row_codes] for p in parts])
    times = [part.time for part in parts if part.time is not None]
    stamps = np.concatenate(times) if times else row_numbers(codes)
    rows, vms, ticks = _distinct_rows(codes, stamps.view(np.int64))
    rows_by_part = np.split(rows, np.cumsum([len(part) for part in parts])[:-1])

    def gathered(role: str) -> dict[str, list[tuple[Ints, Array]]]:
        pieces: dict[str, list[tuple[Ints, Array]]] = {}
        for part, own in zip(parts, rows_by_part, strict=True):
            for name, column in getattr(part, role).items():
                pieces.setdefault(name, []).append((own, column))
        return pieces

    metrics = gathered("metrics")
    refuse_oversized(len(vms), len(metrics))
    values = np.full((len(metrics), len(vms)), np.nan)
    repeated, clashing = np.zeros(len(vms), bool), np.zeros(len(vms), bool)
    for column, pieces in zip(values, metrics.values(), strict=True):
        at, readings = map(np.concatenate, zip(*pieces, strict=True)) if pieces[1:] else pieces[0]
        if not (finite := np.isfinite(readings)).all():
            at, readings = at[finite], readings[finite]
        column[at] = readings
        if len(at) > np.count_nonzero(~np.isnan(column)):
            _average(column, at, readings, repeated, clashing)
    data = Telemetry(
        tuple(code_of),
        offsets_of(np.bincount(vms, minlength=len(code_of))),
        ticks.view(stamps.dtype),
        tuple(metrics),
        np.ascontiguousarray(values.T),
        {name: _spread(pieces, len(vms), "") for name, pieces in gathered("categories").items()},
        {
            name: _spread(pieces, len(vms), np.nan)
            for name, pieces in gathered("annotations").items()
        },
    )
    if clashing.any() and options.repeats != "merge":
        _refuse_clashes(data, clashing, options, notes)
    notes.count("Repeated times with differing readings, averaged", clashing.sum())
    notes.count("Repeated times with agreeing readings, joined", (repeated & ~clashing).sum())
    return data


def _distinct_rows(codes: Ints, ticks: Ints) -> tuple[Ints, Ints, Ints]:
    """Each row's place among the distinct pairs of VM and time, and those pairs in order."""
    moments, distinct = pd.factorize(ticks, sort=True)
    keys = codes * len(distinct) + moments
    size = (codes.max() + 1) * len(distinct)
    if size > 4 * len(keys):
        pairs, rows = np.unique(keys, return_inverse=True)
    else:
        # A fleet that shares its stamps needs no sorting.
        used = np.zeros(size, bool)
        used[keys] = True
        pairs, rows = np.flatnonzero(used), (np.cumsum(used) - 1)[keys]
    vms, moments = np.divmod(pairs, len(distinct))
    return rows, vms, distinct[moments]


def _average(column: Floats, at: Ints, readings: Floats, repeated: Bools, clashing: Bools) -> None:
    """Put the mean into the cells whose readings differ, and mark the rows concerned."""
    counts = np.bincount(at, minlength=len(column))
    differing = at[column[at] != readings]
    column[differing] = np.bincount(at, readings, len(column))[differing] / counts[differing]
    repeated |= counts > 1
    clashing[differing] = True


def _spread(pieces: list[tuple[Ints, Array]], length: int, missing: object) -> Array:
    """A column that is no metric. Of a row's several values the first is kept."""
    at = np.concatenate([rows for rows, _ in pieces])
    alike = len({column.dtype for _, column in pieces}) == 1
    values = np.concatenate([column if alike else column.astype(object) for _, column in pieces])
    source = np.full(length, -1)
    source[at[::-1]] = np.arange(len(at))[::-1]
    return np.asarray(pd.api.extensions.take(values, source, allow_fill=True, fill_value=missing))


def _unpacked(data: Telemetry) -> Part:
    metrics = dict(zip(data.metrics, data.values.T, strict=True))
    return Part(data.entities, data.time, metrics, data.codes, data.categories, data.annotations)


def _refuse_clashes(data: Telemetry, clashing: Bools, options: ReadOptions, notes: Notes) -> None:
    clashes = data.take(clashing).keys.to_frame()
    if data.dated and options.timezone is None and options.zone_remark in notes.remarks:
        times = pd.DatetimeIndex(data.time[clashing])
        autumn = np.isin(times.month, _MONTHS_WHEN_SUMMER_TIME_ENDS)
        suspect = times[autumn & (times.day_of_week == 6) & (times.hour < 4)]
        if suspect.nunique() > 1 and (
            2 * len(suspect) > len(times) or len(times) < len(data) / 100
        ):
            raise InputError(
                f"the hour from {suspect.min().floor('h')} comes twice, as when summer time ends; "
                f"name the zone with {option('timezone', 'Europe/Berlin')}, or average the two "
                f"with {option('repeats', 'merge')}"
            )
    if options.repeats == "refuse" or len(clashes) > _MOST_CLASHES * len(data):
        vm, time = clashes.iloc[0]
        raise InputError(
            f"VM {vm!r} has differing rows at {time}, as at {len(clashes) - 1:,} other times; "
            f"name the column that tells them apart with {option('entity')}, or average "
            f"them with {option('repeats', 'merge')}"
        )
    mostly = np.bincount(data.codes, clashing) > np.maximum(data.lengths / 2, 10)
    if mostly.any():
        vms = listed(np.array(data.entities)[mostly])
        notes.warnings.append(f"averaged differing rows at most times of {vms}; are they two VMs?")


def _describe(data: Telemetry, notes: Notes) -> None:
    """Note what is not a metric, and which metrics need care."""
    if data.annotations:
        notes.say(f"Labels and identifiers, not used as metrics: {listed(data.annotations, 20)}")
    if data.categories:
        notes.say(f"Text columns, not used as metrics: {listed(data.categories, 20)}")
    if data.dated:
        note_sparse_metrics(data, notes)
    totals = np.any([running_totals(vm.values[:2000]) for _, vm in data.by_entity()], axis=0)
    if totals.any():
        notes.say(f"These look like running totals: {listed(np.array(data.metrics)[totals])}")
