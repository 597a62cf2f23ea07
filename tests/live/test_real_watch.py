"""`cloudvigil watch` as a process, between a real Prometheus and a real Alertmanager.

Whatever else this machine is running must not move a threshold. So the default model watches a
made-up /proc, and the others are fitted on a box of readings.
"""

import json
import os
import sys
import threading
from collections import Counter
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from prometheus_client import CollectorRegistry, Gauge, start_http_server
from servers import Servers, free_address, live, until
from stand_ins import Service
from watching import CLIENT, incident_lines, page

import cloudvigil as cv
from cloudvigil.live.prometheus import Prometheus
from cloudvigil.live.prometheus.queries import NODE_EXPORTER, Source

pytestmark = live

# Other tests may keep every core busy, but in user mode. A hog in the kernel still stands out.
HOG = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=20000")
KERNEL_SHARE = (
    '100 * sum by(instance)(rate(node_cpu_seconds_total{mode="system"}[2s]))'
    " / sum by(instance)(rate(node_cpu_seconds_total[2s]))"
)


class Pager(Service):
    """Alertmanager's webhook: what a person would be told."""

    def answer(self, path, body):
        return 200, ""

    def told(self, status):
        alerts = [alert for *_, body in self.requests for alert in json.loads(body)["alerts"]]
        return [alert["labels"] for alert in alerts if alert["status"] == status]


class MadeUpMachine:
    """A /proc for node_exporter, of one core that is busy for a `share` of the time."""

    def __init__(self, folder):
        self.folder, self.share, self._closed = folder, 0.1, threading.Event()
        files = {
            "meminfo": "MemTotal: 4000 kB\nMemAvailable: 3000 kB\n",
            "diskstats": "8 0 sda" + " 1" * 11 + "\n",
            "net/dev": "\n\neth0:" + " 1" * 16 + "\n",
            "1/mounts": "/dev/sda / ext4 rw 0 0\n",
        }
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        self._thread = threading.Thread(target=self._count)
        self._thread.start()

    def _count(self):
        rng, busy, idle = np.random.default_rng(0), 0, 0
        while not self._closed.wait(0.05):
            share = np.clip(self.share + rng.normal(0, 0.05), 0, 1)
            busy, idle = busy + 5 * share, idle + 5 * (1 - share)
            (self.folder / "next").write_text(f"cpu0 {busy:.2f} 0 0 {idle:.2f} 0 0 0 0 0 0\n")
            (self.folder / "next").replace(self.folder / "stat")

    def close(self):
        self._closed.set()
        self._thread.join()


class Deployment:
    """With `highest` readings, a model of that box watches the `queries`. Without, `fit` is run."""

    def __init__(self, servers, target, highest=None, queries=None):
        self.servers, self.pager = servers, servers.enter_context(closing(Pager()))
        self.prometheus = servers.prometheus(scrape=target)
        self.alertmanager = servers.alertmanager(self.pager.url)
        self.source = {
            "url": self.prometheus.url,
            "scrape_interval": "500ms",
            "queries": queries or {},
        }
        self.listen = free_address()
        config = {"prometheus": self.source, "model": "model", "listen": self.listen}
        config |= {"alertmanagers": [self.alertmanager.url], "delay": "500ms", "backfill": "5s"}
        config |= {"checkpoint_every": "3s", "rule": {"false_alerts_per_day": None}}
        file, model = servers.yaml("watch.yaml", config), servers.folder / "model"
        command = (sys.executable, "-m", "cloudvigil")
        if highest:
            box = np.random.default_rng(0).random((2000, len(highest))) * list(highest.values())
            time = pd.date_range("2025", periods=len(box), freq="250ms")
            cv.create("domain-som", window=1).fit(pd.DataFrame(box, time, list(highest))).save(
                model
            )
        else:
            until(
                lambda: self.scraped("count_over_time(node_memory_MemTotal_bytes[9m]) > 160"), 180
            )
            fit = servers.run(*command, "fit", file, "--start=35s", "--step=250ms", "--out", model)
            assert fit.process.wait(180) == 0
        self.watcher = servers.run(*command, "watch", file)
        until(lambda: self.page()["healthy"])

    def scraped(self, query):
        answer = CLIENT.get(f"{self.prometheus.url}/api/v1/query", params={"query": query})
        return answer.is_success and answer.json()["data"]["result"]

    def page(self):
        return page(f"http://{self.listen}/metrics")

    def firing(self):
        where = f"{self.alertmanager.url}/api/v2/alerts?filter=alertname=CloudvigilAnomaly"
        return CLIENT.get(where).json()

    def events(self, kind="anomaly"):
        lines = incident_lines(self.servers.folder / "incidents.jsonl")
        return [
            (line["event"], line["entity"])
            for line in lines
            if line["kind"] == kind and line["event"] != "escalated"
        ]


@pytest.fixture
def servers(tmp_path):
    with Servers(tmp_path) as started:
        yield started


