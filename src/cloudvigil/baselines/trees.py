"""scikit-learn's trees as plain arrays, which save without pickle, and the isolation forest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field
from sklearn import ensemble

from cloudvigil.baselines.detectors import PooledDetector
from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.storage import storable


@storable("forest")
@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees, one tree after another. A leaf has a negative `feature`."""

    roots: Ints
    feature: Ints
    threshold: Floats
    children: Ints
    output: Floats
    """Nodes by outputs."""

    def __post_init__(self) -> None:
        # The compiled walk checks no bounds, and these arrays may have come from a file.
        nodes, inner = len(self.feature), np.flatnonzero(self.feature >= 0)
        sized = len(self.threshold) == len(self.children) == len(self.output) == nodes
        forward = sized and (self.children[inner] > inner[:, None]).all()
        if (
            not forward
            or self.children.max() >= nodes
            or not np.isin(self.roots, range(nodes)).all()
        ):
            raise InputError("a saved forest is damaged")

    @classmethod
    def from_sklearn(cls, trees: Sequence[Any], outputs: Sequence[Floats]) -> Self:
        """From each estimator's `tree_`, and what each of its nodes predicts."""
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = [
            np.column_stack([tree.children_left, tree.children_right]) + root
            for tree, root in zip(trees, roots, strict=True)
        ]
        return cls(
            roots,
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate(children),
            np.concatenate(outputs),
        )

    def mean_output(self, samples: Floats) -> Floats:
        """Samples by outputs, averaged over the trees."""
        if self.feature.max() >= samples.shape[1]:
            raise InputError("the forest was grown on more features than it is given")
        # scikit-learn splits single-precision values.
        limit = np.finfo(np.float32).max
        single = np.ascontiguousarray(np.clip(samples, -limit, limit), dtype=np.float32)
        total = _walk(single, self.roots, self.feature, self.threshold, self.children, self.output)
        return total / len(self.roots)


@compiled()
def _walk(
    samples: Floats, roots: Ints, feature: Ints, threshold: Floats, children: Ints, output: Floats
) -> Floats:
    total = np.zeros((len(samples), output.shape[1]))
    for root in roots:
        for row in range(len(samples)):
            node = root
            while feature[node] >= 0:
                node = children[node, int(samples[row, feature[node]] > threshold[node])]
            for k in range(output.shape[1]):
                total[row, k] += output[node, k]
    return total


@register("isolation-forest")
class IsolationForest(PooledDetector):
    """A sample is abnormal if few random cuts set it apart. Scores lie between 0 and 1.

    References
    ----------
    Liu, Ting and Zhou, "Isolation Forest", ICDM 2008.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> healthy = np.random.default_rng(0).normal(50, 5, size=(500, 2))
    >>> model = cv.create("isolation-forest").fit(healthy)
    >>> model.score(np.array([[50.0, 50.0], [99.0, 99.0]])).flagged.tolist()
    [False, True]
    """

    trees: int = Field(default=100, ge=1, le=10_000)
    """The number of trees."""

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
