"""TranAD: a transformer that rebuilds a row twice, the second time knowing where it first erred."""

from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from cloudvigil.core.saving.registry import register
from cloudvigil.nn.classifier import Width
from cloudvigil.nn.detector import NeuralDetector
from cloudvigil.nn.transformer import sinusoids


class SelfConditioned(nn.Module):
    """An encoder of the window and its focus score, a window encoder, and two decoders."""

    positions: Tensor

    def __init__(self, metrics: int, window: int, width: int, heads: int) -> None:
        super().__init__()
        self.embed_context = nn.Linear(2 * metrics, width)
        self.embed_row = nn.Linear(metrics, width)
        self.register_buffer("positions", sinusoids(window, width), persistent=False)
        self.encoder = nn.TransformerEncoderLayer(width, heads, width, 0, batch_first=True)
        self.window_encoder = nn.TransformerDecoderLayer(width, heads, width, 0, batch_first=True)
        self.first, self.second = nn.Linear(width, metrics), nn.Linear(width, metrics)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The last row as each phase rebuilds it."""
        first = self.first(self._encode(windows, torch.zeros_like(windows))).sigmoid()
        focus = (first - windows).square()
        return first, self.second(self._encode(windows, focus)).sigmoid()

    def _encode(self, windows: Tensor, focus: Tensor) -> Tensor:
        context = self.embed_context(torch.cat([windows, focus], 2)) + self.positions
        return self.window_encoder(self.embed_row(windows[:, -1:]), self.encoder(context))


@register("tranad")
class TranAd(NeuralDetector):
    """The error of a transformer that rebuilds a window's last row in two phases.

    The first phase's errors are the second one's focus score. Training shifts its weight from the
    first phase to the second, and the score is the mean of their errors. The paper's adversarial
    term and meta-learning step are left out, and rows are embedded, so that the cost of attention
    does not grow with the number of metrics.

    References
    ----------
    Tuli, Casale and Jennings, "TranAD: Deep Transformer Networks for Anomaly Detection in
    Multivariate Time Series Data", PVLDB 15(6), 2022.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = 50 + 10 * np.sin(np.arange(300) / 5)
    >>> model = cv.create("tranad", epochs=2).fit(cpu)
    >>> cpu[250] = 200
    >>> model.score(cpu).flagged[[236, 250]].tolist()
    [False, True]
    """

    width: Width = 32
    """The width of a row's embedding."""
    heads: Width = 2
    """The attention heads, which share that width equally."""
    window: int = Field(default=10, ge=1, le=4096)
    epochs: int = Field(default=5, ge=1)
    learning_rate: float = Field(default=5e-3, gt=0)

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"a width of {self.width} cannot be shared among {self.heads} heads")
        return self

    def _module(self, metrics: int) -> nn.Module:
        return SelfConditioned(metrics, self.window, self.width, self.heads)

    def _loss(self, module: SelfConditioned, windows: Tensor) -> Tensor:
        return (torch.cat(module(windows), 1) - windows[:, -1:]).square()

    def _training_loss(self, module: SelfConditioned, windows: Tensor, epoch: int) -> Tensor:
        first, second = self._loss(module, windows).mean((0, 2))
        return first / epoch + (1 - 1 / epoch) * second
