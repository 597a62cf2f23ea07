"""GRU-GBM: boosted trees on the state of a GRU."""

from typing import Literal

import numpy as np
from pydantic import Field

from cloudvigil.baselines.neural import GruClassifier
from cloudvigil.boosting import BoostedTrees, Boosting
from cloudvigil.core.arrays import Floats
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.nn import Training, infer
from cloudvigil.nn.classifier import Width
from cloudvigil.nn.sampling import Balancing

# Coarse enough that a state's last digits, which vary with the batch, hardly ever cross a cut.
_DECIMALS = 2


@register("gru-gbm-classifier")
class GruGbmClassifier(Classifier, Training, Boosting):
    """A GRU classifier is trained first, and trees then take the place of its last layer.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("gru-gbm-classifier", window=4, epochs=2, trees=20)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    window: int = Field(default=64, ge=1, le=4096)
    """The rows behind each verdict."""
    units: Width = 64
    """The width of the GRU."""
    stride: int = Field(default=7, ge=1)
    """An epoch of the GRU draws one in this many windows."""
    validation_share: float = Field(default=0.2, ge=0, le=0.5)
    """The share of each class's episodes that decides when the GRU stops training."""
    balancing: Balancing = "undersample"
    """How the classes are evened out for the GRU."""
    precision: Literal["float32", "mixed"] = "mixed"
    """Where the processor has bfloat16, "mixed" trains the GRU in it."""
    trees: int = Field(default=100, ge=1, le=100_000)
    """The rounds of boosting."""

    _gru: GruClassifier
    _trees: BoostedTrees

    def _fit(self, batch: Batch, labels: Labels) -> None:
        batch = self._labelled_windows(batch, labels)
        self._gru = GruClassifier(**self.model_dump(exclude=set(Boosting.model_fields)))
        self._gru.fit(batch.data, np.array([*labels.classes, ""])[labels.codes])
        self._history = self._gru.history
        codes = labels.codes[batch.ends]
        self._trees = self._boost_classes(self._states(batch), codes, len(self.classes), self.seed)

    def _states(self, batch: Batch) -> Floats:
        return infer(self._gru.network.encoder, self._gru._windows(batch)).round(_DECIMALS)

    def _predict_proba(self, batch: Batch) -> Floats:
        return self._trees.probabilities(self._states(batch))
