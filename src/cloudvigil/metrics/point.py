"""Measures of yes-or-no verdicts, row by row."""

from typing import Any

import numpy as np

from cloudvigil.metrics.inputs import ratio, with_truth


def point_metrics(truth: Any, flagged: Any) -> dict[str, float]:
    """Accuracy, precision, recall, F1 and the false-alarm rate, from one confusion matrix."""
    truth, flagged = with_truth(truth, flagged)
    quiet, false, missed, hit = np.bincount(2 * truth + flagged.astype(bool), minlength=4)
    return {
        "accuracy": ratio(hit + quiet, len(truth)),
        "precision": ratio(hit, hit + false),
        "recall": ratio(hit, hit + missed),
        "f1": ratio(2 * hit, 2 * hit + false + missed),
        "false_alarm_rate": ratio(false, false + quiet),
    }
