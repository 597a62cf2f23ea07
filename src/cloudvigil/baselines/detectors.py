"""The base of the detector baselines, and the floor of every table: random and robust z-scores."""

import zlib
from abc import abstractmethod

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats
from cloudvigil.core.estimators.detector import Detector, healthy_windows
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.preprocessing import NoveltyDetector, Scaler, Scaling


class PooledDetector(NoveltyDetector):
    """One model for the whole fleet, scaled and thresholded as the SOM is.

    Subclasses see only scaled samples: they implement `_learn` and `_novelty`.
    """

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


@register("random")
class RandomDetector(Detector):
    """Uniform scores that ignore the readings.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.ones((5000, 1))
    >>> float(cv.create("random").fit(cpu).score(cpu).values.mean().round(1))
    0.5
    """

    def _fit(self, batch: Batch, labels: Labels) -> None:
        """There is nothing to learn."""

    def _score(self, batch: Batch) -> Floats:
        # Hashed from the seed, the VM and the time, so that chunking cannot change a score.
        salts = [zlib.crc32(name.encode(), self.seed) for name in batch.data.entities]
        vm = pd.util.hash_array(np.array(salts, np.uint64))[batch.codes]
        return pd.util.hash_array(vm ^ batch.data.ticks[batch.ends].view(np.uint64)) / 2.0**64


@register("robust-z")
class RobustZScore(PooledDetector):
    """The largest deviation of any metric from its training median, in robust deviations.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> healthy = np.random.default_rng(0).normal(50, 5, size=(500, 2))
    >>> model = cv.create("robust-z").fit(healthy)
    >>> model.score(np.array([[50.0, 50.0], [99.0, 99.0]])).flagged.tolist()
    [False, True]
    """

    scaling: Scaling = "robust"

    def _learn(self, scaled: Floats) -> None:
        """The scaler is the whole model."""

    def _novelty(self, scaled: Floats) -> Floats:
        return np.abs(scaled).max(axis=1)
