"""One N x N self-organising map, trained a sample at a time (Eq 2-6) and read by Eq 10."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.storage import storable
from cloudvigil.preprocessing import Scaler
from cloudvigil.som import kernels
from cloudvigil.som.schedule import REACH, Schedule


@storable("som")
@dataclass(eq=False)
class SelfOrganisingMap:
    """A map of scaled samples. Neurons are numbered row by row."""

    weights: Floats
    """Neurons by metrics."""
    schedule: Schedule
    active: Bools
    """The neurons that Eq 10 considers."""
    last_move: Floats
    """The length of each neuron's latest change, for Eq 6; NaN if it never moved."""
    steps: int = 0

    def __post_init__(self) -> None:
        # The kernels check no bounds, and these arrays may have come from a file.
        if not self.size**2 == len(self.weights) == len(self.active) == len(self.last_move):
            raise InputError(f"{len(self.weights)} neurons do not make a square map")

    @classmethod
    def from_weights(cls, weights: Floats, schedule: Schedule) -> Self:
        """An untrained map that starts from these N x N rows of weights."""
        neurons = len(weights)
        return cls(
            np.array(weights, float, order="C"),
            schedule,
            np.ones(neurons, bool),
            np.full(neurons, np.nan),
        )

    @property
    def size(self) -> int:
        """N, the neurons along one side."""
        return math.isqrt(len(self.weights))

    def fit(self, samples: Floats, steps: int, epsilon: float, rng: np.random.Generator) -> Self:
        """Train on reshuffled samples for `steps` updates, or until Eq 6 holds after ordering."""
        passes = [rng.permutation(len(samples)) for _ in range(math.ceil(steps / len(samples)))]
        return self._train(samples, np.concatenate(passes)[:steps], epsilon, least_alpha=0)

    def update(self, samples: Floats, least_alpha: float = 0) -> Self:
        """Go on training with each sample once, in the order given."""
        return self._train(samples, np.arange(len(samples)), 0, least_alpha)

    def nearest(self, samples: Floats, scaler: Scaler | None = None) -> tuple[Ints, Floats]:
        """Eq 10: each sample's closest active neuron and its distance, after `scaler` if given."""
        metrics = self.weights.shape[1]
        scaler = scaler or Scaler(np.zeros(metrics), np.ones(metrics))
        active = np.flatnonzero(self.active)
        winners, distances = kernels.nearest(
            self.weights[active], self._checked(samples), scaler.offset, scaler.scale
        )
        return active[winners], distances

    def wins(self, samples: Floats) -> Ints:
        """How many of the samples each neuron wins."""
        return np.bincount(self.nearest(samples)[0], minlength=len(self.weights))

    def busy(self, samples: Floats) -> Bools:
        """Neurons whose 3 x 3 patch wins at least half the average share of the samples."""
        from scipy.ndimage import uniform_filter

        wins = self.wins(samples).reshape(self.size, self.size).astype(float)
        patches = uniform_filter(wins, 3, mode="constant").ravel()
        return patches >= patches.mean() / 2

    def _train(self, samples: Floats, order: Ints, epsilon: float, least_alpha: float) -> Self:
        t = self.steps + 1 + np.arange(len(order))
        self.steps += kernels.train(
            self.weights,
            self.last_move,
            self._checked(samples),
            order,
            self.schedule.sigma(t),
            np.maximum(self.schedule.alpha(t), least_alpha),
            REACH,
            self.schedule.ordering_steps - self.steps,
            float(epsilon),
        )
        return self

    def _checked(self, samples: Floats) -> Floats:
        """Samples in the one form that the kernels are compiled for; they check no bounds."""
        checked = np.ascontiguousarray(samples, dtype=float).view()
        if checked.shape[1:] != self.weights.shape[1:]:
            raise InputError(f"expected rows of {self.weights.shape[1]}, got shape {checked.shape}")
        checked.flags.writeable = False
        return checked
