import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.regression.linear_model import burg

import cloudvigil as cv
from cloudvigil.fleet.forecaster.analogues import FURTHEST_LAG, NEAREST_LAG, nearest_lags
from cloudvigil.fleet.forecaster.autoregression import _burg
from cloudvigil.fleet.forecaster.design import Design
from cloudvigil.fleet.forecaster.features import with_every_feature
from cloudvigil.fleet.forecaster.model import PRETRAINED, pretrained
from cloudvigil.fleet.forecaster.past import LEVEL_ROWS, _running_median
from cloudvigil.fleet.forecaster.trends import fit_trends
from cloudvigil.metrics import interval_coverage, series_scores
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


def one_series(values, step="5min", name="cpu"):
    time = pd.date_range("2025-01-06", periods=len(values), freq=step, tz="UTC")
    return pd.DataFrame({"time": time, name: values})


def forecast_of(rows, horizon, **settings):
    return cv.FleetForecaster(horizon=horizon, **settings).fit(rows).forecast(rows)


def noise(rows, size=1.0):
    return np.random.default_rng(1).normal(0, size, rows)


@pytest.fixture(scope="module")
def model():
    return cv.FleetForecaster().fit(fleet(wave=40 + 15 * np.sin(T / 9), flat=30)[0])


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
    origins, ages = np.array([2500, 2503, 2512, 2900]), np.array([2500, 2503, 2512, 200])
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
    model = cv.FleetForecaster(horizon=200).fit(train)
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
    model = cv.FleetForecaster(horizon=96).fit(fleet(**healthy)[0])
    history, _ = fleet(flat=30 + np.maximum(T - 500, 0) / 15)
    forecast, now, rise = model.forecast(history), 30 + 700 / 15, 96 / 15
    assert forecast.median[0, -1, 0] == pytest.approx(now + rise, abs=rise / 4)


def test_undated_rows_are_forecast_as_rows_a_minute_apart():
    load = 20 + 30 * (T % 60 < 3) + np.random.default_rng(0).normal(size=ROWS)
    undated = pd.DataFrame({"cpu": load})
    dated = undated.assign(time=pd.to_datetime(T, unit="m"))
    first, second = (forecast_of(rows, 24) for rows in (undated, dated))
    np.testing.assert_allclose(first.median, second.median)


@given(st.lists(st.integers(-3, 3), min_size=LEVEL_ROWS, max_size=60))
def test_the_running_median_agrees_with_pandas(values):
    expected = pd.Series(values).rolling(LEVEL_ROWS).median()[LEVEL_ROWS - 1 :]
    assert _running_median(np.array(values, float))[LEVEL_ROWS - 1 :].tolist() == expected.tolist()


def test_trends_agree_with_least_squares_and_see_through_a_purge():
    rows, at = np.arange(24.0), (np.array([23]), np.array([24]))
    values = 2 * rows + noise(24)
    slope, end = np.polyfit(rows - 23, values, 1)
    np.testing.assert_allclose(fit_trends(values, *at, 24)[:2, 0], [end, slope])
    np.testing.assert_allclose(fit_trends(2 * rows - 30 * (rows > 18), *at, 24)[3:5, 0], 2)


def test_the_shipped_weights_are_small_and_fit_the_default_design():
    assert sum(path.stat().st_size for path in PRETRAINED.iterdir()) < 5e6
    assert vars(pretrained()[0]) == vars(with_every_feature(Design()))


@pytest.mark.parametrize("horizon", [24, 1000])
def test_a_backtest_sees_no_later_row_and_a_vm_no_other_vm(horizon):
    train, test = fleet(wave=40 + 15 * np.sin(T / 9), leak=T / 30)
    model = cv.FleetForecaster(horizon=horizon).fit(train)
    found = model.backtest(test, train, stride=250, steps=24)
    alone = model.forecast(train.select(["leak"]))
    np.testing.assert_allclose(found.upper[2], alone.upper[0, :24], rtol=1e-4)
    np.testing.assert_allclose(model.forecast(train).upper[1], alone.upper[0], rtol=1e-4)


@pytest.mark.parametrize("coverage", [0.5, 0.75, 0.97])
def test_other_coverages_hold_their_share(coverage):
    train, test = fleet(**{f"vm{n}": 30 + n * np.sin(T / 20) for n in range(6)})
    found = cv.FleetForecaster(coverage=coverage).fit(train).backtest(test, train)
    covered = interval_coverage(found.observed, found.lower, found.upper)
    assert covered == pytest.approx(coverage, abs=0.04)


