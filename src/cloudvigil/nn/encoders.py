"""Encoders map windows (batch, steps, metrics) to vectors (batch, width)."""

import torch
from torch import Tensor, nn

from cloudvigil.core.saving.storage import storable
from cloudvigil.nn.network import Network


class Encoder(Network):
    """A network from windows (batch, steps, metrics) to vectors (batch, width).

    A subclass is `@storable`, passes its own arguments on to `__init__`, and sets `width`. The
    papers' models take one from their `_encoder` hook.

    Parameters
    ----------
    **architecture : dict
        The subclass's own arguments, from which a saved encoder is built again.

    Examples
    --------
    >>> import torch
    >>> import cloudvigil as cv
    >>> from cloudvigil.nn import Encoder
    >>> @cv.storable("peak-encoder")
    ... class Peaks(Encoder):
    ...     def __init__(self, metrics):
    ...         super().__init__(metrics=metrics)
    ...         self.linear, self.width = torch.nn.Linear(metrics, 8), 8
    ...
    ...     def forward(self, windows):
    ...         return self.linear(windows).amax(1)
    >>> Peaks(3)(torch.zeros(5, 16, 3)).shape
    torch.Size([5, 8])
    """

    width: int

    def encode_for_scoring(self, windows: Tensor) -> Tensor:
        """What `forward` gives, where no gradient is needed. A subclass may take a shortcut."""
        return self(windows)


@storable("flat-encoder")
class FlatEncoder(Encoder):
    """The window's readings in a row."""

    def __init__(self, metrics: int, window: int) -> None:
        super().__init__(metrics=metrics, window=window)
        self.width = metrics * window

    def forward(self, windows: Tensor) -> Tensor:
        return windows.flatten(1)


@storable("summary-encoder")
class SummaryEncoder(Encoder):
    """Each metric's mean, its deviation, and its rise from the first half to the second."""

    def __init__(self, metrics: int) -> None:
        super().__init__(metrics=metrics)
        self.width = 3 * metrics

    def forward(self, windows: Tensor) -> Tensor:
        mean = windows.mean(1)
        rise = 2 * (windows[:, windows.shape[1] // 2 :].mean(1) - mean)
        return torch.cat([mean, (windows - mean[:, None]).square().mean(1).sqrt(), rise], 1)


@storable("dense-encoder")
class DenseEncoder(Encoder):
    """Two dense layers on the flattened window."""

    def __init__(self, metrics: int, window: int, hidden: int, width: int) -> None:
        super().__init__(metrics=metrics, window=window, hidden=hidden, width=width)
        self.first, self.second = nn.Linear(metrics * window, hidden), nn.Linear(hidden, width)
        self.width = width

    def forward(self, windows: Tensor) -> Tensor:
        return self.second(self.first(windows.flatten(1)).relu()).relu()


@storable("convolutional-encoder")
class ConvolutionalEncoder(Encoder):
    """Two convolutions over five steps, then a linear map of their mean and maximum over time."""

    def __init__(self, metrics: int, width: int) -> None:
        super().__init__(metrics=metrics, width=width)
        self.first = nn.Conv2d(metrics, width, (1, 5), padding=(0, 2))
        self.second = nn.Conv2d(width, width, (1, 5), padding=(0, 2))
        self.project = nn.Linear(2 * width, width)
        self.width = width

    def forward(self, windows: Tensor) -> Tensor:
        # Seen as images one row high, windows are channels-last already, which is the fast layout.
        images = windows[:, None].permute(0, 3, 1, 2)
        maps = self.second(self.first(images).relu()).relu()
        peaks = nn.functional.max_pool2d(maps, (1, windows.shape[1])).flatten(1)
        return self.project(torch.cat([maps.permute(0, 2, 3, 1).mean((1, 2)), peaks], 1))


@storable("recurrent-encoder")
class RecurrentEncoder(Encoder):
    """The last state of one recurrent layer; `cell` is "RNN", "LSTM" or "GRU"."""

    def __init__(self, metrics: int, cell: str, units: int) -> None:
        super().__init__(metrics=metrics, cell=cell, units=units)
        layer = {"RNN": nn.RNN, "LSTM": nn.LSTM, "GRU": nn.GRU}[cell]
        self.recurrent = layer(metrics, units, batch_first=True)
        self.width = units

    def forward(self, windows: Tensor) -> Tensor:
        # A view would keep every step's state alive for as long as the result.
        return self.recurrent(windows)[0][:, -1].clone()


@storable("lstm-cnn-encoder")
class LstmCnnEncoder(Encoder):
    """An LSTM, then a convolution over its states, averaged over time."""

    def __init__(self, metrics: int, units: int) -> None:
        super().__init__(metrics=metrics, units=units)
        self.recurrent = nn.LSTM(metrics, units, batch_first=True)
        self.convolution = nn.Conv1d(units, units, 3, padding=1)
        self.width = units

    def forward(self, windows: Tensor) -> Tensor:
        return self.convolution(self.recurrent(windows)[0].mT).relu().mean(2)


@storable("cnn-lstm-encoder")
class CnnLstmEncoder(Encoder):
    """A convolution, then the last state of an LSTM over its outputs, in one or both directions."""

    def __init__(self, metrics: int, units: int, bidirectional: bool) -> None:
        super().__init__(metrics=metrics, units=units, bidirectional=bidirectional)
        self.convolution = nn.Conv1d(metrics, units, 3, padding=1)
        self.recurrent = nn.LSTM(units, units, batch_first=True, bidirectional=bidirectional)
        self.width = units * (1 + bidirectional)

    def forward(self, windows: Tensor) -> Tensor:
        last_states = self.recurrent(self.convolution(windows.mT).relu().mT)[1][0]
        return last_states.transpose(0, 1).flatten(1)


@storable("autoencoder")
class Autoencoder(Encoder):
    """A dense bottleneck, with the decoder that training needs."""

    def __init__(self, metrics: int, window: int, hidden: int, width: int) -> None:
        super().__init__(metrics=metrics, window=window, hidden=hidden, width=width)
        size = metrics * window
        self.encode = nn.Sequential(nn.Linear(size, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.decode = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, size))
        self.width = width

    def forward(self, windows: Tensor) -> Tensor:
        return self.encode(windows.flatten(1))

    def error(self, windows: Tensor) -> Tensor:
        """The mean squared error of the reconstruction."""
        return nn.functional.mse_loss(self.decode(self(windows)), windows.flatten(1))
