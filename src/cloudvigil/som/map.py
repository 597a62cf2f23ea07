"""One N x N self-organising map: its training (Eq 2-6), schedules (Eq 7-9) and score (Eq 10)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.storage import storable
from cloudvigil.preprocessing import Scaler
from cloudvigil.som import kernels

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
    """How the neighbourhood and the learning rate shrink: an ordering stage, then convergence.

    Steps t are counted from 1. The paper's text fixes only that both fall, so the shapes of Eq 8-9
    are ours.

    Attributes
    ----------
    radius : float
        R0 of Eq 7, the grid distance that the first neighbourhood reaches.
    first_alpha : float
        The first learning-rate factor, alpha(1).
    ordering_steps : int
        The length of the ordering stage.

    References
    ----------
    Liu, Chen, Zhou and Wu, "An Anomaly Detection Algorithm of Cloud Platform Based on
    Self-Organizing Maps", Mathematical Problems in Engineering, 2016. DOI 10.1155/2016/3570305.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.som import Schedule
    >>> t = np.array([1, 1000, 2000])
    >>> Schedule().sigma(t).round(2), Schedule().alpha(t)
    (array([2.66, 0.5 , 0.5 ]), array([1. , 0.2, 0.1]))
    """

    radius: float = 6.5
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


@storable("som")
@dataclass(eq=False)
class SelfOrganisingMap:
    """A square grid of neurons that learns where scaled samples usually lie.

    Each sample draws its nearest neuron (Eq 2) and that neuron's neighbours on the grid (Eq 3-4)
    towards itself (Eq 5). Start one with `from_weights`. Neurons are numbered row by row.

    Attributes
    ----------
    weights : numpy.ndarray
        Neurons by metrics.
    schedule : Schedule
        The neighbourhood and the learning rate at each step.
    active : numpy.ndarray of bool
        The neurons that Eq 10 considers.
    last_move : numpy.ndarray
        The length of each neuron's latest change, for Eq 6, or NaN if it never moved.
    steps : int
        The updates made so far.

    References
    ----------
    Liu, Chen, Zhou and Wu, "An Anomaly Detection Algorithm of Cloud Platform Based on
    Self-Organizing Maps", Mathematical Problems in Engineering, 2016. DOI 10.1155/2016/3570305.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.som import Schedule, SelfOrganisingMap
    >>> som = SelfOrganisingMap.from_weights([[0, 0], [0, 1], [1, 0], [1, 1]], Schedule())
    >>> som.nearest(np.array([[0.0, 0.75], [4.0, 5.0]]))
    (array([1, 3]), array([0.25, 5.  ]))
    """

    weights: Floats
    schedule: Schedule
    active: Bools
    last_move: Floats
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
        """Train on reshuffled samples, one at a time.

        Parameters
        ----------
        samples : numpy.ndarray
            Scaled rows by metrics.
        steps : int
            The most updates to make.
        epsilon : float
            After ordering, training stops once the neurons' mean latest move is below this (Eq 6).
        rng : numpy.random.Generator
            Shuffles the samples.
        """
        passes = [rng.permutation(len(samples)) for _ in range(math.ceil(steps / len(samples)))]
        return self._train(samples, np.concatenate(passes)[:steps], epsilon, least_alpha=0)

    def update(self, samples: Floats, least_alpha: float = 0) -> Self:
        """Go on training with each sample once, in the order given.

        Parameters
        ----------
        samples : numpy.ndarray
            Scaled rows by metrics.
        least_alpha : float
            A floor under the schedule's learning-rate factor.
        """
        return self._train(samples, np.arange(len(samples)), 0, least_alpha)

    def nearest(self, samples: Floats, scaler: Scaler | None = None) -> tuple[Ints, Floats]:
        """Find each sample's closest active neuron (Eq 10).

        Parameters
        ----------
        samples : numpy.ndarray
            Rows by metrics.
        scaler : Scaler, optional
            Scales the samples on the way, which saves a copy of them.

        Returns
        -------
        winners, distances : numpy.ndarray
            The neuron's number, and the Euclidean distance to it.
        """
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

    def u_matrix(self) -> Floats:
        """The N x N mean distances from each neuron's weights to those of its direct neighbours.

        Low values are clusters of alike states, and ridges are the borders between them.
        """
        grid = self.weights.reshape(self.size, self.size, -1)
        padded = np.pad(grid, [(1, 1), (1, 1), (0, 0)], constant_values=np.nan)
        neighbours = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
        return np.nanmean(np.linalg.norm(neighbours - grid, axis=-1), axis=0)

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
