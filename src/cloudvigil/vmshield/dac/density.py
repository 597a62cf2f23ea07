"""Eq 32-37: squared distances, DBSCAN and silhouettes, a block of rows at a time."""

from collections.abc import Iterator

import numpy as np

from cloudvigil.core.arrays import Floats, Ints

OUTLIER = -1

_BLOCK_CELLS = 1 << 17  # a megabyte, which stays in the processor's cache


def distance_blocks(points: Floats, others: Floats) -> Iterator[Floats]:
    """Eq 32: squared distances to `others`, for one block of `points` after another."""
    # |p|^2 - 2 p.o + |o|^2, as one product.
    right = np.vstack([-2 * others.T, np.ones(len(others)), np.square(others).sum(axis=1)])
    rows = _BLOCK_CELLS // max(len(others), 1) + 1
    for start in range(0, max(len(points), 1), rows):
        block = points[start : start + rows]
        yield np.column_stack([block, np.square(block).sum(axis=1), np.ones(len(block))]) @ right


def nearest(points: Floats, others: Floats) -> tuple[Ints, Floats]:
    """Each point's nearest among one or more `others`, and the squared distance to it."""
    found = []
    for block in distance_blocks(points, others):
        index = block.argmin(axis=1)
        found.append((index, block[np.arange(len(block)), index]))
    indices, distances = map(np.concatenate, zip(*found, strict=True))
    return indices, np.maximum(distances, 0)


def neighbour_distances(points: Floats, count: int) -> Floats:
    """The squared distance within which each point has `count` points, itself included."""
    if len(points) < count:
        return np.full(len(points), np.inf)
    blocks = distance_blocks(points, points)
    return np.concatenate([np.partition(b, count - 1)[:, count - 1].copy() for b in blocks])


def connect(cores: Floats, eps: float) -> Ints:
    """Eq 35: number the groups of core points that steps shorter than `eps` join."""
    clusters = np.full(len(cores), OUTLIER)
    while (waiting := np.flatnonzero(clusters == OUTLIER)).size:
        cluster, frontier, waiting = clusters.max() + 1, waiting[:1], waiting[1:]
        while frontier.size:
            clusters[frontier] = cluster
            reached = nearest(cores[waiting], cores[frontier])[1] < eps
            frontier, waiting = waiting[reached], waiting[~reached]
    return clusters


def centroids(points: Floats, clusters: Ints) -> Floats:
    """Eq 42, for clusters numbered from 0 with none empty."""
    totals = np.column_stack([np.bincount(clusters, column) for column in points.T])
    return totals / np.bincount(clusters)[:, None]


def silhouettes(points: Floats, clusters: Ints) -> Floats:
    """Eq 36, among two or more clusters.

    The mean squared distance to a cluster's members is that to its centroid plus their variance,
    so no pair of points is ever compared.
    """
    centres, sizes = centroids(points, clusters), np.bincount(clusters)
    to_own = np.square(points - centres[clusters]).sum(axis=1)
    variance = np.bincount(clusters, to_own) / sizes
    within = (to_own + variance[clusters]) * (sizes / np.maximum(sizes - 1, 1))[clusters]
    between = np.full(len(points), np.inf)
    for cluster, centre in enumerate(centres):
        mean = np.square(points - centre).sum(axis=1) + variance[cluster]
        between = np.where(clusters == cluster, between, np.minimum(between, mean))
    return (between - within) / np.maximum(np.maximum(between, within), np.finfo(float).tiny)
