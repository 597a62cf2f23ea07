"""The choice of encoder (C1), and the default one, which makes few incidents go far."""

from typing import Literal

import torch
from torch import Tensor, nn

from cloudvigil.core.saving.storage import storable
from cloudvigil.nn.encoders import ConvolutionalEncoder, DenseEncoder, Encoder, RecurrentEncoder
from cloudvigil.nn.transformer import TransformerEncoder

EncoderName = Literal["cnn", "mlp", "lstm", "transformer", "per-metric"]
WIDTH = 64

_HIDDEN = 32
_FADING_ROWS = (4, 14, 40)
# In the VM's own variances. Without it, the least stir in a flat metric would look huge.
_FLOOR = 0.04


def build_encoder(name: EncoderName, metrics: int, window: int) -> Encoder:
    """A new encoder whose embeddings are `WIDTH` long."""
    match name:
        case "cnn":
            return ConvolutionalEncoder(metrics, WIDTH)
        case "mlp":
            return DenseEncoder(metrics, window, 2 * WIDTH, WIDTH)
        case "lstm":
            return RecurrentEncoder(metrics, "LSTM", WIDTH)
        case "transformer":
            return TransformerEncoder(metrics, window, WIDTH)
        case "per-metric":
            return PerMetricEncoder(metrics, window, WIDTH)


@storable("per-metric-encoder")
class PerMetricEncoder(Encoder):
    """One small network reads each metric, and its findings are pooled over the metrics.

    It reads the metric's level, power, roughness and variance, over the latest rows at three
    lengths and over the window's older half.
    """

    spans: Tensor

    def __init__(self, metrics: int, window: int, width: int) -> None:
        super().__init__(metrics=metrics, window=window, width=width)
        self.register_buffer("spans", _spans(window), persistent=False)
        spans = len(self.spans)
        self.read = nn.Linear(5 * spans - 1, _HIDDEN)
        self.identity = nn.Parameter(torch.zeros(metrics, _HIDDEN))
        self.judge = nn.Linear(_HIDDEN, _HIDDEN)
        self.mix, self.project = nn.Linear(2 * _HIDDEN + 6 * spans, width), nn.Linear(width, width)
        self.width = width

    def forward(self, windows: Tensor) -> Tensor:
        levels, energies = self._statistics(windows)
        views = torch.cat([_log_size(energies), levels.sign() * (1 + levels.abs()).log()], 1)
        found = self.judge((self.read(views.mT) + self.identity).relu()).relu()
        # The first is ruled by the worst metric, and the second by how many are off.
        overall = _log_size(energies.mean(2)), _log_size((1 + energies / 4).log().mean(2))
        pooled = torch.cat([found.mean(1), found.amax(1), *overall], 1)
        return self.project(self.mix(pooled).relu())

    def _statistics(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The signed ones and the squared ones, each as batch by statistics by metrics."""
        steps = windows - torch.cat([windows[:, :1], windows[:, :-1]], 1)
        mean, power = self.spans @ windows, self.spans @ windows.square()
        variance = (power - mean.square()).clamp_min(0)
        shift = (mean[:, :-1] - mean[:, -1:]) / (variance[:, -1:] + _FLOOR).sqrt()
        roughness = self.spans @ steps.square()
        return torch.cat([mean, shift], 1), torch.cat([power, roughness, variance], 1)


def _spans(window: int) -> Tensor:
    """Weights that average a window's rows: fading with age, and last over the older half."""
    age = torch.arange(window).flip(0)
    fading = [(1 - age / rows).clamp_min(0) ** 2 for rows in _FADING_ROWS]
    weights = torch.stack([*fading, (age >= window // 2).float()])
    return weights / weights.sum(1, keepdim=True)


def _log_size(energy: Tensor) -> Tensor:
    return (energy + _FLOOR).log() / 2
