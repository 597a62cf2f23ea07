"""What holds for every registered forecaster."""

import numpy as np
import pandas as pd
import pytest
from registered import fitted, for_each, later, quick, training

import cloudvigil as cv
from cloudvigil.core.errors import InputError

pytestmark = for_each(cv.Forecaster)

METRICS = ["cpu", "memory", "disk", "network", "syscalls"]
VALUES = ["mean", "median", "lower", "upper"]
STEP = pd.Timedelta("5min")


def everything():
    return pd.concat([training().drop(columns="label"), later()], ignore_index=True)


def one_vm():
    return everything().query("entity == 'web-000'").reset_index(drop=True)


def table(result):
    return result.to_frame().set_index(["entity", "metric", "time"]).sort_index()


def assert_same(first, second):
    # Single-precision networks differ in the last digits between batch sizes.
    pd.testing.assert_frame_equal(first, second, rtol=1e-3, atol=1e-3)


def assert_sound(frame):
    assert len(frame)
    assert np.isfinite(frame[VALUES]).all(axis=None)
    assert (frame["lower"] <= frame["median"]).all()
    assert (frame["median"] <= frame["upper"]).all()


def test_a_forecast_covers_the_steps_after_each_vms_last_reading(name):
    history = everything().iloc[:-7]
    frame = fitted(name).forecast(history.sample(frac=1, random_state=0)).to_frame()
    assert list(frame.columns) == ["entity", "time", "metric", *VALUES]
    assert_sound(frame)
    assert (frame[VALUES] >= 0).all(axis=None)
    ahead = (frame["time"] - frame["entity"].map(history.groupby("entity")["time"].max())) / STEP
    assert ahead.tolist() == list(range(1, 25)) * 4 * len(METRICS)


def test_a_backtest_gives_the_forecasts_made_at_the_time(name):
    model, frame = fitted(name), one_vm()
    frame.loc[320:325, "cpu"] = np.nan
    frame.loc[361:, METRICS] *= 100
    backtest = table(model.backtest(frame[300:], frame[:300], stride=30))
    at_the_time = pd.concat([table(model.forecast(frame[:stop])) for stop in (300, 330, 360)])
    assert_same(backtest[["mean", "median"]], at_the_time[["mean", "median"]].sort_index())
    read = frame.set_index("time")["disk"]
    observed = backtest.loc["web-000", "disk"]["observed"]
    assert (observed == read[observed.index]).all()


def test_a_stream_gives_the_batch_forecast_and_goes_on_after_saving(name, tmp_path):
    frame = everything().sort_values("time", kind="stable").drop(index=range(900, 940))
    stream = fitted(name).stream()
    stream.update(frame[:1001])
    stream.save(tmp_path)
    resumed = cv.Stream.load(tmp_path)
    assert_same(table(resumed.update(frame[1001:])), table(fitted(name).forecast(frame)))
    with pytest.raises(InputError, match="only moves forward"):
        resumed.update(frame[-1:])


def test_nothing_beyond_its_reach_is_kept_or_matters(name):
    model = fitted(name)
    rows = model.reach + 100
    frame = cv.simulate(1, rows, seed=2).to_frame()[["entity", "time", *METRICS]]
    stream = model.stream()
    assert_same(table(stream.update(frame)), table(model.forecast(frame[100:])))
    assert len(stream.state.tail) < rows - 90


def test_forecasting_never_changes_the_model_and_a_loaded_one_agrees(name, tmp_path):
    fitted(name).save(tmp_path / "before")
    forecast = fitted(name).forecast(one_vm().assign(entity="newcomer"))
    fitted(name).save(tmp_path / "after")
    manifests = [(tmp_path / when / "manifest.json").read_text() for when in ("before", "after")]
    assert manifests[0] == manifests[1]
    loaded = cv.load(tmp_path / "after").forecast(one_vm().assign(entity="newcomer"))
    pd.testing.assert_frame_equal(loaded.to_frame(), forecast.to_frame(), check_exact=True)
    assert_sound(forecast.to_frame())


def test_metrics_are_matched_by_name_and_vms_do_not_affect_each_other(name):
    model, frame = fitted(name), one_vm()
    rearranged = frame.assign(note="x", extra=1.0).iloc[:, ::-1]
    together = table(model.forecast(everything())).loc[["web-000"]]
    assert_same(table(model.forecast(rearranged)), together)
    with pytest.raises(InputError, match="no column 'memory'"):
        model.forecast(frame.drop(columns="memory"))
    with pytest.raises(InputError, match=r"'web-000' is sampled every 600 s, .* works at 300 s"):
        model.forecast(frame.iloc[::2])


def test_a_gap_is_the_same_as_blank_rows_and_keeps_the_clock(name):
    model, frame = fitted(name), one_vm()
    frame.loc[330:390, METRICS] = np.nan
    frame.loc[[0, 395], "cpu"] = np.finfo(float).max
    forecast = table(model.forecast(frame))
    assert_sound(forecast)
    assert_same(table(model.forecast(frame.dropna())), forecast)


def test_short_vms_and_silent_metrics_are_named_and_the_rest_proceed(name):
    brief = one_vm().head(2).assign(entity="brief")
    with pytest.warns(cv.DataWarning, match=r"needs \d+ recent rows, but 'brief' has 2"):
        frame = fitted(name).forecast(pd.concat([one_vm(), brief])).to_frame()
    assert set(frame["entity"]) == {"web-000"}

    silent = one_vm()
    silent.loc[300:, "disk"] = np.nan
    with pytest.warns(cv.DataWarning, match="no forecast for disk of 'web-000'"):
        frame = fitted(name).forecast(silent).to_frame()
    assert set(frame["metric"]) == set(METRICS) - {"disk"}
    assert_sound(frame)


@pytest.mark.filterwarnings("ignore::cloudvigil.core.errors.DataWarning")
def test_constant_collinear_and_negative_columns_get_sensible_forecasts(name):
    frame = one_vm()[["time", "memory"]]
    frame = frame.assign(free=100 - frame["memory"], cores=8.0, zero=0.0, debt=-frame["memory"])
    forecast = quick(name, horizon=3).fit(frame).forecast(frame).to_frame()
    assert_sound(forecast)
    medians = forecast.groupby("metric")["median"].mean()
    np.testing.assert_allclose(medians[["cores", "zero"]], [8, 0], atol=0.01)
    assert medians["debt"] < 0


@pytest.mark.filterwarnings("ignore::cloudvigil.core.errors.DataWarning")
def test_the_shortest_history_that_it_accepts_is_enough(name):
    model = quick(name, horizon=50)
    frame = one_vm().head(model.context)
    assert_sound(model.fit(frame).forecast(frame).to_frame())


def test_a_change_of_unit_changes_only_the_unit(name):
    def in_bytes(frame):
        return frame.assign(network=frame["network"] * 1024)

    rescaled = table(quick(name).fit(in_bytes(training()), "label").forecast(in_bytes(one_vm())))
    rescaled[rescaled.index.get_level_values("metric") == "network"] /= 1024
    assert_same(rescaled, table(fitted(name).forecast(one_vm())))
