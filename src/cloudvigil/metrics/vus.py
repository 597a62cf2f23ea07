"""Volumes under the PR and ROC surfaces in TSB-AD's variant, from counts per threshold."""

import math
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.metrics.events import runs
from cloudvigil.metrics.pointwise import with_scores


def vus_pr(truth: Any, scores: Any, buffer: int = 100, thresholds: int = 250) -> float:
    """Compute average precision, averaged over tolerance widths from 0 to `buffer` rows.

    At width w, a flagged row within w / 2 of an incident earns partial credit, and recall is
    multiplied by the share of incident zones that have a flag at all. It is NaN without incidents.

    Parameters
    ----------
    truth : array-like
        One label per row of one series, written as for `fit`. Rows without a label are left out.
    scores : array-like
        One score per row, higher for worse. NaN ranks lowest.
    buffer : int
        The widest tolerance, in rows.
    thresholds : int
        How many thresholds are tried, evenly spaced among the ranked scores.

    References
    ----------
    Paparrizos, Boniol, Palpanas, Tsay, Elmore and Franklin, "Volume Under the Surface: A New
    Accuracy Evaluation Measure for Time-Series Anomaly Detection", PVLDB 15(11), 2022.

    Examples
    --------
    >>> from cloudvigil.metrics import vus_pr
    >>> round(vus_pr([0, 0, 1, 1, 0, 0], [0.1, 0.8, 0.9, 0.4, 0.2, 0.3], buffer=2), 3)
    0.869
    """
    truth, scores = with_scores(truth, scores)
    if not truth.any():
        return math.nan
    flagged, hits, _, recall = _surface(truth, scores, buffer, thresholds)
    return float((np.diff(recall, prepend=0) * hits / flagged).sum(axis=1).mean())


def vus_roc(truth: Any, scores: Any, buffer: int = 100, thresholds: int = 250) -> float:
    """Compute the area under the ROC curve, averaged over tolerance widths from 0 to `buffer` rows.

    Credit is given as in `vus_pr`. It is NaN unless both classes are present.

    Parameters
    ----------
    truth : array-like
        One label per row of one series, written as for `fit`. Rows without a label are left out.
    scores : array-like
        One score per row, higher for worse. NaN ranks lowest.
    buffer : int
        The widest tolerance, in rows.
    thresholds : int
        How many thresholds are tried, evenly spaced among the ranked scores.

    References
    ----------
    Paparrizos, Boniol, Palpanas, Tsay, Elmore and Franklin, "Volume Under the Surface: A New
    Accuracy Evaluation Measure for Time-Series Anomaly Detection", PVLDB 15(11), 2022.

    Examples
    --------
    >>> from cloudvigil.metrics import vus_roc
    >>> round(vus_roc([0, 0, 1, 1, 0, 0], [0.1, 0.8, 0.9, 0.4, 0.2, 0.3], buffer=2), 3)
    0.906
    """
    truth, scores = with_scores(truth, scores)
    if truth.all() or not truth.any():
        return math.nan
    flagged, hits, positives, recall = _surface(truth, scores, buffer, thresholds)
    false_alarm_rate = (flagged - hits) / (len(truth) - positives)
    curves = np.pad([recall, false_alarm_rate], [(0, 0), (0, 0), (1, 1)], constant_values=(0, 1))
    return float(np.trapezoid(*curves).mean())


def _surface(
    truth: Bools, scores: Floats, buffer: int, thresholds: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """The rows flagged by threshold; and the hits, positives and recall by width and threshold."""
    if buffer < 0 or thresholds < 2:
        raise InputError(
            "VUS needs a buffer of 0 or more and at least 2 thresholds, "
            f"not {buffer} and {thresholds}"
        )
    ranks = np.linspace(0, len(scores) - 1, thresholds).astype(int)
    cuts = np.sort(scores)[::-1][ranks]
    level = np.searchsorted(-cuts, -scores)  # the first threshold that flags each row

    widths = np.arange(buffer + 1)
    credit = _credit_near_incidents(truth, level, widths, thresholds)
    hits, positives = _flagged(level[truth], thresholds) + credit, truth.sum() + credit / 2
    recall = np.minimum(hits / positives, 1)
    recall *= _zones_found(truth, level, buffer // 2, thresholds)[widths // 2]
    return _flagged(level, thresholds), hits, positives, recall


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
