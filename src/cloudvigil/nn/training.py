"""The one training loop."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from cloudvigil.core.arrays import Ints
from cloudvigil.core.errors import CloudvigilError
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.settings import Settings
from cloudvigil.nn.device import Device, choose_device
from cloudvigil.nn.optimiser import Adam, Optimiser


@storable("training-history")
@dataclass
class History:
    """The losses of each epoch, and the epoch, counted from 0, whose weights were kept."""

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    best_epoch: int = 0


class Training(Settings):
    """The settings of a neural model's training. Such a model inherits from this too."""

    epochs: int = Field(default=100, ge=1)
    """The most passes over the training data."""
    patience: int = Field(default=10, ge=1)
    """Training stops after this many epochs without a better validation loss."""
    batch_size: int = Field(default=64, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    clip_norm: float | None = Field(default=None, gt=0)
    """The longest gradient allowed."""
    device: Device = "auto"

    def _optimiser(self, parameters: Iterable[Tensor]) -> Optimiser:
        return Adam(parameters, self.learning_rate, self.weight_decay, self.clip_norm)

    def _step(self, optimiser: Optimiser, loss: Tensor) -> float:
        """One update."""
        value = loss.item()
        if not math.isfinite(value):
            raise CloudvigilError(f"training diverged (loss {value}); lower learning_rate")
        optimiser.step(loss)
        return value

    def _train(
        self,
        network: nn.Module,
        batches: Callable[[], Iterable[Ints]],
        loss: Callable[[Ints], Tensor],
        validation_loss: Callable[[], float] | None = None,
    ) -> History:
        """Minimise `loss` over each epoch's `batches` of row numbers. Call it inside `seeded`.

        The network ends in evaluation mode, with the weights of its best validation epoch.
        """
        optimiser = self._optimiser(network.to(choose_device(self.device)).parameters())
        history, best = History(), None
        for epoch in range(self.epochs):
            network.train()
            losses = [self._step(optimiser, loss(rows)) for rows in batches()]
            history.training.append(float(np.mean(losses)))
            network.eval()
            if validation_loss is None:
                history.best_epoch = epoch
                continue
            with torch.no_grad():
                history.validation.append(validation_loss())
            if best is None or history.validation[-1] < history.validation[history.best_epoch]:
                history.best_epoch = epoch
                best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
            elif epoch - history.best_epoch >= self.patience:
                break
        if best is not None:
            network.load_state_dict(best)
        return history


def shuffled_batches(rows: Ints, size: int, rng: np.random.Generator) -> list[Ints]:
    """One epoch: `rows` in random order, in near-equal batches of at most `size`."""
    return np.array_split(rng.permutation(rows), math.ceil(len(rows) / size))
