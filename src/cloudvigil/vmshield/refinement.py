"""Eq 39-43: moving the centroids by gradient steps, with the points held still."""

import torch
from pydantic import Field
from torch import Tensor

from cloudvigil.core.arrays import Floats
from cloudvigil.core.settings import Settings


def sparsity(log_assignments: Tensor, printed: bool = False) -> Tensor:
    """Eq 39 as the mean entropy. With the printed sign, minimising it flattens assignments."""
    entropy = -(log_assignments.exp() * log_assignments).sum(1).mean()
    return -entropy if printed else entropy


def inconsistency(log_assignments: Tensor, log_following: Tensor) -> Tensor:
    """Eq 40: the mean divergence of each window's assignment from that of the next."""
    return (log_assignments.exp() * (log_assignments - log_following)).sum(1).mean()


class Refinement(Settings):
    """The settings of Eq 41 and 43."""

    steps: int = Field(default=50, ge=0, le=100_000)
    step_size: float = Field(default=0.01, gt=0)
    step_decay: float = Field(default=0.1, ge=0)
    sparsity_weight: float = Field(default=0.1, ge=0)
    consistency_weight: float = Field(default=0.1, ge=0)
    printed_sparsity: bool = False
    """Eq 39 with the paper's sign."""

    def refine(
        self, centroids: Floats, points: Floats, following: Floats, temperature: float
    ) -> Floats:
        """Two or more centroids after `steps` steps. `following` is each point's next window."""
        centres = torch.tensor(centroids, requires_grad=True)
        now, then = torch.tensor(points), torch.tensor(following)
        for step in range(self.steps):
            (gradient,) = torch.autograd.grad(self.loss(centres, now, then, temperature), centres)
            centres.data -= self.step_size / (1 + self.step_decay * step) * gradient  # Eq 43
        return centres.detach().numpy()

    def loss(self, centres: Tensor, now: Tensor, then: Tensor, temperature: float) -> Tensor:
        """Eq 41, with soft assignments and a silhouette that has a gradient."""
        distances, later = (torch.cdist(points, centres).square() for points in (now, then))
        assigned, next_assigned = ((-d / temperature).log_softmax(1) for d in (distances, later))
        within = (assigned.exp() * distances).sum(1)
        between = distances.topk(2, largest=False).values[:, 1]
        silhouette = (between - within) / torch.maximum(within, between).clamp_min(1e-12)
        return (
            self.sparsity_weight * sparsity(assigned, self.printed_sparsity)
            + self.consistency_weight * inconsistency(assigned, next_assigned)
            - silhouette.mean()
        )
