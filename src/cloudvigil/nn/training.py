"""The one training loop, its optimiser and schedule, and the settings that models give it."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Adam, Optimizer
from torch.optim.adam import adam
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from cloudvigil.core.arrays import Ints
from cloudvigil.core.errors import CloudvigilError, NotFittedError
from cloudvigil.core.estimators.fitting import CURRENT_FIT
from cloudvigil.core.settings import Settings
from cloudvigil.nn.checkpoint import Checkpoint, TrainingState
from cloudvigil.nn.device import Device, choose_device
from cloudvigil.nn.history import Epoch, History, ProgressLines, say

BatchT = TypeVar("BatchT")

_MOMENTS = ("exp_avg", "exp_avg_sq")
_ADAM_OPTIONS = ("lr", "weight_decay", "eps", "amsgrad", "maximize", "fused")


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
    callback: Callable[[History], object] | None = None,
    checkpoint: Checkpoint | None = None,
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
    callback : callable, optional
        It is given the history after each epoch.
    checkpoint : Checkpoint, optional
        It is written after each epoch, and training goes on from it if it has been written
        before. The batches of the finished epochs are then drawn again and dropped, so the result
        is that of an unbroken run if only `batches` draws from generators other than torch's.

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
    state = TrainingState(network, optimiser, scheduler, History())
    if checkpoint and (saved := checkpoint.read()):
        say(f"Resuming after epoch {len(saved['history'].training)}.")
        for _ in saved["history"].training:
            deque(batches(), maxlen=0)
        checkpoint.restore(saved, state)
    history = state.history
    while (epoch := len(history.training)) < epochs and epoch - history.best_epoch <= patience:
        network.train()
        losses = map(loss, batches())
        history.training.append(_run_epoch(network, losses, optimiser, scheduler, clip_norm))
        network.eval()
        if validation_loss is None:
            history.best_epoch = epoch
        else:
            with torch.no_grad():
                history.validation.append(validation_loss())
            if not epoch or history.validation[-1] < history.validation[history.best_epoch]:
                history.best_epoch, state.best_weights = epoch, _copy_of_weights(network)
        if checkpoint:
            checkpoint.write(state)
        if callback:
            callback(history)
    if state.best_weights is not None:
        network.load_state_dict(state.best_weights)
    network.eval()
    return history


def _copy_of_weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}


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


class FusedAdam(Adam):
    """torch's fused Adam, with a step that leaves CUDA alone when the weights are on the CPU.

    `Adam.step` first asks whether a CUDA graph is being captured. That starts CUDA on any machine
    with a GPU, which takes its memory, and fails where the driver is older than torch's build.
    """

    def __init__(self, weights: Iterable[Tensor], rate: float, weight_decay: float = 0) -> None:
        super().__init__(weights, rate, weight_decay=weight_decay, fused=True)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update the weights that have a gradient."""
        for group in self.param_groups:
            weights = [tensor for tensor in group["params"] if tensor.grad is not None]
            states = [self._state_of(tensor) for tensor in weights]
            adam(
                weights,
                [tensor.grad for tensor in weights],
                [state["exp_avg"] for state in states],
                [state["exp_avg_sq"] for state in states],
                [],
                [state["step"] for state in states],
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                **{key: group[key] for key in _ADAM_OPTIONS},
            )

    def _state_of(self, weights: Tensor) -> dict[str, Tensor]:
        state: dict[str, Tensor] = self.state[weights]
        if not state:
            state["step"] = weights.new_zeros((), dtype=torch.float32)
            state.update({name: torch.zeros_like(weights) for name in _MOMENTS})
        # The kernel needs each moment laid out in memory as its weights are. Loaded ones are not.
        elif state["exp_avg"].stride() != weights.stride():
            state.update({name: torch.empty_like(weights).copy_(state[name]) for name in _MOMENTS})
        return state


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

    _history: History

    @property
    def history(self) -> History:
        """The losses of each epoch. It has `plot` and `to_frame`."""
        if not getattr(self, "fitted", False):
            raise NotFittedError(f"this {type(self).__name__} is not fitted; call fit first")
        return getattr(self, "_history", History())

    def _scheduler(self, optimiser: Optimizer) -> LRScheduler | None:
        """The schedule of the learning rate, which is constant by default."""
        return None

    def _train(
        self,
        network: nn.Module,
        batches: Callable[[], Iterable[BatchT]],
        loss: Callable[[BatchT], Tensor],
        validation_loss: Callable[[], float] | None = None,
        records: Iterable[Any] = (),
    ) -> History:
        """`train` with these settings, and with what `fit` was asked for. Call it inside `seeded`.

        `records` are the lists and dicts that the functions fill, which a checkpoint must keep.
        """
        parameters = network.to(choose_device(self.device)).parameters()
        optimiser = FusedAdam(parameters, self.learning_rate, self.weight_decay)
        fit, progress, checkpoint = CURRENT_FIT.get(), ProgressLines(), None
        if fit and (folder := fit.next_checkpoint()):
            checkpoint = Checkpoint(folder, fit.digest, network, list(records))

        def report(history: History) -> None:
            losses = history.training[-1], history.validation[-1] if history.validation else None
            epoch = Epoch(type(self).__name__, len(history.training), self.epochs, *losses, network)
            progress(epoch)
            if fit and fit.callback:
                fit.callback(epoch)

        self._history = train(
            network,
            optimiser,
            batches,
            loss,
            epochs=self.epochs,
            scheduler=self._scheduler(optimiser),
            clip_norm=self.clip_norm,
            validation_loss=validation_loss,
            patience=self.patience,
            callback=report,
            checkpoint=checkpoint,
        )
        return self._history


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
