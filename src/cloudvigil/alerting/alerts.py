"""The result of alerting."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Bools, Ints
from cloudvigil.core.errors import counted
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


@dataclass(frozen=True, eq=False, repr=False)
class Alerts:
    """Alerts in order of their start. `end` is inclusive, and an `open` alert may yet grow."""

    _frame: pd.DataFrame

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

    def __len__(self) -> int:
        return len(self._frame)

    def __repr__(self) -> str:
        silences = int((self._frame["kind"] == NO_DATA).sum())
        return (
            f"Alerts({counted(len(self) - silences, 'incident')}, {counted(silences, 'silence')})"
        )

    def to_frame(self) -> pd.DataFrame:
        """`entity`, `start`, `end`, `kind`, and for an anomaly its peak and its metrics."""
        return self._frame.copy()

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
