"""Plain tables of any shape: a row per VM and time, a row per reading, or a column per series."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.columns import (
    ENTITY_NAMES,
    as_text,
    entity_codes,
    find_entity,
    holds_numbers,
    is_feature,
    is_measurement,
    plain_name,
)
from cloudvigil.data.reading.keys import (
    chosen_column,
    guess_entity,
    pop_times,
    series_columns,
    without_untimed_ends,
)
from cloudvigil.data.reading.numbers import find_decimal, parse_numbers, plain_numbers
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.parts import (
    UNNAMED,
    Part,
    group_codes,
    group_rows,
    long_series,
    named_by_labels,
)
from cloudvigil.data.reading.series import METRIC, parse_legends, vm_of
from cloudvigil.data.reading.spacing import side_by_side

VALUE_NAMES = ("value", "val", "reading", "metricvalue")
_METRIC_NAMES = (
    *("metric", "metricname", "name", "variable", "field", "measurement", "kpi", "series"),
)


def read_plain(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> list[Part]:
    """The readings of a table that no tool's format claims. Uses `table` up."""
    table = without_untimed_ends(table, options, notes)
    times = pop_times(table, options, notes)
    readings = [name for name in table.columns if _is_reading(table[name], options)]
    decimal = options.decimal or find_decimal(table[name] for name in readings)
    value = readings[0] if len(readings) == 1 and plain_name(readings[0]) in VALUE_NAMES else None
    if value and (legend := _legend_column(table, times, options)):
        return _from_readings(table, times, legend, value, options, notes)

    legends = parse_legends(readings, options.columns == "vms") if readings else None
    entity = None
    if not (legends and options.entity in legends[0]):
        entity = chosen_column(table, options.entity) or _entity(
            table, times, readings, options, notes
        )
    metrics = {}
    for name in table.columns.drop(entity or []):
        if name in readings:
            metrics[name] = parse_numbers(table[name], decimal, notes)
        elif (numbers := _measured(table[name], list(table), options)) is not None:
            notes.say(f"Column {name!r} holds measurements, and was read as a metric")
            metrics[name] = numbers
    table = table.drop(columns=list(metrics))
    if entity is None and legends and options.columns != "metrics":
        notes.say("Each column was read as one series (or pass --columns metrics)")
        notes.left_out(name for name in (*table, *metrics) if name not in readings)
        series = [
            Part((UNNAMED,), times, {UNNAMED: metrics[name]}, labels=labels)
            for name, labels in zip(readings, legends, strict=True)
        ]
        return named_by_labels(series, options, notes)
    if entity is None and len(metrics) > 1 and not options.columns:
        notes.say("No VM column: the columns were read as metrics (or pass --columns vms)")
    return _from_rows(table, times, entity, metrics, options, notes)


def _is_reading(column: pd.Series, options: ReadOptions) -> bool:
    name = str(column.name)
    if name in (options.entity, *options.categories, *options.annotations):
        return False
    numeric = column.dtype.kind not in "Mm" and is_feature(name) and holds_numbers(column)
    return numeric or name in (options.metrics or ())


def _measured(column: pd.Series, beside: list[str], options: ReadOptions) -> Floats | None:
    """The readings in a column that is named like a target or an identifier, if it holds any."""
    name = str(column.name)
    set_aside = name in (*options.categories, *options.annotations) or column.dtype.kind in "Mmb"
    if not set_aside and holds_numbers(column):
        # Addresses and dates look like numbers at first.
        with suppress(InputError):
            numbers = parse_numbers(column, options.decimal or find_decimal([column]), Notes())
            return numbers if is_measurement(name, numbers, beside) else None
    return None


def _entity(
    table: pd.DataFrame,
    times: Array | None,
    readings: list[str],
    options: ReadOptions,
    notes: Notes,
) -> str | None:
    taken = {*readings, *options.annotations, *options.categories}
    free = [name for name in table.columns if name not in taken]
    return find_entity(table, free) or guess_entity(table[free], times, notes)


