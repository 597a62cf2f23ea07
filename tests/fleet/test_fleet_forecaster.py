import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.linear_model import burg

import cloudvigil as cv
from cloudvigil.fleet.forecaster.analogues import FURTHEST_LAG, NEAREST_LAG, nearest_lags
from cloudvigil.fleet.forecaster.autoregression import _burg
from cloudvigil.metrics import series_scores
from cloudvigil.preprocessing import split_by_time

ROWS = 1500
T = np.arange(ROWS)


def fleet(step="5min", **vms):
    time = pd.date_range("2025-01-06", periods=ROWS, freq=step, tz="UTC")
    noise = np.random.default_rng(0).normal(size=(len(vms), ROWS))
    frames = [
        pd.DataFrame({"entity": name, "time": time, "cpu": load + extra})
        for (name, load), extra in zip(vms.items(), noise, strict=True)
    ]
    return split_by_time(cv.Telemetry.from_frame(pd.concat(frames)), 0.8)


@pytest.fixture(scope="module")
def model():
    train, _ = fleet(
        nightly=20 + 60 * (T % 288 < 6),
        odd=20 + 30 * (T % 37 < 3),
        wave=40 + 15 * np.sin(T / 9),
        leak=10 + T / 10,
        flat=30,
    )
    return cv.FleetForecaster(samples=6000, networks=1).fit(train)


def test_it_comes_near_the_noise_floor_on_vms_that_it_has_never_seen(model):
    train, test = fleet(
        backup=10 + 40 * ((T + 100) % 288 < 9),
        cron=5 + 20 * (T % 53 < 2),
        wave=50 + 10 * np.sin(T / 7),
        leak=T / 8 + 5,
        deploy=20 + 40 * (T > 1150),
    )
    scores = series_scores(model.backtest(test, train, stride=5))
    # No forecast can beat the noise, whose mean absolute value is 0.8.
    assert (scores["mae"] < 1.25).all()
    assert scores["coverage"].mean() == pytest.approx(0.9, abs=0.05)


def test_the_search_agrees_with_brute_force():
    values = np.random.default_rng(0).normal(size=3000).astype(np.float32)
    origins, ages = np.array([2500, 2503, 2900]), np.array([2500, 2503, 200])
    lags, fits = nearest_lags(values, origins, ages, 32, 5)
    for index, (origin, age) in enumerate(zip(origins, ages, strict=True)):
        rows, tried = origin - np.arange(32), np.arange(NEAREST_LAG, min(age, FURTHEST_LAG + 1))
        distances = np.abs(values[rows] - values[rows - tried[:, None]]).mean(axis=1)
        best = np.argsort(distances)[:5]
        assert lags[index].tolist() == tried[best].tolist()
        np.testing.assert_allclose(fits[index], [*distances[best[[0, -1]]], distances.mean()], 1e-5)


def test_burgs_method_agrees_with_statsmodels():
    values = np.sin(np.arange(400) / 3) + np.random.default_rng(0).normal(0, 0.3, 400)
    weights = np.zeros(7, np.float32)
    _burg(values.astype(np.float32), weights)
    np.testing.assert_allclose(weights[::-1], burg(values, 7, demean=False)[0], atol=1e-4)


@pytest.mark.parametrize("step", ["1s", "7min", "1D"])
def test_any_sampling_step_and_a_long_horizon_work(step):
    train, test = fleet(step, cron=5 + 20 * (T % 7 < 2))
    model = cv.FleetForecaster(horizon=200, samples=500).fit(train)
    assert series_scores(model.backtest(test, train))["relative_mae"].item() < 0.4


def test_a_fleet_of_constants_is_forecast_exactly():
    rows = np.full((100, 2), [0.0, 7.5])
    forecast = cv.FleetForecaster().fit(rows).forecast(rows)
    assert (np.stack([forecast.mean, forecast.lower, forecast.upper]) == [0, 7.5]).all()


def test_small_changes_in_a_huge_number_are_not_lost(model):
    train, _ = fleet(disk=1e12 + 20 * (T % 12 == 0))
    np.testing.assert_allclose(
        model.forecast(train).median.ravel() - 1e12, 20 * (T[:24] % 12 == 0), atol=5
    )


def test_a_leak_that_begins_after_training_is_forecast_to_go_on():
    healthy = {"wave": 40 + 15 * np.sin(T / 46), "flat": 30, "other": 50}
    model = cv.FleetForecaster(horizon=96, samples=6000).fit(fleet(**healthy)[0])
    history, _ = fleet(flat=30 + np.maximum(T - 500, 0) / 15)
    forecast, now, rise = model.forecast(history), 30 + 700 / 15, 96 / 15
    assert now + rise / 3 < forecast.median[0, -1, 0] < now + 1.5 * rise


def test_undated_rows_are_forecast_as_rows_a_minute_apart():
    load = 20 + 30 * (T % 60 < 3) + np.random.default_rng(0).normal(size=ROWS)
    undated = pd.DataFrame({"cpu": load})
    dated = undated.assign(time=pd.to_datetime(T, unit="m"))
    first, second = (
        cv.FleetForecaster(samples=300).fit(rows).forecast(rows) for rows in (undated, dated)
    )
    np.testing.assert_allclose(first.median, second.median)
