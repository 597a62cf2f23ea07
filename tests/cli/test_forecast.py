from pathlib import Path

import numpy as np
import pandas as pd
import pytest

QUICK = ["--set", "samples=2000", "--set", "epochs=2"]


@pytest.fixture
def fleet(tmp_path):
    """Three weeks of hours: a VM with a nightly peak, a calm one and one that has just begun."""
    time = pd.date_range("2025-01-06", periods=504, freq="h", tz="UTC")
    noise = np.random.default_rng(0).normal(0, 0.5, (2, 504))
    vms = {"=nightly": np.where(time.hour == 2, 104, 20) + noise[0], "<b>calm": 10 + noise[1]}
    frames = [pd.DataFrame({"entity": name, "time": time, "cpu": cpu}) for name, cpu in vms.items()]
    frame = pd.concat([*frames, frames[1].tail(3).assign(entity="new")])
    frame.assign(bytes=frame["cpu"] * 1e9).to_csv(tmp_path / "fleet.csv", index=False)
    return "fleet.csv"


def test_the_default_model_warns_of_the_nightly_peak_and_names_the_short_vm(cli, fleet):
    finished = cli("forecast", fleet, "--horizon", 6, "--out", "out", *QUICK)
    assert finished.code == 0
    assert "1 VM is likely to reach a limit" in finished.out
    assert "'new' has 3" in finished.err

    forecast = pd.read_csv("out/forecast.csv")
    assert list(forecast) == ["entity", "time", "metric", "mean", "median", "lower", "upper"]
    assert len(forecast) == 2 * 2 * 6
    assert forecast.notna().all(axis=None)
    capacity = pd.read_csv("out/capacity.csv")[["entity", "time", "metric", "risk"]]
    assert capacity.values.tolist() == [["'=nightly", "2025-01-27T02:00:00Z", "cpu", "likely"]]

    page = Path("out/report.html").read_text()
    assert "<b>calm" not in page
    assert all(text in page for text in ("&lt;b&gt;calm", "last-value", "seasonal-naive"))
    assert "exists" in cli("forecast", fleet, "--out", "out").err


def test_a_saved_model_serves_its_horizon_or_less_and_admits_what_it_has_seen(cli, fleet):
    assert cli("fit", fleet, "--model", "fleet-forecaster", "--out", "model", *QUICK).code == 0
    saved = ["forecast", fleet, "--model", "model", "--out", "out"]
    assert "--set horizon=25" in cli(*saved, "--horizon", 25).err
    finished = cli(*saved, "--horizon", 2, "--limit", "bytes=5e9")
    assert "which flatters it" in finished.out
    assert len(pd.read_csv("out/forecast.csv")) == 2 * 2 * 2
    assert pd.read_csv("out/capacity.csv")["metric"].tolist() == ["bytes", "bytes"]


def test_too_little_data_for_a_backtest_still_gives_a_forecast(cli):
    pd.DataFrame({"load": np.arange(30.0)}).to_csv("short.csv", index=False)
    finished = cli("forecast", "short.csv", "--model", "last-value", "--out", "out")
    assert "No backtest" in finished.out
    assert (pd.read_csv("out/forecast.csv")["median"] == 29).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--limit", "cpu"], "METRIC=NUMBER"),
        (["--limit", "cpus=3"], "did you mean 'cpu'"),
        (["--horizon", 10**9], "horizon: should be less"),
        (["--model", "robust-z"], "is no forecaster"),
    ],
)
def test_bad_options_are_refused_before_any_work(cli, fleet, arguments, message):
    finished = cli("forecast", fleet, "--out", "out", *arguments)
    assert finished.code == 2
    assert message in finished.err
    assert not Path("out").exists()


def test_a_missing_extra_gives_the_install_command(cli, fleet, monkeypatch):
    monkeypatch.setattr("cloudvigil.baselines.chronos.find_spec", lambda name: None)
    finished = cli("forecast", fleet, "--out", "out", "--model", "fleet-forecaster-blend")
    assert "pip install 'cloudvigil[chronos]'" in finished.err
