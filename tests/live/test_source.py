"""Reading from Prometheus: what it may answer, and the credentials that must not be shown."""

import ssl
import subprocess
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import pytest
from stand_ins import StandInPrometheus, at, fleet, stamp
from watching import page

import cloudvigil as cv
from cloudvigil.live.config import WatchConfig
from cloudvigil.live.prometheus import Prometheus
from cloudvigil.live.prometheus.queries import Source

SECRET = "s3cr3t-w0rd"
QUERIES = ("--query", "cpu", "--query", "memory=memory * 1", "--start", stamp(0))


def read(service, metrics=None, first=0, last=499):
    source = Source(url=service.url, queries={"cpu": "cpu", "memory": "memory"})
    with closing(Prometheus(source, 60 * 10**9, metrics, settled=True)) as prometheus:
        return prometheus.read(at(first) * 10**9, at(last) * 10**9)


def test_detect_gives_what_it_gives_on_a_file_of_the_same_data(prometheus, cli):
    prometheus.frame = fleet(hogs=[("b", 400, 420)])
    prometheus.frame.to_csv("export.csv", index=False)
    assert cli("detect", prometheus.url, *QUERIES, "--out", "live").code == 0
    assert cli("detect", "export.csv", "--out", "file").code == 0
    for name in ("scores.csv", "alerts.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(f"live/{name}"), pd.read_csv(f"file/{name}"))
    assert pd.read_csv("live/alerts.csv")["entity"].tolist() == ["b"]


def test_fit_and_forecast_take_their_queries_from_a_watch_config(watch, cli):
    assert cli("fit", watch.config(), "--start", "3h", "--end", "1h", "--out", "model").code == 0
    assert cv.load("model").inputs.metrics == ("cpu", "memory")
    made = cli("forecast", watch.config(), "--model", "last-value", "--horizon", 2, "--out", "out")
    assert (made.code, pd.read_csv("out/forecast.csv")["time"].min()) == (0, stamp(500))


@pytest.mark.parametrize("start", [at(100) + 17, 1000 * at(100), stamp(100), "100m"])
def test_a_time_in_any_spelling_lands_on_the_grid(prometheus, cli, start):
    shown = cli("data", "inspect", prometheus.url, *QUERIES, "--start", start, "--end", stamp(200))
    assert "Rows:          303" in shown.out
    assert f"start={at(100)}.000" in prometheus.requests[1][2]


def test_a_range_that_times_out_is_asked_for_in_smaller_parts(prometheus):
    answer = prometheus.answer

    def slow(path, body):
        status, content = answer(path, body)
        long = len(content["data"]["result"][0]["values"]) > 100
        return (503, {"error": "query timed out"}) if long else (status, content)

    prometheus.answer = slow
    np.testing.assert_array_equal(read(prometheus).data["cpu"], prometheus.frame["cpu"])


def test_a_built_in_query_can_be_named_beside_the_user_s_own(prometheus, cli):
    own = ("--query", "cpu", "--query", "memory_percent", "--selector", 'job="x"', "--entity", "vm")
    cli("data", "inspect", prometheus.url, *own, "--start", "5m")
    asked = [dict(parse_qsl(body))["query"] for *_, body in prometheus.requests[1:]]
    assert asked[0].startswith("cpu and ")
    assert 'max by(vm)(1 - node_memory_MemAvailable_bytes{job="x"}' in asked[1]


def test_values_that_are_no_numbers_are_missing_and_counted(prometheus):
    prometheus.frame["cpu"] = prometheus.frame["cpu"].astype(object)
    prometheus.frame.loc[:2, "cpu"] = ["NaN", "+Inf", "-Inf"]
    reading = read(prometheus)
    assert np.flatnonzero(np.isnan(reading.data["cpu"])).tolist() == [0, 1, 2]
    assert reading.notes.lines() == ["NaN or infinite values, read as missing: 3"]


def test_series_of_one_vm_keep_their_labels_and_a_model_keeps_its_columns(prometheus):
    frame = fleet(vms="a").drop(columns="memory")
    second = frame[frame["time"] < at(300)].assign(core="1", cpu=7.0)
    prometheus.frame = pd.concat([frame.assign(core="0"), second])
    metrics = read(prometheus).data.metrics
    assert metrics == ("cpu{core=0}", "cpu{core=1}")
    later = read(prometheus, metrics, first=400).data
    assert np.isnan(later.values).all(axis=0).tolist() == [False, True]

    unaware = read(prometheus, ["cpu"])
    assert (len(unaware.data), np.isnan(unaware.data["cpu"]).sum()) == (500, 300)
    assert "several series give cpu of 'a'" in unaware.notes.warnings[0]


@pytest.mark.parametrize("label", ["id", "type", "fault", "cpu.mode", "k8s.io/größe"])
def test_a_label_of_any_name_tells_series_apart_from_fit_to_watch(watch, prometheus, cli, label):
    quiet, hogged = fleet(), fleet(hogs=[("b", 298, 305)])
    prometheus.frame = pd.concat([quiet.assign(**{label: "x"}), hogged.assign(**{label: "y"})])
    assert cli("fit", watch.config(), "--end", stamp(250), "--start", "4h", "--out", "m").code == 0
    names = [f"{metric}{{{label}={value}}}" for metric in ("cpu", "memory") for value in "xy"]
    assert list(cv.load("m").inputs.metrics) == names
    watch.start(model="m").poll(304)
    assert [(line["entity"], line["metric"]) for line in watch.lines] == [("b", names[1])]
    assert not watch.problems


@pytest.mark.parametrize("name", ["id", "type", "fault"])
def test_a_query_of_any_name_is_a_metric(prometheus, cli, name):
    prometheus.frame = fleet(hogs=[("b", 400, 420)])
    queries = ("--query", "memory", "--query", f"{name}=cpu", "--start", stamp(0))
    assert cli("detect", prometheus.url, *queries, "--out", "out").code == 0
    assert pd.read_csv("out/alerts.csv")[["entity", "metric"]].to_numpy().tolist() == [["b", name]]


def test_a_dotted_vm_label_is_quoted_in_the_built_in_queries():
    source = Source(url="http://127.0.0.1:1", vm_label="host.name")
    query = source.promql(60 * 10**9)["memory_percent"]
    assert 'max by("host.name")(' in query and 'and on("host.name") ' in query


@pytest.mark.parametrize(
    ("selector", "name"),
    [
        ('{"cpu.time"}', "cpu.time"),
        ('{"cpu.time", "host.name"=~"a}|b"}', "cpu.time"),
        ('cpu.time{host.name="a"}', "cpu.time"),
        ('up{"host.name"="a"}', "up"),
    ],
)
def test_a_dotted_selector_names_its_metric_and_is_kept_fresh(prometheus, cli, selector, name):
    refused = cli("data", "inspect", prometheus.url, "--query", selector, "--start", "5m")
    assert f"nothing matches {name} from" in refused.err
    asked = dict(parse_qsl(prometheus.requests[1][2]))["query"]
    assert asked == f"{selector} and (time() - timestamp({selector}) <= 120)"


def test_a_vm_label_that_no_series_has_is_named(prometheus, cli):
    shown = cli("data", "inspect", prometheus.url, *QUERIES, "--entity", "host.name")
    assert "no series has the label 'host.name'" in shown.out + shown.err


def test_a_partial_answer_is_a_warning_and_an_info_a_remark(watch, prometheus, caplog):
    prometheus.annotations = {"isPartial": False, "infos": ["metric might not be a counter"]}
    notes = read(prometheus).notes
    remark = "Prometheus noted: metric might not be a counter"
    assert (notes.lines(), notes.warnings) == ([remark], [])
    with caplog.at_level("INFO"):
        assert not watch.start().poll(300, 301).problems
    assert caplog.messages.count(remark) == 1

    prometheus.annotations = {"isPartial": True}
    (warning,) = read(prometheus).notes.warnings
    assert "the answer is partial" in warning
    assert watch.poll(302).problems == {"data": warning}


@pytest.mark.parametrize("floats", [{}, {"values": [[at(0), "1"]]}])
def test_native_histograms_are_refused_with_the_remedy(prometheus, floats):
    series = {"metric": {"instance": "a"}, "histograms": [[at(1), {"count": "3", "sum": "2"}]]}
    prometheus.failure = 200, {"data": {"result": [series | floats]}}
    with pytest.raises(cv.CloudvigilError, match=r"for cpu: .*native histograms.*histogram_quant"):
        read(prometheus)


@pytest.mark.parametrize(
    ("failures", "expected"),
    [
        ([(503, "starting up"), (502, ""), (500, "")], [0.5, 1, 2]),
        ([None, (None, "")], [0.5]),
        ([(429, "exceeded the rate limit")], [0.5]),
        ([(429, "", ("Retry-After", "7"))], [7]),
        ([(503, "timed out", ("Retry-After", "Tue, 14 Nov 2023 22:14:30 GMT"))], [30]),
        ([(503, "", ("Retry-After", "soon"))], [0.5]),
    ],
)
def test_a_passing_failure_is_waited_out_and_asked_again_unchanged(
    prometheus, waits, failures, expected
):
    read(prometheus)
    asked = {body for *_, body in prometheus.requests}
    prometheus.failures = list(failures)
    np.testing.assert_array_equal(read(prometheus).data["cpu"], prometheus.frame["cpu"])
    assert waits == expected
    assert {body for *_, body in prometheus.requests} == asked


@pytest.mark.parametrize(
    ("failure", "expected", "message"),
    [
        ((503, "starting up"), [0.5, 1, 2, 4, 8], "answered 503: starting up"),
        ((429, "", ("Retry-After", "3600")), [], "asks for a pause of 3,600 s"),
        ((401, ""), [], "answered 401"),
        ((None, ""), [], "cannot reach"),
    ],
)
def test_a_lasting_failure_ends_the_read(prometheus, cli, waits, failure, expected, message):
    prometheus.failure = failure
    refused = cli("data", "inspect", prometheus.url, *QUERIES)
    assert (refused.code, message in refused.err, waits) == (2, True, expected)


def test_a_watcher_keeps_a_pause_without_holding_up_its_alerts(
    watch, prometheus, alertmanager, waits
):
    prometheus.failures = [(429, "slow down", ("Retry-After", "60"))]
    watch.start(alertmanagers=[alertmanager.url]).poll(300, 300)
    assert (len(prometheus.requests), len(alertmanager.alerts), waits) == (1, 2, [])
    waits.append(60)
    assert not watch.poll(301).problems


def test_any_vm_name_stays_text(watch, prometheus, alertmanager):
    name = '<b>"} 1\n=\\ö'
    prometheus.frame = fleet(hogs=[("a", 298, 305)]).replace({"entity": {"a": name}})
    watch.start(listen="127.0.0.1:0", alertmanagers=[alertmanager.url]).poll(300)
    assert watch.lines[0]["entity"] == alertmanager.alerts[0]["labels"]["instance"] == name
    assert page(watch.watcher.health.url)[f"score {name}"] > 1


def test_warnings_reach_the_terminal_and_the_report(prometheus, cli):
    prometheus.annotations = {"warnings": ["store <eu> is down"]}
    done = cli("detect", prometheus.url, *QUERIES, "--out", "out")
    assert done.err.count("Prometheus warned: store <eu> is down") == 1
    assert "store &lt;eu&gt; is down" in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ((422, {"status": "error", "error": "many-to-many"}), "answered 422: many-to-many"),
        ((500, ""), "answered 500: Internal Server Error"),
        ((503, "<h1>Try\nlater</h1>"), "answered 503: Try later"),
        ((302, ""), "answered 302"),
        ((200, "<html>Sign in</html>"), "is not that of its query API"),
        ((200, {"data": {"result": [{"value": [0, "1e9"]}]}}), "is not that of its query API"),
    ],
)
def test_a_failure_is_named(prometheus, cli, waits, failure, message):
    prometheus.failure = failure
    refused = cli("fit", prometheus.url, "--query", "cpu", "--out", "model")
    assert (refused.code, message in refused.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing matches cpu_percent, memory_percent"),
        ([*QUERIES, "--query", "cpus"], "nothing matches cpus from"),
        (["--query", "rate(x[5m])"], "NAME=PROMQL"),
        (["--query", "x=a", "--query", "x=b"], "two queries are named 'x'"),
        (["--start", "yesterday"], "or a duration such as 7d"),
        (["--start", "2031-01-01"], "--start is later"),
        (["--step", "1ms"], "more than the limit"),
        (["--step", "0"], "no step shorter"),
        (["--decimal", "comma"], "--decimal is for files"),
        (["export.csv"], "no file beside it"),
        (["--token-file", "absent"], "cannot read absent"),
        (["--ca-file", "absent"], "cannot use the CA file"),
    ],
)
def test_a_bad_request_is_named(prometheus, cli, arguments, message):
    refused = cli("detect", prometheus.url, *arguments, "--out", "out")
    assert (refused.code, message in refused.err) == (2, True)


