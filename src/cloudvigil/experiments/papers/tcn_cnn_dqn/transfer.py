"""Moving a classifier to an unfamiliar environment: Fig 10-12 and Table 6."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.fine_tuning import Tuner
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.dqn.streams import BATCH_WINDOWS, Examples
from cloudvigil.dqn.transfer import Action, Control, TransferModule
from cloudvigil.experiments.papers.tcn_cnn_dqn.episodes import (
    environments,
    episode_fold,
    quality,
    spaced_windows,
)
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.nn.classifier import NeuralClassifier

GOALS = (0.8, 0.9, 0.95)
_NEW_BATCHES = 10
_CURVE_WINDOWS = 300

Labelled = tuple[Floats, Ints]


class Transfer(Protocol):
    """Pre-train on the familiar VMs, adapt on some unfamiliar episodes, test on the other ones."""

    role: ClassVar[type[Model]] = NeuralClassifier

    levels: tuple[float, ...] = (0.96,)
    """The pre-training accuracies from which to time adaptation."""
    iterations: int = Field(default=500, ge=1)
    """The most steps on ten new batches. A goal that is never reached counts as this many."""
    measure_every: int = Field(default=10, ge=1)
    passes: int = Field(default=10, ge=1)
    """Over the cache of 20 batches, in the one fine-tune after which recovery is measured."""
    scratch: bool = True
    """Also train from scratch on all of the unfamiliar training episodes."""

    def run(self, data: Telemetry, model: NeuralClassifier, seed: int) -> Outcome:
        (home, home_test), (away, away_test) = (
            episode_fold(part, model.window, seed) for part in environments(data)
        )
        model = model.clone(checkpoints=self.levels).fit(home, "label")
        new, test = spaced_windows(model, away), spaced_windows(model, away_test)
        order = np.random.default_rng(seed).permutation(len(new[1]))
        new = new[0][order], new[1][order]

        frozen = _quality(model.tuner(1, 1e-3), test)
        recovered = self._recovered(model, new, test, Control(layers="all", passes=self.passes))
        cheaply = self._recovered(model, new, test, Control(passes=self.passes))
        metrics = {
            "familiar": _own_accuracy(model, home_test),
            "frozen": frozen["accuracy"],
            "frozen_f1": frozen["f1"],
            "recovered": recovered["accuracy"],
            "recovered_f1": recovered["f1"],
            "recovered_by_head": cheaply["accuracy"],
        }
        if self.scratch:
            scratch = _own_accuracy(model.clone(checkpoints=()).fit(away, "label"), away_test)
            metrics |= {"scratch": scratch, "recovery": metrics["recovered"] / scratch}

        curves = {level: self._curve(model.checkpoint(level), new, test) for level in model.reached}
        for level, curve in curves.items():
            for goal in GOALS:
                steps = self.measure_every * np.flatnonzero(curve >= goal)
                metrics[f"iterations/{level}/{goal}"] = float(min(steps, default=self.iterations))
        return Outcome(metrics, raw={f"curve/{level}": curve for level, curve in curves.items()})

    def _recovered(
        self, model: NeuralClassifier, new: Labelled, test: Labelled, control: Control
    ) -> dict[str, float]:
        tuner = model.tuner(control.layers, control.tuning_rate)
        cached = slice(control.cache_batches * BATCH_WINDOWS)
        cache = [Examples.of(tuner, new[0][cached], new[1][cached])]
        TransferModule(tuner, model.seed, cache=cache).apply(Action.FINE_TUNE, control)
        return _quality(tuner, test)

    def _curve(self, model: NeuralClassifier, new: Labelled, test: Labelled) -> Floats:
        """Accuracy as every layer is fine-tuned, until the last goal is reached."""
        tuner, spaced = model.tuner("all", 1e-3), slice(0, None, len(test[1]) // _CURVE_WINDOWS + 1)
        windows, codes = test[0][spaced], test[1][spaced]
        shown = np.arange(min(_NEW_BATCHES * BATCH_WINDOWS, len(new[1])))
        batches = np.array_split(shown, _NEW_BATCHES)
        curve: list[float] = []
        for done in range(0, self.iterations + 1, self.measure_every):
            steps = range(max(done - self.measure_every, 0), done)
            rows = [batches[step % _NEW_BATCHES] for step in steps]
            tuner.train((new[0][batch], new[1][batch]) for batch in rows)
            curve.append(np.mean(tuner.probabilities(windows).argmax(axis=1) == codes))
            if curve[-1] >= GOALS[-1]:
                break
        return np.array(curve)


def _quality(tuner: Tuner, test: Labelled) -> dict[str, float]:
    return quality(tuner.probabilities(tuner.features(test[0])), test[1])


def _own_accuracy(model: NeuralClassifier, data: Telemetry) -> float:
    return _quality(model.tuner(1, 1e-3), spaced_windows(model, data))["accuracy"]
