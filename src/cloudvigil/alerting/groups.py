"""Alerts that begin together are one event, which has one likely origin."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from cloudvigil.alerting.harm import INFO, SEVERITIES
from cloudvigil.core.errors import counted
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.display import ResultTable

_LEAST_MINUTES_APART, _LEAST_STEPS_APART, _LONGEST_ONSET = 6, 2.5, 6
_SIZEABLE_CHANGE = 4.0
COLUMNS = ("group", "start", "end", "severity", "vms", "origin", "metric")


@storable("alert-grouping")
@dataclass(eq=False)
class Grouping:
    """Gives each alert a group when it is raised, which it then keeps."""

    first: int | None = None
    last: int = 0
    """When the newest group's first and last alerts were raised."""
    open: dict[str, str] = field(default_factory=dict)
    """The groups of the open alerts."""

    def assign(self, alerts: pd.DataFrame, step: int, minute: float) -> list[str]:
        """A group for each of `alerts`, which also have a column `raised`, in ticks."""
        silent = alerts["metric"].where(alerts["kind"] == "no_data")
        names = (alerts[name].tolist() for name in ("kind", "entity", "raised"))
        keys = [repr(key) for key in zip(*names, silent.tolist(), strict=True)]
        apart = max(_LEAST_STEPS_APART * step, _LEAST_MINUTES_APART * minute)
        dated, groups = alerts["start"].dtype.kind == "M", self.open
        for raised, key in sorted(zip(alerts["raised"].tolist(), keys, strict=True)):
            if key in groups:
                continue
            first = self.first
            if (
                first is None
                or abs(raised - self.last) > apart
                or raised - first > _LONGEST_ONSET * apart
            ):
                self.first = self.last = raised
            self.last = max(self.last, raised)
            groups[key] = (
                f"g-{pd.Timestamp(self.first):%Y%m%d-%H%M%S}" if dated else f"g-{self.first}"
            )
        self.open = {key: groups[key] for key in compress(keys, alerts["open"])}
        return [groups[key] for key in keys]


class Groups(ResultTable):
    """One row per event, worst first. It indexes like `Alerts`.

    The columns are `group`, `start`, `end`, `severity`, the number of `vms`, and the VM and the
    metric that are its likely `origin`.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> fleet = np.random.default_rng(0).normal(50, 1, (3, 200, 1))
    >>> model = cv.create("robust-z").fit(fleet)
    >>> fleet[2, 100:105], fleet[:2, 102:105] = 90, 120
    >>> model.alerts(fleet).groups()[["start", "vms", "origin"]]
       start  vms origin
    0    100    3      2
    """

    @classmethod
    def of(cls, alerts: pd.DataFrame, step: int) -> Self:
        """From the table of an `Alerts`, whose rows are `step` ticks apart."""
        ranked = worst_first(alerts)
        by_group = ranked.groupby("group", sort=False)
        table = by_group.agg(
            start=("start", "min"),
            end=("end", "max"),
            severity=("severity", "first"),
            vms=("entity", "nunique"),
        )
        # The origin is the earliest alert that is no trifle, and among equals the gravest.
        change = ranked["change"].fillna(0)
        largest = change.groupby(ranked["group"]).transform("max")
        counts = (ranked["severity"] != INFO) | (change >= np.minimum(_SIZEABLE_CHANGE, largest))
        ticks = ranked["start"].astype(np.int64).where(counts, np.iinfo(np.int64).max)
        early = ticks - ticks.groupby(ranked["group"]).transform("min") <= step // 2
        candidates = ranked.assign(rank=_rank(ranked), change=change)[early]
        origins = candidates.sort_values(["rank", "change"], ascending=False, kind="stable")
        origins = origins.drop_duplicates("group").set_index("group")
        table = table.assign(origin=origins["entity"], metric=origins["metric"])
        return cls(table.reset_index()[list(COLUMNS)])

    def _headline(self) -> str:
        return counted(len(self), "event")


def worst_first(alerts: pd.DataFrame) -> pd.DataFrame:
    """Alerts by severity, then by their harm, then by their score."""
    keys = alerts.assign(rank=_rank(alerts))
    order = keys.sort_values(["rank", "harm", "score"], ascending=False, kind="stable").index
    return alerts.loc[order]


def _rank(alerts: pd.DataFrame) -> pd.Series:
    return alerts["severity"].map(SEVERITIES.index)
