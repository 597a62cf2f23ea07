"""The nonlinear part: one CNN reads each subsequence, and an LSTM reads the results."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from cloudvigil.core.saving.storage import storable
from cloudvigil.forecasting.spocu import spocu, spocu_gate
from cloudvigil.nn.network import Network

Activation = Literal["spocu", "spocu-uncapped", "relu"]
Gates = Literal["sigmoid", "spocu"]

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "spocu": spocu,
    "spocu-uncapped": lambda x: spocu(x, None),
    "relu": torch.relu,
}
_GATES: dict[str, Callable[[Tensor], Tensor]] = {"sigmoid": torch.sigmoid, "spocu": spocu_gate}
_POOL = 2


class Convolutions(nn.Module):
    """Eq 8-9: from samples by steps by metrics to flattened, max-pooled feature maps."""

    def __init__(
        self, metrics: int, steps: int, filters: int, kernel: int, layers: int, activation: str
    ) -> None:
        super().__init__()
        # A convolution over a few steps is far quicker as a matrix product on unfolded steps.
        widths = [metrics] + [filters] * (layers - 1)
        self.layers = nn.ModuleList(nn.Linear(width * kernel, filters) for width in widths)
        self.kernel, self.activation = kernel, _ACTIVATIONS[activation]
        self.pool = min(_POOL, steps)
        self.features = filters * (steps // self.pool)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            padded = functional.pad(x, (0, 0, self.kernel - 1, 0))
            x = self.activation(layer(padded.unfold(1, self.kernel, 1).flatten(2)))
        latest = x[:, x.shape[1] % self.pool :]
        return latest.unflatten(1, (-1, self.pool)).amax(2).flatten(1)


class Lstm(nn.Module):
    """Eq 10-15, written out so that the gate function can be chosen. It returns the last state."""

    def __init__(self, features: int, units: int, gates: str) -> None:
        super().__init__()
        self.weights = nn.Linear(units + features, 4 * units)
        self.units, self.gate = units, _GATES[gates]

    def forward(self, sequence: Tensor) -> Tensor:
        hidden = cell = sequence.new_zeros(len(sequence), self.units)
        for x in sequence.unbind(1):
            gates, candidate = self.weights(torch.cat([hidden, x], 1)).split(3 * self.units, 1)
            forget, admit, output = self.gate(gates).chunk(3, 1)
            cell = forget * cell + admit * torch.tanh(candidate)
            hidden = output * torch.tanh(cell)
        return hidden


@storable("cnn-lstm")
class CnnLstm(Network):
    """One CNN (Eq 8-9) reads each subsequence, and an LSTM (Eq 10-15) reads the results.

    It maps samples by window by metrics to samples by horizon by metrics.

    Parameters
    ----------
    metrics : int
        The series that are read and forecast.
    horizon : int
        The steps to forecast.
    subsequence : int
        The steps in each of the parts that the window is cut into.
    filters : int
        The feature maps of each convolution.
    kernel : int
        The steps that a convolution sees.
    convolutions : int
        The number of convolutions.
    units : int
        The width of the LSTM.
    activation : {"spocu", "spocu-uncapped", "relu"}
        The function after each convolution.
    gates : {"sigmoid", "spocu"}
        The LSTM's gate function.

    References
    ----------
    Ullah, Razak, Yogarayan and Sayeed, "Modified Neural Network Used for Host Utilization
    Predication in Cloud Computing Environment", Computers, Materials & Continua 82(3), 2025. DOI
    10.32604/cmc.2025.059355.

    Examples
    --------
    >>> import torch
    >>> from cloudvigil.forecasting import CnnLstm
    >>> CnnLstm(metrics=2, horizon=12)(torch.zeros(5, 4, 2)).shape
    torch.Size([5, 12, 2])
    """

    def __init__(
        self,
        *,
        metrics: int,
        horizon: int,
        subsequence: int = 2,
        filters: int = 64,
        kernel: int = 2,
        convolutions: int = 1,
        units: int = 50,
        activation: Activation = "spocu",
        gates: Gates = "sigmoid",
    ) -> None:
        super().__init__(
            metrics=metrics,
            horizon=horizon,
            subsequence=subsequence,
            filters=filters,
            kernel=kernel,
            convolutions=convolutions,
            units=units,
            activation=activation,
            gates=gates,
        )
        self.subsequence, self.shape = subsequence, (horizon, metrics)
        self.cnn = Convolutions(metrics, subsequence, filters, kernel, convolutions, activation)
        self.lstm = Lstm(self.cnn.features, units, gates)
        self.dense = nn.Linear(units, horizon * metrics)

    def forward(self, window: Tensor) -> Tensor:
        """The forecast that follows each window."""
        whole = functional.pad(window, (0, 0, -window.shape[1] % self.subsequence, 0))
        parts = whole.unflatten(1, (whole.shape[1] // self.subsequence, self.subsequence))
        features = self.cnn(parts.flatten(0, 1)).unflatten(0, parts.shape[:2])
        return self.dense(self.lstm(features)).unflatten(1, self.shape)
