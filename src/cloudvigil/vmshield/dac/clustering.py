"""Density-Aware Clustering (DAC): core points, refined centroids and scores (Eq 32-46)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import InputError, NotFittedError
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.saving.registry import register
from cloudvigil.core.settings import Settings
from cloudvigil.vmshield.dac import density
from cloudvigil.vmshield.dac.density import OUTLIER
from cloudvigil.vmshield.numerics import finite_array


def sparsity(log_assignments: Tensor, printed: bool = False) -> Tensor:
    """Eq 39 as the mean entropy. With the printed sign, minimising it flattens assignments."""
    entropy = -(log_assignments.exp() * log_assignments).sum(1).mean()
    return -entropy if printed else entropy


def inconsistency(log_assignments: Tensor, log_following: Tensor) -> Tensor:
    """Eq 40: the mean divergence of each window's assignment from that of the next."""
    return (log_assignments.exp() * (log_assignments - log_following)).sum(1).mean()


class RefinementSettings(Settings):
    """Eq 39-43: moving the centroids by gradient steps, with the points held still."""

    steps: int = Field(default=50, ge=0, le=100_000)
    """Eq 43: the gradient steps that move the centroids."""
    step_size: float = Field(default=0.01, gt=0)
    """Eq 43's eta_0, the size of the first step."""
    step_decay: float = Field(default=0.1, ge=0)
    """Eq 43's gamma, by which later steps shrink."""
    sparsity_weight: float = Field(default=0.1, ge=0)
    """Eq 41: the weight of the loss that sharpens assignments (Eq 39)."""
    consistency_weight: float = Field(default=0.1, ge=0)
    """Eq 41: the weight of the loss that keeps neighbouring windows together (Eq 40)."""
    printed_sparsity: bool = False
    """Eq 39 with the paper's sign."""

    def refine(
        self, centroids: Floats, points: Floats, following: Floats, temperature: float
    ) -> Floats:
        """Two or more centroids after `steps` steps. `following` is each point's next window."""
        centres = torch.tensor(centroids, requires_grad=True)
        now, then = torch.tensor(points), torch.tensor(following)
        for step in range(self.steps):
            (gradient,) = torch.autograd.grad(self.loss(centres, now, then, temperature), centres)
            centres.data -= self.step_size / (1 + self.step_decay * step) * gradient  # Eq 43
        return centres.detach().numpy()

    def loss(self, centres: Tensor, now: Tensor, then: Tensor, temperature: float) -> Tensor:
        """Eq 41, with soft assignments and a silhouette that has a gradient."""
        distances, later = (torch.cdist(points, centres).square() for points in (now, then))
        assigned, next_assigned = ((-d / temperature).log_softmax(1) for d in (distances, later))
        within = (assigned.exp() * distances).sum(1)
        between = distances.topk(2, largest=False).values[:, 1]
        silhouette = (between - within) / torch.maximum(within, between).clamp_min(1e-12)
        return (
            self.sparsity_weight * sparsity(assigned, self.printed_sparsity)
            + self.consistency_weight * inconsistency(assigned, next_assigned)
            - silhouette.mean()
        )


_LEAST_EPS = 1e-6
_MOST_REFINING_POINTS = 256


class ClusteringSettings(RefinementSettings):
    """The settings of `DensityClustering`, which `VMShield` takes as `dac`."""

    min_points: int = Field(default=10, ge=1)
    """Eq 34: the neighbours that make a core point, itself included."""
    eps: float | None = Field(default=None, gt=0)
    """Eq 33, a squared distance. By default it makes core points of `core_share` of all."""
    core_share: float = Field(default=0.95, gt=0, le=1)
    """The share of the points that are core points, if `eps` is not given."""
    margin: float = Field(default=0.2, ge=0)
    """Eq 38: a point joins a cluster within (1 + margin) eps of one of its core points."""
    least_share: float = Field(default=0.02, ge=0, le=1)
    """Eq 44: a cluster with a smaller share of the points is anomalous."""
    least_silhouette: float = Field(default=0.0, ge=-1, le=1)
    """Eq 44: a cluster whose mean silhouette is lower is anomalous."""
    samples: int = Field(default=2048, ge=1, le=100_000)
    """The core points are sought among this many; then every point is assigned and counted."""


@dataclass(frozen=True, eq=False)
class ClusterAssignment:
    """Where points fall."""

    cluster: Ints
    """-1 for an outlier."""
    anomalous: Bools
    """An outlier, or in an anomalous cluster."""
    distance: Floats
    """Eq 45: squared, to the nearest centroid of a normal cluster."""
    score: Floats
    """Eq 46: the distance as a share of its training range, clipped to it."""


