"""Baselines with one model for the whole fleet, scaled and thresholded as the SOM is."""

from abc import abstractmethod

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.core.estimators.detector import healthy_windows
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.tables.labels import Labels
from cloudvigil.preprocessing import NoveltyDetector, Scaler


class PooledDetector(NoveltyDetector):
    """Subclasses see only scaled samples: they implement `_learn` and `_novelty`."""

    _scaler: Scaler

    @abstractmethod
    def _learn(self, scaled: Floats) -> None:
        """Set the fitted state from healthy samples."""

    @abstractmethod
    def _novelty(self, scaled: Floats) -> Floats:
        """A score for each of one or more samples."""

    def _fit(self, batch: Batch, labels: Labels) -> None:
        batch = batch.keep(healthy_windows(batch, labels, self.context))
        training, held_out = self._split(self._samples(batch), batch.codes)
        self._scaler = Scaler.fit(training, self.scaling)
        self._learn(self._scaler.transform(training))
        scores = self._novelty(self._scaler.transform(held_out))
        self._threshold = float(np.quantile(scores, self.quantile))

    def _score(self, batch: Batch) -> Floats:
        scaled = self._scaler.transform(self._samples(batch))
        return self._novelty(scaled) if len(scaled) else np.empty(0)
