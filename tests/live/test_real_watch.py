"""`cloudvigil watch` as a process, between a real Prometheus and a real Alertmanager.

The models are fitted on a box of readings rather than on this machine, so that whatever else it
is running cannot move their thresholds.
"""

import json
import os
import sys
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


class Deployment:
    def __init__(self, servers, target, highest, queries):
        self.servers, self.pager = servers, servers.enter_context(closing(Pager()))
        self.prometheus = servers.prometheus(scrape=target)
        self.alertmanager = servers.alertmanager(self.pager.url)
        box = np.random.default_rng(0).random((2000, len(highest))) * list(highest.values())
        time = pd.date_range("2025", periods=len(box), freq="250ms")
        training = pd.DataFrame(box, time, list(highest))
        cv.create("domain-som", window=1).fit(training).save(servers.folder / "model")
        self.source = {"url": self.prometheus.url, "scrape_interval": "500ms", "queries": queries}
        self.listen = free_address()
        config = {"prometheus": self.source, "model": "model", "listen": self.listen}
        config |= {"alertmanagers": [self.alertmanager.url], "delay": "500ms", "backfill": "5s"}
        config |= {"checkpoint_every": "3s", "rule": {"false_alerts_per_day": None}}
        command = (sys.executable, "-m", "cloudvigil", "watch")
        self.watcher = servers.run(*command, servers.yaml("watch.yaml", config))
        until(lambda: self.page()["healthy"])

    def page(self):
        return page(f"http://{self.listen}/metrics")

    def firing(self):
        where = f"{self.alertmanager.url}/api/v2/alerts?filter=alertname=CloudvigilAnomaly"
        return CLIENT.get(where).json()

    def events(self, kind="anomaly"):
        lines = incident_lines(self.servers.folder / "incidents.jsonl")
        return [(line["event"], line["entity"]) for line in lines if line["kind"] == kind]


@pytest.fixture
def servers(tmp_path):
    with Servers(tmp_path) as started:
        yield started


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

    def scraped(query):
        answer = CLIENT.get(f"{system.prometheus.url}/api/v1/query", params={"query": query})
        return answer.json()["data"]["result"]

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
    until(lambda: scraped('sum_over_time(load{vm="unwatched"}[2s]) > 4 * 90'))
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
