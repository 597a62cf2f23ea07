"""The transformer (Eq 47-55), its loss (Eq 58-60) and the calibration of logits (Eq 61-62)."""

from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from cloudvigil.core.arrays import Bools, Floats
from cloudvigil.core.saving.storage import storable
from cloudvigil.metrics import point_metrics
from cloudvigil.nn import Encoder
from cloudvigil.nn.transformer import TransformerEncoder
from cloudvigil.vmshield.numerics import DoublePrecisionNetwork

_TEMPERATURES = (0.5, 10)
_LEAST_THRESHOLD = 0.2


@storable("threat-transformer")
class ThreatTransformer(DoublePrecisionNetwork):
    """Eq 47-55: from a sequence of tokens to its logit, followed by its pooled state."""

    def __init__(self, encoder: Encoder | None = None, **sizes: Any) -> None:
        super().__init__(encoder=encoder, **sizes)
        self.encoder = TransformerEncoder(**sizes) if encoder is None else encoder
        self.head = nn.Linear(self.encoder.width, 1)

    def forward(self, sequences: Tensor) -> Tensor:
        pooled = self.encoder(sequences)
        return torch.cat([self.head(pooled), pooled], 1)


def smoothed_loss(logits: Tensor, truth: Tensor, smoothing: float, weight: float) -> Tensor:
    """Eq 60: cross-entropy, mixed with `weight` of that against smoothed labels (Eq 59)."""
    # Cross-entropy is linear in its target, so mixing the targets mixes the losses.
    return cross_entropy(logits, truth + weight * smoothing * (0.5 - truth))


def scaled(logits: Floats, temperature: float, printed: bool = False) -> Floats:
    """Eq 61. As printed it takes a probability for the logit, so it is never below one half."""
    return expit((expit(logits) if printed else logits) / temperature)


def fit_temperature(logits: Floats, truth: Bools) -> float:
    """The temperature of least cross-entropy."""
    margins = np.where(truth, logits, -logits)
    return float(minimize_scalar(lambda t: -log_expit(margins / t).sum(), bounds=_TEMPERATURES).x)


def fit_threshold(probabilities: Floats, truth: Bools) -> float:
    """Eq 62: half the F1, which for calibrated probabilities is the threshold of the best F1.

    That is far steadier than the best threshold for one validation set.
    """
    return max(point_metrics(truth, probabilities > 0.5)["f1"] / 2, _LEAST_THRESHOLD)
