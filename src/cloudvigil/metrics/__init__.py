"""Measures of detections and forecasts, and the statistics that compare them.

`truth` is true where a row is abnormal. A NaN score ranks lowest, so failing to score a fault
counts as missing it. A measure that is undefined on its input is NaN, never 0.
"""

from cloudvigil.metrics.events import EventCounts, event_counts, runs
from cloudvigil.metrics.forecast import (
    fleet_scores,
    interval_coverage,
    mae,
    mse,
    msse,
    series_scores,
)
from cloudvigil.metrics.pointwise import point_metrics, pr_auc, roc_auc, tpr_at_fpr
from cloudvigil.metrics.ranges import affiliation_f1, at_best_threshold, point_adjusted_f1, range_f1
from cloudvigil.metrics.statistics import (
    Comparison,
    Estimate,
    Ranking,
    compare,
    estimate,
    holm,
    rank_models,
)
from cloudvigil.metrics.vus import vus_pr, vus_roc

__all__ = [
    "Comparison",
    "Estimate",
    "EventCounts",
    "Ranking",
    "affiliation_f1",
    "at_best_threshold",
    "compare",
    "estimate",
    "event_counts",
    "fleet_scores",
    "holm",
    "interval_coverage",
    "mae",
    "mse",
    "msse",
    "point_adjusted_f1",
    "point_metrics",
    "pr_auc",
    "range_f1",
    "rank_models",
    "roc_auc",
    "runs",
    "series_scores",
    "tpr_at_fpr",
    "vus_pr",
    "vus_roc",
]