def _from_rows(
    table: pd.DataFrame,
    times: Array | None,
    entity: str | None,
    metrics: dict[str, Floats],
    options: ReadOptions,
    notes: Notes,
) -> list[Part]:
    """From a row per VM and time. `table` holds the columns that are no metrics."""
    codes, vms = np.zeros(len(table), np.int64), tuple[str, ...]([UNNAMED])
    if entity:
        codes, vms = entity_codes(table.pop(entity).replace("", None))
    free = table.drop(columns=[*options.categories, *options.annotations], errors="ignore")
    keys = (
        [] if options.repeats == "merge" else series_columns(free, codes, times, metrics.values())
    )
    rest = table.drop(columns=keys)
    texts = [
        name
        for name in rest
        if name in options.categories
        or (name in free and is_feature(name) and rest[name].dtype.kind not in "Mm")
    ]
    categories = {name: as_text(rest[name]) for name in texts}
    whole = Part(vms, times, metrics, codes, categories, _annotations(rest.drop(columns=texts)))
    if not keys:
        return [whole]
    notes.say(f"A VM's series were told apart by {' and '.join(map(repr, keys))}")
    return [
        replace(whole.take(rows), vms=(vms[codes[rows[0]]],), codes=None, labels=labels)
        for labels, rows in group_rows(table[keys].assign(entity=codes))
    ]


def _annotations(table: pd.DataFrame) -> dict[str, Array]:
    """The columns as arrays, of numbers where they hold nothing else."""
    columns = {}
    for name in table.columns:
        numbers = plain_numbers(table[name]) if table[name].dtype == "str" else None
        columns[name] = np.asarray(table[name]) if numbers is None else numbers
    return columns


def _legend_column(table: pd.DataFrame, times: Array | None, options: ReadOptions) -> str | None:
    """The column that names each row's metric, if there is one."""
    by_name = {
        plain_name(name): name
        for name in table.columns
        if name not in (options.entity, *options.annotations)
    }
    if METRIC in table:
        return METRIC
    if named := next((by_name[name] for name in _METRIC_NAMES if name in by_name), None):
        return named
    # A `type` may as well be the class of a row, in which case its values do not run in parallel.
    if "type" in by_name and times is not None:
        vms = [name for name in table if _names_vm(name, options)]
        first = group_codes(table[vms]) == 0
        codes = group_codes(table.loc[first, [by_name["type"]]])
        return by_name["type"] if side_by_side(codes, times[first].view(np.int64)) else None
    return None


def _names_vm(name: str, options: ReadOptions) -> bool:
    return name == options.entity or plain_name(name) in ENTITY_NAMES


def _from_readings(
    table: pd.DataFrame,
    times: Array | None,
    legend: str,
    value: str,
    options: ReadOptions,
    notes: Notes,
) -> list[Part]:
    """From a row per VM, metric and time."""
    values = table.pop(value)
    free = [name for name in table if name not in options.annotations]
    keys = [name for name in free if name == legend or is_feature(name) or _names_vm(name, options)]
    if others := [name for name in free if name not in keys]:
        numbers = [] if (plain := plain_numbers(values)) is None else [plain]
        keys += series_columns(table[others], group_codes(table[keys]), times, numbers)
    labels = table[keys].rename(columns={legend: METRIC})
    rest = _annotations(table.drop(columns=keys))
    series = long_series(labels, times, values, options.decimal, notes, rest)
    if not any(vm_of(part.labels, options.entity) for part in series):
        are_vms = plain_name(legend) == "series" and options.columns != "metrics"
        legends = [part.labels.get(METRIC, "") for part in series]
        if series and (parsed := parse_legends(legends, are_vms)):
            series = [
                replace(part, labels={**part.labels, METRIC: UNNAMED, **named})
                for part, named in zip(series, parsed, strict=True)
            ]
    return named_by_labels(series, options, notes)
