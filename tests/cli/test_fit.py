"""`fit`, and with it the steps that every command on telemetry shares."""

import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.workflows.sources import read_for


@pytest.fixture
def fleet(tmp_path):
    data = cv.simulate(2, 240, step_seconds=60, fault_share=0.3)
    frame = data.to_frame()[["entity", "time", *data.metrics, "label"]]
    frame.rename(columns={"label": "verdict"}).to_csv(tmp_path / "fleet.csv", index=False)
    return frame.drop(columns="label")


def test_fit_takes_settings_and_labels_and_overwrites_only_when_asked(cli, fleet, tmp_path):
    (tmp_path / "model.yaml").write_text("model: k-nn\nk: 3\nwindow: 2\n")
    command = ["fit", "fleet.csv", "--out=m", "--config=model.yaml", "--labels=verdict", "--set"]
    assert "2 VMs, 5 metrics and 480 rows" in cli(*command, "k=4").out
    assert "--overwrite" in cli(*command, "k=5").err
    assert (cv.load(tmp_path / "m").k, cv.load(tmp_path / "m").window) == (4, 2)
    assert cli(*command, "k=5", "--overwrite").code == 0
    assert cv.load(tmp_path / "m").k == 5


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("--model k-mean", "did you mean 'k-means'"),
        ("--model k-nn --set windw=2", "did you mean 'window'"),
        ("--model k-nn --timezone Europe/Berln", "did you mean 'Europe/Berlin'"),
        ("--model k-nn --labels verdct", "did you mean 'verdict'"),
    ],
)
def test_a_misspelling_is_named_and_nothing_is_written(cli, fleet, tmp_path, arguments, problem):
    finished = cli("fit", "fleet.csv", "--out", "m", *arguments.split())
    assert finished.code == 2
    assert problem in finished.err
    assert not (tmp_path / "m").exists()


def test_vms_are_brought_to_one_step(fleet, tmp_path):
    slow = fleet.assign(entity="slow")[:240:5]
    pd.concat([fleet[:240], slow]).to_csv(tmp_path / "mixed.csv", index=False)
    unfitted = cv.create("robust-z")
    mixed = read_for(unfitted, tmp_path / "mixed.csv").data
    assert mixed.lengths.tolist() == [48, 48]
    assert mixed["cpu"][0] == pytest.approx(fleet["cpu"][:5].mean())
    assert len(read_for(unfitted.fit(slow), tmp_path / "fleet.csv").data) == 96
