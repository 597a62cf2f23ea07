"""The dense layers that turn an encoder's vector into one logit per class."""

from itertools import pairwise
from typing import Any, Self

from torch import Tensor, nn

from cloudvigil.core.saving.storage import storable
from cloudvigil.nn.encoders import Encoder
from cloudvigil.nn.network import Network


@storable("head")
class Head(Network):
    """Dense layers of these `widths`, from input to output, with ReLU and dropout between."""

    def __init__(self, widths: tuple[int, ...], dropout: float) -> None:
        super().__init__(widths=widths, dropout=dropout)
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            layer = nn.Sequential()
            if self.layers:
                layer.add_module("relu", nn.ReLU())
            if self.layers and dropout:
                layer.add_module("dropout", nn.Dropout(dropout))
            layer.add_module("dense", xavier(nn.Linear(inputs, outputs)))
            self.layers.append(layer)

    def forward(self, vectors: Tensor) -> Tensor:
        return self.layers(vectors)


@storable("classifier-network")
class ClassifierNetwork(Network):
    """An encoder and its head."""

    def __init__(self, encoder: Encoder, head: Head) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, windows: Tensor) -> Tensor:
        return self.head(self.encoder(windows))

    def to_saved(self) -> dict[str, Any]:
        return {"encoder": self.encoder, "head": self.head}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return cls(**saved).eval()


def xavier(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    """`layer`, with Xavier's initial weights and no initial bias."""
    assert layer.bias is not None
    nn.init.xavier_uniform_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def focal_loss(logits: Tensor, codes: Tensor, weights: Tensor, gamma: float) -> Tensor:
    """The weighted mean of -(1 - p)^gamma log p, which is cross-entropy when `gamma` is 0."""
    losses = nn.functional.cross_entropy(logits.float(), codes, reduction="none")
    if gamma:
        # Kept off zero, where a power below one has no gradient.
        losses = losses * (-(-losses).expm1()).clamp_min(1e-12) ** gamma
    return (losses * weights[codes]).mean()
