"""How the neighbourhood and the learning rate shrink: ordering, then convergence (Eq 7-9)."""

import math
from dataclasses import dataclass

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.saving.storage import storable

MU = 0.05
"""A neuron whose Gaussian factor is below this is left alone."""
REACH = math.sqrt(2 * math.log(1 / MU))
"""The grid distance, in sigmas, at which the factor falls to `MU`."""
FINAL_SIGMA = 0.5
"""Reaches the winner's four direct neighbours and no others."""
ORDERED_ALPHA = 0.2
"""The share of the first learning rate that is left when ordering ends."""


@storable("som-schedule")
@dataclass(frozen=True)
class Schedule:
    """Sigma and alpha at each step t, counted from 1."""

    radius: float = 6.5
    """R0, the grid distance that the first neighbourhood reaches."""
    first_alpha: float = 1.0
    ordering_steps: int = 1000

    def sigma(self, t: Ints) -> Floats:
        """Eq 7 gives the first width. Eq 8: it falls during ordering and is constant after."""
        first = max(self.radius / REACH, FINAL_SIGMA)
        return first * (FINAL_SIGMA / first) ** self._ordered(t)

    def alpha(self, t: Ints) -> Floats:
        """Eq 9: high during ordering, then falling as 1 / t."""
        converging = np.minimum(1, self.ordering_steps / t)
        return self.first_alpha * ORDERED_ALPHA ** self._ordered(t) * converging

    def _ordered(self, t: Ints) -> Floats:
        return np.minimum((t - 1) / max(self.ordering_steps - 1, 1), 1)
