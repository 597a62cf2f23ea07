"""The paper's promise, which its own method does not keep: detection with few labels or none."""

from typing import ClassVar

import numpy as np
from pydantic import Field
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from cloudvigil.contrastive.batches import (
    HEALTHY,
    Batches,
    presume_healthy,
    self_supervised_batches,
)
from cloudvigil.contrastive.encoder import EncoderName
from cloudvigil.contrastive.joint import JointDetector
from cloudvigil.core.arrays import Ints
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import UNLABELLED, Labels
from cloudvigil.nn.training import linear_decay
from cloudvigil.preprocessing import Windows

_THRESHOLDS = (0.5, 0.8)


@register("contrastive")
class ContrastiveDetector(JointDetector):
    """Learns the paper's loss on synthetic faults first, then on whatever faults are labelled.

    Labels may be missing for any rows, which are then presumed healthy.

    References
    ----------
    Cheng, "Enhancing Intelligent Anomaly Detection in Cloud Backend Systems through Contrastive
    Learning and Sensitivity Analysis", Journal of Computer Technology and Software 3(4), 2024.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.contrastive import ContrastiveDetector
    >>> cpu = np.random.default_rng(0).normal(50, 5, size=(400, 1))
    >>> model = ContrastiveDetector(window=16, epochs=2, batch_size=32).fit(cpu[:300])
    >>> cpu[380:] += 40
    >>> model.score(cpu[300:]).flagged[[70, 99]].tolist()
    [False, True]
    """

    needs_labels: ClassVar[bool] = False

    encoder: EncoderName = "per-metric"
    self_supervised: bool = True
    """Without this there are no augmentations or synthetic faults, so a fault must be labelled."""
    pretraining: float = Field(default=0.25, ge=0, lt=1)
    """The first share of the steps, in which all faults are synthetic."""
    contamination: float = Field(default=0.05, ge=0, le=0.5)
    """This share of the unlabelled windows, the most unusual, is not learnt as healthy."""
    epochs: int = Field(default=8, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0)
    """The size of Adam's steps. It falls to zero over the second half of the training."""
    validation_share: float = Field(default=0.0, ge=0, le=0.5)
    """The share of each class's episodes that is held out. It is 0 by default: with few incidents,
    holding some out costs more than it tells."""

    def _check_classes(self, codes: Ints) -> None:
        unlabelled = codes == UNLABELLED
        if not (self.self_supervised and unlabelled.any()):
            super()._check_classes(np.where(unlabelled, HEALTHY, codes))

    def _batches(self, windows: Windows, codes: Ints, rng: np.random.Generator) -> Batches:
        codes = presume_healthy(windows, codes, self.contamination)
        if not self.self_supervised:
            return super()._batches(windows, codes, rng)
        pretraining_steps = round(self.pretraining * self.epochs * self.epoch_steps)
        return self_supervised_batches(windows, codes, self.batch_size, pretraining_steps, rng)

    def _calibrate(self, batch: Batch, labels: Labels) -> None:
        # Unlabelled faults would push a quantile of the training scores up among the faults.
        if self._threshold is not None and not self._history.validation:
            self._threshold = float(np.clip(self._threshold, *_THRESHOLDS))

    def _scheduler(self, optimiser: Optimizer) -> LRScheduler:
        updates = self.epochs * self.epoch_steps
        return linear_decay(optimiser, updates, decay=updates / 2)
