"""Momentum with orthogonalised updates (Muon), which needs fewer of them than Adam here."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn

from cloudvigil.core.arrays import Ints
from cloudvigil.nn.optimiser import Optimiser
from cloudvigil.nn.training import Training, shuffled_batches

_MOMENTUM, _WARM_UP = 0.95, 20
_LEAST_BATCH, _LEAST_BATCHES = 32, 64


class MuonTraining(Training):
    """The usual loop with this optimiser. It runs every epoch, since the rate ends at zero."""

    clip_norm: float | None = 1.0

    _rate: float
    _updates: int

    def run(
        self,
        network: nn.Module,
        rows: Ints,
        loss: Callable[[Ints], Tensor],
        rng: np.random.Generator,
    ) -> None:
        """Few rows get smaller batches, to make enough updates, and a smaller rate to match."""
        size = min(self.batch_size, max(_LEAST_BATCH, len(rows) // _LEAST_BATCHES))
        self._rate = self.learning_rate * (size / self.batch_size) ** 0.75
        self._updates = self.epochs * math.ceil(len(rows) / size)
        self._train(network, lambda: shuffled_batches(rows, size, rng), loss)

    def _optimiser(self, parameters: Iterable[Tensor]) -> Optimiser:
        return Muon(parameters, self._rate, self.weight_decay, self.clip_norm, self._updates)


class Muon(Optimiser):
    """The rate warms up, then falls to zero over `updates`."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float,
        decay: float,
        clip_norm: float | None,
        updates: int,
    ) -> None:
        super().__init__(parameters, rate, decay, clip_norm)
        self.updates, self.done = updates, 0
        self.momenta = [torch.zeros_like(weights) for weights in self.parameters]

    def _update(self, gradients: dict[int, Tensor]) -> None:
        rate = self.rate * min((self.done + 1) / _WARM_UP, 1 - self.done / self.updates)
        self.done += 1
        for index, gradient in gradients.items():
            momentum = self.momenta[index].lerp_(gradient, 1 - _MOMENTUM)
            direction = gradient.lerp(momentum, _MOMENTUM)
            direction /= direction.norm() + 1e-12
            if direction.ndim == 2:
                direction = _orthogonalised(direction)
            self.parameters[index].mul_(1 - rate * self.decay).sub_(direction, alpha=rate)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring every singular value near 1."""
    if len(matrix) > len(matrix.T):
        return _orthogonalised(matrix.T).T
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix
