"""The classifier role: a detector that also names the kind of fault."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.estimators.detector import Detector, DetectorStream, after_past
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.tables.labels import NORMAL, Labels
from cloudvigil.core.tables.scores import Probabilities
from cloudvigil.core.tables.telemetry import Data


class Classifier(Detector):
    """Subclasses implement `_fit`, which starts with `_labelled_windows`, and `_predict_proba`."""

    needs_labels: ClassVar[bool] = True

    _classes: tuple[str, ...] = ()
    _threshold: float | None = 0.5

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes seen in training, "normal" first."""
        return self._classes

    def stream(self) -> "ClassifierStream":
        """A fresh state to feed rows to as they arrive."""
        return ClassifierStream(self)

    def predict_proba(self, data: Data, past: Data | None = None) -> Probabilities:
        """Class probabilities for each row of `data`, in its order."""
        return after_past(self.stream(), past).predict_proba(data)

    @abstractmethod
    def _predict_proba(self, batch: Batch) -> Floats:
        """One probability per class for each of `batch.ends`, which may be none."""

    def _score(self, batch: Batch) -> Floats:
        # 1 - p(normal), summed this way because it keeps small scores apart.
        return np.asarray(self._predict_proba(batch)[:, 1:].sum(axis=1, dtype=np.float64))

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
