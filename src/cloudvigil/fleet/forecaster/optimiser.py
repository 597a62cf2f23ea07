"""Momentum with orthogonalised updates (Muon), which needs far fewer of them than Adam here."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _WARM_UP = 0.95, 20


class Muon(torch.optim.Optimizer):
    """The rate warms up, then falls to zero over `updates`."""

    def __init__(self, parameters: Iterable[Tensor], rate: float, decay: float, updates: int):
        super().__init__(parameters, {})
        self.rate, self.decay, self.updates, self.done = rate, decay, updates, 0

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.rate * min((self.done + 1) / _WARM_UP, 1 - self.done / self.updates)
        self.done += 1
        for weights in self.param_groups[0]["params"]:
            momentum = self.state[weights].setdefault("momentum", torch.zeros_like(weights))
            momentum.lerp_(weights.grad, 1 - _MOMENTUM)
            direction = weights.grad.lerp(momentum, _MOMENTUM)
            direction /= direction.norm() + 1e-12
            if direction.ndim == 2:
                direction = _orthogonalised(direction)
            weights.mul_(1 - rate * self.decay).sub_(direction, alpha=rate)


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
