"""Measures of how well scores rank abnormal rows above normal ones."""

import math
from typing import Any, overload

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.metrics.inputs import ratio, with_scores


def roc_auc(truth: Any, scores: Any) -> float:
    """The area under the ROC curve."""
    hits, false = _counts(truth, scores)
    return ratio(float(np.trapezoid(hits, false)), hits[-1] * false[-1])


def pr_auc(truth: Any, scores: Any) -> float:
    """The area under the precision-recall curve, as average precision."""
    hits, false = _counts(truth, scores)
    return ratio(float(np.diff(hits) @ (hits[1:] / (hits + false)[1:])), hits[-1])


@overload
def tpr_at_fpr(truth: Any, scores: Any, fpr: float) -> float: ...
@overload
def tpr_at_fpr(truth: Any, scores: Any, fpr: Floats) -> Floats: ...
def tpr_at_fpr(truth: Any, scores: Any, fpr: float | Floats) -> float | Floats:
    """The best recall of any threshold whose false-alarm rate is at most `fpr`."""
    hits, false = _counts(truth, scores)
    if not (hits[-1] and false[-1]):
        return fpr * math.nan
    recall: Floats = hits[np.searchsorted(false / false[-1], fpr, side="right") - 1] / hits[-1]
    return recall if np.ndim(fpr) else float(recall)


def _counts(truth: Any, scores: Any) -> tuple[Ints, Ints]:
    """True and false alarms, from none, as the threshold falls past each distinct score."""
    truth, scores = with_scores(truth, scores)
    ranked = np.sort(scores)
    below = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1])[: len(ranked)])[::-1]
    hits = truth.sum() - np.searchsorted(np.sort(scores[truth]), ranked[below])
    return np.append(0, hits), np.append(0, len(ranked) - below - hits)
