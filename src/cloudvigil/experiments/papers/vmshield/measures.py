"""The paper's measures of a detector, all from one set of scores and verdicts."""

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats
from cloudvigil.metrics import point_metrics, pr_auc, tpr_at_fpr

LOW_FPR = 0.005
RECALLS = np.linspace(0.02, 1, 50)
_BINS = 10


def quality(truth: Bools, scores: Floats, flagged: Bools) -> dict[str, float]:
    """`tpr` is at 0.5 % FPR; `false_alarms` are per 10,000 rows of either class."""
    counted = point_metrics(truth, flagged)
    rows, predicted, observed = _reliability(truth, scores)
    return {name: counted[name] for name in ("f1", "accuracy", "precision", "recall")} | {
        "tpr": tpr_at_fpr(truth, scores, LOW_FPR),
        "pr_auc": pr_auc(truth, scores),
        "false_alarms": 10_000 * float(np.mean(flagged & ~truth)),
        "brier": float(np.mean((scores - truth) ** 2)),
        "calibration_error": float(np.average(np.abs(predicted - observed), weights=rows)),
    }


def curves(truth: Bools, scores: Floats) -> dict[str, Array]:
    """The precision at each of `RECALLS`, and the share of attacks against the mean score."""
    thresholds = np.quantile(scores[truth], 1 - RECALLS, method="lower")
    alarms = scores >= thresholds[:, None]
    _, predicted, observed = _reliability(truth, scores)
    precision = alarms[:, truth].sum(axis=1) / alarms.sum(axis=1)
    return {"precision": precision, "predicted": predicted, "observed": observed}


def _reliability(truth: Bools, scores: Floats) -> tuple[Array, Floats, Floats]:
    """For each tenth of the range that has scores: their number, mean, and share of attacks."""
    bins = np.unique(np.minimum(scores * _BINS, _BINS - 1).astype(int), return_inverse=True)[1]
    rows = np.bincount(bins)
    return rows, np.bincount(bins, scores) / rows, np.bincount(bins, truth) / rows
