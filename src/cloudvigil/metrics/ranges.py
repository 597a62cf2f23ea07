"""F1 scores that treat incidents and alerts as ranges of rows, and their best-threshold values.

Each is NaN for a series without incidents, and 0 if there are incidents but no alerts.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.metrics.events import runs
from cloudvigil.metrics.pointwise import with_flags, with_scores


def range_f1(truth: Any, flagged: Any, existence_weight: float = 0.2) -> float:
    """Compute the F1 of range-based precision and recall.

    An alert's precision is the share of it that lies in incidents, divided by the number of
    incidents that it touches. An incident's recall is measured likewise, and mixed with a reward
    for being found at all. Every position in a range counts equally.

    Parameters
    ----------
    truth : array-like
        One label per row of one series, written as for `fit`. Rows without a label are left out.
    flagged : array-like of bool
        The rows that the model calls abnormal. Each run of them is one alert.
    existence_weight : float
        The paper's alpha: the part of an incident's recall that any overlap earns.

    References
    ----------
    Tatbul, Lee, Zdonik, Alam and Gottschlich, "Precision and Recall for Time Series", NeurIPS,
    2018.

    Examples
    --------
    >>> from cloudvigil.metrics import range_f1
    >>> round(range_f1([0, 1, 1, 1, 1, 0], [0, 0, 0, 1, 1, 0]), 3)
    0.75
    """
    if not 0 <= existence_weight <= 1:
        raise InputError(f"existence_weight should be from 0 to 1, not {existence_weight}")
    truth, flagged = with_flags(truth, flagged)
    if not truth.any():
        return math.nan
    overlaps = runs(truth & flagged)
    if not len(overlaps[0]):
        return 0.0
    found, alerted = (_overlap_rewards(runs(mask), overlaps) for mask in (truth, flagged))
    recall = existence_weight * np.mean(found > 0) + (1 - existence_weight) * found.mean()
    return _f1(alerted.mean(), recall)


def point_adjusted_f1(truth: Any, flagged: Any, k: float = 20) -> float:
    """Compute the F1 of rows after PA%K, which credits a whole incident once enough is flagged.

    Parameters
    ----------
    truth : array-like
        One label per row of one series, written as for `fit`. Rows without a label are left out.
    flagged : array-like of bool
        The rows that the model calls abnormal. Each run of them is one alert.
    k : float
        An incident counts as wholly flagged if more than this percentage of its rows are. 100 gives
        the plain F1. 0 gives the classic point adjustment, under which random scores do well.

    References
    ----------
    Kim, Choi, Choi, Lee and Yoon, "Towards a Rigorous Evaluation of Time-Series Anomaly
    Detection", AAAI, 2022.

    Examples
    --------
    >>> from cloudvigil.metrics import point_adjusted_f1
    >>> truth, flagged = [0, 1, 1, 1, 1, 0], [0, 0, 1, 0, 0, 0]
    >>> point_adjusted_f1(truth, flagged, k=20), point_adjusted_f1(truth, flagged, k=50)
    (1.0, 0.4)
    """
    if not 0 <= k <= 100:
        raise InputError(f"k should be a percentage from 0 to 100, not {k}")
    truth, flagged = with_flags(truth, flagged)
    if not truth.any():
        return math.nan
    starts, stops = runs(truth)
    lengths = stops - starts
    found = np.add.reduceat(flagged[truth], lengths.cumsum() - lengths, dtype=int)
    hits = np.where(100 * found > k * lengths, lengths, found).sum()
    false = np.count_nonzero(flagged) - found.sum()
    return float(2 * hits / (hits + false + lengths.sum()))


def affiliation_f1(truth: Any, flagged: Any) -> float:
    """Compute the F1 of affiliation precision and recall, which judge how near the alerts are.

    Each incident owns the zone of times that are nearer to it than to any other. There, the
    distances from alerts to the incident and back are compared with those of a random time, so
    random alerts have a precision of about 0.5, and flagging every row gives an F1 of about 0.67.

    Parameters
    ----------
    truth : array-like
        One label per row of one series, written as for `fit`. Rows without a label are left out.
    flagged : array-like of bool
        The rows that the model calls abnormal. Each run of them is one alert.

    References
    ----------
    Huet, Navarro and Rossi, "Local Evaluation of Time Series Anomaly Detection Algorithms", KDD,
    2022.

    Examples
    --------
    >>> from cloudvigil.metrics import affiliation_f1
    >>> round(affiliation_f1([0, 0, 1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 0, 0, 0]), 3)
    0.682
    """
    truth, flagged = with_flags(truth, flagged)
    if not truth.any():
        return math.nan
    if not flagged.any():
        return 0.0
    starts, stops = runs(truth)
    borders = np.concatenate([[0], (stops[:-1] + starts[1:]) / 2, [len(truth)]])
    alerts = _cut_at(borders, *runs(flagged))
    owner = np.searchsorted(borders, alerts[0], side="right") - 1
    incidents = np.array([starts[owner], stops[owner]])
    zones = np.array([borders[owner], borders[owner + 1]])

    alerted = np.bincount(owner, alerts[1] - alerts[0])
    precisions = np.bincount(owner, _precision_integrals(alerts, incidents, zones))
    recalls = _recall_integrals(alerts, incidents, zones) / (incidents[1] - incidents[0])
    precision = float(np.mean(precisions[alerted > 0] / alerted[alerted > 0]))
    return _f1(precision, recalls.sum() / len(starts))


def at_best_threshold(
    measure: Callable[[Bools, Bools], float], truth: Any, scores: Any, thresholds: int = 100
) -> float:
    """Find a measure's highest value over many thresholds, as TSB-AD reports its F1 scores.

    The threshold is chosen with the labels, so no detector in use could reach this figure. Call it
    a best-threshold figure wherever it is shown.

    Parameters
    ----------
    measure : callable
        A function of labels and flags, such as `range_f1` or `affiliation_f1`.
    truth : array-like
        One label per row of one series, written as for `fit`. Rows without a label are left out.
    scores : array-like
        One score per row. A row is flagged if its score is above the threshold, so NaN never is.
    thresholds : int
        How many are tried, evenly spaced from the lowest finite score to the highest.

    Examples
    --------
    >>> from cloudvigil.metrics import at_best_threshold, range_f1
    >>> at_best_threshold(range_f1, [0, 1, 1, 0], [0.1, 0.9, 0.6, 0.3])
    1.0
    """
    if thresholds < 1:
        raise InputError(f"at least one threshold must be tried, not {thresholds}")
    truth, scores = with_scores(truth, scores)
    finite = scores[np.isfinite(scores)]
    cuts = np.linspace(finite.min(), finite.max(), thresholds) if len(finite) else [0]
    return float(np.fmax.reduce([measure(truth, scores > cut) for cut in cuts]))


def _f1(precision: float, recall: float) -> float:
    return float(2 * precision * recall / (precision + recall)) if recall else 0.0


def _overlap_rewards(ranges: tuple[Ints, Ints], overlaps: tuple[Ints, Ints]) -> Floats:
    """The share of each range that `overlaps` cover, divided by how many pieces cover it."""
    starts, stops = ranges
    owner = np.searchsorted(starts, overlaps[0], side="right") - 1
    covered = np.bincount(owner, overlaps[1] - overlaps[0], len(starts))
    return covered / (stops - starts) / np.maximum(np.bincount(owner, minlength=len(starts)), 1)


def _cut_at(borders: Floats, starts: Ints, stops: Ints) -> Floats:
    """The starts and the stops of these ranges, once each is cut at the borders inside it."""
    inside = np.searchsorted(starts, borders) > np.searchsorted(stops, borders, side="right")
    return np.sort([np.append(ends, borders[inside]) for ends in (starts, stops)], kind="stable")


def _precision_integrals(alerts: Floats, incidents: Floats, zones: Floats) -> Floats:
    """Over each alert, the chance that a random time in its zone is as far from the incident.

    That is 1 inside the incident. At a distance d it is what remains of the zone's two margins
    once each is shortened by d, over the zone's length. Each argument is starts, then stops.
    """
    margins = np.abs(zones - incidents)[:, None]
    inside = np.clip(alerts, *incidents)
    distance = np.abs(alerts - inside)
    area = (margins**2 - _ramp_squared(margins - distance)).sum(axis=0) / 2
    up_to = inside + np.sign(alerts - inside) * area / (zones[1] - zones[0])
    return up_to[1] - up_to[0]


def _recall_integrals(alerts: Floats, incidents: Floats, zones: Floats) -> Floats:
    """Over the times of the incident that are nearest to each alert, the chance that a random
    time in the zone is as far from them as that alert is."""
    (start, stop), (low, high) = alerts, zones
    same_zone, halfway = low[1:] == low[:-1], (stop[:-1] + start[1:]) / 2
    first, last = incidents.astype(float)
    first[1:] = np.where(same_zone, np.clip(halfway, *incidents[:, 1:]), first[1:])
    last[:-1] = np.where(same_zone, np.clip(halfway, *incidents[:, :-1]), last[:-1])
    enters, leaves = np.clip(alerts, first, last)

    # From a time y before the alert, the zone lies further off below 2 y - start and above start.
    before = _ramp_squared(2 * enters - start - low) - _ramp_squared(2 * first - start - low)
    after = _ramp_squared(high + stop - 2 * leaves) - _ramp_squared(high + stop - 2 * last)
    beyond = (high - start) * (enters - first) + (stop - low) * (last - leaves)
    return leaves - enters + ((before + after) / 4 + beyond) / (high - low)


def _ramp_squared(values: Floats) -> Floats:
    return np.maximum(values, 0) ** 2
