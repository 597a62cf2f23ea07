"""Parts: the readings in a file, with their roles settled, before they are joined into a fleet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.errors import InputError, listed, option
from cloudvigil.core.tables.columns import holds_numbers
from cloudvigil.data.reading.numbers import find_decimal, parse_numbers
from cloudvigil.data.reading.options import Notes, ReadOptions
from cloudvigil.data.reading.series import METRIC, Labels, name_series, vm_of

UNNAMED = ""
"""In place of a VM or a metric that the file does not name."""

_NEVER_THE_VM = (METRIC, "unit", "query", "statistic", "result", "_measurement")


@dataclass(frozen=True, eq=False)
class Part:
    """Rows in any order that share their metrics: a whole table, or a single series."""

    vms: tuple[str, ...]
    time: Array | None
    metrics: dict[str, Floats]
    codes: Ints | None = None
    """Each row's VM as an index into `vms`, if there are several."""
    categories: dict[str, Array] = field(default_factory=dict)
    annotations: dict[str, Array] = field(default_factory=dict)
    labels: Labels = field(default_factory=dict)
    """What tells these series from others of the same VM and metric, such as a device."""
    unfinished: bool = False
    """Whether the source said that another page continues the series."""

    def __len__(self) -> int:
        columns = (self.time, *self.metrics.values(), *self.texts.values())
        return next((len(column) for column in columns if column is not None), 0)

    @property
    def texts(self) -> dict[str, Array]:
        """The columns that are not metrics."""
        return self.categories | self.annotations

    @cached_property
    def row_codes(self) -> Ints:
        """`codes`, even for a single VM."""
        return np.zeros(len(self), np.int64) if self.codes is None else self.codes

    def take(self, rows: Bools | Ints) -> Self:
        """Only these rows."""

        def taken(columns: dict[str, Array]) -> dict[str, Array]:
            return {name: column[rows] for name, column in columns.items()}

        return replace(
            self,
            time=None if self.time is None else self.time[rows],
            codes=None if self.codes is None else self.codes[rows],
            metrics=taken(self.metrics),
            categories=taken(self.categories),
            annotations=taken(self.annotations),
        )


def group_rows(labels: pd.DataFrame) -> Iterator[tuple[dict[str, str], Ints]]:
    """Each combination of labels in order of appearance, without empty ones, and its rows."""
    codes = group_codes(labels)
    # A narrow type sorts in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(codes))[:-1])
    distinct = labels.iloc[[rows[0] for rows in groups]].astype("str").fillna("")
    for values, rows in zip(distinct.to_numpy(), groups, strict=True):
        yield {name: value for name, value in zip(labels, values, strict=True) if value}, rows


def group_codes(labels: pd.DataFrame) -> Ints:
    """For each row, the number of its combination of labels, in order of appearance."""
    if not len(labels.columns):
        return np.zeros(len(labels), np.int64)
    groups = labels.groupby(list(labels.columns), sort=False, dropna=False, observed=True)
    return groups.ngroup().to_numpy()


def long_series(
    labels: pd.DataFrame,
    time: Array | None,
    values: pd.Series,
    decimal: str | None,
    notes: Notes,
    annotations: dict[str, Array] | None = None,
) -> list[Part]:
    """The series in a table with a row per reading. Each metric, `METRIC`, has its own unit."""
    decimal = decimal or find_decimal([values])
    numbers, textual = np.empty(len(values)), set()
    for named, rows in group_rows(labels.filter([METRIC])):
        column = values.iloc[rows].rename(named.get(METRIC, values.name))
        if holds_numbers(column):
            numbers[rows] = parse_numbers(column, decimal, notes)
        else:
            textual.add(named.get(METRIC))
            notes.warnings.append(f"left out {column.name}, whose readings are text")
    whole = Part((UNNAMED,), time, {UNNAMED: numbers}, annotations=annotations or {})
    return [
        replace(whole.take(rows), labels=own)
        for own, rows in group_rows(labels)
        if own.get(METRIC) not in textual
    ]


def named_by_labels(series: Sequence[Part], options: ReadOptions, notes: Notes) -> list[Part]:
    """The series, with the VM and the metric that their labels name."""
    entity = options.entity
    known = list(dict.fromkeys(label for part in series for label in part.labels))
    if entity and entity not in known:
        raise InputError(f"{option('entity')} must be one of the labels {listed(known, 12)}")
    nameless = sum(not vm_of(part.labels, entity) for part in series)
    if nameless < len(series):
        notes.count("Series that name no VM, read as a VM of their own", nameless)
    else:
        free = [name for name in known if name not in _NEVER_THE_VM]
        varying = [name for name in free if len({p.labels.get(name) for p in series}) > 1]
        if len(varying) == 1:
            entity = varying[0]
            notes.say(f"Column {entity!r} was taken to name the VM")
    return [
        replace(
            part,
            vms=(vm_of(part.labels, entity) or UNNAMED,),
            metrics={n or part.labels.get(METRIC, UNNAMED): v for n, v in part.metrics.items()},
        )
        for part in series
    ]


def told_apart(parts: Sequence[Part]) -> list[Part]:
    """Where series share a VM and a metric, the labels that differ join the metric's name."""
    series = [
        {**part.labels, "entity": part.vms[0], METRIC: metric}
        for part in parts
        if part.labels
        for metric in part.metrics
    ]
    names = (name for _, name in name_series(series, UNNAMED, UNNAMED, "entity"))
    return [
        replace(part, metrics={next(names): values for values in part.metrics.values()})
        if part.labels
        else part
        for part in parts
    ]
