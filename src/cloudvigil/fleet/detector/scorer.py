"""The learned scorer: a small network that is monotone in every feature of the evidence."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np
import safetensors.numpy

from cloudvigil.core.arrays import Floats
from cloudvigil.core.saving.storage import storable


@storable("fleet-scorer")
@dataclass(frozen=True, eq=False)
class MonotoneScorer:
    """`logit = h[0] + tanh(h[1:]) @ outputs`, where `h = features @ weights + biases`.

    No weight or output is negative, so more evidence never lowers the logit. The first unit is
    linear, so it goes on rising beyond all that training saw.
    """

    weights: Floats
    biases: Floats
    outputs: Floats

    @classmethod
    @cache
    def shipped(cls) -> Self:
        """The one that `scripts/scorer/train.py` made. docs/fleet-detector.md has its card."""
        return cls(
            **safetensors.numpy.load((files(__package__) / "scorer.safetensors").read_bytes())
        )

    def logits(self, features: Floats) -> Floats:
        """One for each row of `features`."""
        # Summed in double precision and then rounded, a logit does not depend on the other rows.
        hidden = (features.astype(float) @ self.weights + self.biases).astype(np.float32)
        bounded = np.tanh(hidden)[:, 1:].astype(float) @ self.outputs
        return hidden[:, 0] + bounded.astype(np.float32)
