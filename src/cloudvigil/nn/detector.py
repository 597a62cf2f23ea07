"""The base of detectors that train a torch module on healthy windows."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import ConfigError
from cloudvigil.core.estimators.detector import DEFAULT_QUANTILE, Detector, healthy_windows
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.tables.labels import Labels
from cloudvigil.nn.device import seeded
from cloudvigil.nn.network import Network, infer
from cloudvigil.nn.scorer import MAX_Z_SCORE
from cloudvigil.nn.training import Training, shuffled_batches
from cloudvigil.preprocessing import Scaler, Scaling, Windows, hold_out_latest, purge

__all__ = ["NeuralDetector"]

_MOST_FOR_THRESHOLD = 20_000


class _Holder(Network):
    """Lets any torch module be placed, run and saved as a `Network` is."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module


class NeuralDetector(Detector, Training):
    """The base of detectors that train a torch module on healthy windows, and score by its loss.

    A subclass returns its module from `_module`, and each window's loss from `_loss`. It gets
    scaling, windows, training with early stopping, a threshold, seeding, devices and saving. One
    module serves all VMs, and the latest part of each VM's rows is held out for validation.

    Examples
    --------
    >>> import numpy as np
    >>> from torch import nn
    >>> import cloudvigil as cv
    >>> class NextRow(cv.NeuralDetector):
    ...     def _module(self, metrics):
    ...         return nn.Sequential(nn.Flatten(), nn.Linear((self.window - 1) * metrics, metrics))
    ...
    ...     def _loss(self, module, windows):
    ...         return (module(windows[:, :-1]) - windows[:, -1]).square()
    >>> cpu = 50 + 10 * np.sin(np.arange(400) / 5)
    >>> model = NextRow(window=8, epochs=5).fit(cpu[:300])
    >>> cpu[350] = 99
    >>> int(np.nanargmax(model.score(cpu).values))
    350
    """

    window: int = Field(default=16, ge=1, le=4096)
    """The rows behind each score."""
    scaling: Scaling = "min-max"
    """How metrics are put on one scale, from training rows."""
    validation_share: float = Field(default=0.2, ge=0, le=0.5)
    """The latest share of each VM's windows, which decides when to stop and sets the threshold."""
    quantile: float = Field(default=DEFAULT_QUANTILE, gt=0, le=1)
    """The threshold is this quantile of the held-out windows' scores."""
    epoch_size: int = Field(default=4096, ge=1)
    """The most windows in an epoch. Where there are more, each epoch draws its own."""
    epochs: int = Field(default=20, ge=1)
    patience: int = Field(default=3, ge=1)
    batch_size: int = Field(default=128, ge=1)

    _scaler: Scaler
    _network: _Holder

    @abstractmethod
    def _module(self, metrics: int) -> nn.Module:
        """A new module for this many metrics. Loading calls it too, and fills in the weights."""

    @abstractmethod
    def _loss(self, module: Any, windows: Tensor) -> Tensor:
        """From scaled windows (batch, window, metrics) to their losses (batch, ...).

        The mean of a window's losses is its score.
        """

    def _training_loss(self, module: Any, windows: Tensor, epoch: int) -> Tensor:
        """What training minimises in this epoch, counted from 1: by default, the mean score."""
        return self._window_scores(windows).mean()

    @property
    def network(self) -> nn.Module:
        """The trained module."""
        self.require_fitted()
        return self._network.module

    def to_saved(self) -> dict[str, Any]:
        """Only the weights of the module are saved, since `_module` can build it again."""
        saved = super().to_saved()
        if self.fitted:
            saved["state"]["network"] = self._network.weights()
        return saved

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_saved`."""
        model = super().from_saved(saved)
        if model.fitted:
            with seeded(model.seed, "cpu"):
                model._network = _Holder(model._module(len(model.inputs.metrics)))
            model._network.load_weights(saved["state"]["network"])
        return model

    def _fit(self, batch: Batch, labels: Labels) -> None:
        batch = batch.keep(healthy_windows(batch, labels, self.window))
        training, held = self._split(batch)
        self._scaler = Scaler.fit(batch.data.values[training], self.scaling)
        values, rng = self._scaled(batch), np.random.default_rng(self.seed)
        windows, epoch = Windows(values, training, self.window), 0

        def batches() -> Iterator[Ints]:
            nonlocal epoch
            epoch += 1
            drawn = rng.choice(len(training), min(len(training), self.epoch_size), replace=False)
            yield from shuffled_batches(drawn, self.batch_size, rng)

        def loss(chosen: Ints) -> Tensor:
            return self._training_loss(network.module, network.tensor(windows[chosen]), epoch)

        def validation_loss() -> float:
            return float(self._scores_at(values, _spaced(held, self.epoch_size // 4 + 1)).mean())

        with seeded(self.seed, self.device):
            network = self._network = _Holder(self._module(len(batch.data.metrics)))
            validation = validation_loss if len(held) else None
            self._train(network, batches, loss, validation)
        usual = _spaced(held if len(held) else training, _MOST_FOR_THRESHOLD)
        self._threshold = float(np.quantile(self._scores_at(values, usual), self.quantile))

    def _split(self, batch: Batch) -> tuple[Ints, Ints]:
        """The last rows of the training and the validation windows, which have no row in common."""
        held = hold_out_latest(batch.codes, self.validation_share)
        training = purge(held, self.window - 1, batch.ends)
        if not training.any():
            return batch.ends, batch.ends[:0]
        return batch.ends[training], batch.ends[held]

    def _score(self, batch: Batch) -> Floats:
        return self._scores_at(self._scaled(batch), batch.ends) if len(batch.ends) else np.empty(0)

    def _scaled(self, batch: Batch) -> Floats:
        scaled = self._scaler.transform(batch.data.values)
        return np.clip(scaled, -MAX_Z_SCORE, MAX_Z_SCORE).astype(np.float32)

    def _scores_at(self, values: Floats, ends: Ints) -> Floats:
        windows = Windows(values, ends, self.window)
        return infer(self._network, windows, self._window_scores).astype(float)

    def _window_scores(self, windows: Tensor) -> Tensor:
        losses = self._loss(self._network.module, windows)
        if losses.shape[:1] != windows.shape[:1]:
            raise ConfigError(
                f"{type(self).__name__}._loss gave the shape {tuple(losses.shape)} for "
                f"{len(windows)} windows; it must keep one entry per window on the first axis, as "
                "torch's losses do with reduction='none'"
            )
        return torch.mean(losses.reshape(len(windows), -1), 1)


def _spaced(ends: Ints, most: int) -> Ints:
    return ends[:: len(ends) // most + 1]
