"""VUS-PR in TSB-AD's variant, from cumulative counts per threshold."""

import math
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.metrics.events import runs
from cloudvigil.metrics.pointwise import with_scores


def vus_pr(truth: Any, scores: Any, buffer: int = 100, thresholds: int = 250) -> float:
    """Average precision of one series, averaged over tolerance widths from 0 to `buffer` rows.

    At width w, a flagged row within w / 2 of an incident earns partial credit, and recall is
    multiplied by the share of incident zones that have a flag at all.
    """
    truth, scores = with_scores(truth, scores)
    if not truth.any():
        return math.nan
    ranks = np.linspace(0, len(scores) - 1, thresholds).astype(int)
    cuts = np.sort(scores)[::-1][ranks]
    level = np.searchsorted(-cuts, -scores)  # the first threshold that flags each row

    widths = np.arange(buffer + 1)
    credit = _credit_near_incidents(truth, level, widths, thresholds)
    hits = _flagged(level[truth], thresholds) + credit
    recall = np.minimum(hits / (truth.sum() + credit / 2), 1)
    recall *= _zones_found(truth, level, buffer // 2, thresholds)[widths // 2]
    precision = hits / _flagged(level, thresholds)
    return float((np.diff(recall, prepend=0) * precision).sum(axis=1).mean())


def _flagged(level: Ints, thresholds: int, weights: Floats | None = None) -> Floats:
    """How many of these rows each threshold flags."""
    return np.bincount(level, weights, thresholds).cumsum(dtype=float)


def _credit_near_incidents(truth: Bools, level: Ints, widths: Ints, thresholds: int) -> Floats:
    """By width and threshold, the credit that flagged normal rows earn."""
    starts, stops = runs(truth)
    far = np.full(2, len(truth) + widths[-1])
    starts, lasts = np.append(starts, 2 * far), np.append(-far, stops - 1)
    rows = np.flatnonzero(~truth)
    following = np.searchsorted(starts, rows)
    before, after = rows - lasts[following + 1], starts[following] - rows
    near = np.minimum(before, after) <= widths[-1] // 2
    rows, following, before, after = rows[near], following[near], before[near], after[near]
    around = [before, after, rows - lasts[following], starts[following + 1] - rows]
    nearest, second = np.sort(around, axis=0)[:2]

    credit = np.zeros((len(widths), thresholds))
    for width in widths[2:]:
        partial = np.sqrt(1 - np.minimum(nearest / width, 1)) * (nearest <= width // 2)
        # Each incident in reach gives over 0.7 and the sum is capped, so two give exactly 1.
        earned = np.where(second <= width // 2, 1, partial)
        credit[width] = _flagged(level[rows], thresholds, earned)
    return credit


def _zones_found(truth: Bools, level: Ints, widest: int, thresholds: int) -> Floats:
    """By reach and threshold, the share of zones (widened incidents, merged) that have a flag."""
    starts, stops = runs(truth)
    earliest = np.minimum.reduceat(np.where(truth, level, thresholds), starts)
    found = np.empty((widest + 1, thresholds))
    for reach in range(widest + 1):
        edges = np.clip([starts - reach, stops - 1 + reach], 0, len(level) - 1)
        earliest = np.minimum(earliest, level[edges].min(axis=0))
        zones = np.flatnonzero(np.append(True, stops[:-1] - 1 + reach < starts[1:] - reach))
        found[reach] = _flagged(np.minimum.reduceat(earliest, zones), thresholds) / len(zones)
    return found
