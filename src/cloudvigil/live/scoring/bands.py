"""Each metric's latest reading and expected band, for the metrics page."""

from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.alerting.excerpts import BAND_WIDTH, LEAST_HEALTHY_ROWS, daily_swing
from cloudvigil.core.tables.scores import Assessment
from cloudvigil.live.incidents import Incident

_ROWS_KEPT = 60


class Bands:
    """The bands of the VMs that match one of `patterns`. They are those of `detect`'s report."""

    def __init__(self, patterns: Sequence[str], inputs: Any) -> None:
        self._patterns, self._inputs = patterns, inputs
        self._residuals = pd.DataFrame(columns=inputs.metrics, dtype=float)
        """Of each VM's latest normal rows. No checkpoint has them, since they soon come back."""
        self._latest = self._expected = self._residuals

    def update(self, found: Assessment) -> None:
        """Take note of the next rows."""
        if not self._patterns:
            return
        data, inputs = found.rows, self._inputs
        wanted = [
            any(vm == one or fnmatchcase(vm, one) for one in self._patterns) for vm in data.entities
        ]
        rows = data.rows_of(np.flatnonzero(wanted))
        vms, ticks = np.array(data.entities)[data.codes[rows]], data.ticks[rows]
        places = inputs.places(data.entities)[data.codes[rows]]
        expected = inputs.usual_levels.median[places] + daily_swing(inputs, places, ticks)
        if found.expected is not None:
            expected = np.where(np.isnan(found.expected[rows]), expected, found.expected[rows])
        observed, usual = (
            pd.DataFrame(one, vms, inputs.metrics) for one in (data.values[rows], expected)
        )
        normal = (observed - usual).abs()[found.score[rows] <= found.threshold]
        self._residuals = pd.concat([self._residuals, normal]).groupby(level=0).tail(_ROWS_KEPT)
        last = ticks == data.ticks.max(initial=0)
        self._latest, self._expected = observed[last], usual[last]

    def forget(self, vms: Collection[str]) -> None:
        """Drop VMs that have left."""
        self._residuals = self._residuals[~self._residuals.index.isin(vms)]

    def latest(self, incidents: Iterable[Incident]) -> dict[tuple[str, str], tuple[float, ...]]:
        """By VM and metric: the reading, and the band's low and high edge.

        The band of an open incident that has done harm stays at the level from before.
        """
        if self._latest.empty:
            return {}
        expected, levels = self._expected.copy(), self._inputs.usual_levels
        for one in incidents:
            if (
                one.details.get("harm")
                and one.entity in expected.index
                and "expected" in one.details
            ):
                metric = one.details["metric"]
                expected.loc[one.entity, expected.columns == metric] = one.details["expected"]
        places, by_vm = self._inputs.places(list(expected.index)), self._residuals.groupby(level=0)
        margin = (BAND_WIDTH * by_vm.median()).where(by_vm.count() >= LEAST_HEALTHY_ROWS)
        margin = margin.reindex(expected.index)
        margin = margin.where(margin.notna(), (levels.high - levels.low)[places] / 2)
        floor = np.where(levels.least[places] >= 0, 0, -np.inf)
        lines = (
            self._latest,
            np.maximum(expected - margin, floor),
            np.maximum(expected + margin, floor),
        )
        cells = np.stack(lines, axis=-1).reshape(-1, 3).tolist()
        keys = ((vm, metric) for vm in expected.index for metric in expected.columns)
        return {
            key: tuple(cell) for key, cell in zip(keys, cells, strict=True) if not np.isnan(cell[0])
        }