@register("vmshield-clustering")
class DensityClustering(Model, ClusteringSettings):
    """Density-Aware Clustering: DBSCAN that can label new points, and score them (Eq 32-46).

    A point's score grows with its distance from the nearest centroid of a normal cluster.

    References
    ----------
    "Adaptive and scalable protection framework for virtual machines leveraging deep learning and
    dynamic defense", Scientific Reports, 2025. DOI 10.1038/s41598-025-26221-8.

    Examples
    --------
    >>> from cloudvigil.vmshield import DensityClustering
    >>> square = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> points = square + [[x + 10, y + 10] for x, y in square]
    >>> found = DensityClustering(eps=1.5, min_points=3).fit(points).assign([[10, 10], [5, 5]])
    >>> found.cluster, found.distance
    (array([ 1, -1]), array([ 0.5, 40.5]))
    """

    _cores: Floats | None = None
    _core_clusters: Ints
    _eps: float
    _shares: Floats
    _silhouettes: Floats
    _normal_centroids: Floats
    _range: tuple[float, float]

    @property
    def clusters(self) -> pd.DataFrame:
        """Each cluster's share of the training points, mean silhouette and verdict (Eq 44)."""
        self._fitted_cores()
        columns = {"share": self._shares, "silhouette": self._silhouettes}
        return pd.DataFrame(columns | {"anomalous": self._anomalous()}).rename_axis("cluster")

    def fit(self, points: Any, follows: Bools | None = None) -> Self:
        """Find the clusters, and which of them are normal.

        Parameters
        ----------
        points : array-like
            Points by features, such as latent vectors.
        follows : numpy.ndarray of bool, optional
            Marks the points that are one time step after the point above, for Eq 40.
        """
        points = finite_array("points", points, 2)
        follows = np.zeros(len(points), bool) if follows is None else np.asarray(follows, bool)
        if not len(points) or follows.shape != (len(points),):
            raise InputError("clustering needs some points, and `follows` an entry for each")
        rng = np.random.default_rng(self.seed)
        sample = rng.permutation(len(points))[: self.samples]
        self._find_cores(points[sample])
        self._refine(points, sample[:_MOST_REFINING_POINTS], follows)

        clusters = self._cluster_of(points)
        members, clusters = points[clusters != OUTLIER], clusters[clusters != OUTLIER]
        sizes = np.bincount(clusters)
        self._shares, self._silhouettes = sizes / len(points), np.full(len(sizes), np.nan)
        if len(sizes) > 1:
            self._silhouettes = (
                np.bincount(clusters, density.silhouettes(members, clusters)) / sizes
            )
        normal = density.centroids(members, clusters)[~self._anomalous()]
        self._normal_centroids = normal if len(normal) else points.mean(axis=0, keepdims=True)
        distances = density.nearest(points, self._normal_centroids)[1]
        self._range = float(distances.min()), float(distances.max())
        return self

    def assign(self, points: Any) -> ClusterAssignment:
        """Give each point its cluster and its anomaly score.

        Parameters
        ----------
        points : array-like
            Points by features.

        Returns
        -------
        ClusterAssignment
            For each point its `cluster` (-1 for an outlier), whether it is `anomalous` (Eq 44), its
            squared `distance` (Eq 45) and its `score` from 0 to 1 (Eq 46).
        """
        points = finite_array("points", points, 2, self._fitted_cores().shape[1:])
        cluster = self._cluster_of(points)
        distance = density.nearest(points, self._normal_centroids)[1]
        low, high = self._range
        score = np.clip((distance - low) / max(high - low, _LEAST_EPS), 0, 1)
        return ClusterAssignment(
            cluster, np.append(self._anomalous(), True)[cluster], distance, score
        )

    def _find_cores(self, sample: Floats) -> None:
        reach = density.neighbour_distances(sample, self.min_points)
        usual = np.quantile(reach, self.core_share, method="higher")
        # Rounded points lie at few distinct distances; eps must not sit exactly on one.
        self._eps = self.eps or (1.0001 * float(usual) + _LEAST_EPS if usual < np.inf else 1.0)
        self._cores = np.unique(sample[reach < self._eps], axis=0)
        self._core_clusters = density.connect(self._cores, self._eps)

    def _refine(self, points: Floats, chosen: Ints, follows: Bools) -> None:
        """Move the centroids, then give each core point to the nearest."""
        cores = self._fitted_cores()
        if self.steps and self._core_clusters.any():
            following = chosen + np.append(follows[1:], False)[chosen]
            centres = density.centroids(cores, self._core_clusters)
            centres = self.refine(centres, points[chosen], points[following], self._eps)
            nearest = density.nearest(cores, centres)[0]
            self._core_clusters = np.unique(nearest, return_inverse=True)[1]

    def _cluster_of(self, points: Floats) -> Ints:
        if not len(cores := self._fitted_cores()):
            return np.full(len(points), OUTLIER)
        core, distance = density.nearest(points, cores)
        joins = distance < (1 + self.margin) * self._eps  # Eq 38
        return np.where(joins, self._core_clusters[core], OUTLIER)

    def _anomalous(self) -> Bools:
        return (self._shares < self.least_share) | (self._silhouettes < self.least_silhouette)

    def _fitted_cores(self) -> Floats:
        if self._cores is None:
            raise NotFittedError("this DensityClustering is not fitted; call fit first")
        return self._cores
