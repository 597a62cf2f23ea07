"""Detectors that rebuild a window from a short code: an LSTM autoencoder, and USAD."""

from itertools import pairwise

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.func import functional_call

from cloudvigil.core.saving.registry import register
from cloudvigil.nn.classifier import Width
from cloudvigil.nn.detector import NeuralDetector


class EncoderDecoder(nn.Module):
    """One LSTM reads a window, and from its last state another writes it out, newest row first."""

    def __init__(self, metrics: int, units: int) -> None:
        super().__init__()
        self.encoder = nn.LSTM(metrics, units, batch_first=True)
        self.decoder = nn.LSTM(units, units, batch_first=True)
        self.output = nn.Linear(units, metrics)

    def forward(self, windows: Tensor) -> Tensor:
        states, last = self.encoder(windows)
        decoded, _ = self.decoder(states[:, -1:].expand_as(states), last)
        return self.output(decoded).flip(1)


@register("lstm-autoencoder")
class LstmAutoencoder(NeuralDetector):
    """The squared error with which an LSTM encoder and decoder rebuild a window.

    Unlike the paper's, the decoder reads the code at every step in place of its own last output,
    and the errors are averaged without fitting a Gaussian to them.

    References
    ----------
    Malhotra, Ramakrishnan, Anand, Vig, Agarwal and Shroff, "LSTM-based Encoder-Decoder for
    Multi-sensor Anomaly Detection", ICML Anomaly Detection Workshop, 2016.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = 50 + 10 * np.sin(np.arange(300) / 5)
    >>> model = cv.create("lstm-autoencoder", epochs=2).fit(cpu)
    >>> cpu[250] = 200
    >>> model.score(cpu).flagged[[236, 250]].tolist()
    [False, True]
    """

    units: Width = 32
    """The width of each LSTM's state."""
    epochs: int = Field(default=15, ge=1)
    learning_rate: float = Field(default=5e-3, gt=0)

    def _module(self, metrics: int) -> nn.Module:
        return EncoderDecoder(metrics, self.units)

    def _loss(self, module: EncoderDecoder, windows: Tensor) -> Tensor:
        return (module(windows) - windows).square()


class TwoDecoders(nn.Module):
    """USAD's encoder E and its decoders D1 and D2, on flattened windows."""

    def __init__(self, size: int, hidden: int, latent: int) -> None:
        super().__init__()
        self.encoder = _dense(size, hidden, hidden // 2 + 1, latent)
        self.first, self.second = (
            _dense(latent, hidden // 2 + 1, hidden, size).append(nn.Sigmoid()) for _ in range(2)
        )


@register("usad")
class Usad(NeuralDetector):
    """Two autoencoders that share an encoder, and are trained against each other.

    The first learns to rebuild windows so that the second rebuilds them well in turn. The second
    learns to rebuild real windows, but not the first one's. One Adam step takes the sum of the two
    players' gradients, where the paper takes a step for each.

    References
    ----------
    Audibert, Michiardi, Guyard, Marti and Zuluaga, "USAD: UnSupervised Anomaly Detection on
    Multivariate Time Series", KDD 2020.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = 50 + 10 * np.sin(np.arange(300) / 5)
    >>> model = cv.create("usad", epochs=2).fit(cpu)
    >>> cpu[250] = 200
    >>> model.score(cpu).flagged[[236, 250]].tolist()
    [False, True]
    """

    hidden: Width = 64
    """The width of the outer hidden layers. The inner ones have about half of it."""
    latent: Width = 16
    """The length of the code."""
    alpha: float = Field(default=0.5, ge=0, le=1)
    """The first autoencoder's share of the score. The rest is the error of both in turn."""
    window: int = Field(default=5, ge=1, le=4096)
    epochs: int = Field(default=10, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0)

    def _module(self, metrics: int) -> nn.Module:
        return TwoDecoders(self.window * metrics, self.hidden, self.latent)

    def _loss(self, module: TwoDecoders, windows: Tensor) -> Tensor:
        real = windows.flatten(1)
        first = module.first(module.encoder(real))
        both = module.second(module.encoder(first))
        return torch.lerp((both - real).square(), (first - real).square(), self.alpha)

    def _training_loss(self, module: TwoDecoders, windows: Tensor, epoch: int) -> Tensor:
        real, error = windows.flatten(1), nn.functional.mse_loss
        code = module.encoder(real)
        rebuilding = error(module.first(code), real) + error(module.second(code), real)
        # D1 lowers the error of both in turn and D2 raises it. In E, the two gradients cancel.
        recoded = _frozen(module.encoder, module.first(code.detach()))
        lowered = error(_frozen(module.second, recoded), real)
        raised = error(module.second(recoded.detach()), real)
        return rebuilding / epoch + (1 - 1 / epoch) * (lowered - raised)


def _dense(*widths: int) -> nn.Sequential:
    """Linear layers with a ReLU between each two."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _frozen(module: nn.Module, inputs: Tensor) -> Tensor:
    """The module's output, with gradients for its inputs but not for its weights."""
    return functional_call(module, module.state_dict(), inputs)
