"""All four stages on rows as they arrive."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.classifier import ClassifierStream
from cloudvigil.core.estimators.stream import StreamState
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.scores import Scores
from cloudvigil.core.tables.telemetry import Data
from cloudvigil.vmshield.controller import MitigationController
from cloudvigil.vmshield.decisions import Decisions
from cloudvigil.vmshield.threat import threat_of

if TYPE_CHECKING:
    from cloudvigil.vmshield.model import VMShield


@storable("vmshield-stream-state")
@dataclass(eq=False)
class ShieldState(StreamState):
    """A stream's last rows, and its controller's memory of each VM."""

    controller: MitigationController = field(default_factory=MitigationController)


class ShieldStream(ClassifierStream):
    """Scores rows like any stream, and can also decide what to do about them."""

    model: "VMShield"
    state: ShieldState

    def __init__(self, model: "VMShield") -> None:
        super().__init__(model)
        self.state = ShieldState(controller=model.dmc.clone(seed=model.seed))

    def decide(self, rows: Data) -> Decisions:
        """Advance by one tick, which is one row for each VM that reports, and propose actions."""
        tick = self.model.inputs.conform(rows)[0]
        if len(tick) > len(tick.entities):
            raise InputError(
                f"a tick has one row for each VM, but {tick.entities[np.argmax(tick.lengths)]!r} "
                f"has {tick.lengths.max()}; give history to `update`, or use the model's `decide`"
            )
        threat, anomaly = self.threats(tick)
        return self.state.controller.act(threat.values, anomaly, tick.entities)

    def threats(self, rows: Data) -> tuple[Scores, Floats]:
        """Advance by `rows`, and give the controller's inputs: the threats and Eq 46's scores."""
        answers = self.advance(rows, self.model._scores_and_anomalies)
        scores, anomaly = answers.arrays
        scored = Scores(answers.keys, scores, self.model.threshold, answers.imputed)
        return threat_of(self.model, scored), anomaly
