"""Saves in every released format still open and give the same answers.

Each folder under `format-*/streams` is a stream with its model. Never rewrite one. To add one:

    python tests/stored/test_stored.py NAME '{"setting": 1}'
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.alerting import AlertStream
from cloudvigil.core.saving.storage import FORMAT_VERSION
from cloudvigil.experiments import Results
from cloudvigil.experiments.runner import write_up

HERE = Path(__file__).parent


def rows(start, stop):
    """Three VMs, from a formula, so that no change to the simulator can alter them."""
    t = np.tile(np.arange(start, stop), 3)
    vm = np.repeat(np.arange(3), stop - start)
    faulty = t % 50 >= 40
    return pd.DataFrame(
        {
            "entity": np.array(["a", "b", "c"])[vm],
            "time": 1_700_000_100 + 300 * t,
            "cpu": 30 + 20 * (vm == 2) + 10 * np.sin(t / 7) + np.sin(t * t + vm) + 30 * faulty,
            "memory": 50 + 5 * np.cos(t / 11) + np.cos(t * t * 3 + vm),
            "label": np.where(faulty, "cpu_hog", "normal"),
        }
    )


def next_answers(stream):
    return stream.update(rows(300, 310)).to_frame().select_dtypes("float").to_numpy()


# Format 1's FleetDetector scored in another way. tests/fleet/test_detector_format_1.py covers it.
STREAMS = sorted({*HERE.glob("format-*/streams/*")} - {HERE / "format-1/streams/fleet-detector"})


@pytest.mark.parametrize("folder", STREAMS, ids=lambda p: p.name)
def test_a_saved_stream_and_its_model_open(folder):
    expected = np.loadtxt(folder / "expected.txt", ndmin=2)
    np.testing.assert_allclose(next_answers(cv.Stream.load(folder)), expected, rtol=1e-3, atol=1e-5)


def test_a_saved_alert_stream_opens_with_its_open_alert():
    alerts = AlertStream.load(HERE / "format-1" / "alert-stream")
    first = alerts.update(rows(345, 350))[1].to_frame().iloc[0]
    assert (first["entity"], first["metric"]) == ("a", "cpu")
    assert first["start"].timestamp() == rows(340, 341)["time"][0]


def test_a_saved_run_opens_and_its_report_is_rebuilt(tmp_path):
    results = Results(shutil.copytree(HERE / "format-1" / "run", tmp_path / "run"))
    assert results.frame.to_csv(index=False) == (tmp_path / "run" / "results.csv").read_text()
    assert "robust-z" in write_up(results).read_text()


if __name__ == "__main__":
    name, settings = sys.argv[1], json.loads(sys.argv[2])
    new = cv.create(name, **settings).fit(rows(0, 300), "label").stream()
    new.update(rows(0, 300))
    folder = HERE / f"format-{FORMAT_VERSION}" / "streams" / name
    new.save(folder)
    np.savetxt(folder / "expected.txt", next_answers(new), "%.7g")
