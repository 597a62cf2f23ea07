"""The result of alerting."""

from typing import Any, Self

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Bools, Ints
from cloudvigil.core.errors import counted
from cloudvigil.core.tables.display import ResultTable
from cloudvigil.core.tables.telemetry import RowKeys, Telemetry

ANOMALY, NO_DATA = "anomaly", "no_data"

_DETAILS = {
    "score": float,
    "metric": "str",
    "observed": float,
    "expected": float,
    "other_metrics": "str",
    "fault": "str",
}


class Alerts(ResultTable):
    """Incidents and silences, in order of their start.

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

    @classmethod
    def of(cls, kind: str, starts: RowKeys, ends: Ints, is_open: Bools, **details: Any) -> Self:
        """Alerts of one kind. Details that are not given are missing."""
        frame = starts.to_frame().rename(columns={"time": "start"})
        last = RowKeys(starts.entities, starts.codes, ends.view(starts.time.dtype)).to_frame()
        frame = frame.assign(end=last["time"], kind=kind, **dict.fromkeys(_DETAILS) | details)
        return cls(frame.astype(_DETAILS).assign(open=is_open))

    @classmethod
    def join(cls, parts: "list[Alerts]") -> Self:
        """All the parts' alerts."""
        frame = pd.concat([part._frame for part in parts])
        return cls(frame.sort_values(["start", "entity"], kind="stable").reset_index(drop=True))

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
