"""The names by which the write-up finds the config's experiments and models."""

import re

from cloudvigil.experiments.results import Results, Selection

HYBRID, RELU, VAR, NETWORK, LAST = "var-cnn-lstm", "relu", "var", "cnn-lstm", "last-value"
RIVALS = ("arima-lstm", "var-gru", "var-mlp", "cnn")

# Each comes in parts, since the data sets differ in their units and lengths.
SHORT = ("short", "short-machine", "short-jobs")
LONG = ("long", "long-machine")


def joined(results: Results, experiments: tuple[str, ...]) -> Selection:
    """The jobs of several experiments, which share no data set."""
    return Selection(results, [job for name in experiments for job in results.of(name).jobs])


def measures(jobs: Selection, kind: str) -> dict[str, list[int]]:
    """The lengths at which `kind`, "mse" or "msse", was measured for each metric."""
    found: dict[str, list[int]] = {}
    for name in jobs.metrics:
        if match := re.fullmatch(rf"{kind}/(.+)/(\d+)", name):
            found.setdefault(match[1], []).append(int(match[2]))
    return found
