import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"
HOG = pd.Timestamp("2025-01-08 14:00", tz="UTC")


@pytest.fixture
def export(tmp_path):
    """Three days of two VMs: the first has a hog and the second a gap."""
    time = pd.date_range("2025-01-06", periods=3 * 288, freq="5min", tz="UTC")
    rng = np.random.default_rng(0)
    hog, quiet = (
        pd.DataFrame(rng.normal([30, 60], 2, (len(time), 2)), time, ["cpu", "memory"])
        for _ in range(2)
    )
    hog.loc[HOG : HOG + pd.Timedelta("1h"), "cpu"] = 95
    quiet = quiet.drop(index=time[700:724])
    frame = pd.concat({SCRIPT: hog, FORMULA: quiet}, names=["entity", "time"]).reset_index()
    frame.to_csv(tmp_path / "export.csv", index=False)
    return frame


def test_from_an_export_to_alerts_and_a_report(cli, export, tmp_path):
    finished = cli("detect", "export.csv", "--out", "report")
    assert finished.code == 0
    for fact in ("Read 2 VMs", "Learnt from the first 420 to 432 rows", "1 incident on 1 VM"):
        assert fact in finished.out
    alerts = pd.read_csv(tmp_path / "report/alerts.csv", parse_dates=["start", "end"])
    assert alerts[["entity", "kind"]].to_numpy().tolist() == [
        ["'=1+1", "no_data"],
        [SCRIPT, "anomaly"],
    ]
    assert alerts.loc[1, ["metric", "observed"]].tolist() == ["cpu", 95]
    assert pd.Timedelta(0) <= alerts["start"][1] - HOG <= pd.Timedelta("10min")
    scores = pd.read_csv(tmp_path / "report/scores.csv")
    assert (list(scores), len(scores)) == (["entity", "time", "score"], len(export) - 852)
    page = (tmp_path / "report/report.html").read_text()
    assert "<script>" not in page
    assert "<img" not in page
    assert "no data" in finished.out

    assert "--overwrite" in cli("detect", "export.csv", "--out", "report").err
    assert (tmp_path / "report/report.html").read_text() == page


def test_a_saved_model_gives_the_scores_of_the_same_training_rows(cli, export, tmp_path):
    export[export["time"] < "2025-01-08"].to_csv(tmp_path / "early.csv", index=False)
    cli("fit", "early.csv", "--out", "model")
    until = ["--train-until", "2025-01-08 01:00", "--timezone", "Europe/Berlin"]
    cli("detect", "export.csv", "--out", "saved", "--model", "model", *until)
    cli("detect", "export.csv", "--out", "fresh", *until)
    assert (tmp_path / "saved/scores.csv").read_text() == (
        tmp_path / "fresh/scores.csv"
    ).read_text()
    assert (
        "already fitted" in cli("detect", "export.csv", "--out=x", "--model=model", "--set=a=1").err
    )


def test_any_registered_detector_will_do(cli, export, tmp_path):
    assert cli("detect", "export.csv", "--out", "r", "--model", "robust-z").code == 0
    alerts = pd.read_csv(tmp_path / "r/alerts.csv", parse_dates=["start"])
    assert alerts["start"][alerts["score"].idxmax()] == HOG


def test_no_alert_is_an_answer_that_says_what_was_checked(cli, export, tmp_path):
    export[["cpu", "memory"]][:600].to_csv(tmp_path / "undated.csv", index=False)
    shown = cli("detect", "undated.csv", "--out", "r", "--train-until", "400").out
    assert "Checked 200 rows of cpu, memory" in shown
    assert "No incidents." in shown
    assert pd.read_csv(tmp_path / "r/alerts.csv").empty


def test_what_cannot_be_done_is_refused_and_nothing_is_written(cli, export, tmp_path):
    export[:35].to_csv(tmp_path / "short.csv", index=False)
    export[::3].to_csv(tmp_path / "coarse.csv", index=False)
    export.drop(columns="cpu").to_csv(tmp_path / "narrow.csv", index=False)
    cv.FleetDetector().fit(export).save(tmp_path / "model")
    for arguments, problem in {
        "short.csv": "needs 60 rows in a row",
        "export.csv --train-until 2030-01-01": "nothing to check",
        "export.csv --train-until soon": "cannot read 'soon'",
        "coarse.csv --model model": "sampled every 900 s, but the model works at 300 s",
        "narrow.csv --model model": "no metric 'cpu'",
    }.items():
        finished = cli("detect", *arguments.split(), "--out", "r")
        assert (finished.code, problem in finished.err) == (2, True), finished.err
    assert not (tmp_path / "r").exists()
