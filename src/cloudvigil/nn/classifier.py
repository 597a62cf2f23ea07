"""What every neural classifier shares. A subclass supplies an encoder, and its own defaults."""

from abc import abstractmethod
from collections.abc import Iterator
from copy import deepcopy
from itertools import count
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.fine_tuning import FineTunable, Layers
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Data
from cloudvigil.nn.device import bfloat16, choose_device, seeded
from cloudvigil.nn.encoders import Encoder
from cloudvigil.nn.head import ClassifierNetwork, Head, focal_loss
from cloudvigil.nn.network import infer
from cloudvigil.nn.sampling import Balancing, epoch_sample, validation_split, with_synthetic
from cloudvigil.nn.scorer import MAX_Z_SCORE, Scorer
from cloudvigil.nn.training import Training, shuffled_batches
from cloudvigil.nn.tuner import NetworkTuner
from cloudvigil.preprocessing import Scaler, Windows, class_weights

__all__ = ["NeuralClassifier"]

Width = Annotated[int, Field(ge=1, le=4096)]

# One epoch can leap over several checkpoints, so they are looked for as the steps grow by a tenth.
_CHECKED_STEPS = frozenset(round(1.1**power) for power in range(200))
# Few enough windows at a time for the activations to stay in the processor's cache.
_SCORING_BATCH = 32


