import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import InputError
from cloudvigil.experiments.general_protocols.rolling_origin import RollingOrigin
from cloudvigil.metrics import interval_coverage
from cloudvigil.preprocessing import split_by_time


def hourly(**vms):
    frames = [
        pd.DataFrame({"entity": name, "cpu": np.array(values, float)}).assign(
            time=pd.date_range("2025-01-06", periods=len(values), freq="h", tz="UTC")
        )
        for name, values in vms.items()
    ]
    return pd.concat(frames, ignore_index=True)


def test_seasonal_naive_repeats_yesterday_across_gaps_and_jitter():
    frame = hourly(a=np.arange(100) % 24).drop(index=range(50, 60))
    frame["time"] += pd.to_timedelta(np.arange(90) % 3, unit="s")
    forecast = cv.create("seasonal-naive", horizon=30).fit(frame).forecast(frame)
    np.testing.assert_array_equal(forecast.mean.ravel(), np.arange(100, 130) % 24)
    with pytest.raises(InputError, match="give seasonal-naive a `season`"):
        cv.create("seasonal-naive").fit(np.ones((50, 1)))


def test_intervals_from_past_errors_hold_their_share():
    rng = np.random.default_rng(0)
    walks = hourly(**{f"vm{i}": 1000 + rng.normal(size=1500).cumsum() for i in range(20)})
    train, test = split_by_time(cv.Telemetry.from_frame(walks), 0.8)
    for coverage in (0.6, 0.9):
        model = cv.create("last-value", horizon=6, coverage=coverage).fit(train)
        found = model.backtest(test, train)
        covered = interval_coverage(found.observed, found.lower, found.upper)
        assert covered == pytest.approx(coverage, abs=0.025)


def test_a_stray_time_allocates_no_huge_grid():
    time = pd.to_datetime("2025-01-06") + pd.to_timedelta(np.arange(50), unit="ms")
    frame = pd.DataFrame({"time": time, "cpu": 1.0})
    early = pd.DataFrame({"time": [time[0] - pd.Timedelta(days=365)], "cpu": 9.0})
    model = cv.create("last-value").fit(pd.concat([early, frame]))
    assert (model.forecast(pd.concat([early, frame])).mean == 1).all()
    with pytest.raises(InputError, match="look for a stray time"):
        model.fit(pd.concat([frame, early.assign(time=time[0] + pd.Timedelta(days=365))]))


def test_a_vm_without_readings_is_named():
    frame = hourly(a=np.arange(30), off=[np.nan] * 30)
    with pytest.warns(cv.DataWarning, match="no forecast for 'off'"):
        forecast = cv.create("last-value").fit(frame).forecast(frame)
    assert forecast.origins.entities == ("a",)


def test_a_silent_metric_still_has_its_panel():
    frame = hourly(a=np.arange(60)).assign(disk=[1.0] * 20 + [np.nan] * 40)
    with pytest.warns(cv.DataWarning, match="disk of 'a'"):
        forecast = cv.create("last-value").fit(frame).forecast(frame)
    assert [panel.get_title() for panel in forecast.plot().axes] == ["a: cpu", "a: disk"]


def test_crossings_say_which_vms_reach_a_limit_and_when():
    day = np.arange(96) % 24
    noisy = 70 + np.random.default_rng(0).normal(0, 15, 96).clip(-19, 19)
    frame = hourly(calm=[10] * 96, noisy=noisy, nightly=np.where(day == 2, 104, 20))
    forecast = cv.create("seasonal-naive").fit(frame).forecast(frame)
    found = forecast.crossings({"cpu": 90})
    assert found[["entity", "risk"]].values.tolist() == [
        ["nightly", "likely"],
        ["noisy", "possible"],
    ]
    assert found.loc[0, "time"] == pd.Timestamp("2025-01-10 02:00", tz="UTC")
    assert found.loc[0, "peak"] == 104
    assert found.loc[0, "days_left"] == 3 / 24
    assert found["days_left_high"].isna().tolist() == [False, True]
    assert forecast.crossings({"cpu": "<15"})[["entity", "peak"]].values.tolist() == [["calm", 10]]
    assert len(forecast.plot(limits={"cpu": 90}).axes) == 3
    with pytest.raises(InputError, match="did you mean 'cpu'"):
        forecast.crossings({"cpuu": 90})


def test_a_backtest_refuses_overlap_and_too_little_data():
    frame = hourly(a=np.arange(60))
    model = cv.create("last-value").fit(frame)
    with pytest.raises(InputError, match="must follow"):
        model.backtest(frame[20:], frame[:30])
    with pytest.raises(InputError, match="nothing to backtest"):
        model.backtest(frame[50:], frame[:50])


def test_rolling_origin_scores_a_ramp_as_worked_by_hand():
    frame = hourly(ramp=np.arange(200), brief=np.arange(50))
    protocol = RollingOrigin(horizon=4, stride=10, least_steps=100, mse_at=(2,), msse_at=(4,))
    outcome = protocol.run(cv.Telemetry.from_frame(frame), cv.create("last-value", window=3), 0)
    assert list(outcome.units) == ["ramp/cpu"]
    # The mean of three lags one step behind, so it errs by 2 to 5 where the last value errs by 1-4.
    expected = {
        "relative_mse": 54 / 30,
        "relative_mae": 1.4,
        "mse/cpu/2": 6.5,
        "msse/cpu/4": 13.375,
    }
    assert {name: outcome.metrics[name] for name in expected} == pytest.approx(expected)
