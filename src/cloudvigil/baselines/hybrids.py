"""The forecasting paper's rivals, and its two halves alone."""

from typing import ClassVar, Literal

import numpy as np
from torch import Tensor, nn

from cloudvigil.core.arrays import Floats
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.storage import storable
from cloudvigil.forecasting import ResidualHybrid, Var, VarCnnLstm
from cloudvigil.forecasting.cnn_lstm import Convolutions, Lstm
from cloudvigil.forecasting.linear import LinearForecaster
from cloudvigil.nn.network import Network

Body = Literal["lstm", "gru", "mlp", "cnn"]


class _Gru(nn.GRU):
    def forward(self, sequence: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(sequence)[1][0]


@storable("rival-network")
class RivalNetwork(Network):
    """A body with `units` outputs, then the same dense layer as the CNN-LSTM's."""

    def __init__(self, *, body: Body, metrics: int, window: int, horizon: int, units: int) -> None:
        super().__init__(body=body, metrics=metrics, window=window, horizon=horizon, units=units)
        layers: list[nn.Module]
        if body == "lstm":
            layers = [Lstm(metrics, units, "sigmoid")]
        elif body == "gru":
            layers = [_Gru(metrics, units, batch_first=True)]
        elif body == "mlp":
            layers = [nn.Flatten(), nn.Linear(window * metrics, units), nn.ReLU()]
        else:
            cnn = Convolutions(metrics, window, filters=64, kernel=2, layers=1, activation="relu")
            layers = [cnn, nn.Linear(cnn.features, units), nn.ReLU()]
        dense = [nn.Linear(units, horizon * metrics), nn.Unflatten(1, (horizon, metrics))]
        self.layers = nn.Sequential(*layers, *dense)

    def forward(self, window: Tensor) -> Tensor:
        return self.layers(window)


class _Rival(ResidualHybrid):
    body: ClassVar[Body]

    def _new_network(self, metrics: int) -> Network:
        shape = self.model_dump(include={"window", "horizon", "units"})
        return RivalNetwork(body=self.body, metrics=metrics, **shape)


class _WithoutVar(LinearForecaster):
    """The linear part is the mean, so the "residuals" are the standardised series itself.

    It goes last among a model's bases, since pydantic takes each default from the first.
    """

    def _linear(self, standardised: Floats) -> Var:
        columns = standardised.shape[1]
        return Var(np.zeros(columns), np.zeros((1, columns, columns)))


@register("var")
class VarAlone(LinearForecaster):
    """A vector autoregression for each VM: the paper's forecaster with no network.

    References
    ----------
    Ullah, Razak, Yogarayan and Sayeed, "Modified Neural Network Used for Host Utilization
    Predication in Cloud Computing Environment", Computers, Materials & Continua 82(3), 2025. DOI
    10.32604/cmc.2025.059355.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([20.0, 40.0, 60.0, 40.0], 50)[:, None]
    >>> model = cv.create("var", horizon=3)
    >>> model.fit(cpu).forecast(cpu).mean.round(-1).ravel().tolist()
    [20.0, 40.0, 60.0]
    """


@register("cnn-lstm")
class CnnLstmAlone(VarCnnLstm, _WithoutVar):
    """The paper's CNN-LSTM on the series itself, with no VAR.

    References
    ----------
    Ullah, Razak, Yogarayan and Sayeed, "Modified Neural Network Used for Host Utilization
    Predication in Cloud Computing Environment", Computers, Materials & Continua 82(3), 2025. DOI
    10.32604/cmc.2025.059355.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([20.0, 40.0, 60.0, 40.0], 50)[:, None]
    >>> model = cv.create("cnn-lstm", horizon=3, epochs=15, learning_rate=0.01)
    >>> model.fit(cpu).forecast(cpu).mean.round(-1).ravel().tolist()
    [20.0, 40.0, 60.0]
    """


@register("cnn")
class CnnAlone(_Rival, _WithoutVar):
    """A CNN on the series itself.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([20.0, 40.0, 60.0, 40.0], 50)[:, None]
    >>> model = cv.create("cnn", horizon=3, epochs=15, learning_rate=0.01)
    >>> model.fit(cpu).forecast(cpu).mean.round(-1).ravel().tolist()
    [20.0, 40.0, 60.0]
    """

    body = "cnn"


@register("var-gru")
class VarGru(_Rival):
    """A GRU on the VAR's residuals.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([20.0, 40.0, 60.0, 40.0], 50)[:, None]
    >>> model = cv.create("var-gru", horizon=3, epochs=1)
    >>> model.fit(cpu).forecast(cpu).mean.round(-1).ravel().tolist()
    [20.0, 40.0, 60.0]
    """

    body = "gru"


@register("var-mlp")
class VarMlp(_Rival):
    """A perceptron with one hidden layer on the VAR's residuals.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([20.0, 40.0, 60.0, 40.0], 50)[:, None]
    >>> model = cv.create("var-mlp", horizon=3, epochs=1)
    >>> model.fit(cpu).forecast(cpu).mean.round(-1).ravel().tolist()
    [20.0, 40.0, 60.0]
    """

    body = "mlp"


@register("arima-lstm")
class ArimaLstm(_Rival):
    """An LSTM on the residuals of an ARIMA(p, 1, 0) for each metric.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([20.0, 40.0, 60.0, 40.0], 50)[:, None]
    >>> model = cv.create("arima-lstm", horizon=3, epochs=1)
    >>> model.fit(cpu).forecast(cpu).mean.round(-1).ravel().tolist()
    [20.0, 40.0, 60.0]
    """

    body = "lstm"

    def _linear(self, standardised: Floats) -> Var:
        return arima(standardised, self.max_order)


def arima(values: Floats, max_order: int) -> Var:
    """Each column's ARIMA(p, 1, 0), by least squares and AIC, written as one VAR on the levels."""
    changes = np.diff(values, axis=0).T
    fits = [Var.fit(column[:, None], max_order, intercept=False) for column in changes]
    coefficients = np.zeros((max(fit.order for fit in fits) + 1, len(fits), len(fits)))
    for column, fit in enumerate(fits):
        # Multiplying the lag polynomial by (1 - B) undoes the differencing.
        polynomial = np.convolve(np.append(1, -fit.coefficients), [1, -1])
        coefficients[: fit.order + 1, column, column] = -polynomial[1:]
    return Var(np.zeros(len(fits)), coefficients, damped=any(fit.damped for fit in fits))
