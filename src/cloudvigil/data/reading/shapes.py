"""From a table of any shape to one with a row per VM and time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Ints
from cloudvigil.core.errors import InputError, listed, option
from cloudvigil.core.tables.columns import (
    ENTITY_NAMES,
    Columns,
    holds_numbers,
    is_feature,
    plain_name,
)
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading.keys import entity_column, pop_times, without_untimed_ends
from cloudvigil.data.reading.numbers import find_decimal, parse_numbers, plain_numbers
from cloudvigil.data.reading.options import Notes, ReadOptions, refuse_oversized
from cloudvigil.data.reading.repeats import pack_merged
from cloudvigil.data.reading.series import METRIC, Labels, name_series, parse_legends
from cloudvigil.preprocessing import steps_by_vm, to_grid

_VALUE_NAMES = ("value", "val", "reading", "metricvalue")
_METRIC_NAMES = (
    "metric",
    "metricname",
    "name",
    "variable",
    "field",
    "measurement",
    "kpi",
    "series",
)


@dataclass(frozen=True)
class Shaper:
    """Reshapes one file's table. `vm` and `metric` stand in where the file names none."""

    options: ReadOptions
    notes: Notes
    vm: str
    metric: str

    def tidy(self, table: pd.DataFrame) -> pd.DataFrame:
        """The columns `entity` and `time` (if any), with readings as numbers. Uses `table` up."""
        table = without_untimed_ends(table, self.options, self.notes)
        times = pop_times(table, self.options, self.notes)
        readings = [name for name in table.columns if self._is_reading(table[name])]
        decimal = self.options.decimal or find_decimal(table[name] for name in readings)
        if len(readings) == 1 and plain_name(readings[0]) in _VALUE_NAMES:
            labels = [name for name in table.columns if self._is_label(name, readings[0])]
            # A JSON export's labels arrive as categories.
            if any(
                plain_name(name) in _METRIC_NAMES or table[name].dtype == "category"
                for name in labels
            ):
                return self._from_readings(table, times, labels, readings[0], decimal)

        legends = parse_legends(readings, self.options.columns == "vms") if readings else None
        in_legends = legends and self.options.entity in legends[0]
        entity = None if in_legends else entity_column(table, times, self.options, self.notes)
        for name in table.columns.drop(entity or []):
            if name in readings:
                table[name] = parse_numbers(table[name], decimal, self.notes)
            elif name not in self.options.categories and table[name].dtype == "str":
                numbers = plain_numbers(table[name])
                table[name] = table[name] if numbers is None else numbers
        if entity is None and legends and self.options.columns != "metrics":
            return self._from_columns(table[readings], times, legends)
        if entity is None and len(readings) > 1 and not self.options.columns:
            self.notes.say("No VM column: the columns were read as metrics (or pass --columns vms)")
        vms = table.pop(entity).replace("", None) if entity else self.vm
        table = table.rename(columns={key: f"{key} (unused)" for key in ("entity", "time")})
        return table.assign(entity=vms, **({} if times is None else {"time": times}))

    def _is_reading(self, column: pd.Series) -> bool:
        name, options = str(column.name), self.options
        if name in (options.entity, *options.categories, *options.annotations):
            return False
        return name in (options.metrics or ()) or (is_feature(name) and holds_numbers(column))

    def _is_label(self, name: str, value: str) -> bool:
        names_vm = name == self.options.entity or plain_name(name) in ENTITY_NAMES
        return names_vm or (name not in (value, *self.options.annotations) and is_feature(name))

    def _from_readings(
        self,
        table: pd.DataFrame,
        times: Array | None,
        labels: list[str],
        value: str,
        decimal: str | None,
    ) -> pd.DataFrame:
        """From a row per VM, metric and time."""
        codes = table.groupby(labels, sort=False, dropna=False, observed=True).ngroup().to_numpy()
        distinct = table[labels].iloc[np.unique(codes, return_index=True)[1]].astype("str")
        names = self._names(self._labels(distinct.fillna("")))
        metric_codes, metrics = pd.factorize(pd.Series([metric for _, metric in names]))
        values = np.empty(len(table))
        for code, column in table[value].groupby(metric_codes[codes]):
            values[column.index] = parse_numbers(column.rename(metrics[code]), decimal, self.notes)
        rest = {name: table[name] for name in table.columns.drop([*labels, value])}
        return self._pivot(names, codes, times, values, rest)

    def _labels(self, distinct: pd.DataFrame) -> list[Labels]:
        by_name = {plain_name(name): name for name in distinct.columns}
        legend = next((by_name[name] for name in _METRIC_NAMES if name in by_name), None)
        legend = METRIC if METRIC in distinct else legend
        series = distinct.rename(columns={legend: METRIC}).to_dict("records")
        others = [name for name in distinct.columns if name != legend]
        if self.options.entity in others or any(plain_name(n) in ENTITY_NAMES for n in others):
            return list(series)
        is_series = plain_name(legend or "") == "series" and self.options.columns != "metrics"
        if legend and (parsed := parse_legends(list(distinct[legend]), is_series)):
            return [{**own, METRIC: "", **new} for own, new in zip(series, parsed, strict=True)]
        varying = [name for name in others if distinct[name].nunique() > 1]
        if len(varying) == 1 and plain_name(varying[0]) not in ("unit", "query", "statistic"):
            self.notes.say(f"Column {varying[0]!r} was taken to name the VM")
            return [labels | {"entity": labels[varying[0]]} for labels in series]
        return list(series)

    def _from_columns(
        self, table: pd.DataFrame, times: Array | None, legends: list[Labels]
    ) -> pd.DataFrame:
        """From a column per series."""
        self.notes.say("Each column was read as one series (or pass --columns metrics)")
        codes = np.repeat(np.arange(len(legends)), len(table))
        times = None if times is None else np.tile(times, len(legends))
        return self._pivot(self._names(legends), codes, times, table.to_numpy().T.ravel(), {})

    def _names(self, series: Sequence[Labels]) -> list[tuple[str, str]]:
        entity = self.options.entity
        if entity and not any(entity in labels for labels in series):
            raise InputError(f"{option('entity')} must be one of the labels {listed(series[0])}")
        return name_series(series, self.vm, self.metric, entity)

    def _pivot(
        self,
        names: list[tuple[str, str]],
        codes: Ints,
        times: Array | None,
        values: Array,
        annotations: dict[str, pd.Series],
    ) -> pd.DataFrame:
        """A row per VM and time, from readings of the series `names[codes]`."""
        by_title = {f"{vm}, {metric}": (vm, metric) for vm, metric in names}
        titles = pd.Categorical([f"{vm}, {metric}" for vm, metric in names])[codes]
        frame = pd.DataFrame({"entity": titles, "value": values, **annotations})
        frame = frame if times is None else frame.assign(time=times)
        columns = Columns("entity", None if times is None else "time", ["value"], repeats="merge")
        series = pack_merged(frame, columns, self.options, self.notes)
        vms, metrics = (
            pd.Categorical(part, pd.unique(pd.Series(part)))
            for part in zip(*(by_title[title] for title in series.entities), strict=True)
        )
        series = self._aligned(series, vms.codes)
        keys = pd.DataFrame({"entity": vms[series.codes], "time": series.time})
        rows = keys.groupby(["entity", "time"], sort=False, observed=True).ngroup().to_numpy()
        first = np.unique(rows, return_index=True)[1]
        refuse_oversized(len(first), len(metrics.categories))
        wide = np.full((len(first), len(metrics.categories)), np.nan)
        wide[rows, metrics.codes[series.codes]] = series.values[:, 0]
        keys = keys.assign(**series.annotations).take(first).reset_index(drop=True)
        return pd.concat([keys, pd.DataFrame(wide, columns=metrics.categories)], axis=1)

    def _aligned(self, series: Telemetry, vms: Array) -> Telemetry:
        """On one grid, if a VM's series are not stamped alike."""
        stamps = pd.DataFrame({"vm": vms[series.codes], "time": series.ticks}).drop_duplicates()
        longest = pd.Series(series.lengths).groupby(vms).max()
        if not series.dated or len(stamps) <= 1.1 * longest.sum():
            return series
        step = pd.Timedelta(int(steps_by_vm(series).max()) or 1)
        self.notes.say(
            f"A VM's series had different stamps, and were averaged to {step.total_seconds():g} s"
        )
        return to_grid(series, step)
