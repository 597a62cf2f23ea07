"""The neural classifiers that the methods are compared with. The papers give no settings."""

from typing import Literal

from pydantic import Field
from torch import Tensor

from cloudvigil.core.saving.registry import register
from cloudvigil.nn.classifier import NeuralClassifier, Width
from cloudvigil.nn.encoders import (
    Autoencoder,
    CnnLstmEncoder,
    Encoder,
    FlatEncoder,
    LstmCnnEncoder,
    RecurrentEncoder,
    SummaryEncoder,
)
from cloudvigil.nn.transformer import TransformerEncoder
from cloudvigil.tcn_cnn import TcnCnn


@register("linear-classifier")
class LinearClassifier(NeuralClassifier):
    """The floor: logistic regression on each metric's mean, deviation and rise.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("linear-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    learning_rate: float = Field(default=0.1, gt=0)

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return SummaryEncoder(len(metrics))


@register("mlp-classifier")
class MlpClassifier(NeuralClassifier):
    """Dense layers on the flattened window.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("mlp-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    hidden: tuple[Width, ...] = (128, 128)

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return FlatEncoder(len(metrics), self.window)


@register("cnn-classifier")
class CnnClassifier(TcnCnn):
    """TCN-CNN without its Zoom layer.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("cnn-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    kernels: tuple[Width, ...] = Field(default=(), max_length=0)
    """Always empty, since there is no Zoom layer."""


@register("rnn-classifier")
class RnnClassifier(NeuralClassifier):
    """One plain recurrent layer.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("rnn-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    units: Width = 128
    """The width of the recurrent layer."""
    clip_norm: float | None = Field(default=1.0, gt=0)
    precision: Literal["float32", "mixed", "bfloat16"] = "mixed"

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return RecurrentEncoder(len(metrics), "RNN", self.units)


@register("lstm-classifier")
class LstmClassifier(RnnClassifier):
    """One LSTM layer.

    References
    ----------
    Hochreiter and Schmidhuber, "Long Short-Term Memory", Neural Computation 9(8), 1997.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("lstm-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    units: Width = 64

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return RecurrentEncoder(len(metrics), "LSTM", self.units)


@register("gru-classifier")
class GruClassifier(LstmClassifier):
    """One GRU layer.

    References
    ----------
    Cho et al., "Learning Phrase Representations using RNN Encoder-Decoder for Statistical Machine
    Translation", EMNLP 2014.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("gru-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return RecurrentEncoder(len(metrics), "GRU", self.units)


@register("cnn-lstm-classifier")
class CnnLstmClassifier(LstmClassifier):
    """A convolution whose outputs feed an LSTM.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("cnn-lstm-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    bidirectional: bool = False
    """CNN-BiLSTM: a second LSTM reads the window backwards."""

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return CnnLstmEncoder(len(metrics), self.units, self.bidirectional)


@register("lstm-cnn-classifier")
class LstmCnnClassifier(LstmClassifier):
    """An LSTM whose states feed a convolution.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("lstm-cnn-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return LstmCnnEncoder(len(metrics), self.units)


@register("transformer-classifier")
class TransformerClassifier(NeuralClassifier):
    """Attention over the window's rows, averaged.

    References
    ----------
    Vaswani et al., "Attention Is All You Need", NeurIPS 2017.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("transformer-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    window: int = Field(default=16, ge=1, le=4096)
    width: Width = 64
    """The length of each row's embedding."""
    heads: Width = 4
    """The attention heads, which must divide `width`."""
    layers: int = Field(default=2, ge=1, le=64)
    """The number of attention blocks."""

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        sizes = self.width, self.heads, self.layers, 2 * self.width
        return TransformerEncoder(len(metrics), self.window, *sizes)


@register("autoencoder-classifier")
class AutoencoderClassifier(NeuralClassifier):
    """Classifies from a bottleneck that must also reconstruct the window.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("autoencoder-classifier", window=4, epochs=5)
    >>> model.fit(cpu, labels).predict_proba(cpu).predicted[[15, 35]].tolist()
    ['normal', 'cpu_hog']
    """

    units: Width = 128
    """The width of the hidden layer on each side of the bottleneck."""
    bottleneck: Width = 32
    """The length of the vector that a window is compressed to."""

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return Autoencoder(len(metrics), self.window, self.units, self.bottleneck)

    def _loss(self, windows: Tensor, codes: Tensor, weights: Tensor) -> Tensor:
        autoencoder = self._network.encoder
        assert isinstance(autoencoder, Autoencoder)
        return super()._loss(windows, codes, weights) + autoencoder.error(windows)
