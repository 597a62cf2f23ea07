"""Attack against normal, by cross-validation: Tables 2-4 and Fig 24-25."""

from collections.abc import Iterator
from dataclasses import replace
from time import process_time
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.core.arrays import Bools, Floats
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.tables.labels import NORMAL, Labels
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.experiments.papers.tcn_cnn_dqn.classification import window_seconds
from cloudvigil.experiments.papers.vmshield.measures import curves, quality
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.preprocessing import CategoryEncoder, contiguous_folds, purge

ATTACK = "attack"
_ROWS_SHOWN = 10


class Folds(Protocol):
    """Each row is tested once, by a model that was fitted on the other folds."""

    role: ClassVar[type[Model]] = Classifier

    folds: int = Field(default=10, ge=2, le=100)
    split: Literal["contiguous", "random"] = "contiguous"
    """Runs of rows, with a window's gap on each side; or single rows, as the paper draws them."""
    within: Literal["vm", "class"] = "vm"
    """What is cut into runs: each VM's time, or each class's rows where files are sorted by it."""
    most_labels: int | None = Field(default=None, ge=2)
    """Train on a random sample of this many of a fold's labelled rows."""

    def run(self, data: Telemetry, model: Classifier, seed: int) -> Outcome:
        labels, rng = Labels.parse(data["label"]), np.random.default_rng(seed)
        truth, scores = labels.faulty, np.full(len(data), np.nan)
        flagged, units = np.zeros(len(data), bool), {}
        for fold, (train, test) in enumerate(self._parts(data, labels, model.context, rng)):
            readable = as_read_by(model, data, train)
            started = process_time()
            self._fit(model, readable, labels, train, rng)
            seconds = process_time() - started
            scores[test] = scores_of(model, readable, test)
            flagged[test] = scores[test] > model.threshold
            judged = test & labels.known & ~np.isnan(scores)
            measures = quality(truth[judged], scores[judged], flagged[judged])
            units[f"fold {fold}"] = measures | {"fit_seconds": seconds}

        judged = labels.known & ~np.isnan(scores)
        pooled = quality(truth[judged], scores[judged], flagged[judged])
        metrics = pd.DataFrame(units).mean(axis=1).to_dict()
        metrics |= {f"pooled/{name}": pooled[name] for name in ("f1", "tpr")}
        metrics["window_seconds"] = window_seconds(model, _part(model, readable, judged))
        # The rows around the first attack that follows a full window of scored ones.
        onset = int(np.argmax(judged & truth & np.roll(judged & ~truth, _ROWS_SHOWN // 2)))
        shown = slice(max(onset - _ROWS_SHOWN // 2, 0), onset + _ROWS_SHOWN // 2)
        sample = {
            "metrics": np.array(data.metrics),
            "readings": data.values[shown],
            "truth": truth[shown],
            "flagged": flagged[shown],
        }
        return Outcome(metrics, units, curves(truth[judged], scores[judged]) | sample)

    def _parts(
        self, data: Telemetry, labels: Labels, context: int, rng: np.random.Generator
    ) -> Iterator[tuple[Bools, Bools]]:
        if self.split == "contiguous":
            series = data.codes if self.within == "vm" else labels.codes
            return contiguous_folds(series, self.folds, context - 1)
        fold_of = rng.permutation(len(data)) % self.folds
        return ((fold_of != fold, fold_of == fold) for fold in range(self.folds))

    def _fit(
        self,
        model: Classifier,
        data: Telemetry,
        labels: Labels,
        train: Bools,
        rng: np.random.Generator,
    ) -> None:
        taught = np.zeros(len(data), bool)
        taught[rng.permutation(np.flatnonzero(train & labels.known))[: self.most_labels]] = True
        # Windows need their neighbours. After a random split, those include the test rows.
        seen = taught if model.context == 1 else train | (self.split == "random")
        fit_binary(model, data, labels, taught, seen)


def fit_binary(
    model: Classifier, data: Telemetry, labels: Labels, taught: Bools, seen: Bools
) -> None:
    """Fit on the `seen` rows, with "attack" or "normal" for the `taught` ones."""
    binary = np.where(taught, np.where(labels.faulty, ATTACK, NORMAL), "")
    model.fit(_part(model, replace(data, annotations={"label": binary}), seen), "label")


def scores_of(model: Classifier, data: Telemetry, test: Bools) -> Floats:
    """The scores of the `test` rows, whose windows may reach into the rows around them."""
    near = ~purge(test, model.context - 1)
    return model.stream().update(_part(model, data, near)).values[test[near]]


def as_read_by(model: Classifier, data: Telemetry, train: Bools) -> Telemetry:
    """For a model that reads no text, categories become one-hot metrics."""
    if model.reads_categories or not data.categories:
        return data
    encoder = CategoryEncoder.fit({name: text[train] for name, text in data.categories.items()})
    one_hot = encoder.one_hot(data.categories)
    names = (*data.metrics, *(f"category {code}" for code in range(one_hot.shape[1])))
    return replace(data, metrics=names, values=np.hstack([data.values, one_hot]), categories={})


def _part(model: Classifier, data: Telemetry, rows: Bools) -> Telemetry:
    """Single rows are numbered afresh, since a sample of them has no regular step."""
    part = data.take(rows)
    return replace(part, time=part.positions) if model.context == 1 else part
