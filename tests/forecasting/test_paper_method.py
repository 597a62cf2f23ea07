import numpy as np
import pandas as pd
import pytest
import torch
from statsmodels.tsa.api import VAR, AutoReg

import cloudvigil as cv
from cloudvigil.baselines.hybrids import arima
from cloudvigil.forecasting import CnnLstm, Var, VarCnnLstm, spocu, spocu_gate
from cloudvigil.forecasting.cnn_lstm import Convolutions, Lstm
from cloudvigil.metrics import mse

X = torch.tensor([-5, -2, -0.5, 0, 0.5, 1, 2, 4, 6], dtype=torch.float64)
SHARED = [-1.583829, -1.522841, -0.610137, 0, 0.677581, 1.261978]


def var_process(seed, rows=600):
    noise = np.random.default_rng(seed).normal(size=(rows, 2))
    for t in range(3, rows):
        noise[t] += 0.2 + [[0.5, 0.2], [0.1, 0.4]] @ noise[t - 1] - 0.3 * noise[t - 1 - seed % 3]
    return noise


def test_spocu_has_its_worked_values():
    np.testing.assert_allclose(spocu(X), SHARED + [1.509871] * 3, atol=1e-6)
    np.testing.assert_allclose(spocu(X, None), [*SHARED, 1.119518, -8.849884, 56.625737], atol=1e-6)
    np.testing.assert_allclose(spocu_gate(X[[1, 3, 6]]), [0.019713, 0.511953, 1], atol=1e-6)
    assert torch.func.grad(spocu)(X[3]) == pytest.approx(1.327040)


def test_a_var_iterates_its_own_forecasts():
    var = Var(np.array([0.1, 0]), np.array([[[0.5, 0.2], [0.1, 0.7]]]))
    forecast = var.forecast(np.array([[1.0, 2.0]]), np.array([0]), 2)
    np.testing.assert_allclose(forecast, [[[1.0, 1.5], [0.9, 1.15]]])


@pytest.mark.parametrize("seed", range(6))
def test_the_var_agrees_with_statsmodels(seed):
    values = var_process(seed)
    ours, theirs = Var.fit(values), VAR(values).fit(12, ic="aic")
    assert ours.order == theirs.k_ar
    np.testing.assert_allclose(ours.coefficients, theirs.coefs, atol=1e-9)
    np.testing.assert_allclose(
        ours.forecast(values, np.array([599]), 24)[0], theirs.forecast(values, 24), atol=1e-9
    )
    rows = np.arange(ours.order, 600)
    np.testing.assert_allclose(ours.residuals(values, rows), theirs.resid, atol=1e-9)


def test_arima_is_an_autoregression_on_differences():
    values = var_process(1)[:, :1].cumsum(axis=0)
    ours = arima(values, 12)
    changes = AutoReg(np.diff(values[:, 0]), ours.order - 1, trend="n").fit().forecast(10)
    forecast = ours.forecast(values, np.array([599]), 10)
    np.testing.assert_allclose(forecast.ravel(), values[-1] + changes.cumsum())


def test_constant_and_collinear_metrics_are_named_and_change_nothing_else():
    frame = pd.DataFrame(50 + var_process(0), columns=["cpu", "used"]).assign(entity="a")
    more = frame.assign(free=100 - frame["used"], swap=0.0)
    with pytest.warns(cv.DataWarning, match="dropped as inputs: free of 'a', swap of 'a'"):
        model = cv.create("var").fit(more)
    mean = model.forecast(more.assign(swap=3.0)).mean[0]
    np.testing.assert_allclose(mean[:, :2], cv.create("var").fit(frame).forecast(frame).mean[0])
    np.testing.assert_allclose(mean[:, 1] + mean[:, 2], 100)
    np.testing.assert_allclose(mean[:, 3], 3)


def test_an_explosive_fit_is_damped_and_named():
    growth = 1.05 ** np.arange(100) + np.random.default_rng(0).normal(0, 0.01, 100)
    frame = pd.DataFrame({"entity": "leaky", "memory": growth})
    with pytest.warns(cv.DataWarning, match="'leaky' was unstable"):
        model = cv.create("var", horizon=400).fit(frame)
    assert model.forecast(frame).mean.max() < 3 * growth[-1]


def test_the_layers_agree_with_torchs_own():
    x = torch.randn(5, 4, 3, generator=torch.Generator().manual_seed(0))
    cnn = Convolutions(3, 4, filters=6, kernel=2, layers=1, activation="relu")
    weight, bias = cnn.layers[0].weight.view(6, 3, 2), cnn.layers[0].bias
    maps = torch.conv1d(torch.nn.functional.pad(x.mT, (1, 0)), weight, bias).relu()
    torch.testing.assert_close(cnn(x), torch.max_pool1d(maps, 2).mT.flatten(1))

    ours, theirs = Lstm(3, 7, "sigmoid"), torch.nn.LSTM(3, 7, batch_first=True)
    # torch orders its gates input, forget, candidate, output.
    rows = torch.arange(28).view(4, 7)[[1, 0, 3, 2]].flatten()
    theirs.weight_hh_l0.data, theirs.weight_ih_l0.data = ours.weights.weight[rows].split(7, 1)
    theirs.bias_ih_l0.data, theirs.bias_hh_l0.data = ours.weights.bias[rows], torch.zeros(28)
    torch.testing.assert_close(ours(x), theirs(x)[0][:, -1])


@pytest.mark.parametrize("options", [{"gates": "spocu"}, {"kernel": 1, "convolutions": 2}, {}])
def test_an_extreme_input_gives_finite_gradients(options):
    network = CnnLstm(metrics=2, horizon=3, **options)
    network(torch.full((1, 5, 2), 30.0)).sum().backward()
    assert all(weights.grad.isfinite().all() for weights in network.parameters())


def test_the_network_learns_what_no_var_can():
    shocks = np.random.default_rng(0).normal(size=3001)
    values = (10 + shocks[1:] * [[1], [0.1]] + shocks[:-1] ** 2 * [[0], [1]]).T
    train, test = values[:2500], pd.DataFrame(values).reset_index(names="time")[2500:]
    train = pd.DataFrame(train).reset_index(names="time")

    def error(model):
        backtest = model.fit(train).backtest(test, train)
        return mse(backtest.observed[..., 1], backtest.mean[..., 1])

    hybrid = VarCnnLstm(horizon=1, epochs=8, learning_rate=0.01)
    assert error(hybrid) < 0.3 * error(cv.create("var", horizon=1))


@pytest.mark.parametrize("name", ["cnn", "cnn-lstm", "var-gru", "var-mlp", "arima-lstm"])
def test_a_rival_has_the_same_window_and_budget_as_the_papers_model(name):
    rival = cv.create(name).model_dump()
    assert rival == VarCnnLstm().model_dump(include=set(rival))
    assert rival["window"] == 4
