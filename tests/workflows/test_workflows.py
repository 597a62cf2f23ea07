"""`cv.detect` and `cv.forecast` do all that the commands do, and lose no file."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.core.saving import files
from cloudvigil.report import as_html


def fleet(rows=2016, step="5min"):
    """One VM whose memory jumps at three quarters of its rows."""
    rng = np.random.default_rng(0)
    time = pd.date_range("2025-01-06", periods=rows, freq=step)
    frame = pd.DataFrame({"time": time, "vm": "a", "cpu": rng.normal(40, 2, rows)})
    jump = (np.arange(rows) - 3 * rows // 4) // 20 == 0
    return frame.assign(mem=rng.normal(50, 1, rows) + 40 * jump)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_file_a_frame_and_telemetry_give_what_the_command_gives(cli):
    # The finer VM has to be resampled, which a model alone refuses to do.
    frame = pd.concat([fleet(), fleet(10_080, "1min").assign(vm="fine")])
    frame.to_csv("x.csv", index=False)
    assert cli("detect", "x.csv", "--out", "command").code == 0
    for number, data in enumerate(["x.csv", frame, cv.Telemetry.from_frame(frame)]):
        found = cv.detect(data)
        assert "Readings were averaged to a step of 300 s." in found.notes
        assert found.save(f"python{number}").is_file()
        for name in ("alerts.csv", "scores.csv"):
            own, commands = (pd.read_csv(f"{out}/{name}") for out in (f"python{number}", "command"))
            pd.testing.assert_frame_equal(own, commands)
    assert found.alerts[["entity", "metric"]].values.tolist() == [["a", "mem"], ["fine", "mem"]]


def test_a_model_may_be_an_object_a_name_or_a_folder(tmp_path):
    unfitted, until = cv.create("robust-z"), pd.Timestamp("2025-01-09")
    found = cv.detect(fleet(), until, unfitted)
    assert not unfitted.fitted
    found.model.save(tmp_path)
    for model in ("robust-z", found.model, tmp_path):
        assert cv.detect(fleet(), "2025-01-09", model).scores.equals(found.scores)
    assert len(found.scores) == 4 * 288
    assert len(cv.detect(fleet(), model=tmp_path).scores) == 7 * 288
    with pytest.raises(ConfigError, match="last-value is no detector"):
        cv.detect(fleet(), model="last-value")


def test_a_vm_that_joins_later_is_checked_from_its_first_row():
    late = fleet().assign(vm="late")[1200:]
    checked = cv.detect(pd.concat([fleet(), late]), model="robust-z").scores["entity"]
    assert checked.value_counts().to_dict() == {"a": 1344, "late": len(late)}


@pytest.mark.parametrize("model", ["fleet-detector", "domain-som"])
def test_a_slower_metric_is_silent_only_when_it_misses_its_own_readings(model):
    frame = fleet(4320, "1min")
    frame["disk"] = np.where(frame.index % 60 == 0, frame["cpu"][::-1], np.nan)
    assert "no_data" not in cv.detect(frame, model=model).alerts["kind"].tolist()
    frame.loc[3001:3290, "disk"] = np.nan
    alerts = cv.detect(frame, model=model).alerts
    silence = alerts[alerts["kind"] == "no_data"][["metric", "end"]].values.tolist()
    assert silence == [["disk", frame["time"][3299].tz_localize("UTC")]]


def test_a_metric_that_starts_late_is_named_and_the_others_are_checked():
    frame = fleet().assign(gpu=np.where(np.arange(2016) < 1000, np.nan, 30))
    with pytest.warns(cv.DataWarning, match="no readings of gpu"):
        found = cv.detect(frame)
    assert found.alerts["metric"].tolist() == ["mem"]
    assert any("gpu" in note for note in found.notes)


@pytest.mark.parametrize(("horizon", "steps"), [(3, 3), ("3", 3), ("2h", 24), ("7m", 2)])
def test_a_horizon_is_steps_or_a_duration(horizon, steps):
    outlook = cv.forecast(fleet(), horizon, "last-value", limits={"cpu": 30})
    assert len(outlook.forecast.to_frame()) == 2 * steps
    assert outlook.capacity.to_frame()["metric"].tolist()[0] == "cpu"


def test_a_duration_needs_dates():
    with pytest.raises(ConfigError, match="number of steps"):
        cv.forecast(np.arange(100), "1d", "last-value")


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("scores.csv", "detect scores.csv"),
        ("forecast.csv", "forecast ./forecast.csv --model last-value"),
        ("alerts.csv", "detect link.csv"),
        ("alerts.csv", "detect . --model robust-z"),
        ("manifest.json", "fit manifest.json"),
        ("report.html", "detect x.csv --config report.html"),
    ],
)
def test_overwrite_never_replaces_an_input(cli, name, command):
    fleet().to_csv(name, index=False)
    if "link" in command:
        Path("link.csv").symlink_to(name)
    before = contents(".")
    finished = cli(*command.split(), "--out", ".", "--overwrite")
    assert (finished.code, "is an input" in finished.err) == (2, True)
    assert contents(".") == before


@pytest.mark.parametrize("failing", range(3))
def test_a_full_disk_leaves_all_the_earlier_files(tmp_path, monkeypatch, failing):
    cv.detect(fleet(600), model="robust-z").save(tmp_path)
    with pytest.raises(InputError, match="exists"):
        cv.detect(fleet(900), model="robust-z").save(tmp_path)
    before, written = contents(tmp_path), iter(range(9))

    def fsync(_):
        if next(written) == failing:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(files.os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        cv.detect(fleet(900), model="robust-z").save(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_rows_are_scored_once_and_alerting_calls_no_model(monkeypatch):
    scored, callers = [], set()

    class Counting(cv.Detector):
        _threshold: float | None = 80.0

        def _fit(self, batch, labels):
            pass

        def _score(self, batch):
            scored.append(len(batch.ends))
            frame = sys._getframe()
            while frame := frame.f_back:
                callers.add(frame.f_globals["__name__"])
            return batch.values.max(axis=1)

    found = cv.detect(fleet(), "2025-01-09", Counting())
    assert (len(found.alerts), "a: mem" in as_html(found.report)) == (1, True)
    assert scored == [4 * 288]
    ours = {name.split(".")[1] for name in callers if name.startswith("cloudvigil.")}
    assert ours == {"workflows", "core"}
