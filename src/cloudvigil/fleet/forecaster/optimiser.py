"""Momentum with orthogonalised updates (Muon), which needs fewer of them than Adam here."""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024) in single precision, for biases too.

    `torch.optim.Muon` takes only matrices and orthogonalises them in bfloat16, which makes its
    step several times slower on a CPU.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            rate, decay = group["lr"], group["weight_decay"]
            for weights in group["params"]:
                if not (state := self.state[weights]):
                    state["momentum"] = torch.zeros_like(weights)
                momentum = state["momentum"].lerp_(weights.grad, 1 - _MOMENTUM)
                direction = weights.grad.lerp(momentum, _MOMENTUM)
                direction /= direction.norm() + 1e-12
                if direction.ndim == 2:
                    direction = _orthogonalised(direction)
                weights.mul_(1 - rate * decay).sub_(direction, alpha=rate)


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