@pytest.mark.parametrize("settings", [{"fine_tune": True}, {"window": 12}, {"width": 8}])
def test_training_on_the_fleet_leaves_the_shipped_network_alone(settings, model):
    train, test = fleet(cron=5 + 20 * (T % 53 < 2))
    before = model.forecast(train)
    tuned = cv.FleetForecaster(samples=1500, **settings).fit(train)
    assert not tuned.forecast(train).equals(before)
    assert series_scores(tuned.backtest(test, train))["relative_mae"].item() < 0.6
    assert cv.FleetForecaster().fit(train).forecast(train).median == pytest.approx(before.median)


DAYS = np.arange(60 * 144) / 144
OFFICE = (np.abs(DAYS % 1 - 0.5) < 0.2) & (DAYS % 7 < 5)
DISKS = {
    "steady": 35 + 1.2 * DAYS,
    "rotated": 40 + DAYS + 5 * (DAYS % 1),
    "began lately": 55 + 2.5 * (DAYS - 26).clip(min=0),
    "purged": 30 + 1.8 * DAYS - 25 * (DAYS > 24),
    "on weekdays": 38 + 1.2 * np.cumsum(OFFICE) / OFFICE.mean() / 144,
}


@pytest.mark.parametrize("kind", DISKS)
def test_a_filling_disk_is_dated_and_stays_within_its_bounds(kind):
    used = DISKS[kind] + noise(len(DAYS), 0.05)
    forecast = forecast_of(one_series(used[DAYS < 30], "10min", "disk_used_pct"), 30 * 144)
    found, truth = forecast.crossings({"disk_used_pct": 90}).iloc[0], DAYS[used >= 90][0] - 30
    assert found["risk"] == "likely"
    assert found["days_left"] == pytest.approx(truth, abs=1.5)
    assert forecast.upper.max() == 100
    assert forecast.lower.min() > used[DAYS < 30][-1] - {"purged": 30, "rotated": 8}.get(kind, 1)


def test_a_percentage_stays_near_the_most_that_it_has_been():
    busy = np.cumsum(np.random.default_rng(0).random(3000) < 0.01) % 2
    forecast = forecast_of(one_series((2 + 101 * busy + noise(3000, 0.3)).clip(0, 104)), 2016)
    assert 95 < forecast.upper.max() < 107


@pytest.mark.parametrize(("rows", "reading"), [([300], 2**32 - 1), ([5, 900], 65_535), ([-1], 1e9)])
def test_a_freak_reading_does_not_move_the_forecast(rows, reading):
    load = 40 + 10 * np.sin(T * 2 * np.pi / 288) + noise(ROWS, 2)
    clean = forecast_of(one_series(load, name="x"), 24)
    load[rows] = reading
    spoilt = forecast_of(one_series(load, name="x"), 24)
    np.testing.assert_allclose([spoilt.mean, spoilt.upper], [clean.mean, clean.upper], atol=3)


def test_a_daily_sawtooth_stays_inside_its_intervals():
    rows = np.arange(10 * 288)
    frame = one_series(20 + 60 * (rows % 288) / 288 + noise(len(rows), 0.3))
    found = (
        cv.FleetForecaster(horizon=288).fit(frame[:2016]).backtest(frame[2016:], frame[:2016], 97)
    )
    assert interval_coverage(found.observed, found.lower, found.upper) > 0.85
    assert np.abs(found.median - found.observed).mean() < 0.5


@pytest.mark.parametrize("step", ["MS", "ME", "QS"])
def test_monthly_rows_go_on_by_the_calendar_and_keep_rising(step):
    frame = one_series(20 + np.arange(52) + noise(52, 0.4), step)
    forecast = forecast_of(frame[:40], 12).to_frame()
    assert forecast["time"].tolist() == frame["time"][40:].tolist()
    np.testing.assert_allclose(forecast["median"], 60 + np.arange(12), atol=2)


def test_a_long_horizon_keeps_short_daily_and_weekly_peaks():
    rows = np.arange(42 * 288)
    load = 20 + 30 * (rows % 288 == 40) + 60 * (np.abs(rows % 2016 - 700) < 3)
    forecast = forecast_of(one_series((load + noise(len(rows)))[: 28 * 288]), 14 * 288)
    np.testing.assert_allclose(forecast.median.ravel(), load[28 * 288 :], atol=10, rtol=0.05)


@pytest.mark.parametrize(("ran_last_week", "peak"), [(True, 80), (False, 20)])
def test_a_weekly_job_is_foreseen_while_it_keeps_running(ran_last_week, peak):
    rows = np.arange(-23 * 288, 0)
    job = (np.abs(rows % 2016 - 12) < 3) & (ran_last_week | (rows < -2016))
    median = forecast_of(one_series(20 + 60 * job + noise(len(rows))), 24).median.ravel()
    np.testing.assert_allclose(median[[5, 12, 19]], [20, peak, 20], atol=4)
