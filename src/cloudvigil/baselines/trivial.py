"""The floor of every table: random scores, and the largest robust z-score."""

import zlib

import numpy as np
import pandas as pd

from cloudvigil.baselines.pooled import PooledDetector
from cloudvigil.core.arrays import Floats
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.preprocessing import Scaling


@register("random")
class RandomDetector(Detector):
    """Uniform scores that ignore the readings."""

    def _fit(self, batch: Batch, labels: Labels) -> None:
        """There is nothing to learn."""

    def _score(self, batch: Batch) -> Floats:
        # Hashed from the seed, the VM and the time, so that chunking cannot change a score.
        salts = [zlib.crc32(name.encode(), self.seed) for name in batch.data.entities]
        vm = pd.util.hash_array(np.array(salts, np.uint64))[batch.codes]
        return pd.util.hash_array(vm ^ batch.data.ticks[batch.ends].view(np.uint64)) / 2.0**64


@register("robust-z")
class RobustZScore(PooledDetector):
    """The largest deviation of any metric from its training median, in robust deviations."""

    scaling: Scaling = "robust"

    def _learn(self, scaled: Floats) -> None:
        """The scaler is the whole model."""

    def _novelty(self, scaled: Floats) -> Floats:
        return np.abs(scaled).max(axis=1)
