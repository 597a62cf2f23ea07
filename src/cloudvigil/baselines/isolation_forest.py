"""Isolation forest: grown by scikit-learn, kept and scored as arrays."""

import numpy as np
from pydantic import Field
from sklearn import ensemble

from cloudvigil.baselines.pooled import PooledDetector
from cloudvigil.baselines.trees import Forest
from cloudvigil.core.arrays import Array, Floats
from cloudvigil.core.saving.registry import register


@register("isolation-forest")
class IsolationForest(PooledDetector):
    """A sample is abnormal if few random cuts set it apart. Scores lie between 0 and 1."""

    trees: int = Field(default=100, ge=1, le=10_000)

    _forest: Forest

    def _learn(self, scaled: Floats) -> None:
        grown = ensemble.IsolationForest(n_estimators=self.trees, random_state=self.seed).fit(
            scaled
        )
        trees = [estimator.tree_ for estimator in grown.estimators_]
        usual = max(float(_expected_cuts(np.array(grown.max_samples_))), 1)
        cuts = [t.compute_node_depths() - 1 + _expected_cuts(t.n_node_samples) for t in trees]
        self._forest = Forest.from_sklearn(trees, [cut[:, None] / usual for cut in cuts])

    def _novelty(self, scaled: Floats) -> Floats:
        return 2 ** -self._forest.mean_output(scaled)[:, 0]


def _expected_cuts(samples: Array) -> Floats:
    """The mean cuts still needed to isolate one of this many samples."""
    harmonic = np.log(np.maximum(samples - 1, 1)) + np.euler_gamma
    return np.where(samples > 2, 2 * harmonic - 2 * (samples - 1) / samples, samples - 1)
