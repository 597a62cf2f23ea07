"""Alerting as rows arrive: a detector's stream and an alert tracker, saved together."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from cloudvigil.alerting.alerts import Alerts
from cloudvigil.alerting.episodes import ECHO
from cloudvigil.alerting.rule import AlertRule
from cloudvigil.alerting.tracker import AlertTracker, Assessor, TrackerState
from cloudvigil.core.arrays import Ints
from cloudvigil.core.saving.storage import read_folder, write_folder
from cloudvigil.core.tables.scores import Assessment, Scores
from cloudvigil.core.tables.telemetry import Data, Telemetry


class AlertStream:
    """Gives the same alerts as a detector's `alerts`, as the rows arrive.

    Parameters
    ----------
    model : Detector
        A fitted detector or classifier.
    rule : AlertRule, optional
        In place of the model's `alert_rule`.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.alerting import AlertStream
    >>> stream = AlertStream(cv.create("robust-z").fit([1, 2, 3, 2, 1, 2, 3]))
    >>> scores, alerts = stream.update([2, 40, 41])
    >>> alerts["open"].tolist()
    [True]
    >>> scores, alerts = stream.update([2] * 20)
    >>> alerts[["start", "end", "open"]]
       start  end   open
    0      1    2  False
    """

    def __init__(self, model: Assessor, rule: AlertRule | None = None) -> None:
        self.model, self.scoring, self._tracker = model, model.stream(), AlertTracker(model, rule)

    @property
    def rule(self) -> AlertRule:
        """How rows above the threshold become alerts."""
        return self._tracker.rule

    @property
    def pause(self) -> float:
        """The most ticks between two abnormal rows of one alert."""
        return self._tracker.pause

    def catch_up(self, history: Data) -> None:
        """Advance by rows that are to raise no alert."""
        self._tracker.catch_up(self.scoring.catch_up(self._without_maintenance(history)[0]))

    def update(self, rows: Data, now: datetime | None = None) -> tuple[Scores, Alerts]:
        """Advance by some rows.

        Parameters
        ----------
        rows : Telemetry, DataFrame or array
            The next rows of any VMs.
        now : datetime, optional
            A VM is silent if it lags behind this, which by default is the fleet's latest row.

        Returns
        -------
        scores : Scores
        alerts : Alerts
            Those that the rows close, and all that are open. An alert keeps its `entity`, `kind`
            and `start` from one call to the next.
        """
        assessment = self.assess(rows)
        return assessment.scores, self.alerts(assessment, now)

    def assess(self, rows: Data) -> Assessment:
        """The first half of `update`, for a caller that wants more than the scores."""
        rows, order = self._without_maintenance(rows)
        return replace(self.scoring.assess(rows), order=order)

    def alerts(self, assessment: Assessment, now: datetime | None = None) -> Alerts:
        """The second half. Give it each assessment once, in order."""
        return self._tracker.update(assessment, now)

    def accept(self, entity: str, first: int, last: int) -> None:
        """Take the user's word that a VM's state is normal, so that it holds no alert open.

        Parameters
        ----------
        entity : str
        first, last : int
            The period that was judged, in nanoseconds since 1970, or row numbers without dates.
        """
        self._tracker.accept(entity, first, last)

    def forget(self, entities: Collection[str]) -> None:
        """Drop VMs that have left, with their open alerts. One that returns starts afresh."""
        self.scoring.state.forget(entities)
        self._tracker.forget(entities)

    def save(self, folder: str | Path) -> None:
        """Write the model, its state and the open alerts to `folder`, for `AlertStream.load`."""
        # Of a metric's meaning, only what was stated may be kept; the rest is inferred.
        rule = self.rule.model_dump(mode="json") | self.rule.model_dump(
            mode="json", exclude_unset=True
        )
        saved = {"model": self.model, "rule": rule, **self.memory()}
        write_folder(folder, "alert stream", saved)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """The stream that `save` wrote, ready for the next rows."""
        saved = read_folder(folder, "alert stream")
        stream = cls(saved["model"], AlertRule(**saved["rule"]))
        stream.recall(saved)
        return stream

    def memory(self) -> dict[str, Any]:
        """All that the rows so far have changed, in saveable form."""
        return {"state": self.scoring.state, "tracker": self._tracker.state}

    def recall(self, memory: dict[str, Any]) -> None:
        """Go on from the `memory` of a stream of the same model."""
        self.scoring.resume(memory["state"])
        self._tracker.resume(memory.get("tracker") or self._from_format_1(memory))

    def _from_format_1(self, memory: dict[str, Any]) -> TrackerState:
        """Alerting then shared the scoring stream's slots, and knew nothing of harm."""
        slots, latest = dict(memory["state"].slots), memory["state"].latest
        return replace(
            self._tracker.state,
            **{name: memory[name] for name in ("silences", "open", "budget")},
            slots=slots,
            seen=np.column_stack([latest, latest]),
            echoes=np.zeros((len(slots), len(self.model.inputs.metrics)), ECHO),
        )

    def _without_maintenance(self, rows: Data) -> tuple[Telemetry, Ints | None]:
        data, order = self.model.inputs.conform(rows)
        return self.rule.outside_maintenance(data), order
