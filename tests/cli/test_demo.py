import numpy as np
import pandas as pd

import cloudvigil as cv
from cloudvigil.experiments.config import shipped_configs
from cloudvigil.workflows import demo


def test_the_demo_covers_every_paper():
    assert {f"papers/{name}" for name in demo.shipped_papers()} == {
        name for name in shipped_configs() if name.startswith("papers/")
    }


def test_the_demo_tells_injected_faults_from_ordinary_work():
    time = pd.date_range("2025-01-06", periods=200, freq="5min")
    healthy = pd.DataFrame({"entity": "a", "time": time, "cpu": 30 + np.arange(200) % 3})
    cpu, episode = healthy["cpu"].to_numpy(copy=True), np.full(200, -1)
    cpu[20:30], cpu[100:103], episode[18:28], episode[150:160] = 100, 45, 0, 1
    fleet = cv.Telemetry.from_frame(healthy.assign(cpu=cpu))
    fleet = fleet.annotate(episode=episode, label=np.array(["hog", "leak", "normal"])[episode])
    alerts = cv.create("robust-z").fit(healthy).alerts(fleet).worst_first()
    verdict, table = demo.against_the_faults(alerts, fleet)
    assert table.cells[["Alert", "Injected fault"]].to_numpy().tolist() == [
        ["critical", "hog"],
        ["info", "none"],
        ["missed", "leak"],
    ]
    assert (
        "1 would page someone, 0 stayed at info, and 1 got no alert: leak on a at 2025-01-06 12:30."
        in verdict
    )


def test_the_demo_ends_with_one_report_and_keeps_it(cli, tmp_path, monkeypatch):
    # `check` runs every smoke config already, so one paper will do here.
    monkeypatch.setattr(demo, "shipped_papers", lambda: ["som"])
    done = cli("demo", "--out", "tour", "--jobs", "1")
    assert (done.code, done.out.splitlines()[-1]) == (0, "Report: tour/report.html")
    page = (tmp_path / "tour/report.html").read_text()
    assert all(
        f">{title}</h2>" in page for title in ("Detect", "Forecast", "SOM detection domains")
    )
    assert page.count("<img") >= 5
    assert "are injected faults" in page
    again = cli("demo", "--out", "tour")
    assert (again.code, "--overwrite" in again.err) == (2, True)
