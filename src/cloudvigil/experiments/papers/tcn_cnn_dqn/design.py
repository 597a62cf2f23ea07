"""The names by which the claims and figures find their results in the paper's configs."""

from cloudvigil.experiments.results import Results, Selection

EXPERIMENTS = (
    *("classifiers", "splits", "kernels", "ablations", "imbalance"),
    *("transfer", "further-environments"),
    *("paper-controller", "adaptive-baselines", "policies"),
)
DETECTOR, RIVALS = "tcn-cnn", ("rnn", "cnn", "mlp")
DEPLOYED_LEVEL = 0.96


def first_model(results: Results, experiment: str) -> Selection:
    """The jobs of an experiment's first model, which is the paper's own."""
    jobs = results.of(experiment)
    return jobs.where(model=next(iter(jobs.levels("model")), None))


def suffixes(jobs: Selection, prefix: str) -> list[str]:
    """What follows `prefix/` in the names of metrics, such as the policies of `updates`."""
    return [name.split("/", 1)[1] for name in jobs.metrics if name.startswith(f"{prefix}/")]


def levels_reached(jobs: Selection) -> list[float]:
    """The pre-training accuracies from which adaptation was timed."""
    return sorted({float(name.split("/")[0]) for name in suffixes(jobs, "iterations")})
