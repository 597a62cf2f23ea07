"""Detection domains: groups of VMs that run alike, found by k-medoids."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.storage import storable
from cloudvigil.preprocessing import Scaler

MOST_AUTOMATIC_DOMAINS = 8
LEAST_SILHOUETTE = 0.25
# PAM needs all pairwise distances, so a larger fleet has its medoids chosen from a sample.
MOST_CANDIDATES = 1000

DomainCount = Literal["auto", "per-vm"] | int


@storable("som-domains")
@dataclass(frozen=True, eq=False)
class Domains:
    """Medoids in the space of VM profiles: the mean and deviation of each scaled metric."""

    scaler: Scaler
    medoids: Floats

    @classmethod
    def find(
        cls, samples: Floats, vms: Ints, count: DomainCount, rng: np.random.Generator
    ) -> tuple[Self, Ints]:
        """The domains of the VMs numbered 0, 1, ... in `vms`, and the domain of each."""
        scaler = Scaler.fit(samples, "min-max")
        profiles = profile(moments(scaler.transform(samples), vms, vms.max() + 1))
        if count == "per-vm":
            return cls(scaler, profiles), np.arange(len(profiles))

        distinct = np.unique(profiles, axis=0)
        candidates = distinct[np.sort(rng.permutation(len(distinct))[:MOST_CANDIDATES])]
        distances = _distances(candidates, candidates)
        if count != "auto" and count > len(candidates):
            raise InputError(f"cannot make {count} domains of {len(candidates)} distinct VMs")
        medoids = _best_medoids(distances) if count == "auto" else k_medoids(distances, count)
        domains = cls(scaler, candidates[medoids])
        return domains, domains.nearest(profiles)

    def nearest(self, profiles: Floats) -> Ints:
        """The domain of each profile."""
        return _distances(profiles, self.medoids).argmin(axis=1)


def moments(scaled: Floats, vms: Ints, count: int) -> Floats:
    """Per VM and metric: the number of samples, their sum and their sum of squares."""
    sums = [
        [np.bincount(vms, power, count) for power in (None, column, column**2)]
        for column in scaled.T
    ]
    return np.transpose(sums, (2, 1, 0))


def profile(sums: Floats) -> Floats:
    """Each VM's means and deviations, from its `moments`."""
    mean, mean_square = sums[:, 1] / sums[:, 0], sums[:, 2] / sums[:, 0]
    return np.hstack([mean, np.sqrt(np.maximum(mean_square - mean**2, 0))])


def k_medoids(distances: Floats, k: int) -> Ints:
    """Choose the k points to which all points are nearest in total, by PAM.

    It builds the medoids greedily, then makes the best swap for as long as one helps.

    Parameters
    ----------
    distances : numpy.ndarray
        The distance between every two points.
    k : int
        The number of medoids.

    Returns
    -------
    numpy.ndarray
        The medoids' numbers, in order.

    References
    ----------
    Kaufman and Rousseeuw, "Finding Groups in Data", Wiley, 1990, chapter 2.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.som import k_medoids
    >>> load = np.array([1.0, 2, 3, 80, 85, 90])
    >>> load[k_medoids(np.abs(load - load[:, None]), k=2)]
    array([ 2., 85.])
    """

    def costs_with(others: list[int]) -> Floats:
        """The total distance to the nearest medoid, for each point joining `others`."""
        served = distances[:, others].min(axis=1, initial=np.inf)
        costs = np.minimum(distances, served[:, None]).sum(axis=0)
        costs[others] = np.inf
        return costs

    medoids: list[int] = []
    for _ in range(k):
        medoids.append(int(costs_with(medoids).argmin()))
    while True:
        swaps = np.array([costs_with(medoids[:i] + medoids[i + 1 :]) for i in range(k)])
        leaving, joining = np.unravel_index(swaps.argmin(), swaps.shape)
        if swaps.min() >= swaps[0, medoids[0]] * (1 - 1e-12):
            return np.sort(medoids)
        medoids[leaving] = int(joining)


def _best_medoids(distances: Floats) -> Ints:
    """The medoids with the best silhouette, or a single one if no grouping is clear."""
    best, best_silhouette = k_medoids(distances, 1), LEAST_SILHOUETTE
    for k in range(2, min(MOST_AUTOMATIC_DOMAINS, len(distances) - 1) + 1):
        from sklearn.metrics import silhouette_score

        medoids = k_medoids(distances, k)
        groups = distances[:, medoids].argmin(axis=1)
        silhouette = silhouette_score(distances, groups, metric="precomputed")
        if silhouette > best_silhouette:
            best, best_silhouette = medoids, silhouette
    return best


def _distances(points: Floats, others: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return cdist(points, others)
