"""Alerting as rows arrive. Batch alerting is the same stream, fed the whole file."""

from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import ANOMALY, NO_DATA, Alerts
from cloudvigil.alerting.budget import Budget
from cloudvigil.alerting.episodes import AlertRule, Episodes
from cloudvigil.alerting.silences import NEVER, Silences
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.detector import Detector, after_past
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.storage import read_folder, write_folder
from cloudvigil.core.tables.scores import Scores
from cloudvigil.core.tables.telemetry import Data, RowKeys, Telemetry

# Explaining a row takes several times the memory of its readings.
_CELLS_AT_ONCE = 2_000_000
_MOST_OTHER_METRICS = 3
_LEAST_OTHER_BLAME = 0.25
"""As a share of the top metric's."""


@runtime_checkable
class Ruled(Protocol):
    """A detector that says how its scores become alerts."""

    @property
    def alert_rule(self) -> AlertRule: ...


@runtime_checkable
class Budgeted(Protocol):
    """A detector that was calibrated for a budget of alerts."""

    def opening_bars(self, entities: Sequence[str]) -> Floats: ...


def _default_rule(model: Detector) -> AlertRule:
    if isinstance(model, Ruled):
        return model.alert_rule
    # A probability has no room to be raised in.
    return AlertRule(false_alerts_per_day=None) if isinstance(model, Classifier) else AlertRule()


