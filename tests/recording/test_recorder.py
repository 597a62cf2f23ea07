import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import CloudvigilError, InputError
from cloudvigil.data import load_recordings
from cloudvigil.recording.injection import SCENARIOS, running_loads, schedule

MB = 2**20


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def loads_of(parent):
    return {c.cmdline()[3]: c for c in parent.children() if "loads.py" in str(c.cmdline()[2:3])}


def test_a_plain_recording_starts_no_process_and_can_be_read(cli, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert cli("record", "--out", "a/m.csv", "--seconds", 0.5, "--rate", 20).code == 0
    data = cv.read("a/m.csv")
    assert data.metrics == ("memory", "cpu", "disk", "network")
    assert not data.annotations
    assert (data.values >= 0).all() and (data.values[:, :2] <= 100).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "kept.csv"], "pass --overwrite"),
        (["--out", "m.txt"], ".csv or .parquet"),
        (["--out", "kept.csv/m.csv"], "kept.csv"),
        (["--out", "m.csv", "--seconds", "1e9"], "between 1 and 2,000,000"),
        (["--out", "m.csv", "--rate", "0"], "rate"),
        (["--out", "m.csv", "--inject", "--workload", "games"], "'web', 'batch'"),
        (["--out", "m.csv", "--interface", "nothing"], "unknown interface"),
    ],
)
def test_bad_usage_is_refused_before_recording(cli, tmp_path, arguments, message):
    (tmp_path / "kept.csv").write_text("mine")
    finished = cli("record", *arguments)
    assert (finished.code, message in finished.err) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_without_psutil_the_install_command_is_given(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "psutil", None)
    for name in [name for name in sys.modules if name.startswith("cloudvigil.recording")]:
        monkeypatch.delitem(sys.modules, name)
    assert "pip install 'cloudvigil[record]'" in cli("record", "--out", "m.csv").err


def test_each_round_has_every_scenario_once():
    plan = schedule(3 * 6 * 25, 10, seed=0)
    episodes = plan[plan["episode"] >= 0].groupby("episode")
    assert (episodes.size() == 10).all()
    for round_ in episodes["label"].first().to_numpy().reshape(3, 6):
        assert set(round_) == set(SCENARIOS)
    assert (plan["label"][plan["episode"] < 0] == "").all()


def test_a_leak_stops_at_its_cap_and_gives_the_memory_back(tmp_path):
    with running_loads("web", 0, tmp_path, 0.1, free_memory=400 * MB) as switch:
        soon(lambda: len(loads_of(psutil.Process())) == 6)
        processes = loads_of(psutil.Process())
        leak = processes["leak"]
        soon(lambda: leak.num_threads() > 1)
        before = leak.memory_info().rss
        switch("memory_leak", 1)
        soon(lambda: leak.memory_info().rss > before + 19 * MB)
        time.sleep(0.3)
        assert leak.memory_info().rss < before + 23 * MB
        switch("normal", 0)
        soon(lambda: leak.memory_info().rss < before + 3 * MB)

        soon(processes["network"].net_connections)
        connections = [c for process in processes.values() for c in process.net_connections()]
        assert {connection.laddr.ip for connection in connections} == {"127.0.0.1"}
        leak.kill()
        soon(lambda: leak.status() == psutil.STATUS_ZOMBIE and leak.num_threads() == 1)
        with pytest.raises(CloudvigilError, match="leak process ended"):
            switch("leak_cpu", 1)
    assert not any(process.is_running() for process in processes.values())
    assert not list(tmp_path.iterdir())


def test_a_machine_short_of_memory_gets_no_faults(tmp_path):
    refused = pytest.raises(InputError, match="too little free memory")
    with refused, running_loads("web", 0, tmp_path, 1, free_memory=50 * MB):
        pass


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_recorder_and_ctrl_c_keeps_the_rows(tmp_path, ending):
    command = ["record", "--inject", "--episode-rows", "20", "--out", tmp_path / "m.csv"]
    # A shell's background jobs ignore Ctrl-C, and their children inherit that.
    recorder = psutil.Popen(
        [sys.executable, "-m", "cloudvigil", *command],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        soon(lambda: len(loads_of(recorder)) == 6)
        loads = list(loads_of(recorder).values())
        time.sleep(2.5 if ending == signal.SIGINT else 0)
    finally:
        recorder.send_signal(ending)
    code = recorder.wait(30)
    assert not psutil.wait_procs(loads, 30)[1]
    assert [path.name for path in tmp_path.iterdir()] == ["m.csv"] * (ending == signal.SIGINT)
    if ending == signal.SIGINT:
        assert code == 0
        assert set(pd.read_csv(tmp_path / "m.csv")["label"].dropna()) <= set(SCENARIOS)


@pytest.mark.parametrize("name", ["web", "batch"])
def test_each_recorded_fault_shows_in_its_own_metric(name):
    frame = load_recordings(name).to_frame().query("episode >= 0")
    assert frame.groupby("label")["episode"].nunique().to_dict() == dict.fromkeys(SCENARIOS, 30)
    means = frame.groupby("label")[["cpu", "disk", "network"]].mean()
    ratios = means / means.loc["normal"]
    for label, faults in SCENARIOS.items():
        shown = (
            np.array([*ratios.loc[label, ["cpu", "disk"]], 1 / ratios.loc[label, "network"]]) > 2
        )
        assert shown.tolist() == [fault in faults for fault in ("cpu", "disk", "network")]
    rise = frame.groupby(["label", "episode"])["memory"].agg(lambda m: m.iloc[-1] - m.iloc[0])
    assert rise.drop("normal").groupby("label").median().min() > 10 * abs(rise["normal"].median())
