"""Optimisers. torch's own spend longer in Python than a small network's update takes, and the
first of them costs a second of imports."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor


class Optimiser(ABC):
    """Moves `parameters` against the gradient of a loss. `rate` may change between steps."""

    def __init__(
        self, parameters: Iterable[Tensor], rate: float, decay: float, clip_norm: float | None
    ) -> None:
        self.parameters = [weights for weights in parameters if weights.requires_grad]
        self.rate, self.decay, self.clip_norm = rate, decay, clip_norm

    def step(self, loss: Tensor) -> None:
        """One update. A parameter that the loss does not depend on stays as it is."""
        loss.backward()
        gradients = {}
        for index, weights in enumerate(self.parameters):
            if weights.grad is not None:
                gradients[index], weights.grad = weights.grad, None
        with torch.no_grad():
            if self.clip_norm:
                _clip(list(gradients.values()), self.clip_norm)
            self._update(gradients)

    @abstractmethod
    def _update(self, gradients: dict[int, Tensor]) -> None:
        """Apply the gradients of the parameters at these indices."""


class Adam(Optimiser):
    """`torch.optim.Adam`'s fused kernel, called directly."""

    def __init__(
        self, parameters: Iterable[Tensor], rate: float, decay: float, clip_norm: float | None
    ) -> None:
        super().__init__(parameters, rate, decay, clip_norm)
        self.moments = [
            {
                "step": torch.zeros((), device=weights.device),
                "exp_avg": torch.zeros_like(weights),
                "exp_avg_sq": torch.zeros_like(weights),
            }
            for weights in self.parameters
        ]

    def _update(self, gradients: dict[int, Tensor]) -> None:
        steps, means, squares = zip(*(self.moments[i].values() for i in gradients), strict=True)
        torch._foreach_add_(steps, 1)
        torch._fused_adam_(
            [self.parameters[index] for index in gradients],
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            lr=self.rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


def _clip(gradients: list[Tensor], longest: float) -> None:
    length = torch.stack(torch._foreach_norm(gradients)).norm().item()
    if length > longest:
        torch._foreach_mul_(gradients, longest / (length + 1e-6))
