"""From a detector's assessments, one after another, to alerts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import compress
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import ANOMALY, NO_DATA, Alerts
from cloudvigil.alerting.budget import Budget
from cloudvigil.alerting.episodes import AlertRule, Episodes
from cloudvigil.alerting.silences import NEVER, Silences
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.scores import Assessment
from cloudvigil.core.tables.telemetry import RowKeys, Telemetry

_MOST_OTHER_METRICS = 3
_LEAST_OTHER_BLAME = 0.25
"""As a share of the top metric's."""


class Assessor(Protocol):
    """What alerting knows of a fitted `Detector`, besides its assessments."""

    @property
    def inputs(self) -> Any: ...
    @property
    def rows_per_day(self) -> float: ...
    @property
    def explains(self) -> bool: ...
    @property
    def classes(self) -> tuple[str, ...]: ...
    @property
    def alert_rule(self) -> AlertRule: ...
    def opening_bars(self, entities: Sequence[str]) -> Floats: ...
    def stream(self) -> Any: ...


@storable("alert-tracker-state")
@dataclass(eq=False)
class TrackerState:
    """All that the assessments so far have changed. Arrays have one entry per VM, at its slot."""

    silences: Silences
    open: Episodes
    budget: Budget = field(default_factory=Budget)
    slots: dict[str, int] = field(default_factory=dict)
    latest: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The time of the VM's last row."""


def find_alerts(
    model: Assessor,
    assessment: Assessment,
    past: Telemetry | None = None,
    rule: AlertRule | None = None,
) -> Alerts:
    """Turn a detector's assessment of some rows into alerts.

    Parameters
    ----------
    model : Detector
        The model that made the assessment.
    assessment : Assessment
        What its `assess` gave.
    past : Telemetry, optional
        The history that leads up to the rows, so that a VM that fell silent there is noticed.
    rule : AlertRule, optional
        In place of the model's `alert_rule`.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.alerting import AlertRule, find_alerts
    >>> model = cv.create("robust-z").fit([1, 2, 3, 2, 1, 2, 3])
    >>> assessment = model.assess([2, 40, 2])
    >>> [len(find_alerts(model, assessment, rule=AlertRule(min_rows=n))) for n in (1, 2)]
    [1, 0]
    """
    tracker = AlertTracker(model, rule)
    if past:
        tracker.catch_up(past.select(metrics=assessment.rows.metrics))
    return tracker.update(assessment)


