"""The base of the detector baselines, and the simplest of them: random, robust z-scores, PCA."""

import zlib
from abc import abstractmethod

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.core.arrays import Floats
from cloudvigil.core.estimators.detector import Detector, healthy_windows
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.preprocessing import NoveltyDetector, Scaler, Scaling

# Of scaled readings. A direction in which training never moved must not divide by zero.
_LEAST_VARIANCE = 1e-6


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


@register("pca")
class PrincipalComponents(PooledDetector):
    """The squared Mahalanobis distance under probabilistic PCA.

    That is Hotelling's T-squared along the leading components, plus the squared reconstruction
    error in units of the mean variance of the other components.

    References
    ----------
    Tipping and Bishop, "Probabilistic Principal Component Analysis", Journal of the Royal
    Statistical Society B 61(3), 1999.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> rng = np.random.default_rng(0)
    >>> in_step = rng.normal(50, 10, size=(500, 1)) + rng.normal(size=(500, 2))
    >>> cv.create("pca").fit(in_step).score([[60, 60], [60, 40]]).flagged.tolist()
    [False, True]
    """

    explained: float = Field(default=0.9, gt=0, le=1)
    """The leading components are the fewest that hold this share of the variance."""

    _mean: Floats
    _whitening: Floats

    def _learn(self, scaled: Floats) -> None:
        self._mean = scaled.mean(axis=0)
        variances, components = np.linalg.eigh(np.atleast_2d(np.cov(scaled.T, bias=True)))
        minor = np.cumsum(variances) <= (1 - self.explained) * variances.sum()
        if minor.any():
            variances[minor] = variances[minor].mean()
        self._whitening = components / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))

    def _novelty(self, scaled: Floats) -> Floats:
        return np.square((scaled - self._mean) @ self._whitening).sum(axis=1)
