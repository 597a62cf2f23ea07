"""How well a batch went (Eq 10-13)."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.saving.storage import storable

LossReward = Literal["bounded", "printed"]


def compression(windows: Floats) -> Floats:
    """Eq 12 for each standardised window: 1 when idle, 0 when busy. No action changes it."""
    return 0.5 - np.clip(windows, -3, 3).mean(axis=(1, 2)) / 6


@storable("dqn-reading")
@dataclass(frozen=True)
class Reading:
    """One batch's accuracy (Eq 10), cross-entropy and compression."""

    accuracy: float
    loss: float
    compression: float

    @classmethod
    def of(cls, probabilities: Floats, codes: Ints, compressions: Floats) -> Self:
        """From each window's class probabilities, label and compression."""
        likelihoods = np.maximum(probabilities[np.arange(len(codes)), codes], 1e-12)
        accuracy = (probabilities.argmax(axis=1) == codes).mean()
        return cls(float(accuracy), float(-np.log(likelihoods).mean()), float(compressions.mean()))

    def reward(self, form: LossReward = "bounded") -> float:
        """Eq 13. As printed, Eq 11 rewards a larger loss, and has no lower bound."""
        for_loss = 1 / (1 + self.loss) if form == "bounded" else 1 - 1 / max(self.loss, 1e-3)
        return 4 * self.accuracy + 3 * for_loss + 3 * self.compression