class NeuralClassifier(FineTunable, Training):
    """Z-scores each metric, encodes each window, and classifies it by its last row's label.

    A subclass returns its encoder from `_encoder`. It gets training, saving, explanations,
    fine-tuning and export from this class.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.nn.classifier import NeuralClassifier
    >>> from cloudvigil.nn.encoders import FlatEncoder
    >>> class Flat(NeuralClassifier):
    ...     def _encoder(self, metrics):
    ...         return FlatEncoder(len(metrics), self.window)
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = Flat(window=4, epochs=10, learning_rate=0.05)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    window: int = Field(default=64, ge=1, le=4096)
    """The rows behind each verdict."""
    hidden: tuple[Width, ...] = ()
    """The widths of the dense layers between the encoder and the output."""
    dropout: float = Field(default=0.0, ge=0, lt=1)
    """The share of each hidden dense layer's outputs that is dropped in training."""
    stride: int = Field(default=7, ge=1)
    """An epoch draws one in this many windows, since neighbours are nearly the same."""
    validation_share: float = Field(default=0.2, ge=0, le=0.5)
    """The share of each class's episodes that decides when to stop."""
    balancing: Balancing = "undersample"
    """Draw each class equally often, or weigh the loss or add synthetic windows to the same end."""
    focal_gamma: float = Field(default=0.0, ge=0, le=10)
    """Above 0, the focal loss, in which windows that are already right count for less."""
    checkpoints: tuple[Annotated[float, Field(gt=0, le=1)], ...] = ()
    """Also keep the weights that first reach each of these validation accuracies."""
    precision: Literal["float32", "mixed", "bfloat16"] = "float32"
    """Where the processor has bfloat16, "mixed" trains in it and "bfloat16" scores in it too."""

    _scaler: Scaler
    _network: ClassifierNetwork
    _healthy: Floats
    """A typical healthy window, against which verdicts are explained."""
    _accuracies: list[float]
    _checkpoints: dict[str, ClassifierNetwork]

    @abstractmethod
    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        """A new encoder for windows of these metrics."""

    def _loss(self, windows: Tensor, codes: Tensor, weights: Tensor) -> Tensor:
        """What training minimises. `weights` has one entry per class."""
        return focal_loss(self._network(windows), codes, weights, self.focal_gamma)

    def _usable(self, batch: Batch, labels: Labels) -> Batch:
        """The windows to learn from."""
        return self._labelled_windows(batch, labels)

    @property
    def network(self) -> ClassifierNetwork:
        """The torch module, from standardised windows to logits."""
        self.require_fitted()
        return self._network

    @property
    def learning_curve(self) -> pd.DataFrame:
        """Each epoch's losses and validation accuracy. The lowest validation loss was kept."""
        curve = self.history.to_frame()
        return curve.assign(validation_accuracy=self._accuracies or np.nan)

    @property
    def reached(self) -> tuple[float, ...]:
        """Those of `checkpoints` that training got to."""
        self.require_fitted()
        return tuple(map(float, self._checkpoints))

    def checkpoint(self, accuracy: float) -> Self:
        """This model as it was when its validation accuracy first reached one of `checkpoints`.

        Parameters
        ----------
        accuracy : float
            One of the levels in `reached`.
        """
        if accuracy not in self.reached:
            raise InputError(
                f"no weights were kept at an accuracy of {accuracy}; of the checkpoints "
                f"{listed(self.checkpoints)}, training reached {listed(self.reached)}"
            )
        earlier = self.model_copy()
        earlier._network, earlier._checkpoints = self._checkpoints[str(float(accuracy))], {}
        return earlier

    def partial_fit(self, data: Data, labels: Any, steps: int = 200) -> Self:
        """Fine-tune every layer on new labelled rows. The scaling and the classes stay the same.

        Parameters
        ----------
        data : DataFrame, Telemetry or array
            The new rows.
        labels : array or str
            One label for each row, or the name of their column.
        steps : int
            The updates, each on a random batch of the new windows.
        """
        batch, parsed = self._further_training(data, labels)
        batch = batch.keep(parsed.known[batch.ends])
        if not len(batch.ends):
            raise InputError("no window ends in a labelled row, so there is nothing to learn from")
        windows, codes = self._windows(batch), parsed.codes_among(self.classes)[batch.ends]
        tuner, rng = self.tuner("all", self.learning_rate), np.random.default_rng(self.seed)
        draws = (rng.integers(len(codes), size=self.batch_size) for _ in range(steps))
        tuner.train((windows[rows], codes[rows]) for rows in draws)
        self._network = tuner.network
        return self

    def standardise(self, values: Floats) -> Floats:
        return np.clip(self._scaler.transform(values), -MAX_Z_SCORE, MAX_Z_SCORE).astype(np.float32)

    def tuner(self, layers: Layers, learning_rate: float) -> NetworkTuner:
        mixed = self.precision != "float32"
        return NetworkTuner(self.network, layers, learning_rate, mixed)

    def scorer(self) -> Scorer:
        """For `cloudvigil export`."""
        self.require_fitted()
        return Scorer(self._scaler, MAX_Z_SCORE, self._network)

    def _fit(self, batch: Batch, labels: Labels) -> None:
        batch, rng = self._usable(batch, labels), np.random.default_rng(self.seed)
        codes = labels.codes[batch.ends]
        training, held = validation_split(
            batch.ends, codes, self.window, self.validation_share, rng
        )
        self._scaler = Scaler.fit(batch.values[training])
        windows = self._windows(batch)
        self._healthy = _most_typical(windows, training[codes[training] == 0])
        self._accuracies, self._checkpoints = [], {}
        if self.balancing == "smote":
            windows, codes, training = with_synthetic(windows, codes, training, self.seed)
        with seeded(self.seed, self.device):
            encoder = self._encoder(batch.data.metrics)
            head = Head((encoder.width, *self.hidden, len(self.classes)), self.dropout)
            self._network = ClassifierNetwork(encoder, head)
            self._learn(windows, codes, training, held, rng)

    def _learn(
        self, windows: Windows, codes: Ints, training: Ints, held: Ints, rng: np.random.Generator
    ) -> None:
        network, device = self._network, choose_device(self.device)
        mixed = self.precision != "float32"
        steps, held = count(1), held[:: min(self.stride, self.window)]
        validation = Windows(windows.values, windows.ends[held], self.window)
        weights = self._weights(codes[training], self.balancing == "weights").to(device)
        held_weights = self._weights(codes[held], self.balancing != "none")

        def loss(rows: Ints) -> Tensor:
            targets = torch.from_numpy(codes[rows]).to(device)
            with bfloat16(device, mixed):
                return self._loss(network.tensor(windows[rows]), targets, weights)

        def validate() -> tuple[float, float]:
            with bfloat16(device, mixed):
                logits = torch.from_numpy(infer(network, validation, batch_size=_SCORING_BATCH))
            targets = torch.from_numpy(codes[held])
            accuracy = (logits.argmax(1) == targets).double().mean().item()
            for level in self.checkpoints:
                if accuracy >= level and str(level) not in self._checkpoints:
                    self._checkpoints[str(level)] = deepcopy(network)
            return focal_loss(logits, targets, held_weights, 0).item(), accuracy

        def validation_loss() -> float:
            value, accuracy = validate()
            self._accuracies.append(accuracy)
            return value

        def batches() -> Iterator[Ints]:
            drawn = training[epoch_sample(codes[training], self.balancing, self.stride, rng)]
            for rows in shuffled_batches(drawn, self.batch_size, rng):
                yield rows
                waiting = len(held) and len(self._checkpoints) < len(set(self.checkpoints))
                if next(steps) in _CHECKED_STEPS and waiting:
                    validate()
                    network.train()

        records = self._accuracies, self._checkpoints
        self._train(network, batches, loss, validation_loss if len(held) else None, records)

    def _weights(self, codes: Ints, balanced: bool) -> Tensor:
        classes = len(self.classes)
        weights = class_weights(codes, classes) if balanced and len(codes) else np.ones(classes)
        return torch.from_numpy(weights).float()

    def _windows(self, batch: Batch) -> Windows:
        return Windows(self.standardise(batch.data.values), batch.ends, self.window)

    def _predict_proba(self, batch: Batch) -> Floats:
        return self._logits(self._windows(batch)).softmax(1).numpy()

    def _logits(self, windows: Windows, healed: int | None = None) -> Tensor:
        """Optionally with one metric's readings replaced by healthy ones."""
        network = self._network

        def forward(inputs: Tensor) -> Tensor:
            if healed is not None:
                inputs[:, :, healed] = network.tensor(self._healthy[:, healed])
            with bfloat16(inputs.device, self.precision == "bfloat16"):
                return network.head(network.encoder.encode_for_scoring(inputs))

        if not len(windows):
            return torch.empty(0, len(self.classes))
        return torch.from_numpy(infer(network, windows, forward, _SCORING_BATCH))

    def _explain(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        """A metric's share is how far the likeliest fault's log-odds fall when it is healed."""
        windows = self._windows(batch)
        logits = self._logits(windows)
        verdict = 1 + logits[:, 1:].argmax(1, keepdim=True)

        def log_odds(logits: Tensor) -> Tensor:
            others = logits.scatter(1, verdict, -torch.inf).logsumexp(1)
            return logits.gather(1, verdict)[:, 0] - others

        healed = [log_odds(self._logits(windows, m)) for m in range(len(self.inputs.metrics))]
        falls = (log_odds(logits)[:, None] - torch.stack(healed, 1)).clamp_min(1e-9)
        shares = (falls / falls.sum(1, keepdim=True)).numpy()
        expected = np.broadcast_to(self._scaler.inverse(self._healthy.mean(axis=0)), shares.shape)
        return logits.softmax(1)[:, 1:].double().sum(1).numpy(), shares, expected


def _most_typical(windows: Windows, among: Ints) -> Floats:
    """Of a sample of these windows, the one whose levels are nearest to the median levels."""
    sample = windows[among[:: len(among) // 1000 + 1]]
    levels = sample.mean(axis=1)
    return sample[np.abs(levels - np.median(levels, axis=0)).sum(axis=1).argmin()].copy()
