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
    """The floor: logistic regression on each metric's mean, deviation and rise."""

    learning_rate: float = Field(default=0.1, gt=0)

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return SummaryEncoder(len(metrics))


@register("mlp-classifier")
class MlpClassifier(NeuralClassifier):
    """Dense layers on the flattened window."""

    hidden: tuple[Width, ...] = (128, 128)

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return FlatEncoder(len(metrics), self.window)


@register("cnn-classifier")
class CnnClassifier(TcnCnn):
    """TCN-CNN without its Zoom layer."""

    kernels: tuple[Width, ...] = Field(default=(), max_length=0)


@register("rnn-classifier")
class RnnClassifier(NeuralClassifier):
    """One plain recurrent layer."""

    units: Width = 128
    clip_norm: float | None = Field(default=1.0, gt=0)
    precision: Literal["float32", "mixed", "bfloat16"] = "mixed"

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return RecurrentEncoder(len(metrics), "RNN", self.units)


@register("lstm-classifier")
class LstmClassifier(RnnClassifier):
    """One LSTM layer."""

    units: Width = 64

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return RecurrentEncoder(len(metrics), "LSTM", self.units)


@register("gru-classifier")
class GruClassifier(LstmClassifier):
    """One GRU layer."""

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return RecurrentEncoder(len(metrics), "GRU", self.units)


@register("cnn-lstm-classifier")
class CnnLstmClassifier(LstmClassifier):
    """A convolution whose outputs feed an LSTM."""

    bidirectional: bool = False
    """CNN-BiLSTM: a second LSTM reads the window backwards."""

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return CnnLstmEncoder(len(metrics), self.units, self.bidirectional)


@register("lstm-cnn-classifier")
class LstmCnnClassifier(LstmClassifier):
    """An LSTM whose states feed a convolution."""

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return LstmCnnEncoder(len(metrics), self.units)


@register("transformer-classifier")
class TransformerClassifier(NeuralClassifier):
    """Attention over the window's rows, averaged."""

    window: int = Field(default=16, ge=1, le=4096)
    width: Width = 64
    heads: Width = 4
    layers: int = Field(default=2, ge=1, le=64)

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        sizes = self.width, self.heads, self.layers, 2 * self.width
        return TransformerEncoder(len(metrics), self.window, *sizes)


@register("autoencoder-classifier")
class AutoencoderClassifier(NeuralClassifier):
    """Classifies from a bottleneck that must also reconstruct the window."""

    units: Width = 128
    bottleneck: Width = 32

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        return Autoencoder(len(metrics), self.window, self.units, self.bottleneck)

    def _loss(self, windows: Tensor, codes: Tensor, weights: Tensor) -> Tensor:
        autoencoder = self._network.encoder
        assert isinstance(autoencoder, Autoencoder)
        return super()._loss(windows, codes, weights) + autoencoder.error(windows)