def test_a_range_is_refused_for_a_file(cli):
    assert "--start needs a Prometheus" in cli("data", "inspect", "a.csv", "--start", "1d").err


BASIC = "Basic " + b64encode(f"me:{SECRET}".encode()).decode()
CREDENTIALS = [
    ({"url": f"http://me:{SECRET}@HOST/prefix/"}, "Authorization", BASIC),
    ({"url": "http://me@HOST/prefix", "password_file": "secret"}, "Authorization", BASIC),
    ({"url": "http://HOST/prefix", "token_file": "secret"}, "Authorization", f"Bearer {SECRET}"),
    ({"url": f"http://HOST/prefix?key={SECRET}", "headers": {"X-Key": SECRET}}, "X-Key", SECRET),
]


@pytest.mark.parametrize(("settings", "header", "value"), CREDENTIALS)
def test_credentials_are_sent_and_never_shown_or_saved(
    watch, prometheus, alertmanager, cli, settings, header, value
):
    Path("secret").write_text(SECRET + "\n")
    url = settings["url"].replace("http://HOST", prometheus.url).replace("HOST", prometheus.url[7:])
    source = watch.settings["prometheus"] | settings | {"url": url}
    config = watch.config(prometheus=source, alertmanagers=[alertmanager.url])
    shown = [cli("watch", config, "--once"), cli("detect", config, "--out", "out")]
    assert [done.code for done in shown] == [0, 0]
    for path, headers, _ in prometheus.requests:
        assert (path.startswith("/prefix/api/v1/"), headers[header]) == (True, value)

    prometheus.failure = 401, f"refused: {value}, that is, {SECRET}"
    shown += [cli("watch", config, "--once"), cli("fit", config, "--out", "model")]
    assert "answered 401: refused: ***" in shown[-1].err
    files = [file for file in Path().rglob("*.*") if file.is_file() and file.name != "watch.yaml"]
    text = str([shown, alertmanager.requests, WatchConfig.read(config)])
    text += "".join(file.read_text("latin-1") for file in files)
    assert SECRET not in text
    assert value.split()[-1] not in text


