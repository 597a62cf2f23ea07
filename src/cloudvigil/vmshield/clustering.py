"""Density-Aware Clustering (DAC): Eq 32-46."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import InputError, NotFittedError
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.saving.registry import register
from cloudvigil.vmshield import density
from cloudvigil.vmshield.density import OUTLIER
from cloudvigil.vmshield.inputs import finite_array
from cloudvigil.vmshield.refinement import Refinement

_LEAST_EPS = 1e-6
_MOST_REFINING_POINTS = 256


class Clustering(Refinement):
    """The clustering's settings."""

    min_points: int = Field(default=10, ge=1)
    """Eq 34: the neighbours that make a core point, itself included."""
    eps: float | None = Field(default=None, gt=0)
    """Eq 33, a squared distance. By default it makes core points of `core_share` of all."""
    core_share: float = Field(default=0.95, gt=0, le=1)
    margin: float = Field(default=0.2, ge=0)
    """Eq 38: a point joins a cluster within (1 + margin) eps of one of its core points."""
    least_share: float = Field(default=0.02, ge=0, le=1)
    """Eq 44: a smaller cluster is anomalous."""
    least_silhouette: float = Field(default=0.0, ge=-1, le=1)
    """Eq 44: so is one whose mean silhouette is lower."""
    samples: int = Field(default=2048, ge=1, le=100_000)
    """The core points are sought among this many; then every point is assigned and counted."""


@dataclass(frozen=True, eq=False)
class Assignment:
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
class DensityClustering(Model, Clustering):
    """DBSCAN that can label new points, with the centroids of its normal clusters."""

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
        """Cluster rows of numbers. `follows` marks those that are one step after the row above."""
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

    def assign(self, points: Any) -> Assignment:
        """Each point's cluster and anomaly score."""
        points = finite_array("points", points, 2, self._fitted_cores().shape[1:])
        cluster = self._cluster_of(points)
        distance = density.nearest(points, self._normal_centroids)[1]
        low, high = self._range
        score = np.clip((distance - low) / max(high - low, _LEAST_EPS), 0, 1)
        return Assignment(cluster, np.append(self._anomalous(), True)[cluster], distance, score)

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
