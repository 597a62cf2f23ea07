"""The rows around an incident, for a person to judge it by."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.tables.telemetry import Telemetry

_LEAST_ROWS_AROUND = 90


@dataclass(frozen=True, eq=False)
class Evidence:
    """One alert, and a table of `time`, `score`, `observed` and `expected` for one metric."""

    alert: dict[str, Any]
    metric: str
    rows: pd.DataFrame


def gather_evidence(
    model: Detector, data: Telemetry, scores: Floats, alerts: pd.DataFrame
) -> list[Evidence]:
    """Evidence for each of the anomalies in `alerts`. `data` holds the history too.

    `scores` are those of `data`'s rows. A model that blames no metric gets the one that moved most.
    """
    found = {}
    for name, own in alerts.groupby("entity"):
        code = data.entities.index(str(name))
        positions = np.arange(data.offsets[code], data.offsets[code + 1])
        vm = data.take(positions).select(metrics=model.inputs.metrics)
        rows = vm.keys.to_frame().assign(score=scores[positions])
        expected = model.explain(vm).expected if model.explains else vm.values * np.nan
        for position, alert in own.to_dict("index").items():
            inside = np.flatnonzero(rows["time"].between(alert["start"], alert["end"]))
            margin = max(len(inside), _LEAST_ROWS_AROUND)
            around = slice(max(inside[0] - 2 * margin, 0), inside[-1] + margin)
            column = vm.metrics.index(alert["metric"]) if model.explains else _moved(vm, inside)
            shown = rows.assign(observed=vm.values[:, column], expected=expected[:, column])
            found[position] = Evidence(alert, vm.metrics[column], shown[around])
    return [found[position] for position in alerts.index]


def _moved(vm: Telemetry, rows: Ints) -> int:
    table = pd.DataFrame(vm.values)
    return int(((table.iloc[rows].mean() - table.median()).abs() / table.std()).fillna(0).argmax())