@pytest.mark.parametrize(
    "settings",
    [
        {"prometheus": [f"http://me:{SECRET}@127.0.0.1:1"]},
        {"prometheus": f"me:{SECRET}@127.0.0.1:1"},
        {"prometheus": f"http://localhost:1/{SECRET}@127.0.0.1:1"},
        {"prometheus": {"url": "http://127.0.0.1:1", "headers": f"X-Key: {SECRET}"}},
        {"prometheus": {"url": "http://127.0.0.1:1", "headers": {"X-Key": f"{SECRET}\r\nX: 1"}}},
        {"alertmanagers": f"http://me:{SECRET}@127.0.0.1:1"},
    ],
)
def test_a_misplaced_secret_is_not_quoted(watch, cli, settings):
    refused = cli("watch", watch.config(**settings), "--once")
    assert (refused.code, SECRET in refused.err) == (2, False)


def test_a_rotated_token_is_used_at_once(watch, prometheus):
    (watch.folder / "token").write_text("first")
    watch.start(prometheus=watch.settings["prometheus"] | {"token_file": "token"})
    (watch.folder / "token").write_text("second")
    watch.poll(300)
    assert prometheus.requests[0][1]["Authorization"] == "Bearer second"


def test_a_private_certificate_is_trusted_only_with_the_ca_file(cli):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    subprocess.run(make.split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca.pem", "key.pem")
    with closing(StandInPrometheus(tls)) as service:
        inspect = ("data", "inspect", service.url, *QUERIES, "--header", "X-Tenant: a:b")
        assert "CERTIFICATE_VERIFY_FAILED" in cli(*inspect).err
        assert cli(*inspect, "--ca-file", "ca.pem").code == 0
        assert service.requests[0][1]["X-Tenant"] == "a:b"


def test_the_example_config_states_the_defaults():
    example = WatchConfig.read(Path(__file__).parents[2] / "configs" / "watch.yaml")
    defaults = WatchConfig(prometheus="http://localhost:9090", model="model")
    paths = {name for name, value in defaults if isinstance(value, Path)}
    assert example.model_dump(exclude=paths) == defaults.model_dump(exclude=paths)
    assert defaults.listen.startswith("127.0.0.1:")
