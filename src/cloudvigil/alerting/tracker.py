"""From a detector's assessments, one after another, to alerts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import Alerts
from cloudvigil.alerting.budget import Budget
from cloudvigil.alerting.describing import Describer
from cloudvigil.alerting.episodes import ECHO, NONE, USUAL, Episodes, Flagged, Rows, Timing
from cloudvigil.alerting.groups import Grouping
from cloudvigil.alerting.harm import scales_of
from cloudvigil.alerting.rule import AlertRule
from cloudvigil.alerting.running_out import Stores, stores_among
from cloudvigil.alerting.silences import NEVER, Silences
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.meaning import meanings_from
from cloudvigil.core.tables.scores import Assessment
from cloudvigil.core.tables.telemetry import Telemetry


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
    echoes: Array
    stores: Stores
    budget: Budget = field(default_factory=Budget)
    grouping: Grouping = field(default_factory=Grouping)
    slots: dict[str, int] = field(default_factory=dict)
    seen: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """The times of the VM's first and last rows."""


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
        self.model, self.rule, inputs = model, rule or model.alert_rule, model.inputs
        self._levels, metrics = inputs.usual_levels, len(inputs.metrics)
        self._meanings = list(
            meanings_from(inputs.metrics, self._levels, self.rule.meanings).values()
        )
        self._scales, self._stores = scales_of(self._meanings), stores_among(self._meanings)
        self._day = model.rows_per_day * inputs.step
        self._describer = Describer(
            inputs, self.rule, self._scales, model.explains, model.classes, self._day
        )
        self.state = TrackerState(
            Silences.empty(metrics),
            Episodes.blank(0, metrics),
            np.empty((0, metrics), ECHO),
            Stores.none(len(self._stores)),
        )

    @property
    def pause(self) -> float:
        """The most ticks between two abnormal rows of one alert."""
        return (self.rule.quiet_rows + 1.5) * self.model.inputs.step

    def resume(self, state: TrackerState) -> None:
        """Go on from a saved `state`. If other metrics now count as stores, those start afresh."""
        if state.stores.records.shape[1] != len(self._stores):
            state.stores = self.state.stores
        self.state = state

    def catch_up(self, history: Telemetry) -> None:
        """Take note of rows that are to raise no alert."""
        slots = self._slots_of(history)
        self._silences_ended_by(history, slots)
        self._days_left(history, slots)

    def update(self, assessment: Assessment, now: datetime | None = None) -> Alerts:
        """The alerts that these rows close, and all that are open."""
        state, rows, step = self.state, assessment.rows, self.model.inputs.step
        slots = self._slots_of(rows)
        episodes, latest = self._episodes_after(assessment, slots), state.seen[:, 1]
        records = episodes.records
        is_open = records["harmful"] | (latest[records["vm"]] + step - records["end"] <= self.pause)
        state.open = episodes[is_open]

        silences = [self._silences_ended_by(rows, slots)]
        if rows.dated:
            clock = latest.max(initial=NEVER + 4 * step) if now is None else pd.Timestamp(now).value
            silences.append(state.silences.lasting(int(clock), step, self._carry_limits()))
        lasted, vms = records["rows"] >= self.rule.min_rows, tuple(state.slots)
        table = pd.concat(
            [
                self._describer.anomalies(vms, episodes[lasted], is_open[lasted]),
                self._describer.silences(vms, np.concatenate(silences), state.seen[:, 0]),
            ]
        ).sort_values(["start", "entity"], kind="stable", ignore_index=True)
        table["group"] = pd.array(state.grouping.assign(table, step, self._day / 1440), "str")
        return Alerts(table.drop(columns="raised"), step)

    def accept(self, entity: str, first: int, last: int) -> None:
        """Let the VM's open alerts that overlap these ticks end, however harmful they seem."""
        records = self.state.open.records
        own = records["vm"] == self.state.slots.get(entity, NONE)
        records["accepted"] |= own & (records["start"] <= last) & (first <= records["end"])

    def forget(self, entities: Collection[str]) -> None:
        """Drop these VMs, with their open alerts."""
        state, gone = self.state, set(entities)
        kept = np.array([name not in gone for name in state.slots], bool)
        state.slots = {name: slot for slot, name in enumerate(compress(state.slots, kept))}
        state.seen, state.echoes = state.seen[kept], state.echoes[kept]
        state.silences.keep(kept)
        state.stores.keep(kept)
        state.budget.accounts = state.budget.accounts[kept[: len(state.budget.accounts)]]
        state.open = state.open[kept[state.open.records["vm"]]]
        state.open.records["vm"] = np.cumsum(kept)[state.open.records["vm"]] - 1

    def _slots_of(self, rows: Telemetry) -> Ints:
        """The slots of the VMs in `rows`, which are now their latest."""
        state, known = self.state, len(self.state.slots)
        slots = np.array(
            [state.slots.setdefault(vm, len(state.slots)) for vm in rows.entities], int
        )
        if new := len(state.slots) - known:
            born = rows.ticks[rows.offsets[:-1][slots >= known]]
            state.seen = np.concatenate([state.seen, np.column_stack([born, born])])
            state.echoes = np.concatenate([state.echoes, np.zeros((new, len(self._scales)), ECHO)])
        state.seen[slots, 1] = rows.ticks[rows.offsets[1:] - 1]
        return slots

    def _episodes_after(self, found: Assessment, slots: Ints) -> Episodes:
        data, inputs, levels = found.rows, self.model.inputs, self._levels
        places, days_left = inputs.places(data.entities), self._days_left(data, slots)
        usual = np.empty((len(places), len(inputs.metrics)), USUAL)
        usual["low"], usual["high"] = levels.low[places], levels.high[places]
        stores = np.full(len(inputs.metrics), NONE)
        stores[self._stores] = range(len(self._stores))
        hours = inputs.hours(data.ticks)
        values, running_out = (
            np.ascontiguousarray(data.values, float),
            np.isfinite(days_left).sum(1) > 0,
        )
        timing = Timing(
            self.pause,
            (self.rule.accept_after or np.inf) * self._day / 86_400,
            self._day,
            1440 / self.model.rows_per_day,
            self.rule.min_rows,
        )
        return self.state.open.followed_by(
            Rows(data.offsets, data.ticks, hours, values, stores, days_left, running_out),
            self._flagged(found, slots, places, hours),
            slots,
            usual,
            levels.daily[places],
            self._scales,
            self.state.echoes,
            timing,
        )

    def _flagged(self, found: Assessment, slots: Ints, places: Ints, hours: Ints) -> Flagged:
        """What a model does not say of its abnormal rows is taken from the VMs' usual levels."""
        rows, usual = np.flatnonzero(found.score > found.threshold), self._levels
        vms = places[found.rows.codes[rows]]
        expected = usual.median[vms] + usual.daily[vms, hours[rows]]
        if found.expected is not None:
            expected = np.where(np.isnan(found.expected[rows]), expected, found.expected[rows])
        if found.blame is None:
            spread = usual.high[vms] - usual.low[vms] + self._scales["least_change"] + 1e-12
            blame = np.abs(found.rows.values[rows] - expected) / spread
        else:
            blame = found.blame[rows].astype(float)
        fault = np.zeros(len(rows)) if found.fault is None else found.fault[rows]
        score, admitted = found.score[rows].astype(float), self._within_budget(found, rows, slots)
        return Flagged(
            rows, score, admitted, np.nan_to_num(blame), expected, fault.astype(np.int64)
        )

    def _within_budget(self, found: Assessment, flagged: Ints, slots: Ints) -> Bools:
        budget, per_day, rows = self.state.budget, self.rule.false_alerts_per_day, found.rows
        if per_day is None or found.threshold <= 0:
            return np.ones(len(flagged), bool)
        if new := list(self.state.slots)[len(budget.accounts) :]:
            budget.open_accounts(self.model.opening_bars(new))
        budget.start_clocks(slots, rows.ticks[rows.offsets[:-1]] / self._day)
        vms, days = slots[rows.codes[flagged]], rows.ticks[flagged] / self._day
        excess = found.score[flagged].astype(float) / found.threshold
        return budget.admit(vms, days, excess, per_day, self.pause / self._day)

    def _days_left(self, rows: Telemetry, slots: Ints) -> Floats:
        model, inputs = self.model, self.model.inputs
        return self.state.stores.days_left(
            rows,
            slots,
            self._meanings,
            self._levels,
            inputs.places(rows.entities),
            model.rows_per_day,
            inputs.step,
            self.rule.days_ahead,
        )

    def _silences_ended_by(self, rows: Telemetry, slots: Ints) -> Array:
        return self.state.silences.ended(rows, slots, self.model.inputs.step, self._carry_limits())

    def _carry_limits(self) -> Ints:
        return self.model.inputs.carry_limits(tuple(self.state.slots))