def test_a_hog_is_found_with_the_built_in_queries_and_the_default_model(servers):
    machine = servers.enter_context(closing(MadeUpMachine(servers.folder / "proc")))
    flags = (f"--path.procfs={machine.folder}", "--no-collector.netdev.netlink")
    node = servers.node_exporter(*flags).url.removeprefix("http://")
    system = Deployment(servers, node)
    model = cv.load(servers.folder / "model")
    assert model.registered_as == "fleet-detector"
    assert model.inputs.metrics == tuple(NODE_EXPORTER)
    until(lambda: system.page()[f"score {node}"] < system.page()["threshold"])
    until(lambda: not system.firing())

    machine.share = 1

    def harmful():
        return [one for one in system.firing() if float(one["annotations"]["harm"]) > 0]

    (alert,) = until(harmful)
    labels = alert["labels"]
    assert (labels["metric"], labels["instance"], labels["severity"]) == (
        "cpu_percent",
        node,
        "info",
    )
    assert labels["group"].startswith("g-")
    until(lambda: labels in system.pager.told("firing"))
    until(lambda: float(harmful()[0]["annotations"]["harm"]) > 0.5)  # About 15 seconds.
    assert labels not in system.pager.told("resolved")

    machine.share = 0.1
    until(lambda: labels in system.pager.told("resolved"))
    assert not harmful()


def test_a_real_cpu_hog_becomes_an_alert_that_names_cpu_and_resolves(servers):
    node = servers.node_exporter().url.removeprefix("http://")
    highest = {"cpu_in_kernel": 35, "memory_percent": 100}
    system = Deployment(servers, node, highest, {"cpu_in_kernel": KERNEL_SHARE})
    until(lambda: not system.firing())

    hogs = [servers.run(*HOG) for _ in range(6 * os.cpu_count())]
    (alert,) = until(
        lambda: [a for a in system.firing() if float(a["annotations"]["observed"]) > 55]
    )
    assert (alert["labels"]["metric"], alert["labels"]["instance"]) == ("cpu_in_kernel", node)
    until(lambda: alert["labels"] in system.pager.told("firing"))
    for hog in hogs:
        hog.kill()
    until(lambda: alert["labels"] in system.pager.told("resolved"))
    assert alert["labels"] not in [one["labels"] for one in system.firing()]

    with closing(Prometheus(Source(**system.source), 10**9, list(NODE_EXPORTER)[:2])) as source:
        built_in = source.history(source.now() - 300 * 10**9, source.now()).data
    assert 50 < np.nanmax(built_in["cpu_percent"]) <= 100


def test_no_incident_is_lost_or_doubled_when_each_part_is_killed(servers):
    registry = CollectorRegistry()
    load = Gauge("load", "Set by the test.", ["vm"], registry=registry)
    vms = ("throughout", "unpaged", "unwatched", "calm")
    for vm in vms:
        load.labels(vm).set(5)
    exporter, _ = start_http_server(0, "127.0.0.1", registry)
    servers.callback(exporter.server_close)
    servers.callback(exporter.shutdown)
    by_vm = 'label_replace(load and time() - timestamp(load) < 1, "instance", "$1", "vm", "(.*)")'
    system = Deployment(servers, f"127.0.0.1:{exporter.server_port}", {"load": 10}, {"load": by_vm})

    def paged(status):
        told = system.pager.told(status)
        return {(one["instance"], one["incident"]) for one in told if one.get("instance") in vms}

    load.labels("throughout").set(90)
    until(lambda: paged("firing"))

    system.prometheus.kill()
    until(lambda: system.page()["problem prometheus"])
    assert (system.page()["healthy"], "score calm" in system.page()) == (0, False)
    system.prometheus.start()
    until(lambda: system.page()["healthy"])

    system.alertmanager.kill()
    load.labels("unpaged").set(90)
    until(lambda: ("opened", "unpaged") in system.events())
    load.labels("unpaged").set(5)
    until(lambda: ("resolved", "unpaged") in system.events())

    system.watcher.kill()
    load.labels("unwatched").set(90)
    until(lambda: system.scraped('sum_over_time(load{vm="unwatched"}[2s]) > 4 * 90'))
    load.labels("unwatched").set(5)
    system.alertmanager.start()
    system.watcher.start()
    until(lambda: ("resolved", "unwatched") in system.events() and system.page()["healthy"])
    load.labels("throughout").set(5)
    until(lambda: "throughout" in dict(paged("resolved")) and len(paged("firing")) >= 3)

    system.watcher.process.terminate()
    assert system.watcher.process.wait(60) == 0
    expected = Counter((event, vm) for event in ("opened", "resolved") for vm in vms[:3])
    assert Counter(system.events()) == expected
    assert sorted(vm for vm, _ in paged("firing")) == sorted(vms[:3])
    assert ("opened", None) in system.events("no_answer")
