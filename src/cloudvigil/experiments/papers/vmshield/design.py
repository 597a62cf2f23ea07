"""The names by which the claims and figures find their results in the paper's configs."""

from cloudvigil.experiments.results import Results, Selection

EXPERIMENTS = (
    *("telemetry", "records", "pods", "single-rows", "file-order"),
    *("random-telemetry", "random-records", "ablations", "unseen", "cost", "mitigation"),
)
DEFAULT, PUBLISHED, PEER = "vmshield", "as-published", "lightgbm"
TESTED_RIVALS = ("transformer", "gru-gbm", "lstm")
TREES = ("random-forest", "xgboost", PEER)
TESTED_MEASURES = {"accuracy": "Accuracy", "f1": "F1", "tpr": "TPR at 0.5 % FPR"}


def jobs_of(results: Results, *experiments: str) -> Selection:
    """The jobs of experiments that have no data set in common."""
    return Selection(results, [job for name in experiments for job in results.of(name).jobs])


def contiguous(results: Results) -> Selection:
    """Every model on contiguous folds."""
    return jobs_of(results, "telemetry", "records")


def shuffled(results: Results) -> Selection:
    """Some of the same on the paper's random folds."""
    return jobs_of(results, "random-telemetry", "random-records")


def baselines(jobs: Selection) -> list[str]:
    """The other models that have results."""
    others = [model for model in jobs.levels("model") if model not in (DEFAULT, PUBLISHED)]
    return [model for model in others if jobs.where(model=model)]
