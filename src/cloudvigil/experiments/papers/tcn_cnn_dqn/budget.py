"""Where a run does less work than the paper, read from the run's own config."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cloudvigil.experiments.results import Results
from cloudvigil.report import Block, Table

_PAPER: dict[str, Any] = {"epochs": 500, "layers": "all", "passes": 10, "steps": 10_000, "seeds": 5}
_MEANINGS = {
    "epochs": "most epochs of pre-training",
    "layers": "last layers that a fine-tune trains",
    "passes": "iterations for each cached batch",
    "steps": "the DQN's training steps",
    "seeds": "independent runs",
}


def budget(results: Results) -> Iterator[Block]:
    """A row for each setting that is below the paper's."""
    rows = [
        (_MEANINGS[key], str(value), f"--set {where}.{key}={_PAPER[key]}")
        for where, settings in _settings(results)
        for key, value in settings.items()
        if key in _PAPER and value != _PAPER[key] and (key == "layers" or value < _PAPER[key])
    ]
    if rows:
        yield (
            "The option beside each reduction restores the paper's budget. "
            "The paper pre-trained for 8.7 hours on a GPU, on 14 days of readings."
        )
        cells = pd.DataFrame(rows, columns=["Reduced", "Here", "The paper's budget"])
        yield Table("budget", "Each reduction.", cells)


def _settings(results: Results) -> Iterator[tuple[str, dict[str, Any]]]:
    config = results.config
    for name, settings in config.models.items():
        yield f"models.{name}", settings
    for name, experiment in config.experiments.items():
        where, options = f"experiments.{name}", experiment.options
        yield where, {"seeds": len(experiment.seeds or config.seeds)}
        yield f"{where}.options", options
        yield f"{where}.options.control", options.get("control", {})
        for agent, settings in options.get("agents", {}).items():
            yield f"{where}.options.agents.{agent}.settings", settings["settings"]
