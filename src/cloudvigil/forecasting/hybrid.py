"""Eq 1-2: a linear forecast, plus a network's forecast of what that leaves."""

from abc import abstractmethod

import numpy as np
from pydantic import Field
from torch import Tensor

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.registry import register
from cloudvigil.forecasting.cnn_lstm import Activation, CnnLstm, Gates
from cloudvigil.forecasting.linear import Host, LinearForecaster
from cloudvigil.nn.device import seeded
from cloudvigil.nn.network import Network, infer
from cloudvigil.nn.training import Training, shuffled_batches

VALIDATION_SHARE = 0.1
_MOST_TARGETS = 50_000_000
_LEAST_DEVIATION = 1e-6


class ResidualHybrid(LinearForecaster, Training):
    """A linear forecast for each VM, plus one network's forecast of what that leaves (Eq 1-2).

    The network serves the whole fleet. It reads the last `window` one-step residuals of a VM's
    linear model, and gives a correction for every step of that model's iterated forecast. A
    subclass returns it from `_new_network`.

    Examples
    --------
    >>> from cloudvigil.forecasting import ResidualHybrid, VarCnnLstm
    >>> model = VarCnnLstm(max_order=12, window=4)
    >>> isinstance(model, ResidualHybrid), model.lags
    (True, 16)
    """

    window: int = Field(default=4, ge=1, le=10_000)
    """The residuals that the network reads."""
    units: int = Field(default=50, ge=1, le=4096)
    """The width of the network's last hidden layer."""
    samples: int = Field(default=70_800, ge=10)
    """The most origins to train on, drawn from the whole fleet."""
    clip_norm: float | None = Field(default=5.0, gt=0)

    _network: Network

    @abstractmethod
    def _new_network(self, metrics: int) -> Network:
        """From samples by window by metrics to samples by horizon by metrics."""

    def _learn(self, fleet: list[Series]) -> None:
        super()._learn(fleet)
        rng, metrics = np.random.default_rng(self.seed), len(self.inputs.metrics)
        wanted = min(self.samples, _MOST_TARGETS // (self.horizon * metrics))
        share = min(1, wanted / sum(map(len, fleet)))
        training, validation = [], []
        for series in fleet:
            # Cutting the series at the boundary keeps every training target before it.
            boundary = max(self.lags + 1, int((1 - VALIDATION_SHARE) * len(series)))
            training.append(self._examples(series.until(boundary), self.lags - 1, share, rng))
            validation.append(self._examples(series, boundary - 1, share, rng))
        inputs, targets = map(np.concatenate, zip(*training, *validation, strict=True))
        rows = np.arange(len(inputs))
        trained, held = np.split(rows, [sum(len(windows) for windows, _ in training)])

        with seeded(self.seed, self.device):
            network = self._network = self._new_network(metrics)

            def loss(chosen: Ints) -> Tensor:
                target = network.tensor(targets[chosen])
                known = ~target.isnan()
                error = (network(network.tensor(inputs[chosen])) - target.nan_to_num()) * known
                return error.square().sum() / known.sum().clamp(min=1)

            self._train(
                network,
                lambda: shuffled_batches(trained, self.batch_size, rng),
                loss,
                lambda: loss(held).item(),
            )

    def _examples(
        self, series: Series, first: int, share: float, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Residual windows from origin `first` on, and the errors of the forecasts from there."""
        host = self._hosts[series.entity]
        rows = first + np.flatnonzero(series.present[first:-1])
        origins = rng.permutation(rows)[: int(np.ceil(share * len(rows)))]
        standardised = host.scaler.transform(series.values)
        truth = host.scaler.transform(series.ahead(origins, self.steps))
        errors = truth - host.var.forecast(standardised, origins, self.horizon)
        windows = self._windows(host, standardised, origins)
        return windows, _in_deviations(host, errors).astype(np.float32)

    def _windows(self, host: Host, standardised: Floats, origins: Ints) -> Floats:
        rows = origins[:, None] + np.arange(1 - self.window, 1)
        return _in_deviations(host, host.var.residuals(standardised, rows))

    def _remainder(self, host: Host, standardised: Floats, origins: Ints) -> Floats:
        correction = infer(self._network, self._windows(host, standardised, origins))
        return correction * host.residual_deviation


def _in_deviations(host: Host, residuals: Floats) -> Floats:
    """SPOCU expects unit variance. What the linear model fits exactly leaves nothing to learn."""
    deviation = host.residual_deviation
    return residuals / np.where(deviation > _LEAST_DEVIATION, deviation, np.inf)


@register("var-cnn-lstm")
class VarCnnLstm(ResidualHybrid):
    """The paper's forecaster: a VAR per VM, and a SPOCU CNN-LSTM on its residuals.

    References
    ----------
    Ullah, Razak, Yogarayan and Sayeed, "Modified Neural Network Used for Host Utilization
    Predication in Cloud Computing Environment", Computers, Materials & Continua 82(3), 2025. DOI
    10.32604/cmc.2025.059355.

    Kiselak, Lu, Svihra, Szepe and Stehlik, "SPOCU: scaled polynomial constant unit activation
    function", Neural Computing and Applications 33(8), 2021. DOI 10.1007/s00521-020-05182-1.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.forecasting import VarCnnLstm
    >>> cpu = np.tile([20.0, 40.0, 60.0, 40.0], 50)[:, None]
    >>> model = VarCnnLstm(horizon=3, epochs=1)
    >>> model.fit(cpu).forecast(cpu).mean.round(-1).ravel().tolist()
    [20.0, 40.0, 60.0]
    """

    subsequence: int = Field(default=2, ge=1, le=10_000)
    """The steps in each of the parts that the window is cut into."""
    filters: int = Field(default=64, ge=1, le=4096)
    """The feature maps of each convolution."""
    kernel: int = Field(default=2, ge=1, le=1000)
    """The steps that a convolution sees."""
    convolutions: int = Field(default=1, ge=1, le=8)
    """The number of convolutions."""
    activation: Activation = "spocu"
    """The function after each convolution. "spocu" has c = 1, and "spocu-uncapped" no cap."""
    gates: Gates = "sigmoid"
    """The LSTM's gate function."""

    def _new_network(self, metrics: int) -> Network:
        shape = {"horizon", "subsequence", "filters", "kernel", "convolutions", "units"}
        return CnnLstm(metrics=metrics, **self.model_dump(include=shape | {"activation", "gates"}))
