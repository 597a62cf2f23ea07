"""The watcher's last stage: from the present step's scores to decisions, and on to the executor."""

from pathlib import Path

import numpy as np

from cloudvigil.alerting.alerts import ANOMALY
from cloudvigil.core.durations import SECOND
from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.estimators.model import load
from cloudvigil.core.saving.storage import MANIFEST
from cloudvigil.core.yaml_file import within
from cloudvigil.live.mitigation.executor import Executor
from cloudvigil.live.mitigation.journal import Journal
from cloudvigil.live.mitigation.settings import MitigationSettings
from cloudvigil.live.scoring.scorer import Step
from cloudvigil.vmshield import Decisions, MitigationController, threat_of

_MOST_LATE = 600 * SECOND
"""A step is history once the next one is overdue by this much."""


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

    def respond(self, model: Detector, now: int) -> str:
        """Act on the step last observed, if it is still the present. Says what is wrong."""
        step, self._pending = self._pending, None
        try:
            if step and now - step.rows.ticks.max() > model.inputs.step + _MOST_LATE:
                self._trouble = "the latest step is too old to act on"
            elif step:
                self._trouble = ""
                self.executor.execute(self._decide(step, model))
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

    def _decide(self, step: Step, model: Detector) -> Decisions:
        keys = step.scores.keys
        rows = np.flatnonzero(keys.time == keys.time.max())
        vms = [keys.entities[code] for code in keys.codes[rows]]
        threat = threat_of(model, step.scores).values[rows]
        # No VM is acted on without an open incident, which an operator has been told of.
        open_for = {one.entity for one in step.incidents if one.open and one.kind == ANOMALY}
        ceiling = np.where([vm in open_for for vm in vms], 1, self.controller.threshold)
        return self.controller.act(np.minimum(threat, ceiling), entities=vms)
