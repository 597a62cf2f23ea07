"""Distance to the training data (k-NN) or to a summary of it (k-means)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from cloudvigil.baselines.detectors import PooledDetector
from cloudvigil.core.arrays import Floats
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.storage import storable


@storable("reference-points")
@dataclass(frozen=True, eq=False)
class ReferencePoints:
    """Points to measure against. The search index is rebuilt on first use, never saved."""

    points: Floats

    def distance(self, samples: Floats, k: int = 1) -> Floats:
        """From each sample to its k-th nearest point."""
        return self._index.kneighbors(samples, min(k, len(self.points)))[0][:, -1]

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
