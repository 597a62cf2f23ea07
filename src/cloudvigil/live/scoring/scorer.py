"""A model and its memory of the fleet: rows in, scores and incidents out."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from cloudvigil.alerting import AlertStream
from cloudvigil.alerting.alerts import ANOMALY
from cloudvigil.alerting.running_out import stores_among
from cloudvigil.core.durations import SECOND, ticks
from cloudvigil.core.errors import ConfigError, listed
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.estimators.model import load
from cloudvigil.core.saving.storage import MANIFEST
from cloudvigil.core.tables.meaning import meanings_from
from cloudvigil.core.tables.scores import Scores
from cloudvigil.core.tables.steps import CARRY_LIMIT
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.fleet.detector import FleetDetector
from cloudvigil.live.config import HISTORY_OF_A_STORE, USUAL_BACKFILL, WatchConfig
from cloudvigil.live.incidents import LEFT, Incident, incidents_in
from cloudvigil.live.outputs.alertmanager import alert_label
from cloudvigil.live.prometheus.client import READINGS_AT_ONCE
from cloudvigil.live.scoring import takeovers
from cloudvigil.live.scoring.bands import Bands
from cloudvigil.live.scoring.labels import LabelFeed
from cloudvigil.live.scoring.outages import FleetMaintenance, Outages

if TYPE_CHECKING:
    from cloudvigil.dqn import AdaptiveClassifier

_FIRST_STEPS, _MOST_STEPS = 60, 2000
_MOST_STEPS_FOR_STORES = 15_000
_HAS_LEFT = {"ended": LEFT, "reason": "the VM has left"}


@dataclass(frozen=True, eq=False)
class Step:
    """The outcome of one step, or of many at once while the watcher catches up."""

    rows: Telemetry
    scores: Scores
    """One for each of `rows`."""
    incidents: list[Incident]
    """The VMs' open incidents, and those that have just ended."""
    departed: set[str]
    """VMs that were forgotten after these rows."""
    current: bool
    """Whether it reaches the present. If not, it is history and nothing should act on it."""

    @property
    def latest(self) -> dict[str, float]:
        """The score of each VM that has a row at the last time. NaN is not healthy."""
        rows = np.flatnonzero(self.rows.ticks == self.rows.ticks.max(initial=0))
        vms = [self.rows.entities[code] for code in self.rows.codes[rows].tolist()]
        return dict(zip(vms, self.scores.values[rows].tolist(), strict=True))


