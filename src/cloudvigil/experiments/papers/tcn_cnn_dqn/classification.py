"""Naming the fault in one environment: Tables 4, 5 and 7, Fig 6-9, and the ablations."""

from time import process_time
from typing import ClassVar, Literal

import numpy as np

from cloudvigil.core.arrays import Array
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.experiments.papers.tcn_cnn_dqn.episodes import (
    FOLDS,
    as_episodes,
    episode_fold,
    labels_of,
    quality,
)
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.nn.classifier import NeuralClassifier
from cloudvigil.preprocessing import run_depth, split_by_time

_TRAINING_EPISODES_SCORED = 18
_ROWS_TIMED = 50
_ROWS_DRAWN = 1500


class Classification(Protocol):
    """Train on four fifths and classify every window of the rest, at its natural prevalence."""

    role: ClassVar[type[Model]] = Classifier

    split: Literal["episode", "random", "time"] = "episode"
    """By whole episodes, a fold for each seed; by window, as the paper does, which leaks; or by
    time. Only the last has windows that straddle the start of a fault."""

    def run(self, data: Telemetry, model: Classifier, seed: int) -> Outcome:
        train, test = self._parts(data, model.window, seed)
        started = process_time()
        model.fit(train, "label")
        fit_seconds = process_time() - started

        probabilities, codes = _classified(model, test)
        metrics = quality(probabilities, codes)
        right = probabilities.argmax(axis=1) == codes
        for code in np.unique(codes):
            metrics[f"recall/{model.classes[code]}"] = float(right[codes == code].mean())
        if self.split == "episode":
            seen = train.entities[:: len(train.entities) // _TRAINING_EPISODES_SCORED + 1]
            accuracy = quality(*_classified(model, train.select(seen)))["accuracy"]
            metrics["overfit"] = accuracy - metrics["accuracy"]
        metrics |= {"fit_seconds": fit_seconds, "window_seconds": window_seconds(model, test)}

        raw: dict[str, Array] = {
            "classes": np.array(model.classes),
            "class_counts": np.bincount(labels_of(train).codes + 1)[1:],
            "metrics": np.array(data.metrics),
            "readings": data.values[:_ROWS_DRAWN],
        }
        if isinstance(model, NeuralClassifier):
            metrics["parameters"] = sum(p.numel() for p in model.network.parameters())
            raw["standardised"] = model.standardise(raw["readings"])
            raw |= {str(name): c.to_numpy() for name, c in model.learning_curve.items()}
        return Outcome(metrics, raw=raw)

    def _parts(self, data: Telemetry, window: int, seed: int) -> tuple[Telemetry, Telemetry]:
        if self.split == "episode":
            return episode_fold(data, window, seed)
        if self.split == "time":
            return split_by_time(data, 1 - 1 / FOLDS)
        data = as_episodes(data, window)
        held = np.random.default_rng(seed).random(len(data)) < 1 / FOLDS
        return (
            data.annotate(label=np.where(held, "", data["label"])),
            data.annotate(label=np.where(held, data["label"], "")),
        )


def window_seconds(model: Classifier, data: Telemetry) -> float:
    """The median CPU time for a stream to classify one new row."""
    stream, seconds = model.stream(), []
    first = int(np.argmax(run_depth(data) >= model.window - 1))
    stream.predict_proba(data.take(np.arange(first + 1)))
    for row in range(first + 1, min(first + _ROWS_TIMED, len(data))):
        arriving = data.take(np.array([row]))
        started = process_time()
        stream.predict_proba(arriving)
        seconds.append(process_time() - started)
    return float(np.median(seconds))


def _classified(model: Classifier, data: Telemetry) -> tuple[Array, Array]:
    """The probabilities and the class of every labelled row that ends a window."""
    probabilities = model.predict_proba(data).values
    codes = labels_of(data).codes_among(model.classes)
    scored = (codes >= 0) & ~np.isnan(probabilities[:, 0])
    return probabilities[scored], codes[scored]
