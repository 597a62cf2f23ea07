"""A detector's whole path from readings to scores as one torch module, which can be exported."""

from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from cloudvigil.preprocessing import Scaler

__all__ = ["Scorer"]

MAX_Z_SCORE = 1e4
"""Z-scores are clipped to this, since larger ones would only overflow a network."""


class Scorer(nn.Module):
    """A torch module that scales windows of raw readings, runs a network, and gives scores.

    Parameters
    ----------
    scaler : Scaler
        It has a row for each training VM, or is the same for all.
    limit : float
        Scaled readings are clipped to this, above and below.
    network : torch.nn.Module
        From scaled windows to logits. One logit is the log-odds of an anomaly; several are
        those of the classes, "normal" first.

    Examples
    --------
    >>> import numpy as np
    >>> import torch
    >>> from cloudvigil.nn.scorer import Scorer
    >>> from cloudvigil.preprocessing import Scaler
    >>> scorer = Scorer(Scaler(np.array([50.0]), np.array([10.0])), 100, torch.nn.Flatten())
    >>> scorer(torch.tensor([[[50.0]], [[70.0]]]))[0].numpy().round(2).tolist()
    [0.5, 0.88]
    """

    offset: Tensor
    scale: Tensor

    def __init__(self, scaler: Scaler, limit: float, network: nn.Module) -> None:
        super().__init__()
        # In double precision, or a small change in a large count of bytes would be rounded away.
        for name, values in (("offset", scaler.offset), ("scale", scaler.scale)):
            table = torch.tensor(values, dtype=torch.float64)
            self.register_buffer(name, table.reshape(-1, 1, table.shape[-1]))
        self.limit, self.network = limit, network

    @property
    def by_vm(self) -> bool:
        """Whether `forward` must be told each window's VM."""
        return len(self.offset) > 1

    def forward(self, readings: Tensor, vm: Tensor | None = None) -> tuple[Tensor, ...]:
        """Each window's score, and a classifier's probabilities."""
        own = slice(None) if vm is None else vm
        scaled = (readings - self.offset[own]) / self.scale[own]
        logits = self.network(scaled.clamp(-self.limit, self.limit).float()).double()
        # Pooling and ReLU can swallow a NaN, which would then pass for healthy.
        complete = readings.isfinite().flatten(1).all(1, keepdim=True)
        if logits.shape[1] == 1:
            return (torch.where(complete, 1 / (1 + (-logits).exp()), torch.nan)[:, 0],)
        probabilities = torch.where(complete, logits.softmax(1), torch.nan)
        return probabilities[:, 1:].sum(1), probabilities


@runtime_checkable
class Exportable(Protocol):
    """A detector whose score depends on one window alone."""

    def scorer(self) -> Scorer:
        """It shares the model's weights."""
