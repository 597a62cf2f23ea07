"""The classifier's settings, and how its trees are grown."""

from typing import Any, Literal

from pydantic import Field

from cloudvigil.boosting import BoostedTrees, Boosting
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.nn import Training
from cloudvigil.nn.classifier import Width

_FEATURES_A_TREE = 32
# Overlapping windows repeat the same noise many times over, which random cuts cannot chase.
_FOR_WINDOWS: dict[str, Any] = {"extra_trees": True, "max_bin": 63, "lambda_l2": 1}


class Classifying(Training, Boosting):
    """The classifier's settings."""

    width: Width = 32
    heads: Width = 4
    layers: int = Field(default=2, ge=0, le=64)
    """0 leaves the transformer out. So does a single token, if the trees have a table to read."""
    trees: int = Field(default=300, ge=0, le=100_000)
    """0 leaves the boosting out."""
    smoothing: float = Field(default=0.1, ge=0, lt=1)
    """Eq 59."""
    smoothing_weight: float = Field(default=0.5, ge=0, le=1)
    """Eq 60."""
    smote: bool = False
    """Even out the transformer's classes with synthetic sequences."""
    validation_share: float = Field(default=0.15, ge=0, le=0.5)
    """Held out to fit the temperature and the threshold."""
    early_stopping: bool = False
    """Those also decide when the transformer's training stops."""
    transformer_share: float = Field(default=0.3, gt=0, lt=1)
    """Of the rest. The trees learn from what remains, where the transformer's errors are honest."""
    regrow: bool = True
    """Once the temperature and the threshold are known, grow the trees again on every sequence."""
    printed: tuple[Literal["attention", "scaling"], ...] = ()
    """Eq 51-52 or Eq 61 as the paper prints them."""
    epoch_size: int = Field(default=4096, ge=1)
    """The sequences drawn for one epoch, however many there are."""
    epochs: int = Field(default=4, ge=1)
    batch_size: int = Field(default=128, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0)

    def _grow(
        self, features: Floats, codes: Ints, base: Floats, text: int, overlapping: bool, seed: int
    ) -> BoostedTrees:
        """Eq 57, from the `base` logits: LightGBM's steps are second-order ones."""
        count = features.shape[1]
        parameters: dict[str, Any] = {"objective": "binary"}
        if overlapping:
            parameters |= _FOR_WINDOWS | {"feature_fraction": min(_FEATURES_A_TREE / count, 1)}
        columns = {"init_score": base, "categorical_feature": list(range(count - text, count))}
        return self._boost(features, codes, seed, parameters, **columns)
