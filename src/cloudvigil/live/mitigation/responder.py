"""The watcher's last stage: from the present step's scores to decisions, and on to the executor."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cloudvigil.alerting.alerts import ANOMALY
from cloudvigil.core.durations import SECOND
from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.estimators.model import load
from cloudvigil.core.saving.storage import MANIFEST
from cloudvigil.core.tables.meaning import Meaning
from cloudvigil.core.yaml_file import within
from cloudvigil.live.incidents import Incident
from cloudvigil.live.mitigation.executor import Executor
from cloudvigil.live.mitigation.journal import Journal
from cloudvigil.live.mitigation.settings import MitigationSettings
from cloudvigil.live.scoring.scorer import Step, StepScorer
from cloudvigil.vmshield import Decisions, MitigationController, threat_of

_MOST_LATE = 600 * SECOND
"""A step is history once the next one is overdue by this much."""
_MEMORY = re.compile("mem|ram|rss|heap|swap", re.IGNORECASE)


class Responder:
    """The controller never sees history, so neither a backfill nor a replay can lead to an action.

    The executor's files are in `folder`. The controller's memory is in `state`, and may be lost.
    """

    def __init__(self, settings: MitigationSettings, folder: Path, state: Path) -> None:
        with within("mitigation.controller"):
            self.controller = MitigationController(**settings.controller)
        if (state / MANIFEST).exists():
            saved = load(state)
            if saved.model_dump() == self.controller.model_dump():
                self.controller = saved
        self.executor, self._state = Executor(settings, folder), state
        self._pending: Step | None = None
        self._trouble = ""
        self._setup_problem = self.executor.setup_problem()
        """A wrong `uri` or `allow` should show at once, not in the first incident."""

    def observe(self, step: Step) -> None:
        """Take note of a step. Acting waits for `respond`, so that the alerts go out first."""
        self._pending = step if step.current and len(step.scores) else None
        self.executor.forget(step.departed)

    def respond(self, scorer: StepScorer, now: int) -> str:
        """Act on the step last observed, if it is still the present. Says what is wrong."""
        step, self._pending = self._pending, None
        try:
            if step and now - step.rows.ticks.max() > scorer.model.inputs.step + _MOST_LATE:
                self._trouble = "the latest step is too old to act on"
            elif step:
                self._trouble = ""
                self.executor.execute(self._decide(step, scorer))
                self.controller.save(self._state)
            left = Journal.read(self.executor.folder).restricted
        except (InputError, OSError) as error:
            self._trouble, left = str(error), {}
        if left and not self.executor.settings.act:
            return f"{listed(map(repr, left))}: still restricted; run `cloudvigil mitigation undo`"
        self._setup_problem = self._setup_problem and self.executor.setup_problem()
        return (
            self._trouble or self._setup_problem or "; ".join(map(str, self.executor.failures[:3]))
        )

    def _decide(self, step: Step, scorer: StepScorer) -> Decisions:
        keys = step.scores.keys
        rows = np.flatnonzero(keys.time == keys.time.max())
        vms = [keys.entities[code] for code in keys.codes[rows]]
        threat = threat_of(scorer.model, step.scores).values[rows]
        # No VM is acted on without an open incident, which an operator has been told of.
        open_for = {one.entity for one in step.incidents if _calls_for_action(one, scorer.meanings)}
        ceiling = np.where([vm in open_for for vm in vms], 1, self.controller.threshold)
        return self.controller.act(np.minimum(threat, ceiling), entities=vms)


def _calls_for_action(incident: Incident, meanings: Mapping[str, Meaning]) -> bool:
    """It does harm, or a classifier names it as a fault. No restriction frees any disk space."""
    details, metric = incident.details, incident.details.get("metric")
    is_disk = metric and meanings[metric].fills and not _MEMORY.search(metric)
    if not incident.open or incident.kind != ANOMALY or is_disk or "days_left" in details:
        return False
    return bool(details["harm"] or "fault" in details)
