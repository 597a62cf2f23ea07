"""Each measure, beside scikit-learn where it has the same one."""

from functools import partial

import numpy as np
from inputs import SEED, SIZES
from sklearn import metrics as sklearn
from stopwatch import measure, seconds

from cloudvigil import metrics

# Ours, scikit-learn's, and the names of their arguments.
MEASURES = {
    "roc_auc": (metrics.roc_auc, sklearn.roc_auc_score, "truth scores"),
    "pr_auc": (metrics.pr_auc, sklearn.average_precision_score, "truth scores"),
    "tpr_at_fpr": (partial(metrics.tpr_at_fpr, fpr=0.005), sklearn.roc_curve, "truth scores"),
    "vus_pr": (metrics.vus_pr, None, "truth scores"),
    "point_metrics": (metrics.point_metrics, sklearn.confusion_matrix, "truth flags"),
    "event_counts": (metrics.event_counts, None, "truth flags"),
    "mse": (metrics.mse, sklearn.mean_squared_error, "readings scores"),
    "mae": (metrics.mae, sklearn.mean_absolute_error, "readings scores"),
    "msse": (metrics.msse, None, "paths forecasts"),
    "interval_coverage": (metrics.interval_coverage, None, "readings lower scores"),
}


def subjects():
    return list(MEASURES)


def rows(name):
    ours, theirs, names = MEASURES[name]
    found = []
    for size, (vms, steps) in SIZES.items():
        arrays = arguments(vms * steps)
        given = [arrays[name] for name in names.split()]
        row = {"work": "measure", "size": size} | measure(partial(ours, *given))
        if theirs:
            row |= {"peer": "scikit-learn", "peer_seconds": seconds(partial(theirs, *given))}
        found.append(row)
    return found


def arguments(count):
    """Noisy scores of `count` rows, which hold an incident in about every 2,400."""
    rng, truth = np.random.default_rng(SEED), np.zeros(count, bool)
    for start in rng.integers(count - 200, size=count // 2400 + 1):
        truth[start : start + rng.integers(5, 200)] = True
    readings, scores = rng.normal(size=count), rng.normal(size=count) + truth
    whole = count // 32 * 32
    return {
        "truth": truth,
        "scores": scores,
        "flags": scores > 2,
        "readings": readings,
        "lower": scores - 1,
        "paths": readings[:whole].reshape(-1, 32),
        "forecasts": scores[:whole].reshape(-1, 32),
    }
