"""Distance to the training data (k-NN, LOF) or to a summary of it (k-means)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from cloudvigil.baselines.detectors import PooledDetector
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.storage import storable


@storable("reference-points")
@dataclass(frozen=True, eq=False)
class ReferencePoints:
    """Points to measure against. The search index is rebuilt on first use, never saved."""

    points: Floats

    def distance(self, samples: Floats, k: int = 1) -> Floats:
        """From each sample to its k-th nearest point."""
        return self.nearest(samples, k)[0][:, -1]

    def nearest(self, samples: Floats, k: int) -> tuple[Floats, Ints]:
        """The distances to each sample's k nearest points, nearest first, and their numbers."""
        return self._index.kneighbors(samples, min(k, len(self.points)))

    @cached_property
    def _index(self) -> NearestNeighbors:
        return NearestNeighbors().fit(self.points)


@register("k-nn")
class KNearest(PooledDetector):
    """The distance to the k-th nearest training sample.

    References
    ----------
    Ramaswamy, Rastogi and Shim, "Efficient Algorithms for Mining Outliers from Large Data Sets",
    SIGMOD 2000.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> healthy = np.random.default_rng(0).normal(50, 5, size=(500, 2))
    >>> model = cv.create("k-nn").fit(healthy)
    >>> model.score(np.array([[50.0, 50.0], [99.0, 99.0]])).flagged.tolist()
    [False, True]
    """

    k: int = Field(default=5, ge=1)
    """Which neighbour's distance is the score; 1 is the nearest."""

    _samples_seen: ReferencePoints

    def _learn(self, scaled: Floats) -> None:
        self._samples_seen = ReferencePoints(scaled)

    def _novelty(self, scaled: Floats) -> Floats:
        return self._samples_seen.distance(scaled, self.k)


@register("lof")
class LocalOutlierFactor(PooledDetector):
    """How much sparser the training data are around a sample than around its neighbours.

    A score near 1 is normal. Repeated training samples count once, as the paper suggests, since
    they would make a density infinite.

    References
    ----------
    Breunig, Kriegel, Ng and Sander, "LOF: Identifying Density-Based Local Outliers", SIGMOD 2000.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> healthy = np.random.default_rng(0).normal(50, 5, size=(500, 2))
    >>> model = cv.create("lof").fit(healthy)
    >>> model.score(np.array([[50.0, 50.0], [99.0, 99.0]])).flagged.tolist()
    [False, True]
    """

    k: int = Field(default=20, ge=1)
    """The neighbours that a density is taken from: the paper's MinPts."""

    _samples_seen: ReferencePoints
    _k_distances: Floats
    _densities: Floats

    def _learn(self, scaled: Floats) -> None:
        seen = self._samples_seen = ReferencePoints(np.unique(scaled, axis=0))
        distances, neighbours = seen.nearest(seen.points, self.k + 1)
        # A point's nearest is itself, which counts only if there is no other.
        first = min(1, len(seen.points) - 1)
        self._k_distances = distances[:, -1]
        self._densities = self._density(distances[:, first:], neighbours[:, first:])

    def _novelty(self, scaled: Floats) -> Floats:
        distances, neighbours = self._samples_seen.nearest(scaled, self.k)
        return self._densities[neighbours].mean(axis=1) / self._density(distances, neighbours)

    def _density(self, distances: Floats, neighbours: Ints) -> Floats:
        """The local reachability density."""
        return 1 / (np.maximum(distances, self._k_distances[neighbours]).mean(axis=1) + 1e-10)


@register("k-means")
class KMeansDistance(PooledDetector):
    """The distance to the nearest k-means centre: the SOM paper's "k-M".

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> healthy = np.random.default_rng(0).normal(50, 5, size=(500, 2))
    >>> model = cv.create("k-means").fit(healthy)
    >>> model.score(np.array([[50.0, 50.0], [99.0, 99.0]])).flagged.tolist()
    [False, True]
    """

    centres: int = Field(default=8, ge=1)
    """The number of clusters."""

    _centres: ReferencePoints

    def _learn(self, scaled: Floats) -> None:
        # Identical samples project to one number; k-means cannot place more centres than that.
        distinct = len(np.unique(scaled @ np.random.default_rng(0).random(scaled.shape[1])))
        clustering = KMeans(min(self.centres, distinct), random_state=self.seed).fit(scaled)
        self._centres = ReferencePoints(clustering.cluster_centers_)

    def _novelty(self, scaled: Floats) -> Floats:
        return self._centres.distance(scaled)
