"""The readings around an alert and the band that was expected, for a person to judge it by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import ANOMALY, Alerts
from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.tables.telemetry import Telemetry

BAND_WIDTH = 3
"""To each side, in median absolute residuals. That holds 95 % of normal noise, and bursts of work
do not widen it."""
LEAST_HEALTHY_ROWS = 20


@dataclass(frozen=True, eq=False)
class Excerpt:
    """One metric over a period, with the two edges of its expected band."""

    metric: str
    ticks: Ints
    observed: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Excerpts:
    """Cuts excerpts from `data`, which is the `checked` rows after their history.

    `expected` is the model's for the checked rows, if it has any, and `inputs` are the model's.
    """

    data: Telemetry
    checked: Telemetry
    expected: Floats | None
    inputs: Any
    alerts: Alerts

    def metric_of(self, alert: Mapping[str, Any]) -> str:
        """The alert's own metric or, if the model names none, the one that moved most."""
        if alert["metric"] or alert["kind"] != ANOMALY:
            return str(alert["metric"] or self.inputs.metrics[0])
        rows, levels = self._rows[1][alert["entity"]], self.inputs.usual_levels
        ticks, place = self.checked.ticks[rows], self.inputs.places([alert["entity"]])[0]
        during = (ticks >= tick(alert["start"])) & (ticks <= tick(alert["end"]))
        moved = np.nansum(np.abs(self.checked.values[rows][during] - levels.median[place]), axis=0)
        spread = levels.high[place] - levels.low[place] + 1e-12
        return str(self.inputs.metrics[np.nan_to_num(moved / spread).argmax()])

    def of(self, alert: Mapping[str, Any], metric: str, first: int, last: int) -> Excerpt:
        """One metric of the alert's VM, from `first` to `last`."""
        vm = alert["entity"]
        rows = self._rows[0][vm]
        ticks = self.data.ticks[rows]
        observed = self.data.values[rows, self.data.metrics.index(metric)]
        column, levels = self.inputs.metrics.index(metric), self.inputs.usual_levels
        place = self.inputs.places([vm])[0]
        swing = daily_swing(self.inputs, place, ticks)[:, column]

        own = self._rows[1].get(vm, slice(0, 0))
        checked = slice(len(ticks) - (own.stop - own.start), None)
        expected = np.full(len(ticks), np.nan)
        if self.expected is not None:
            expected[checked] = self.expected[own, column]
        if np.isnan(expected).all():
            expected = levels.median[place, column] + swing

        residuals = (observed - expected)[checked][self._healthy[own]]
        residuals = residuals[~np.isnan(residuals)]
        if len(residuals) >= LEAST_HEALTHY_ROWS:
            margin = BAND_WIDTH * np.median(np.abs(residuals))
        else:
            margin = (levels.high[place, column] - levels.low[place, column]) / 2
        if alert["kind"] == ANOMALY and alert["harm"] > 0:
            # The detector gets used to the harm, and is then surprised by the recovery.
            onset = np.searchsorted(ticks, tick(alert["start"]))
            before = onset - 1 if onset and not np.isnan(expected[onset - 1]) else onset
            swing = swing * np.isnan(alert["days_left"])  # A steady rise is no daily cycle.
            expected[onset:] = expected[before] - swing[before] + swing[onset:]
        floor = 0 if levels.least[place, column] >= 0 else -np.inf
        low, high = (np.maximum(expected + edge, floor) for edge in (-margin, margin))
        shown = (ticks >= first) & (ticks <= last)
        return Excerpt(metric, ticks[shown], observed[shown], low[shown], high[shown])

    def median(self, excerpts: Sequence[Excerpt]) -> Excerpt:
        """At each step, the median over several VMs' excerpts of one metric."""
        ticks = np.concatenate([one.ticks for one in excerpts])
        lines = np.concatenate([np.column_stack([e.observed, e.low, e.high]) for e in excerpts])
        medians = pd.DataFrame(lines).groupby(ticks - ticks % self.inputs.step).median()
        return Excerpt(excerpts[0].metric, medians.index.to_numpy(), *medians.to_numpy().T)

    @cached_property
    def _rows(self) -> list[dict[str, slice]]:
        """Each VM's rows in `data`, and in `checked`."""
        return [
            dict(zip(table.entities, map(slice, table.offsets, table.offsets[1:]), strict=True))
            for table in (self.data, self.checked)
        ]

    @cached_property
    def _healthy(self) -> Bools:
        return self.alerts.covering(self.checked) < 0


def daily_swing(inputs: Any, places: Ints | int, ticks: Ints) -> Floats:
    """Rows by metrics: how far the hour of each of `ticks` usually lies above the others."""
    return np.asarray(inputs.usual_levels.daily[places, inputs.hours(ticks)])


def tick(time: Any) -> int:
    """A time from a table of alerts, as nanoseconds or a row number."""
    return int(time.value if isinstance(time, pd.Timestamp) else time)
