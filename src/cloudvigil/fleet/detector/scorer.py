"""The learned scorer: a small network that is monotone in every feature of the evidence."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np
import safetensors.numpy

from cloudvigil.core.arrays import Bools, Floats
from cloudvigil.core.saving.storage import storable
from cloudvigil.evidence.state import kernel

_PRIOR = 10.0
"""How firmly the weights hold against marks, where one marked incident weighs 1."""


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
        hidden = _affine(features, np.ascontiguousarray(self.weights.T), self.biases)
        return hidden[:, 0] + np.einsum("ij,j->i", np.tanh(hidden)[:, 1:], self.outputs)

    def taught(self, features: Floats, real: Bools, weights: Floats) -> Self:
        """This scorer, its linear unit moved towards rows marked `real` or not.

        The logistic loss is weighed against the distance from today's weights, so a few marks
        adjust the scorer and cannot undo it. The weights stay at or above zero, and the mean logit
        of the healthy rows stays where it is.
        """
        from scipy.optimize import minimize
        from scipy.special import expit

        mean = np.average(features[~real], axis=0, weights=weights[~real])
        before, centred = self.logits(features), (features - mean).astype(float)

        def loss(change: Floats) -> tuple[float, Floats]:
            logits, step = before + centred @ change[1:] + change[0], change[1:]
            errors = weights * (expit(logits) - real)
            cost = weights @ (np.logaddexp(0, logits) - real * logits) + _PRIOR * step @ step / 2
            return cost, np.append(errors.sum(), errors @ centred + _PRIOR * step)

        bounds = [(None, None), *((-weight, None) for weight in self.weights[:, 0].tolist())]
        change = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x[1:]
        new_weights, biases = self.weights.copy(), self.biases.copy()
        new_weights[:, 0] = np.maximum(new_weights[:, 0] + change, 0)
        biases[0] -= mean @ change
        return replace(self, weights=new_weights, biases=biases)


@kernel
def _affine(features: Floats, weights: Floats, biases: Floats) -> Floats:
    """A library's product rounds differently from one batch size to another, and this does not."""
    found = np.empty((len(features), len(biases)), np.float32)
    for t in range(len(features)):
        for unit in range(len(biases)):
            total = biases[unit]
            for feature in range(features.shape[1]):
                total += features[t, feature] * weights[unit, feature]
            found[t, unit] = total
    return found
