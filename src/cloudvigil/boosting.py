"""LightGBM's trees, grown repeatably and saved as its text model."""

from typing import Any, Self

import lightgbm
import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.settings import Settings

_FEATURES_A_TREE = 32


def random_cuts(features: int) -> dict[str, Any]:
    """LightGBM's parameters for overlapping windows, whose repeated noise it then cannot chase."""
    share = min(_FEATURES_A_TREE / features, 1)
    return {"extra_trees": True, "max_bin": 63, "lambda_l2": 1, "feature_fraction": share}


@storable("boosted-trees")
class BoostedTrees:
    """A fitted ensemble."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._booster = lightgbm.Booster(model_str=text)

    def predict(self, samples: Floats, raw: bool = False) -> Floats:
        """Values or probabilities; with `raw`, the trees' sum, to add to an `init_score`."""
        if not len(samples):
            outputs = self._booster.num_model_per_iteration()
            return np.empty((0, outputs) if outputs > 1 else 0)
        return np.asarray(self._booster.predict(samples, raw_score=raw))

    def probabilities(self, samples: Floats) -> Floats:
        """Samples by classes, from trees that `_boost_classes` grew."""
        found = self.predict(samples)
        return found if found.ndim == 2 else np.column_stack([1 - found, found])

    def to_saved(self) -> dict[str, Any]:
        """The text goes among the arrays, where the checksum covers it."""
        return {"text": np.frombuffer(self._text.encode(), np.uint8)}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_saved`."""
        try:
            return cls(saved["text"].tobytes().decode())
        except lightgbm.basic.LightGBMError as error:
            raise InputError(f"saved trees are damaged: {error}") from error


class Boosting(Settings):
    """The settings of a model that grows boosted trees. Such a model inherits from this too."""

    trees: int = Field(default=300, ge=1, le=100_000)
    """The rounds of boosting."""
    leaves: int = Field(default=31, ge=2, le=100_000)
    """The most leaves of a tree."""
    shrinkage: float = Field(default=0.1, gt=0, le=1)
    """Each tree's weight: LightGBM's learning rate."""

    def _boost(
        self,
        samples: Floats,
        targets: Array,
        seed: int,
        parameters: dict[str, Any],
        **columns: Any,
    ) -> BoostedTrees:
        """`parameters` are LightGBM's, such as `objective`; `columns` are its data set's, such as
        `weight`, `init_score` or `categorical_feature`."""
        fixed = {
            "num_leaves": self.leaves,
            "learning_rate": self.shrinkage,
            "seed": seed % 2**31,
            # Together, these make the trees the same on any number of threads.
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }
        data = lightgbm.Dataset(samples, targets, **columns)
        return BoostedTrees(lightgbm.train(fixed | parameters, data, self.trees).model_to_string())

    def _boost_classes(
        self,
        samples: Floats,
        codes: Array,
        classes: int,
        seed: int,
        overlapping: bool = False,
        **columns: Any,
    ) -> BoostedTrees:
        """Trees that tell two or more classes apart."""
        # Without a penalty, a rare class's leaves can overshoot and undo what was learnt.
        several = {"objective": "multiclass", "num_class": classes, "lambda_l2": 1}
        parameters = several if classes > 2 else {"objective": "binary"}
        parameters |= random_cuts(samples.shape[1]) if overlapping else {}
        return self._boost(samples, codes, seed, parameters, **columns)
