"""The loop: read the steps that are due, score them, and say what was found."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from cloudvigil.alerting.harm import SEVERITIES
from cloudvigil.core.durations import SECOND, iso, ticks
from cloudvigil.data.reading.options import Notes
from cloudvigil.live.config import WatchConfig
from cloudvigil.live.endpoint import ServiceError
from cloudvigil.live.incidents import KINDS, NO_ANSWER, Incident, append_once
from cloudvigil.live.outputs.alertmanager import Alertmanagers
from cloudvigil.live.outputs.health import Health, Status
from cloudvigil.live.prometheus import Prometheus
from cloudvigil.live.scoring.scorer import Step, StepScorer
from cloudvigil.live.state import StateFolder

if TYPE_CHECKING:
    from cloudvigil.live.mitigation.responder import Responder

__all__ = ["Watcher"]

# In seconds. Alerts expire unless they are repeated, however long a step is.
_LONGEST_SLEEP, _RETRY = 30.0, 5.0
_WAIT_FOR_LATE = 900 * SECOND
"""Steps without any reading are asked for again for this long: the samples may only be late."""
_MOST_UNWRITTEN = 100_000
"""With this many lines waiting for the disk, scoring waits too. Prometheus keeps the steps."""

log = logging.getLogger(__name__)


class Watcher:
    """Scores each new step from Prometheus, and reports incidents as they open and end.

    Call `run`, or `poll` at times of your own; then `save` and `close`.

    Parameters
    ----------
    config : WatchConfig
        What to watch, with which model, and where the results go.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.live.config import WatchConfig
    >>> from cloudvigil.live.watcher import Watcher
    >>> _ = cv.create("robust-z").fit(cv.simulate(vms=1).select(metrics=["cpu"])).save("model")
    >>> source = {"url": "http://localhost:9090", "queries": {"cpu": "cpu_busy"}}
    >>> watcher = Watcher(WatchConfig(prometheus=source, model="model", listen=None))
    >>> watcher.problems
    {'data': 'no step is scored yet'}
    >>> watcher.run()  # doctest: +SKIP
    >>> watcher.close()
    """

    def __init__(self, config: WatchConfig) -> None:
        self.config, self.scorer = config, StepScorer(config)
        self.on_step: list[Callable[[Step], None]] = []
        """Called with each step that is scored for the first time."""
        self.problems: dict[str, str] = {"data": "no step is scored yet"}
        """What is wrong, by part. Empty text means nothing."""
        inputs, source = self.scorer.model.inputs, config.prometheus
        with ExitStack() as held:
            # The next poll is the retry. Waiting inside this one would let the alerts expire.
            self.prometheus = Prometheus(
                source, inputs.step, inputs.metrics, settled=True, retries=0
            )
            self._alerts = Alertmanagers(config.alertmanagers, source.vm_label, config.alert_labels)
            for connection in (self.prometheus.connection, *self._alerts.connections):
                held.callback(connection.close)
            self._folder = held.enter_context(closing(StateFolder(config.state)))
            self.health = held.enter_context(closing(Health(config.listen)))
            for file in filter(None, (config.incidents, config.labels)):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.open("r" if file is config.labels and file.exists() else "a").close()
            self.ledger = self._folder.ledger()
            self._fingerprint = self.scorer.fingerprint(self.prometheus.queries)
            if checkpoint := self._folder.checkpoint(self._fingerprint):
                self.scorer.recall(checkpoint)
            self.responder = _responder(config)
            self._held = held.pop_all()
        if self.responder:
            self.on_step.append(self.responder.observe)
        self._scores: dict[str, float] = {}
        self._notes = Notes()
        self._clock_offset = 0
        """How far Prometheus's clock was ahead of this machine's when it last answered."""
        self._asked = 0
        self._next_checkpoint = time.monotonic() + config.checkpoint_every
        self._stops: SimpleQueue[None] = SimpleQueue()

    def run(self) -> None:
        """Poll at each step until `stop` is called."""
        while True:
            with suppress(Empty):
                return self._stops.get(timeout=self.poll())

    def stop(self) -> None:
        """End `run` once the work in hand is done. Safe in a signal handler or another thread."""
        self._stops.put(None)

    def close(self) -> None:
        """Give up the folder, the port and the connections."""
        self._held.close()

    def poll(self) -> float:
        """Score what is due and deliver what is owed. Gives the seconds until the next poll."""
        began, step = time.monotonic(), self.prometheus.step
        try:
            now = self.prometheus.now()
            self._clock_offset = now - time.time_ns()
            readable = now - ticks(self.config.delay)
            self._catch_up(self.prometheus.floor(readable), now)
            self.problems["prometheus"], failures = "", []
            wait = (step - readable % step) / SECOND
        except ServiceError as error:
            self.problems["prometheus"], self._scores, clock = str(error), {}, time.time_ns()
            failures = [Incident(NO_ANSWER, None, clock, clock, True, {"error": str(error)})]
            wait = min(step / SECOND, _RETRY)
        self.ledger.record("source", failures, lambda *_: bool(failures))
        self._publish(began, None if failures else now)
        return max(min(wait, _LONGEST_SLEEP) - (time.monotonic() - began), 0)

    def save(self, checkpoint: bool = True) -> bool:
        """Save the ledger, write the lines that it owes, then the checkpoint. False if it fails."""
        ledger = self.ledger
        try:
            self._folder.save_ledger(ledger)
            if ledger.unwritten:
                append_once(self.config.incidents, ledger.unwritten)
                ledger.unwritten = []
                self._folder.save_ledger(ledger)
            if checkpoint and self.scorer.started:
                self._next_checkpoint = 0
                self._folder.save_checkpoint(self._fingerprint, self.scorer.memory())
                self._next_checkpoint = time.monotonic() + self.config.checkpoint_every
            self.problems["disk"] = ""
        except OSError as error:
            self.problems["disk"] = f"cannot save the state or the incidents: {error.strerror}"
        return not self.problems["disk"]

    def _catch_up(self, due: int, now: int) -> None:
        step, ledger = self.prometheus.step, self.ledger
        afresh = not self.scorer.started
        place, reported = self._resume(due, now)
        while place < due and self._stops.empty() and len(ledger.unwritten) < _MOST_UNWRITTEN:
            began, repeating = time.monotonic(), place < reported
            end = min(place + self.scorer.steps_at_once * step, due, reported if repeating else due)
            self._advance(place + step, end, repeating, current=end == due)
            place = self._asked = end
            if end < due:
                self.problems["data"] = "catching up"
                self._publish(began)
        if afresh:
            self._next_checkpoint = 0  # A backfill is too much work to do twice.
        if place >= due:
            self.problems["data"] = self.scorer.data_problem(due) or "; ".join(self._notes.warnings)
        else:
            self.problems["data"], self._scores = "catching up", {}

    def _resume(self, due: int, now: int) -> tuple[int, int]:
        """The last step that needs no reading, and the last that needs no reporting."""
        scorer, ledger, source = self.scorer, self.ledger, self.prometheus
        if ledger.reported is None:
            ledger.reported = due - source.step
        if now < ledger.reported:
            raise ServiceError(
                f"the clock of {source.connection.name} is behind steps that are already scored; "
                f"wait until {iso(ledger.reported)}, or remove {self.config.state}"
            )
        if not scorer.started:
            first = min(ledger.reported, due) - scorer.backfill
            scorer.start(source.floor(first), source.step, ledger.open.values())
        place = max(scorer.outages.heard, min(self._asked, due - _WAIT_FOR_LATE))
        earliest = due - ticks(self.config.catch_up) - source.step
        if max(place, ledger.reported) < earliest:
            log.warning("skipping to %s: earlier steps are beyond `catch_up`", iso(earliest))
            place = earliest
        return source.floor(place), source.floor(ledger.reported)

    def _advance(self, start: int, end: int, repeating: bool, current: bool) -> None:
        scorer, ledger = self.scorer, self.ledger
        reading = self.prometheus.read(start, end)
        for remark in sorted(reading.notes.remarks.keys() - self._notes.remarks.keys()):
            log.info("%s", remark)
        self._notes, self._scores = reading.notes, {}
        if len(reading.data) or current:
            outages = scorer.outages.advance(
                reading.data, end, scorer.warm_up + scorer.stream.pause
            )
            if not repeating:
                ledger.record("fleet", list(scorer.maintenance.unexcused(outages)))
        if not len(reading.data):
            return
        step = scorer.score(
            reading.data, current and scorer.outages.heard == end, ledger.open.values()
        )
        self._scores = step.latest if step.current else {}
        if not repeating:
            ledger.record("vms", step.incidents, scorer.continues)
            ledger.reported = scorer.outages.heard
            for listener in self.on_step:
                listener(step)

    def _publish(self, began: float, now: int | None = None) -> None:
        scorer, ledger = self.scorer, self.ledger
        try:
            learnt, self.problems["labels"] = scorer.learn(ledger.open.values()), ""
        except OSError as error:
            learnt, self.problems["labels"] = False, str(error)
        self.save(checkpoint=learnt or time.monotonic() >= self._next_checkpoint)
        owed = ledger.undelivered
        failures = self._alerts.deliver(ledger, time.time_ns() + self._clock_offset)
        self.problems["alertmanager"] = "; ".join(failures[:3])
        if ledger.undelivered < owed:
            self.save(checkpoint=False)
        if self.responder and now is not None:
            now += ticks(time.monotonic() - began)
            self.problems["mitigation"] = self.responder.respond(scorer, now)
        kinds = Counter(incident.kind for incident in ledger.open.values())
        numbers = scorer.numbers | {
            "poll_seconds": time.monotonic() - began,
            "last_poll_timestamp_seconds": time.time(),
            "unwritten_lines": len(ledger.unwritten),
            "unsent_incidents": len(ledger.unsent),
            "dropped_incidents_total": self._alerts.dropped,
        }
        problems = {part: text for part, text in self.problems.items() if text}
        severities = Counter(incident.severity for incident in ledger.open.values())
        counts = {k: kinds[k] for k in KINDS}, {name: severities[name] for name in SEVERITIES}
        bands = scorer.bands.latest(ledger.open.values()) if self._scores else {}
        self.health.show(Status(problems, self._scores, *counts, numbers, bands))


def _responder(config: WatchConfig) -> "Responder | None":
    if config.mitigation is None:
        return None
    from cloudvigil.live.mitigation.responder import Responder  # It brings torch.

    return Responder(config.mitigation, config.actions, config.state / "controller")
