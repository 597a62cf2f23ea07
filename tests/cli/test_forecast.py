import re
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest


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
    finished = cli("forecast", fleet, "--horizon", 6, "--out", "out")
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
    drawing = ElementTree.fromstring(b64decode(re.findall(r'svg\+xml;base64,([^"]+)', page)[0]))
    assert {"<b>calm: cpu", "2025-01-27 05:00", "90 % interval"} <= set(drawing.itertext())
    assert "exists" in cli("forecast", fleet, "--out", "out").err


def test_a_saved_model_serves_its_horizon_or_less_and_admits_what_it_has_seen(cli, fleet):
    assert cli("fit", fleet, "--model", "fleet-forecaster", "--out", "model").code == 0
    saved = ["forecast", fleet, "--model", "model", "--out", "out"]
    assert "--set horizon=25" in cli(*saved, "--horizon", 25).err
    finished = cli(*saved, "--horizon", 2, "--limit", "bytes=5e9")
    assert "which flatters it" in finished.out
    assert len(pd.read_csv("out/forecast.csv")) == 2 * 2 * 2
    assert pd.read_csv("out/capacity.csv")["metric"].tolist() == ["bytes", "bytes"]


def test_a_short_history_is_backtested_at_a_shorter_horizon(cli):
    pd.DataFrame({"load": np.arange(30.0)}).to_csv("short.csv", index=False)
    finished = cli("forecast", "short.csv", "--model", "last-value", "--out", "out")
    assert "a test of only 3 steps" in finished.out
    assert (pd.read_csv("out/forecast.csv")["median"] == 29).all()


def write(step, **columns):
    rows = len(next(iter(columns.values())))
    time = pd.date_range("2025-03-03", periods=rows, freq=step)
    pd.DataFrame({"time": time, **columns}).to_csv("rows.csv", index=False)
    return "rows.csv"


def test_a_month_of_daily_growth_gives_the_days_left_and_their_range(cli):
    used = 46 + 1.1 * np.arange(30) + np.random.default_rng(0).normal(0, 0.2, 30)
    cli("forecast", write("D", disk_used_pct=used), "--horizon", "30d", "--out", "out")
    (found,) = pd.read_csv("out/capacity.csv").itertuples()
    assert found.days_left in (11, 12)
    assert 8 <= found.days_left_low <= found.days_left <= found.days_left_high


def test_running_out_is_a_risk_and_being_idle_is_none(cli):
    falling, idle = np.linspace(40, 20, 201), np.random.default_rng(0).normal(95, 1, 201)
    path = write("h", cpu_idle_pct=idle, disk_free_pct=falling, spare_gb=falling, widgets=falling)
    limits = ["--limit", "spare_gb=15", "--limit", "widgets<17.5"]
    cli("forecast", path, "--horizon", "7d", *limits, "--out", "out")
    found = pd.read_csv("out/capacity.csv").set_index("metric")["days_left"] * 24
    expected = {"widgets": 25, "spare_gb": 50, "disk_free_pct": 100}
    assert found.to_dict() == pytest.approx(expected, abs=3)


def test_a_horizon_of_too_many_steps_takes_coarser_rows_that_keep_the_peaks(cli):
    minute = np.arange(8 * 1440)
    path = write("min", cpu=np.where(minute % 1440 == 200, 97, 20))
    assert "a row stands for 300 s" in cli("forecast", path, "--horizon", "30d", "--out", "out").out
    forecast = pd.read_csv("out/forecast.csv")
    assert (len(forecast), forecast["time"].iloc[-1]) == (8640, "2025-04-09T23:59:00Z")
    assert (forecast["median"] > 90).sum() == 30


def test_a_file_is_averaged_to_the_step_asked_for_and_its_gap_is_noted(cli):
    cpu = np.tile([10.0, 30.0], 300)
    cpu[240:300] = np.nan
    finished = cli("forecast", write("5min", cpu=cpu), "--step", "10m", "--out", "out")
    assert "1 gap" in finished.out
    assert "from 2025-03-03 20:00 to 2025-03-04 00:50" in finished.out
    assert (pd.read_csv("out/forecast.csv")["median"] == 20).all()


def test_totals_allow_for_vms_that_move_together_and_idle_vms_are_listed(cli):
    rng = np.random.default_rng(0)
    shared, own = rng.normal(0, 2, 600), rng.normal(0, 2, (9, 600))
    vms = {f"web-{n}": 60 + shared for n in range(9)} | {f"db-{n}": 60 + own[n] for n in range(9)}
    vms |= {"idle": 10 + own[0], "nightly": np.where(np.arange(600) % 288 // 6 == 20, 80, 10)}
    reading = write("5min", **vms), "--columns", "vms"
    groups = "--group", "web=web-*", "--group", "db=db-*"
    cli("forecast", *reading, *groups, "--limit", "value=100", "--out", "out")
    totals = pd.read_csv("out/totals.csv").groupby("group").mean(numeric_only=True)
    assert totals["vms"].to_dict() == {"db": 9, "fleet": 20, "web": 9}
    assert totals["mean"].to_dict() == pytest.approx({"db": 540, "fleet": 1100, "web": 540}, abs=5)
    # Nine times one VM's spread where all move as one, and three times where none do.
    widths = (totals["upper"] - totals["lower"]) / (2 * 1.645 * 2)
    assert widths[["web", "db"]].tolist() == pytest.approx([9, 3], rel=0.2)
    assert pd.read_csv("out/unused.csv")["entity"].tolist() == ["idle"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--limit", "cpu"], "METRIC=NUMBER"),
        (["--limit", "cpu=high"], "should be a number"),
        (["--group", "db=db-*"], "no VM matches 'db-*'"),
        (["--step", "5m"], "finer than the data's 3600 s"),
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