class AlertTracker:
    """Keeps each VM's open alerts, its budget and when it was last heard from."""

    def __init__(self, model: Assessor, rule: AlertRule | None = None) -> None:
        self.model, self.rule = model, rule or model.alert_rule
        metrics = len(model.inputs.metrics)
        self.state = TrackerState(Silences.empty(metrics), Episodes.none(metrics))

    @property
    def pause(self) -> float:
        """The most ticks between two abnormal rows of one alert."""
        return (self.rule.quiet_rows + 1.5) * self.model.inputs.step

    def catch_up(self, history: Telemetry) -> None:
        """Take note of rows that are to raise no alert."""
        self._silences_ended_by(history, self._slots_of(history))

    def update(self, assessment: Assessment, now: datetime | None = None) -> Alerts:
        """The alerts that these rows close, and all that are open."""
        state, rows, step = self.state, assessment.rows, self.model.inputs.step
        slots = self._slots_of(rows)
        flagged = self._within_budget(Episodes.flagged(assessment, slots), assessment, slots)
        episodes = state.open.merged_with(flagged, self.pause)
        is_open = state.latest[episodes.vm] + step - episodes.end <= self.pause
        state.open = episodes[is_open]

        silences = [self._silences_ended_by(rows, slots)]
        if rows.dated:
            latest = int(state.latest.max(initial=NEVER + 4 * step))
            clock = latest if now is None else pd.Timestamp(now).value
            silences.append(state.silences.lasting(clock, step, self._carry_limits()))
        lasted = episodes.rows >= self.rule.min_rows
        anomalies = self._anomalies(episodes[lasted], is_open[lasted])
        return Alerts.join([anomalies, self._no_data(np.concatenate(silences))])

    def forget(self, entities: Collection[str]) -> None:
        """Drop these VMs, with their open alerts."""
        state, gone = self.state, set(entities)
        kept = np.array([name not in gone for name in state.slots], bool)
        state.slots = {name: slot for slot, name in enumerate(compress(state.slots, kept))}
        state.latest = state.latest[kept]
        state.silences.keep(kept)
        state.budget.accounts = state.budget.accounts[kept[: len(state.budget.accounts)]]
        staying = state.open[kept[state.open.vm]]
        state.open = replace(staying, vm=np.cumsum(kept)[staying.vm] - 1)

    def _slots_of(self, rows: Telemetry) -> Ints:
        """The slots of the VMs in `rows`, which are now their latest."""
        state = self.state
        slots = np.array(
            [state.slots.setdefault(vm, len(state.slots)) for vm in rows.entities], int
        )
        state.latest = np.pad(state.latest, (0, len(state.slots) - len(state.latest)))
        state.latest[slots] = rows.ticks[rows.offsets[1:] - 1]
        return slots

    def _silences_ended_by(self, rows: Telemetry, slots: Ints) -> Array:
        return self.state.silences.ended(rows, slots, self.model.inputs.step, self._carry_limits())

    def _carry_limits(self) -> Ints:
        return self.model.inputs.carry_limits(tuple(self.state.slots))

    def _within_budget(self, flagged: Episodes, assessment: Assessment, slots: Ints) -> Episodes:
        budget, per_day, rows = self.state.budget, self.rule.false_alerts_per_day, assessment.rows
        if per_day is None or assessment.threshold <= 0:
            return flagged
        if new := list(self.state.slots)[len(budget.accounts) :]:
            budget.open_accounts(self.model.opening_bars(new))
        day = self.model.rows_per_day * self.model.inputs.step
        budget.start_clocks(slots, rows.ticks[rows.offsets[:-1]] / day)
        excess, days = flagged.peak / assessment.threshold, flagged.start / day
        return flagged[budget.admit(flagged.vm, days, excess, per_day, self.pause / day)]

    def _starts(self, vms: Ints, ticks: Ints) -> RowKeys:
        time = ticks.view("datetime64[ns]") if self.model.inputs.dated else ticks
        return RowKeys(tuple(self.state.slots), vms, time)

    def _anomalies(self, episodes: Episodes, is_open: Bools) -> Alerts:
        details: dict[str, Any] = {"score": episodes.peak}
        if self.model.explains:
            metrics = np.array(self.model.inputs.metrics, object)
            ranked = np.argsort(-episodes.blame, axis=1, kind="stable")[
                :, : 1 + _MOST_OTHER_METRICS
            ]
            top = np.arange(len(ranked)), ranked[:, 0]
            others = [
                " + ".join(metrics[rest[blame[rest] >= _LEAST_OTHER_BLAME * blame.max()]]) or None
                for blame, rest in zip(episodes.blame, ranked[:, 1:], strict=True)
            ]
            details |= {
                "metric": metrics[ranked[:, 0]],
                "observed": episodes.observed[top],
                "expected": episodes.expected[top],
                "other_metrics": others,
            }
        if self.model.classes:
            details["fault"] = np.array(self.model.classes, object)[episodes.fault]
        starts = self._starts(episodes.vm, episodes.start)
        return Alerts.of(ANOMALY, starts, episodes.end, is_open, **details)

    def _no_data(self, silences: Array) -> Alerts:
        metric = np.array([*self.model.inputs.metrics, None], object)[silences["metric"]]
        starts = self._starts(silences["vm"], silences["start"])
        return Alerts.of(NO_DATA, starts, silences["end"], silences["open"], metric=metric)
