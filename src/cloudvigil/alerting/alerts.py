"""The result of alerting."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cloudvigil.alerting.groups import Groups, worst_first
from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import counted
from cloudvigil.core.tables.display import ResultTable
from cloudvigil.core.tables.telemetry import Telemetry

ANOMALY, NO_DATA = "anomaly", "no_data"
RECOVERED, NEW_NORMAL = "recovered", "new normal"

DETAILS: dict[str, Any] = {
    "kind": "str",
    "score": float,
    "metric": "str",
    "observed": float,
    "expected": float,
    "other_metrics": "str",
    "fault": "str",
    "open": bool,
    "severity": "str",
    "group": "str",
    "ended": "str",
    "days_left": float,
    "harm": float,
    "change": float,
}
"""The columns that follow `entity`, `start` and `end`."""


@dataclass(frozen=True, eq=False, repr=False)
class Alerts(ResultTable):
    """Incidents and silences, each with its severity and its group.

    They index like their table: a name or a list of names gives columns, a slice or a mask gives
    fewer alerts, and an integer gives one. `end` is inclusive, and an `open` alert may yet grow.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> model = cv.create("robust-z").fit([1, 2, 3, 2, 1, 2, 3])
    >>> alerts = model.alerts([40, 40] + [2] * 20 + [90, 90])
    >>> len(alerts), int(alerts[alerts["open"]][0]["start"])
    (2, 22)
    """

    _step: int

    def worst_first(self) -> Self:
        """The same alerts by severity, then by their harm, then by their score."""
        return type(self)(worst_first(self._frame).reset_index(drop=True), self._step)

    def groups(self) -> Groups:
        """One row for each event, with its likely origin, worst first."""
        return Groups.of(self._frame, self._step)

    def _headline(self) -> str:
        silences = int((self._frame["kind"] == NO_DATA).sum())
        return f"{counted(len(self) - silences, 'incident')}, {counted(silences, 'silence')}"

    def covering(self, data: Telemetry) -> Array:
        """For each row of `data`, the position of the anomaly that it lies in, or -1."""
        covering = np.full(len(data), -1)
        anomalies = self._frame[self._frame["kind"] == ANOMALY]
        codes = pd.Index(data.entities).get_indexer(anomalies["entity"])
        starts, ends = (anomalies[edge].to_numpy(data.time.dtype) for edge in ("start", "end"))
        for position, code, start, end in zip(anomalies.index, codes, starts, ends, strict=True):
            if code >= 0:
                rows = slice(data.offsets[code], data.offsets[code + 1])
                covering[rows][(data.time[rows] >= start) & (data.time[rows] <= end)] = position
        return covering
