"""A real scheduler and two worker processes of two threads each, on loopback.

The tests share one cluster and one file, so that a parallel test run starts few clusters.
"""

import os
import signal
import socket
import sys
import time
from functools import partial

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import cloudvigil as cv
from cloudvigil import experiments
from cloudvigil.baselines.detectors import RobustZScore
from cloudvigil.core.saving import registry
from cloudvigil.parallel import cluster, node
from cloudvigil.parallel.tasks import Task, attempt_all
from cloudvigil.parallel.workers import open_workers

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
LOOPBACK |= {"scheduler_kwargs": {"dashboard": False}}

CONFIG = """\
seeds: 2
datasets:
  fleet: {source: simulated, vms: 2, steps: 400, faults: [cpu_hog], fault_share: 0.3}
  mine: {source: file, path: mine.csv, faults: [cpu_hog], fault_share: 0.3}
experiments:
  main: {datasets: [fleet, mine], models: [robust-z, random]}
"""


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **LOOPBACK) as started,
        Client(started, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def address(client):
    try:
        client.wait_for_workers(2, timeout=40)
    except TimeoutError:
        # Dask gives up on a worker that is killed again while it is starting.
        client.cluster.scale(len(client.cluster.worker_spec) + 2 - len(client.nthreads()))
        client.wait_for_workers(2, timeout=120)
    return client.scheduler.address


@pytest.fixture
def config(tmp_path):
    cv.simulate(2, 400).to_frame().to_csv(tmp_path / "mine.csv", index=False)
    (tmp_path / "small.yaml").write_text(CONFIG)
    return tmp_path / "small.yaml"


def numbers(folder):
    table = pd.read_csv(folder / "results.csv")
    return table[~table["metric"].str.endswith("_seconds", na=False)]


def attempts(address, *works):
    with open_workers(scheduler=address) as workers:
        return [attempt for _, attempt in sorted(attempt_all(map(Task, works), workers))]


def kills_once(workers, fuse):
    class Fatal(RobustZScore):
        def _learn(self, scaled):
            if os.getppid() in workers and self.seed == 1 and not fuse.exists():
                fuse.touch()
                os.kill(os.getppid(), signal.SIGKILL)
                time.sleep(60)
            super()._learn(scaled)

    return Fatal


def test_a_run_equals_a_local_one_though_a_worker_is_killed_mid_job(
    client, address, config, tmp_path, monkeypatch
):
    workers = set(client.run(os.getpid).values())
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    cv.register("fatal")(kills_once(workers, tmp_path / "fuse"))
    loaded = experiments.load_config(config, ["experiments.main.models=[random, fatal]"])
    experiments.run(loaded, tmp_path / "there", jobs=2, scheduler=address, report=False)
    experiments.run(loaded, tmp_path / "here", jobs=1, report=False)

    assert workers - set(client.run(os.getpid).values())
    assert set(numbers(tmp_path / "there")["status"]) == {"ok"}
    pd.testing.assert_frame_equal(
        numbers(tmp_path / "there"), numbers(tmp_path / "here"), check_exact=True
    )


def test_check_holds_a_cluster_to_local_numbers(cli, address, config):
    assert cli("check", config, "--update", "--jobs", 1).code == 0
    checked = cli(
        "check", config, "--scheduler", address, "--jobs", 2, "--set", "check.tolerance=0"
    )
    assert (checked.code, ", 0 do not" in checked.out) == (0, True)


def test_files_are_read_here_and_once(address):
    reads = []

    def read():
        reads.append(os.getpid())
        return "data"

    def unreadable():
        raise cv.CloudvigilError("damaged")

    tasks = [Task(str.upper, read)] * 5 + [Task(str.upper, unreadable)]
    with open_workers(scheduler=address) as workers:
        found = [(a.result, a.error) for _, a in sorted(attempt_all(tasks, workers))]
    assert found == [("DATA", "")] * 5 + [(None, "damaged")]
    assert reads == [os.getpid()]


def test_each_thread_of_a_worker_gets_a_process_with_one_thread(address, tmp_path):
    def meet():
        (tmp_path / str(os.getpid())).touch()
        deadline = time.monotonic() + 60
        while len(list(tmp_path.iterdir())) < 4 and time.monotonic() < deadline:
            time.sleep(0.01)
        return os.getpid(), os.getppid(), os.environ["NUMBA_NUM_THREADS"]

    found = pd.DataFrame(attempt.result for attempt in attempts(address, *[meet] * 4))
    assert (found.nunique().tolist(), found[2][0]) == ([4, 2, 1], "1")


def test_detect_writes_the_same_files(cli, address, tmp_path):
    fleet = cv.simulate(5, 500, fault_share=0.1).to_frame()
    fleet.drop(index=range(900, 1000)).to_csv("fleet.csv", index=False)
    command = ["detect", "fleet.csv", "--out"]
    assert cli(*command, "here").code == 0
    assert cli(*command, "there", "--scheduler", address, "--jobs", 2).code == 0
    for name in ("scores.csv", "alerts.csv", "report.html"):
        assert (tmp_path / "there" / name).read_text() == (tmp_path / "here" / name).read_text()
    assert {"anomaly", "no_data"} == set(pd.read_csv("there/alerts.csv")["kind"])


@pytest.mark.parametrize("victim", [os.getpid, os.getppid], ids=["its process", "the worker"])
def test_a_job_that_keeps_killing_fails_alone(address, victim):
    def kill():
        os.kill(victim(), signal.SIGKILL)
        time.sleep(60)

    killer, *others = attempts(address, kill, *[partial(time.sleep, 0.3)] * 4)
    assert "process died" in killer.error
    assert [other.error for other in others] == [""] * 4


def test_a_job_does_not_outlive_its_worker(address, tmp_path):
    def kill_once():
        if not (tmp_path / "pid").exists():
            (tmp_path / "pid").write_text(str(os.getpid()))
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(60)

    assert not attempts(address, kill_once)[0].error
    orphan = int((tmp_path / "pid").read_text())
    deadline = time.monotonic() + 20
    while psutil.pid_exists(orphan) and psutil.Process(orphan).status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_workers_with_another_version_are_refused(cli, address, config, tmp_path, monkeypatch):
    with open_workers(scheduler=address) as workers:
        monkeypatch.setitem(node.software(), "cloudvigil", "9.9")
        with pytest.raises(cv.CloudvigilError, match=r"a worker has cloudvigil .* has 9\.9"):
            list(attempt_all([Task(os.getpid)], workers))
    refused = cli("run", config, "--out", "out", "--scheduler", address)
    assert (refused.code, f"has cloudvigil {cv.__version__}" in refused.err) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_cluster_without_workers_is_an_error_and_so_is_losing_it(cli, config, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_START", 1)
    with LocalCluster(n_workers=0, **LOOPBACK) as empty:
        refused = cli("run", config, "--out", "out", "--scheduler", empty.scheduler_address)
        assert (refused.code, "no workers" in refused.err) == (2, True)
        monkeypatch.setattr(cluster.Cluster, "check", lambda self: None)
        with open_workers(scheduler=empty.scheduler_address) as workers:
            empty.close()
            with pytest.raises(cv.CloudvigilError, match="lost the scheduler"):
                workers.slots()


@pytest.mark.parametrize("listening", [False, True])
def test_a_scheduler_that_cannot_be_reached_is_an_error(cli, config, monkeypatch, listening):
    monkeypatch.setattr(cluster, "SECONDS_TO_START", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if listening:
            deaf.listen()
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        refused = cli("detect", "mine.csv", "--out", "out", "--scheduler", address)
    assert (refused.code, f"cannot reach a Dask scheduler at {address}" in refused.err) == (2, True)
    assert "tcp://host:8786" in cli("run", config, "--out", "out", "--scheduler", "").err


def test_a_workers_address_is_not_taken_for_a_schedulers(cli, client, address, config):
    refused = cli("run", config, "--out", "out", "--scheduler", next(iter(client.nthreads())))
    assert (refused.code, "that is a worker" in refused.err) == (2, True)


def test_without_dask_the_error_names_the_extra(cli, config, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "cloudvigil.parallel.cluster")
    assert "cloudvigil[cluster]" in cli("run", config, "--out", "out", "--scheduler", "").err