class StepScorer:
    """Everything in a checkpoint."""

    outages: Outages

    def __init__(self, config: WatchConfig) -> None:
        self._config, self.labels = config, LabelFeed()
        self._model_digest = _digest(config)
        self.started = False
        self.off_step: list[str] = []
        self._use(_watchable(config))

    def _use(self, model: Detector) -> None:
        model.place(self._config.device)  # It may come from a checkpoint.
        self.model, self.stream = (
            model,
            AlertStream(model, model.alert_rule.changed_by(self._config.rule)),
        )
        adapts = self._config.labels and not isinstance(model, FleetDetector)
        self.learner = cast("AdaptiveClassifier", model) if adapts else None
        inputs = model.inputs
        self.meanings = meanings_from(
            inputs.metrics, inputs.usual_levels, self.stream.rule.meanings
        )
        self.bands = Bands(self._config.expected_bands, inputs)

    @property
    def backfill(self) -> int:
        """The ticks of history that it needs at a fresh start."""
        step, seconds = self.model.inputs.step, self._config.backfill
        if seconds is None:
            has_stores = bool(
                self.stream.rule.days_ahead and stores_among([*self.meanings.values()])
            )
            for_stores = min(HISTORY_OF_A_STORE, _MOST_STEPS_FOR_STORES * step / SECOND)
            seconds = max(USUAL_BACKFILL, has_stores * for_stores)
        return max(ticks(seconds), (self.model.reach + CARRY_LIMIT) * step)

    @property
    def maintenance(self) -> FleetMaintenance:
        """When the whole fleet may be silent."""
        return FleetMaintenance(
            self.stream.rule, self.stream.scoring.state.slots, self.outages.step
        )

    @property
    def steps_at_once(self) -> int:
        """How many steps of this fleet to take on together."""
        series = len(self.stream.scoring.state.slots) * len(self.model.inputs.metrics)
        return min(max(READINGS_AT_ONCE // series, 1), _MOST_STEPS) if series else _FIRST_STEPS

    @property
    def numbers(self) -> dict[str, float]:
        """For the metrics page."""
        return {
            "threshold": self.model.threshold,
            "last_step_timestamp_seconds": self.outages.heard / SECOND if self.started else 0,
            "labelled_windows_total": self.labels.windows,
            "refused_labels_total": self.labels.refused,
        }

    @property
    def warm_up(self) -> int:
        """The ticks after a gap in which no alert can be raised yet."""
        return (self.model.context + self.stream.rule.min_rows - 2) * self.outages.step

    def continues(self, incident: Incident, start: int | None) -> bool:
        """Whether an anomaly reaches to `start`, or to the next step. An outage is not a lull."""
        if incident.details.get("ended") == LEFT:
            return False
        if incident.takeover and incident.takeover.harmful:
            return True
        step = self.outages.step
        until = start or self.outages.heard + step
        unseen = sum(
            max(min(outage.end + step + self.warm_up, until) - max(outage.start, incident.end), 0)
            for outage in self.outages.total
        )
        return incident.kind == ANOMALY and until - incident.end - unseen <= self.stream.pause

    def data_problem(self, due: int) -> str:
        """What is wrong with the data of the latest step, if anything."""
        if self.stream.rule.maintenance and self.maintenance.covers(np.array([due]))[0]:
            return ""
        if self.outages.heard < due:
            return "the queries match nothing, so no VM is being scored"
        if missing := self.outages.missing:
            return f"no VM has {listed(missing)}"
        if self.off_step:
            return f"{listed(map(repr, self.off_step))}: sampled less often than the model's step"
        return ""

    def fingerprint(self, queries: dict[str, str]) -> str:
        """Differs whenever a checkpoint would no longer fit."""
        facts = [self._model_digest, queries, self._config.prometheus.vm_label, bool(self.learner)]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def start(self, tick: int, step: int, known: Collection[Incident]) -> None:
        """Begin with no memory, at the step after `tick`, and take over the `known` incidents."""
        takeovers.take_over(known, tick, self.meanings)
        self.outages, self.started = Outages.since(tick, self.model.inputs.metrics, step), True
        if self.learner:
            self.learner.forget()

    def memory(self) -> dict[str, Any]:
        """For `recall`. The model is part of it only if labels change it."""
        own = {"outages": self.outages, "labels": self.labels, "learner": self.learner}
        return {"stream": self.stream.memory(), **own}

    def recall(self, memory: dict[str, Any]) -> None:
        """Go on from a checkpoint."""
        self._use(memory["learner"] or self.model)
        self.stream.recall(memory["stream"])
        self.outages, self.labels, self.started = memory["outages"], memory["labels"], True

    def score(self, rows: Telemetry, current: bool, known: Collection[Incident]) -> Step:
        """Advance by `rows`, which `outages` has seen. `known` are the open incidents."""
        # The stream would refuse the whole fleet's rows for them. Left out, they fall silent.
        self.off_step = self.stream.scoring.off_step(rows)
        if self.off_step:
            rows = rows.select(list(set(rows.entities) - set(self.off_step)))
        assessment = self.stream.assess(rows)
        alerts = self.stream.alerts(assessment)
        self.bands.update(assessment)
        if self.learner:
            self.learner.update(rows)
        found = incidents_in(alerts.to_frame(), alert_label(self._config.prometheus.vm_label))
        subjects = {one.subject for one in known}
        found = [one for one in found if not self.outages.explain(one) or one.subject in subjects]
        departed = self._forget_departed()
        for incident in found:
            if incident.open and incident.entity in departed:
                incident.open, incident.details = False, incident.details | _HAS_LEFT
        self._follow([one for one in known if one.takeover], assessment.rows)
        return Step(rows, assessment.scores, found, departed, current)

    def _follow(self, taken_over: list[Incident], rows: Telemetry) -> None:
        present = set(rows.entities) if taken_over else set()
        for incident in taken_over:
            assert incident.takeover
            if incident.entity in present:
                meaning = self.meanings[incident.takeover.details["metric"]]
                own, accept_after = rows.select([incident.entity]), self.stream.rule.accept_after
                takeovers.follow(incident, own, meaning, self.model.inputs, accept_after)
            elif (
                incident.entity not in self.stream.scoring.state.slots
                and incident.end < self._long_ago
            ):
                incident.takeover, incident.details = None, incident.details | _HAS_LEFT

    @property
    def _long_ago(self) -> int:
        return self.outages.heard - ticks(self._config.forget_after)

    def _forget_departed(self) -> set[str]:
        if self.outages.total:
            return set()  # They may yet return from the outage.
        departed = set(self.stream.scoring.state.quiet_since(self._long_ago))
        if departed:
            self.stream.forget(departed)
            self.bands.forget(departed)
            if self.learner:
                self.learner.forget(departed)
        return departed

    def learn(self, known: Collection[Incident]) -> bool:
        """Pass new labels on to the model. Says whether there were any. `known` are open."""
        if not (self._config.labels and self.started):
            return False

        def accept(vm: str, first: int, last: int) -> None:
            self.stream.accept(vm, first, last)
            for incident in known:
                if incident.entity == vm and incident.start <= last and first <= incident.end:
                    incident.takeover = None

        given = accept, self._config.labels, self.outages.heard
        if self.learner:
            return self.labels.teach(self.learner, *given)
        return self.labels.mark(cast(FleetDetector, self.model), self.stream.scoring, *given)


def _digest(config: WatchConfig) -> str:
    manifest = config.model / MANIFEST
    return hashlib.sha256(manifest.read_bytes()).hexdigest() if manifest.is_file() else ""


def _watchable(config: WatchConfig) -> Detector:
    model = load(config.model, config.device)
    name = f"the {model.registered_as} in {config.model}"
    if not isinstance(model, Detector):
        raise ConfigError(f"{name} gives no anomaly scores; watch needs a detector or a classifier")
    if not model.inputs.dated:
        raise ConfigError(f"{name} was fitted on rows without dates, so it has no step to poll at")
    if text := model.inputs.categories:
        raise ConfigError(f"{name} reads the text columns {listed(text)}, which no query can give")
    if config.labels and model.registered_as not in ("adaptive", "fleet-detector"):
        raise ConfigError(f"{name} cannot learn from `labels`; use fleet-detector or adaptive")
    return model
