"""How the TCN-CNN paper's experiments and methods are recognised in a config."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cloudvigil.dqn import Action, DQNAgent
from cloudvigil.experiments.budget import JobSettings, below, unlike
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Setup, Study, options_of

TCN_CNN = Method("tcn-cnn", "tcn-cnn", lambda s: s["channels"])
ZOOM_ONLY = Method("zoom-only", "tcn-cnn", lambda s: not s["channels"])
RNN, CNN, MLP = RIVALS = tuple(Method(n, f"{n}-classifier") for n in ("rnn", "cnn", "mlp"))
DEPLOYED_LEVEL = 0.96
BEST_EPOCH, LAST_EPOCH = 200, 250
"""Of the paper's Table 4."""


def _runs_to_the_last_epoch(model: Mapping[str, Any]) -> bool:
    return bool(model.get("patience", 0) >= model.get("epochs", 0) >= LAST_EPOCH)


def _updates_are_free(setup: Setup) -> bool:
    return not setup.options["control"]["update_cost"]


_CLASSIFICATION, _TRANSFER, _CONTROLLER = (
    f"tcn-cnn-dqn/{name}" for name in ("classification", "transfer", "controller")
)
STUDIES = {
    "overfitting": Study(
        _CLASSIFICATION, when=lambda e: all(map(_runs_to_the_last_epoch, e.models))
    ),
    "ablations": Study(_CLASSIFICATION, when=lambda e: e.has(ZOOM_ONLY) and e.has(TCN_CNN)),
    "classifiers": Study(_CLASSIFICATION, when=lambda e: e.options["split"] == "episode"),
    "splits": Study(_CLASSIFICATION, ("split",)),
    "kernels": Study(_CLASSIFICATION, ("kernels",)),
    "imbalance": Study(_CLASSIFICATION, ("balancing", "focal_gamma")),
    # The first experiment of this protocol is the main one.
    "transfer": Study(_TRANSFER),
    "further-environments": Study(_TRANSFER),
    "paper-controller": Study(
        _CONTROLLER, when=lambda e: _updates_are_free(e) and e.options["agents"]
    ),
    "adaptive-baselines": Study(
        _CONTROLLER, when=lambda e: _updates_are_free(e) and not e.options["agents"]
    ),
    "policies": Study(_CONTROLLER, when=lambda e: not _updates_are_free(e)),
}


def budget(job: JobSettings) -> Iterator[str]:
    """The paper's network and length of training, and its cache, fine-tuning and DQN steps."""
    if not _runs_to_the_last_epoch(job.model):
        yield from below(job.model, epochs=500, patience=20)
    yield from unlike(job.model, job.swept, window=64)
    if job.model["model"] in (TCN_CNN.model, CNN.model):
        stated = {"zoom_channels": 32, "hidden": [256, 128], "learning_rate": 0.001}
        stated |= {"kernels": [2, 4, 8, 16]} if job.model["model"] == TCN_CNN.model else {}
        stated |= {"channels": [64, 128]} if job.model["channels"] else {}
        yield from unlike(job.model, job.swept, **stated)
    # The slowest adaptation in the paper's Fig 11 takes 327 iterations.
    yield from below(job.options, iterations=400, passes=10)
    yield from below(job.options.get("control", {}), passes=10, cache_batches=20)
    for agent in job.options.get("agents", {}).values():
        yield from below(DQNAgent(**agent["settings"]).model_dump(), steps=10_000)


def suffixes(jobs: Selection, prefix: str) -> list[str]:
    """What follows `prefix/` in the names of metrics, such as the policies of `updates`."""
    return [name.split("/", 1)[1] for name in jobs.metrics if name.startswith(f"{prefix}/")]


def levels_reached(jobs: Selection) -> list[float]:
    """The pre-training accuracies from which adaptation was timed."""
    return sorted({float(name.split("/")[0]) for name in suffixes(jobs, "iterations")})


def first_agent(jobs: Selection) -> str:
    """What the config calls the paper's DQN."""
    return str(next(iter(options_of(jobs)["agents"])))


def action_shares(jobs: Selection, stream: int) -> np.ndarray:
    """Seeds by actions: their shares in the DQN's first (0) or last (-1) training stream."""
    steps = options_of(jobs)["streams"]["batches"] - 1
    taken = jobs.raw(f"training_action/{first_agent(jobs)}")
    parts = [actions[-steps:] if stream else actions[:steps] for actions in taken]
    return np.array([np.bincount(part, minlength=len(Action)) / len(part) for part in parts])
