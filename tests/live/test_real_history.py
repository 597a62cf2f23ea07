"""Ranges from a real Prometheus, which is behind a path prefix and a password."""

import re
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from servers import Servers, live, until
from stand_ins import at, stamp
from watching import CLIENT, incident_lines

import cloudvigil as cv
from cloudvigil.live.prometheus import Prometheus
from cloudvigil.live.prometheus.queries import NODE_EXPORTER, Source

pytestmark = live

PASSWORD, BCRYPT = "open-sesame", "$2b$04$HZcLppY8PVTZFy10Ztg5GOp/TSxDHiF.InXkFyamrIDaaOuCEmzQ2"
LONG, MINUTES, GAP, HOG = 25_000, 400, range(200, 320), range(380, 390)
NODE = {  # Each series' start and its gain in a second: 10 % CPU, 25 % memory, 30 % disk.
    'node_cpu_seconds_total{cpu="0",mode="idle",': (9000, 0.9),
    'node_cpu_seconds_total{cpu="0",mode="user",': (9000, 0.1),
    "node_memory_MemAvailable_bytes{": (3e9, 0),
    "node_memory_MemTotal_bytes{": (4e9, 0),
    'node_disk_io_time_seconds_total{device="sda",': (9000, 0.3),
    'node_network_receive_bytes_total{device="eth0",': (1e9, 1000),
    'node_network_receive_bytes_total{device="lo",': (1e9, 5000),
    'node_network_transmit_bytes_total{device="eth0",': (1e9, 2000),
}
FILESYSTEMS = {  # The type, the bytes that are left of 100, and whether it is read-only.
    "/": ("ext4", 80, 0),
    "/var": ("xfs", 40, 0),
    "/run": ("tmpfs", 5, 0),
    "/snap": ("squashfs", 0, 1),
}
for place, (kind, left, read_only) in FILESYSTEMS.items():
    for name, value in {"avail_bytes": left, "size_bytes": 100, "readonly": read_only}.items():
        NODE[f'node_filesystem_{name}{{mountpoint="{place}",fstype="{kind}",'] = value, 0


def samples():
    for second in range(LONG):
        yield f'count{{instance="a"}} {second} {at(0) + second}'
    for series, (start, gain) in NODE.items():
        for vm in ("steady",) if "filesystem" in series else ("steady", "hogged"):
            for minute in range(MINUTES):
                hogged = 60 * 0.8 * np.clip(minute - HOG.start, 0, len(HOG)) * (vm == "hogged")
                value = (
                    start + gain * 60 * minute + hogged * (("user" in series) - ("idle" in series))
                )
                if minute not in GAP or vm == "hogged":
                    yield f'{series}instance="{vm}",job="node"}} {value} {at(minute) - 7}'


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("history")) as servers:
        (servers.folder / "samples").write_text("\n".join([*samples(), "# EOF\n"]))
        backfill = "promtool tsdb create-blocks-from openmetrics -q samples tsdb"
        subprocess.run(backfill.split(), cwd=servers.folder, check=True)
        users = servers.yaml("web.yml", {"basic_auth_users": {"me": BCRYPT}})
        flags = ("--web.route-prefix=/prom", f"--web.config.file={users}")
        server = servers.prometheus(*flags, "--query.max-samples=25000")
        address = server.url.replace("//", f"//me:{PASSWORD}@") + "/prom"
        until(lambda: CLIENT.get(f"{address}/-/ready").is_success)
        yield address


def read(url, seconds, first, last, **settings):
    with closing(Prometheus(Source(url=url, **settings), seconds * 10**9)) as prometheus:
        return prometheus.history(first * 10**9, last * 10**9).data


@pytest.mark.parametrize(
    ("query", "refused_steps", "refusal"),
    [("+count", 11_002, "11,000 points"), ("count + (count - count)", 10_000, "too many samples")],
)
def test_a_range_of_more_than_11000_steps_arrives_whole(url, query, refused_steps, refusal):
    whole = {"query": query, "start": at(0), "end": at(0) + refused_steps - 1, "step": 1}
    assert refusal in CLIENT.post(f"{url}/api/v1/query_range", data=whole).json()["error"]
    data = read(url, 1, at(0), at(0) + LONG - 1, queries={"n": query})
    np.testing.assert_array_equal(data["n"], np.arange(LONG))
    np.testing.assert_array_equal(data.ticks, (at(0) + np.arange(LONG)) * 10**9)


def test_the_built_in_queries_stay_true_on_both_sides_of_a_gap(url):
    data = read(url, 60, at(0), at(MINUTES - 1), selector='job="node"').select(["steady"])
    assert data.metrics == tuple(NODE_EXPORTER)
    readings = pd.DataFrame(data.values).dropna()
    np.testing.assert_allclose(readings, np.tile([10, 25, 30, 1000, 2000, 60], (len(readings), 1)))
    minutes = (data.ticks[readings.index] // 10**9 - at(0)) // 60
    assert set(range(1, MINUTES)) - set(minutes) == set(range(GAP.start + 1, GAP.stop + 1))


@pytest.mark.parametrize(("selector", "metrics"), [('job="node"', 6), ('instance="hogged"', 5)])
def test_hosts_without_filesystem_series_can_be_fitted_and_watched(url, cli, selector, metrics):
    source = {"url": url, "selector": selector}
    delay = time.time() - at(HOG.stop - 1) - 30
    config = {"prometheus": source, "model": "model", "listen": None, "delay": delay}
    Path("watch.yaml").write_text(yaml.safe_dump(config | {"backfill": "1h"}))
    assert (
        cli("fit", "watch.yaml", "--start", stamp(0), "--end", stamp(199), "--out", "model").code
        == 0
    )
    assert len(cv.load("model").inputs.metrics) == metrics
    assert cli("watch", "watch.yaml", "--once").code == 0
    (line,) = incident_lines(Path("incidents.jsonl"))
    assert (line["entity"], line["metric"]) == ("hogged", "cpu_percent")


def test_a_last_value_is_not_repeated_far_into_a_gap(url):
    own = {"total": 'node_memory_MemTotal_bytes{instance="steady"}'}
    assert read(url, 60, at(190), at(220), queries=own).ticks[-1] == at(GAP.start) * 10**9


def test_detect_finds_the_gap_and_the_hog_and_nothing_else(url, cli):
    period = ("--start", stamp(0), "--end", stamp(MINUTES - 1))
    assert cli("detect", url, *period, "--out", "out").code == 0
    alerts = pd.read_csv("out/alerts.csv")[["entity", "kind", "metric"]].fillna("")
    expected = [["steady", "no_data", ""], ["hogged", "anomaly", "cpu_percent"]]
    assert alerts.to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("password", "query", "message"),
    [
        (PASSWORD, "no_such_metric", "nothing matches no_such_metric"),
        (
            PASSWORD,
            "x=rate(count)",
            "the query for x: Prometheus at .* answered 400: .*parse error",
        ),
        ("wrong-word", "count", "answered 401"),
    ],
)
def test_a_refusal_is_passed_on(url, cli, password, query, message):
    refused = cli("fit", url.replace(PASSWORD, password), "--query", query, "--out", "model")
    assert (refused.code, password in refused.err) == (2, False)
    assert re.search(message, refused.err)