class AlertStream:
    """A detector's stream and its open alerts, which are saved and restored together."""

    def __init__(self, model: Detector, rule: AlertRule | None = None) -> None:
        self.model, self.rule = model, rule or _default_rule(model)
        self._budget = Budget()
        self.scoring = model.stream()
        metrics = len(model.inputs.metrics)
        self._silences = Silences.empty(metrics)
        ints, table = np.empty(0, np.int64), np.empty((0, metrics))
        self._open = Episodes(ints, ints, ints, ints, table, table, table, np.empty(0), ints)

    @property
    def pause(self) -> float:
        """The most ticks between two abnormal rows of one alert."""
        return (self.rule.quiet_rows + 1.5) * self.model.inputs.step

    def save(self, folder: str | Path) -> None:
        """Write the model, its state and the open alerts to `folder`, for `AlertStream.load`."""
        saved = {"model": self.model, "rule": self.rule.model_dump(), **self.memory()}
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
        return {
            "state": self.scoring.state,
            "silences": self._silences,
            "open": self._open,
            "budget": self._budget,
        }

    def recall(self, memory: dict[str, Any]) -> None:
        """Go on from the `memory` of a stream of the same model."""
        self.scoring.resume(memory["state"])
        self._silences = memory["silences"]
        self._open, self._budget = memory["open"], memory["budget"]

    def forget(self, entities: Collection[str]) -> None:
        """Drop VMs that have left, with their open alerts. One that returns starts afresh."""
        kept = self.scoring.state.forget(entities)
        self._silences.keep(kept)
        self._budget.accounts = self._budget.accounts[kept[: len(self._budget.accounts)]]
        staying = self._open[kept[self._open.vm]]
        self._open = replace(staying, vm=np.cumsum(kept)[staying.vm] - 1)

    def catch_up(self, history: Data) -> None:
        """Advance by rows that are to raise no alert."""
        for part in _in_parts(self.model.inputs.conform(history)[0]):
            after_past(self.scoring, part)
            self._silences.ended(part, self._slots(part), self.model.inputs.step)

    def update(self, rows: Data, now: datetime | None = None) -> tuple[Scores, Alerts]:
        """Advance by `rows`. Returns their scores, the alerts that they close and all open ones.

        An alert keeps its `entity`, `kind` and `start` from one call to the next. A VM is silent
        if it lags behind `now`, which by default is the fleet's latest row.
        """
        data, order = self.model.inputs.conform(rows)
        step, pause = self.model.inputs.step, self.pause
        values, times, imputed, silences = [], [], 0, []
        for part in _in_parts(data):
            answers = self.scoring.advance(part, self._judge)
            # Undated rows have been numbered on from those before them.
            part, slots = replace(part, time=answers.keys.time), self._slots(part)
            flagged = _flagged_rows(part, slots, self.model.threshold, *answers.arrays)
            self._open = self._open.merged_with(self._within_budget(flagged, part, pause), pause)
            silences.append(self._silences.ended(part, slots, step))
            values.append(answers.arrays[0])
            times.append(part.time)
            imputed += answers.imputed

        latest = self.scoring.state.latest
        clock = (
            int(latest.max(initial=NEVER + 4 * step)) if now is None else pd.Timestamp(now).value
        )
        if data.dated:
            silences.append(self._silences.lasting(clock, step))
        episodes = self._open
        is_open = latest[episodes.vm] + step - episodes.end <= pause
        self._open = episodes[is_open]
        lasted = episodes.rows >= self.rule.min_rows
        alerts = [
            self._anomalies(episodes[lasted], is_open[lasted]),
            self._no_data(np.concatenate(silences)),
        ]
        back = slice(None) if order is None else np.argsort(order)
        keys = RowKeys(data.entities, data.codes[back], np.concatenate(times)[back])
        scores = Scores(keys, np.concatenate(values)[back], self.model.threshold, imputed)
        return scores, Alerts.join(alerts)

    def _within_budget(self, flagged: Episodes, data: Telemetry, pause: float) -> Episodes:
        model, budget, per_day = self.model, self._budget, self.rule.false_alerts_per_day
        if per_day is None or model.threshold <= 0:
            return flagged
        if new := list(self.scoring.state.slots)[len(budget.accounts) :]:
            bars = model.opening_bars(new) if isinstance(model, Budgeted) else np.ones(len(new))
            budget.open_accounts(bars)
        day = model.rows_per_day * model.inputs.step
        budget.start_clocks(self._slots(data), data.ticks[data.offsets[:-1]] / day)
        excess = flagged.peak / model.threshold
        return flagged[budget.admit(flagged.vm, flagged.start / day, excess, per_day, pause / day)]

    def _judge(self, batch: Batch) -> list[Array]:
        """For each row its score, each metric's share and expected value, and its fault."""
        model, fault = self.model, np.zeros(len(batch.ends))
        untouched = deepcopy(batch.memory) if isinstance(model, Classifier) else {}
        if model.explains:
            scores, shares, expected = model._explain(batch)
        else:
            scores = model._score(batch)
            shares = expected = np.full((len(scores), len(model.inputs.metrics)), np.nan)
        if isinstance(model, Classifier):
            # Without memory, rows do not depend on each other, and few need a second look.
            asked = (scores > model.threshold) | bool(batch.memory)
            probabilities = model._predict_proba(replace(batch, memory=untouched).keep(asked))
            fault[asked] = 1 + probabilities[:, 1:].argmax(axis=1)
        return [scores, shares, expected, fault]

    def _slots(self, data: Telemetry) -> Ints:
        return np.array([self.scoring.state.slots[name] for name in data.entities], np.int64)

    def _starts(self, vms: Ints, ticks: Ints) -> RowKeys:
        time = ticks.view("datetime64[ns]") if self.model.inputs.dated else ticks
        return RowKeys(tuple(self.scoring.state.slots), vms, time)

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
        if isinstance(self.model, Classifier):
            details["fault"] = np.array(self.model.classes, object)[episodes.fault]
        starts = self._starts(episodes.vm, episodes.start)
        return Alerts.of(ANOMALY, starts, episodes.end, is_open, **details)

    def _no_data(self, silences: Array) -> Alerts:
        metric = np.array([*self.model.inputs.metrics, None], object)[silences["metric"]]
        starts = self._starts(silences["vm"], silences["start"])
        return Alerts.of(NO_DATA, starts, silences["end"], silences["open"], metric=metric)


def _flagged_rows(
    data: Telemetry,
    slots: Ints,
    threshold: float,
    scores: Floats,
    shares: Floats,
    expected: Floats,
    fault: Floats,
) -> Episodes:
    rows = np.flatnonzero(scores > threshold)
    ticks, peak = data.ticks[rows], scores[rows].astype(float)
    return Episodes(
        slots[data.codes[rows]],
        ticks,
        ticks,
        np.ones(len(rows), np.int64),
        np.nan_to_num(shares[rows] * np.abs(peak[:, None])),
        data.values[rows],
        expected[rows],
        peak,
        fault[rows].astype(np.int64),
    )


def _in_parts(data: Telemetry) -> Iterator[Telemetry]:
    """Whole VMs, a bounded number of readings at a time."""
    if data.values.size <= _CELLS_AT_ONCE:
        yield data
        return
    part_of = data.offsets[:-1] * len(data.metrics) // _CELLS_AT_ONCE
    for vms in np.split(np.arange(len(part_of)), np.flatnonzero(np.diff(part_of)) + 1):
        yield data.take(np.arange(data.offsets[vms[0]], data.offsets[vms[-1] + 1]))
