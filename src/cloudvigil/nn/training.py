"""The one training loop, its schedule of learning rates, and the settings that models give it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Adam, Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from cloudvigil.core.arrays import Ints
from cloudvigil.core.errors import CloudvigilError
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.settings import Settings
from cloudvigil.nn.device import Device, choose_device

BatchT = TypeVar("BatchT")


@storable("training-history")
@dataclass
class History:
    """The losses of a training run.

    Attributes
    ----------
    training : list of float
        Each epoch's mean loss over its batches.
    validation : list of float
        The validation loss after each epoch. It is empty if nothing was held out.
    best_epoch : int
        The epoch, counted from 0, whose weights were kept.

    Examples
    --------
    >>> from cloudvigil.nn import History
    >>> history = History(training=[0.9, 0.5, 0.3], validation=[0.8, 0.6, 0.7], best_epoch=1)
    >>> history.validation[history.best_epoch]
    0.6
    """

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    best_epoch: int = 0


def train(
    network: nn.Module,
    optimiser: Optimizer,
    batches: Callable[[], Iterable[BatchT]],
    loss: Callable[[BatchT], Tensor],
    *,
    epochs: int = 1,
    scheduler: LRScheduler | None = None,
    clip_norm: float | None = None,
    validation_loss: Callable[[], float] | None = None,
    patience: int = 10,
) -> History:
    """Minimise a loss by gradient descent, and stop early when validation stops improving.

    The network ends in evaluation mode, with the weights of its best validation epoch. A loss
    that is not finite raises a `CloudvigilError`.

    Parameters
    ----------
    network : torch.nn.Module
        What is trained, already on its device.
    optimiser : torch.optim.Optimizer
        Any optimiser of the network's parameters.
    batches : callable
        Gives one epoch's batches, of whatever kind `loss` takes. Each batch is asked for after
        the update on the one before, so a generator sees the latest weights.
    loss : callable
        From a batch to its loss.
    epochs : int
        The most epochs.
    scheduler : torch.optim.lr_scheduler.LRScheduler, optional
        It is stepped after every update.
    clip_norm : float, optional
        Longer gradients are shortened to this length.
    validation_loss : callable, optional
        Gives the loss on held-out data. It is called after each epoch, without gradients.
    patience : int
        Training stops after this many epochs without a better validation loss.

    Returns
    -------
    History

    Examples
    --------
    >>> import torch
    >>> from cloudvigil.nn import train
    >>> line, x = torch.nn.Linear(1, 1, bias=False), torch.ones(4, 1)
    >>> optimiser = torch.optim.SGD(line.parameters(), lr=0.25)
    >>> history = train(
    ...     line, optimiser, lambda: [x], lambda x: (line(x) - 3 * x).square().mean(), epochs=20
    ... )
    >>> round(line.weight.item(), 3), len(history.training)
    (3.0, 20)
    """
    history, best = History(), None
    for epoch in range(epochs):
        network.train()
        losses = map(loss, batches())
        history.training.append(_run_epoch(network, losses, optimiser, scheduler, clip_norm))
        network.eval()
        if validation_loss is None:
            history.best_epoch = epoch
            continue
        with torch.no_grad():
            history.validation.append(validation_loss())
        if best is None or history.validation[-1] < history.validation[history.best_epoch]:
            history.best_epoch = epoch
            best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        elif epoch - history.best_epoch >= patience:
            break
    if best is not None:
        network.load_state_dict(best)
    return history


def _run_epoch(
    network: nn.Module,
    losses: Iterable[Tensor],
    optimiser: Optimizer,
    scheduler: LRScheduler | None,
    clip_norm: float | None,
) -> float:
    """Make one update for each loss, and return their mean."""
    parameters, total, updates = list(network.parameters()), 0.0, 0
    optimiser.zero_grad()
    for loss in losses:
        if not math.isfinite(value := loss.item()):
            raise CloudvigilError(f"training diverged (loss {value}); lower learning_rate")
        loss.backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(parameters, clip_norm, foreach=True)
        optimiser.step()
        optimiser.zero_grad()
        if scheduler:
            scheduler.step()
        total, updates = total + value, updates + 1
    return total / updates if updates else math.nan


def linear_decay(optimiser: Optimizer, updates: int, decay: float, warm_up: int = 1) -> LambdaLR:
    """A learning rate that rises, holds, and then falls in a straight line to zero.

    Parameters
    ----------
    optimiser : torch.optim.Optimizer
        Its own rate is the highest one.
    updates : int
        The length of the training.
    decay : float
        The rate falls over this many of the last updates.
    warm_up : int
        The rate rises over this many of the first updates.

    Examples
    --------
    >>> import torch
    >>> from cloudvigil.nn import linear_decay
    >>> optimiser = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    >>> scheduler = linear_decay(optimiser, updates=5, decay=2, warm_up=2)
    >>> for _ in range(5):
    ...     print(*scheduler.get_last_lr(), end=" ")
    ...     optimiser.step()
    ...     scheduler.step()
    0.5 1.0 1.0 1.0 0.5
    """
    return LambdaLR(optimiser, lambda done: min((done + 1) / warm_up, 1, (updates - done) / decay))


class Training(Settings):
    """The settings of a neural model's training by Adam. Such a model inherits from this too.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.nn import Training
    >>> model = cv.create("mlp-classifier", epochs=5)
    >>> isinstance(model, Training), model.epochs
    (True, 5)
    """

    epochs: int = Field(default=100, ge=1)
    """The most passes over the training data."""
    patience: int = Field(default=10, ge=1)
    """Training stops after this many epochs without a better validation loss."""
    batch_size: int = Field(default=64, ge=1)
    """The most samples in one update."""
    learning_rate: float = Field(default=1e-3, gt=0)
    """The size of Adam's steps."""
    weight_decay: float = Field(default=0.0, ge=0)
    """The L2 penalty on the weights."""
    clip_norm: float | None = Field(default=None, gt=0)
    """The longest gradient allowed."""
    device: Device = "auto"
    """Where the network runs. "auto" is CUDA where there is one, and otherwise the CPU."""

    def _scheduler(self, optimiser: Optimizer) -> LRScheduler | None:
        """The schedule of the learning rate, which is constant by default."""
        return None

    def _train(
        self,
        network: nn.Module,
        batches: Callable[[], Iterable[BatchT]],
        loss: Callable[[BatchT], Tensor],
        validation_loss: Callable[[], float] | None = None,
    ) -> History:
        """`train` with these settings. Call it inside `seeded`."""
        parameters = network.to(choose_device(self.device)).parameters()
        optimiser = Adam(parameters, self.learning_rate, weight_decay=self.weight_decay, fused=True)
        return train(
            network,
            optimiser,
            batches,
            loss,
            epochs=self.epochs,
            scheduler=self._scheduler(optimiser),
            clip_norm=self.clip_norm,
            validation_loss=validation_loss,
            patience=self.patience,
        )


def shuffled_batches(rows: Ints, size: int, rng: np.random.Generator) -> list[Ints]:
    """One epoch: row numbers in random order, in batches of nearly equal size.

    Parameters
    ----------
    rows : array of int
        The rows to train on.
    size : int
        The most rows in a batch.
    rng : numpy.random.Generator
        Decides the order.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.nn import shuffled_batches
    >>> [len(rows) for rows in shuffled_batches(np.arange(10), 4, np.random.default_rng(0))]
    [4, 3, 3]
    """
    return np.array_split(rng.permutation(rows), math.ceil(len(rows) / size))
