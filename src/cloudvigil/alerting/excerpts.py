"""The rows around an incident, for a person to judge it by."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Ints
from cloudvigil.core.tables.scores import Assessment
from cloudvigil.core.tables.telemetry import Telemetry

_LEAST_ROWS_AROUND = 90


@dataclass(frozen=True, eq=False)
class Excerpt:
    """One alert, and a table of `time`, `score`, `observed` and `expected` for one metric."""

    alert: dict[str, Any]
    metric: str
    rows: pd.DataFrame


def excerpts(data: Telemetry, assessment: Assessment, anomalies: pd.DataFrame) -> list[Excerpt]:
    """An excerpt for each of the `anomalies`. `data` is the rows assessed, after their history.

    A model that blames no metric gets the one that moved most.
    """
    assessed, found = assessment.rows, []
    for alert in anomalies.to_dict("records"):
        vm = data.select([alert["entity"]]).select(metrics=assessed.metrics)
        rows = vm.keys.to_frame()
        inside = np.flatnonzero(rows["time"].between(alert["start"], alert["end"]))
        blamed = pd.notna(alert["metric"])
        column = vm.metrics.index(alert["metric"]) if blamed else _moved(vm, inside)

        own = assessed.rows_of([assessed.entities.index(alert["entity"])])
        checked = rows.index[-len(own) :]
        expected = np.nan if assessment.expected is None else assessment.expected[own, column]
        rows = rows.assign(
            score=pd.Series(assessment.score[own], checked),
            observed=vm.values[:, column],
            expected=pd.Series(expected, checked),
        )
        margin = max(len(inside), _LEAST_ROWS_AROUND)
        around = slice(max(inside[0] - 2 * margin, 0), inside[-1] + margin)
        found.append(Excerpt(alert, vm.metrics[column], rows[around]))
    return found


def _moved(vm: Telemetry, rows: Ints) -> int:
    table = pd.DataFrame(vm.values)
    return int(((table.iloc[rows].mean() - table.median()).abs() / table.std()).fillna(0).argmax())
