"""The classifier role: a detector that also names the kind of fault."""

from abc import abstractmethod
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from cloudvigil.alerting.rule import AlertRule
from cloudvigil.core.arrays import Array, Floats
from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.estimators.detector import Detector, DetectorStream, after_past
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.tables.labels import NORMAL, Labels
from cloudvigil.core.tables.scores import Probabilities
from cloudvigil.core.tables.telemetry import Data

if TYPE_CHECKING:
    from cloudvigil.core.estimators.as_sklearn import SklearnClassifier


class Classifier(Detector):
    """The base of every detector that also names the kind of fault.

    A subclass implements `_fit`, which starts with `_labelled_windows`, and `_predict_proba`. Its
    score is the probability that a row is not normal.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> class NearestMean(cv.Classifier):
    ...     _means: np.ndarray
    ...
    ...     def _fit(self, batch, labels):
    ...         batch = self._labelled_windows(batch, labels)
    ...         codes = labels.codes[batch.ends]
    ...         self._means = np.array([batch.values[codes == c].mean(0) for c in np.unique(codes)])
    ...
    ...     def _predict_proba(self, batch):
    ...         distances = np.linalg.norm(batch.values[:, None] - self._means, axis=2)
    ...         return np.eye(len(self.classes))[distances.argmin(axis=1)]
    >>> model = NearestMean().fit([10, 12, 95], ["normal", "normal", "cpu_hog"])
    >>> model.predict_proba([11, 80]).predicted.tolist()
    ['normal', 'cpu_hog']
    """

    needs_labels: ClassVar[bool] = True

    _classes: tuple[str, ...] = ()
    _threshold: float | None = 0.5

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes seen in training, "normal" first."""
        return self._classes

    @property
    def alert_rule(self) -> AlertRule:
        """The usual rule without a budget, since a probability has no room to be raised in."""
        return AlertRule(false_alerts_per_day=None)

    def stream(self) -> "ClassifierStream":
        """A fresh state to feed rows to as they arrive."""
        return ClassifierStream(self)

    def predict_proba(self, data: Data, past: Data | None = None) -> Probabilities:
        """Give the probability of each class for each row of `data`, in its order.

        Parameters
        ----------
        data, past
            As for `score`.
        """
        return after_past(self.stream(), past).predict_proba(data)

    def as_sklearn(self) -> "SklearnClassifier":
        """Wrap this model as a scikit-learn classifier, whose parameters are its settings."""
        from cloudvigil.core.estimators.as_sklearn import SklearnClassifier

        return SklearnClassifier(self)

    @abstractmethod
    def _predict_proba(self, batch: Batch) -> Floats:
        """One probability per class for each of `batch.ends`, which may be none."""

    def _score(self, batch: Batch) -> Floats:
        # 1 - p(normal), summed this way because it keeps small scores apart.
        return np.asarray(self._predict_proba(batch)[:, 1:].sum(axis=1, dtype=np.float64))

    def _assess(self, batch: Batch) -> dict[str, Array]:
        untouched = replace(batch, memory=deepcopy(batch.memory))
        found, fault = super()._assess(batch), np.zeros(len(batch.ends), np.int16)
        # Without memory, rows do not depend on each other, and few need a second look.
        asked = (found["score"] > self.threshold) | bool(batch.memory)
        fault[asked] = 1 + self._predict_proba(untouched.keep(asked))[:, 1:].argmax(axis=1)
        return found | {"fault": fault}

    def _labelled_windows(self, batch: Batch, labels: Labels) -> Batch:
        """Record the classes, and keep the windows whose last row has a label."""
        labelled = batch.keep(labels.known[batch.ends])
        found = [labels.classes[code] for code in np.unique(labels.codes[labelled.ends])]
        if len(found) < 2 or NORMAL not in found:
            raise InputError(
                f"{type(self).__name__} needs labels for healthy rows ('normal', 0 or False) and "
                f"for at least one fault, but the labels hold {listed(found)}"
            )
        self._classes = labels.classes
        return labelled


class ClassifierStream(DetectorStream):
    """Scores or classifies rows as they arrive."""

    model: Classifier

    def predict_proba(self, rows: Data) -> Probabilities:
        """Like `update`, with a probability for each class."""
        answers = self.advance(rows, lambda batch: [self.model._predict_proba(batch)])
        return Probabilities(answers.keys, answers.arrays[0], self.model.classes)
