"""The detector role: a score for every row, higher being worse."""

import warnings
from abc import abstractmethod
from typing import TypeVar

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats
from cloudvigil.core.errors import DataWarning, InputError, listed
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.estimators.stream import Stream
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.scores import Explanation, Scores
from cloudvigil.core.tables.telemetry import Data

DEFAULT_QUANTILE = 0.99

StreamT = TypeVar("StreamT", bound="DetectorStream")


class Detector(Estimator):
    """Subclasses implement `_fit` and `_score`, and `_explain` if they can name a metric."""

    _threshold: float | None = None

    @property
    def threshold(self) -> float:
        """Scores above this are abnormal. It comes from the training data alone."""
        self.require_fitted()
        assert self._threshold is not None
        return self._threshold

    @property
    def explains(self) -> bool:
        """Whether `explain` can attribute this model's scores to metrics."""
        return type(self)._explain is not Detector._explain

    def stream(self) -> "DetectorStream":
        """A fresh state to feed rows to as they arrive."""
        return DetectorStream(self)

    def score(self, data: Data, past: Data | None = None) -> Scores:
        """One score per row of `data`, in its order. `past` is the history that leads up to it."""
        scores = after_past(self.stream(), past).update(data)
        self.warn_of_unscored(scores)
        return scores

    def explain(self, data: Data, past: Data | None = None) -> Explanation:
        """The scores, with each metric's share in them and the value expected of it."""
        return after_past(self.stream(), past).explain(data)

    @abstractmethod
    def _score(self, batch: Batch) -> Floats:
        """One score for each of `batch.ends`, which may be none, from that row and earlier ones."""

    def _explain(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        """The scores; per metric, its share of the score and its expected value (NaN if none)."""
        raise InputError(f"{type(self).__name__} cannot attribute its scores to metrics")

    def _calibrate(self, batch: Batch, labels: Labels) -> None:
        if self._threshold is None:
            healthy = batch.keep(healthy_windows(batch, labels, self.context))
            self._threshold = float(np.nanquantile(self._score(healthy), DEFAULT_QUANTILE))

    def _rows_needed(self, entity: str) -> int:
        """The rows that a VM must send before it gets its first score."""
        return self.context

    def warn_of_unscored(self, scores: Scores) -> None:
        """Name the VMs that got no score at all, so that they are not taken for healthy."""
        keys, unscored = scores.keys, np.isnan(scores.values)
        if not unscored.any():
            return
        rows = np.bincount(keys.codes)
        names = [
            f"{name!r} ({rows[code]} rows, {self._rows_needed(name)} needed in a row)"
            for code in np.flatnonzero(np.bincount(keys.codes, unscored) == rows)
            for name in [keys.entities[code]]
        ]
        if names:
            warnings.warn(f"no score for {listed(names)}", DataWarning, stacklevel=3)


class DetectorStream(Stream[Detector]):
    """Scores rows as they arrive, with the same results as scoring them all at once."""

    def update(self, rows: Data) -> Scores:
        """Advance by `rows`, of any VMs, and score them."""
        answers = self.advance(rows, lambda batch: [self.model._score(batch)])
        return Scores(answers.keys, answers.arrays[0], self.model.threshold, answers.imputed)

    def explain(self, rows: Data) -> Explanation:
        """Like `update`, with each metric's part in the scores."""

        def hook(batch: Batch) -> list[Array]:
            return [*self.model._explain(batch), batch.raw[batch.ends]]

        answers = self.advance(rows, hook)
        scores, shares, expected, observed = answers.arrays
        return Explanation(
            answers.keys,
            scores,
            self.model.threshold,
            answers.imputed,
            metrics=self.model.inputs.metrics,
            shares=shares,
            observed=observed,
            expected=expected,
        )


def after_past(stream: StreamT, past: Data | None) -> StreamT:
    """`stream`, once it has been fed `past`."""
    if past is not None:
        # Without memory, the last rows are all that a model keeps, so none need scoring.
        has_memory = bool(stream.model._new_memory(()))
        stream.advance(past, lambda batch: [stream.model._score(batch)] if has_memory else [])
    return stream


def healthy_windows(batch: Batch, labels: Labels, context: int) -> Bools:
    """Which of `batch.ends` close a window in which no row is labelled faulty."""
    faults_so_far = np.append(0, np.cumsum(labels.faulty))
    healthy: Bools = faults_so_far[batch.ends + 1] == faults_so_far[batch.ends + 1 - context]
    if not healthy.any():
        raise InputError(
            f"no healthy rows to learn from: the labels are {listed(labels.classes[1:])}, and "
            "healthy rows are labelled 'normal', 0 or False"
        )
    return healthy
