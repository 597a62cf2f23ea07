"""Measures that judge each row by itself, and the checks of labels that all measures share."""

import math
from typing import Any, overload

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.labels import Labels


def point_metrics(truth: Any, flagged: Any) -> dict[str, float]:
    """Judge yes-or-no verdicts row by row, from one confusion matrix.

    Parameters
    ----------
    truth : array-like
        One label per row, written as for `fit`. Rows without a label are left out.
    flagged : array-like of bool
        The rows that the model calls abnormal.

    Returns
    -------
    dict
        `accuracy`, `precision`, `recall`, `f1` and `false_alarm_rate`.

    Examples
    --------
    >>> from cloudvigil.metrics import point_metrics
    >>> point_metrics([0, 0, 1, 1], [False, True, True, False])
    {'accuracy': 0.5, 'precision': 0.5, 'recall': 0.5, 'f1': 0.5, 'false_alarm_rate': 0.5}
    """
    truth, flagged = with_flags(truth, flagged)
    quiet, false, missed, hit = np.bincount(2 * truth + flagged, minlength=4)
    return {
        "accuracy": ratio(hit + quiet, len(truth)),
        "precision": ratio(hit, hit + false),
        "recall": ratio(hit, hit + missed),
        "f1": ratio(2 * hit, 2 * hit + false + missed),
        "false_alarm_rate": ratio(false, false + quiet),
    }


def roc_auc(truth: Any, scores: Any) -> float:
    """Compute the area under the ROC curve, which is NaN unless both classes are present.

    Parameters
    ----------
    truth : array-like
        One label per row, written as for `fit`. Rows without a label are left out.
    scores : array-like
        One score per row, higher for worse. NaN ranks lowest.

    Examples
    --------
    >>> from cloudvigil.metrics import roc_auc
    >>> roc_auc(["normal", "normal", "leak", "leak"], [0.1, 0.5, 0.4, 0.9])
    0.75
    """
    hits, false = _counts(truth, scores)
    return ratio(float(np.trapezoid(hits, false)), hits[-1] * false[-1])


def pr_auc(truth: Any, scores: Any) -> float:
    """Compute the area under the precision-recall curve as average precision.

    It is NaN if no row is abnormal.

    Parameters
    ----------
    truth : array-like
        One label per row, written as for `fit`. Rows without a label are left out.
    scores : array-like
        One score per row, higher for worse. NaN ranks lowest.

    Examples
    --------
    >>> from cloudvigil.metrics import pr_auc
    >>> round(pr_auc([0, 0, 1, 1], [0.1, 0.5, 0.4, 0.9]), 3)
    0.833
    """
    hits, false = _counts(truth, scores)
    return ratio(float(np.diff(hits) @ (hits[1:] / (hits + false)[1:])), hits[-1])


@overload
def tpr_at_fpr(truth: Any, scores: Any, fpr: float) -> float: ...
@overload
def tpr_at_fpr(truth: Any, scores: Any, fpr: Floats) -> Floats: ...
def tpr_at_fpr(truth: Any, scores: Any, fpr: float | Floats) -> float | Floats:
    """Find the best recall of any threshold within a false-alarm rate, without interpolation.

    Parameters
    ----------
    truth : array-like
        One label per row, written as for `fit`. Rows without a label are left out.
    scores : array-like
        One score per row, higher for worse. NaN ranks lowest.
    fpr : float or numpy.ndarray
        The highest false-alarm rate allowed. An array of rates gives an array of recalls.

    Examples
    --------
    >>> from cloudvigil.metrics import tpr_at_fpr
    >>> tpr_at_fpr([0, 0, 1, 1], [0.1, 0.5, 0.4, 0.9], fpr=0.01)
    0.5
    """
    hits, false = _counts(truth, scores)
    if not (hits[-1] and false[-1]):
        return fpr * math.nan
    recall: Floats = hits[np.searchsorted(false / false[-1], fpr, side="right") - 1] / hits[-1]
    return recall if np.ndim(fpr) else float(recall)


def _counts(truth: Any, scores: Any) -> tuple[Ints, Ints]:
    """True and false alarms, from none, as the threshold falls past each distinct score."""
    # scikit-learn's curves take ten times as long, which is a tenth of a run of the SOM paper.
    truth, scores = with_scores(truth, scores)
    ranked = np.sort(scores)
    below = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1])[: len(ranked)])[::-1]
    hits = truth.sum() - np.searchsorted(np.sort(scores[truth]), ranked[below])
    return np.append(0, hits), np.append(0, len(ranked) - below - hits)


def with_truth(truth: Any, output: Any) -> tuple[Bools, Array]:
    """Labels, written as for `fit`, and a model's output, less the rows that have no label."""
    truth, output = np.asarray(truth), np.asarray(output)
    if truth.ndim != 1 or truth.shape != output.shape:
        raise InputError(f"got labels of shape {truth.shape} for outputs of shape {output.shape}")
    if truth.dtype == bool:
        return truth, output
    labels = Labels.parse(truth)
    return labels.faulty[labels.known], output[labels.known]


def with_flags(truth: Any, flagged: Any) -> tuple[Bools, Bools]:
    """Like `with_truth`, for yes-or-no verdicts. A missing verdict is a no."""
    truth, flagged = with_truth(truth, flagged)
    if flagged.dtype.kind == "f":
        flagged = np.nan_to_num(flagged)
        if (flagged % 1).any():
            raise InputError("flags should be true or false; compare scores with a threshold first")
    return truth, flagged.astype(bool, copy=False)


def with_scores(truth: Any, scores: Any) -> tuple[Bools, Floats]:
    """Like `with_truth`, with NaN scores below all others."""
    truth, scores = with_truth(truth, scores)
    scores = scores.astype(float)
    return truth, np.where(np.isnan(scores), -np.inf, scores)


def ratio(part: float, whole: float) -> float:
    """`part / whole`, or NaN if there is nothing to measure."""
    return float(part / whole) if whole else math.nan
