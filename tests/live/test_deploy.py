"""The files in deploy/, checked by the programs that will read them."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from string import Template

import pytest
import yaml
from servers import Servers, live, until
from watching import CLIENT, page

from cloudvigil.live.config import WatchConfig

pytestmark = live

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus-rules.yaml"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_systemd_finds_no_fault_with_the_unit(tmp_path):
    unit = (DEPLOY / "cloudvigil.service").read_text()
    installed = unit.replace("/opt/cloudvigil/bin/cloudvigil", f"{sys.executable} -m cloudvigil")
    (tmp_path / "cloudvigil.service").write_text(installed)
    assert "cloudvigil" not in run("systemd-analyze", "verify", tmp_path / "cloudvigil.service")


def test_the_config_writes_only_where_the_unit_and_the_image_allow():
    paths = [path for _, path in WatchConfig.read(DEPLOY / "watch.yaml") if isinstance(path, Path)]
    assert {str(path.parent) for path in paths} == {"/var/lib/cloudvigil"}


def test_the_image_is_given_all_that_the_package_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    included = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    needed = {"pyproject.toml", "constraints.txt", "src", project["project"]["readme"], *included}
    copies = re.findall(r"^COPY ([^-].*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.M)
    allowed = re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M)
    assert set(" ".join(copies).split()) == set(allowed) == needed


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=CloudvigilAnomaly severity=info", "nobody"),
        ("alertname=CloudvigilAnomaly severity=warning", "pager"),
        ("alertname=CloudvigilDown severity=critical", "pager"),
    ],
)
def test_the_route_pages_above_info(labels, receiver):
    config = f"--config.file={DEPLOY / 'alertmanager.yaml'}"
    assert run("amtool", "config", "routes", "test", config, *labels.split()).split()[0] == receiver


@pytest.mark.parametrize(
    ("changed", "firing"),
    [
        ({}, None),
        ({"up": "1x10 0x30"}, "CloudvigilDown"),
        ({"up": "1x10 stale"}, "CloudvigilDown"),
        ({"up": "1x38 0x2"}, None),
        ({"cloudvigil_last_poll_timestamp_seconds": "0+60x10 600x30"}, "CloudvigilStuck"),
        ({"cloudvigil_problem": "0x10 1x30"}, "CloudvigilProblem"),
        ({"cloudvigil_problem": "0x35 1x5"}, None),
        ({"cloudvigil_dropped_incidents_total": "0x20 3x20"}, "CloudvigilDroppedIncidents"),
    ],
)
def test_each_rule_fires_for_its_own_trouble_alone(tmp_path, changed, firing):
    healthy = {
        "up": "1x40",
        "cloudvigil_last_poll_timestamp_seconds": "0+60x40",
        "cloudvigil_problem": "0x40",
        "cloudvigil_dropped_incidents_total": "0x40",
    }
    series = [
        {"series": f'{name}{{job="cloudvigil"}}', "values": values}
        for name, values in (healthy | changed).items()
    ]
    expected = [{"labels": f'{{alertname="{firing}"}}', "value": 1}] if firing else []
    query = 'count by(alertname)(ALERTS{alertstate="firing"})'
    check = {"expr": query, "eval_time": "40m", "exp_samples": expected}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]})
    )
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "test.yaml")


def test_the_rules_and_each_dashboard_query_find_a_watchers_series(watch, tmp_path):
    url = watch.start(listen="127.0.0.1:0", expected_bands=["*"]).poll(300).watcher.health.url
    assert "SUCCESS" in run("promtool", "check", "rules", RULES)
    on_the_page = {name.split()[0] for name in page(url)}
    assert set(re.findall(r"cloudvigil_(\w+)", RULES.read_text())) <= on_the_page

    dashboard = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    lists = [one["query"] for one in dashboard["templating"]["list"] if one["type"] == "query"]
    queries += [re.sub(r"label_values\((.+), (\w+)\)", r'\1 and {\2!=""}', one) for one in lists]
    with Servers(tmp_path) as servers:
        prometheus = servers.prometheus(scrape=url.split("/")[2])

        def answer(query):
            filled = Template(query).substitute(vm="a", metric="cpu", __range="1h")
            return CLIENT.get(f"{prometheus.url}/api/v1/query", params={"query": filled})

        until(lambda: "cloudvigil_healthy" in answer("cloudvigil_healthy").text)
        found = {query: answer(query).json().get("data", {}).get("result") for query in queries}
    assert [query for query, series in found.items() if not series] == []
    assert len(found) > 10
