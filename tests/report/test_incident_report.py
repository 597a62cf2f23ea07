"""The page and the summary of `detect`."""

import re
import subprocess
import sys
from base64 import b64encode
from hashlib import sha256
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cloudvigil as cv
from cloudvigil.alerting.excerpts import Excerpt, tick
from cloudvigil.report.incident_charts import TimeAxis, panel, with_prefix

DAY = 288
TIME = pd.date_range("2025-03-03", periods=8 * DAY, freq="5min", tz="UTC")
HOSTILE = "</script><img src=x onerror='alert(1)'>\"&amp;"


def vm(name, days=8, seed=0, **levels):
    noise = np.random.default_rng(seed).normal(0, 1, (len(levels), len(TIME)))
    readings = {
        metric: level + own for (metric, level), own in zip(levels.items(), noise, strict=True)
    }
    return pd.DataFrame({"entity": name, "time": TIME, **readings})[: days * DAY]


def raised(level, to, start, stop):
    return np.where((np.arange(len(TIME)) >= start) & (np.arange(len(TIME)) < stop), to, level)


class Page(HTMLParser):
    def __init__(self, found, folder):
        super().__init__()
        self.source, self.elements, self.texts = found.save(folder).read_text(), [], []
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def test_the_band_of_a_held_alert_keeps_the_level_from_before():
    found = cv.detect(vm("db", cpu=raised(30, 97, 4 * DAY, 6 * DAY)))
    alert = found.alerts[0]
    excerpt = found._excerpts.of(alert, "cpu", tick(TIME[3 * DAY]), tick(TIME[7 * DAY]))
    assert excerpt.low == pytest.approx(28, abs=3)
    assert excerpt.high == pytest.approx(32, abs=3)
    inside = (excerpt.low <= excerpt.observed) & (excerpt.observed <= excerpt.high)
    assert (inside[:DAY].mean() > 0.8, inside[DAY : 3 * DAY].any()) == (True, False)


def test_the_summary_lists_events_worst_first_with_their_origin_and_the_time_left():
    steady, at = {"cpu": 30, "disk_used_percent": 20}, 5 * DAY
    filling = vm("logs", **steady).assign(disk_used_percent=np.linspace(45, 85, len(TIME)))
    db = vm("db", seed=1, **steady | {"cpu": raised(30, 97, at, at + 24)})
    api = vm("api", seed=2, **steady | {"cpu": raised(30, 97, at + 1, at + 48)})
    lines = str(cv.detect(pd.concat([filling, db, api]))).splitlines()
    first = next(number for number, line in enumerate(lines) if line.startswith("Severity"))
    assert lines[first - 2].startswith("2 events need attention: 1 critical, 1 warning.")
    assert re.match(r"critical +2025-03-08 00:00 .* 2 +db +cpu \d+", lines[first + 1])
    assert re.match(
        r"warning .* open +1 +logs +disk_used_percent runs out in 3(\.\d)? days", lines[first + 2]
    )


def test_names_stay_text_and_only_the_pages_own_script_can_run(tmp_path):
    frame = vm(HOSTILE, days=4, **{f"cpu {HOSTILE}": raised(30, 97, 900, 930)})
    page = Page(cv.detect(frame), tmp_path)
    assert (page.all("img"), len(page.all("script"))) == ([], 1)
    named = [
        (tag, own["data-vm"], own["data-metric"]) for tag, own in page.elements if "data-vm" in own
    ]
    assert set(named) == {(tag, HOSTILE, f"cpu {HOSTILE}") for tag in ("a", "figure", "tr")}
    script = re.search(r"<script[^>]*>(.*)</script>", page.source, re.DOTALL)[1]
    policy = next(own["content"] for own in page.all("meta") if "http-equiv" in own)
    assert policy.startswith("default-src 'none'")
    assert policy.endswith(
        f"script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
    )
    assert all(link["href"].startswith("#") for link in page.all("a"))


def test_a_large_event_shows_its_median_and_a_few_vms_and_lists_all(tmp_path):
    fleet = [vm(f"web-{n}", 3, n, cpu=raised(30, 97, 800, 820)) for n in range(60)]
    page = Page(cv.detect(pd.concat(fleet), model="robust-z", rule={"min_rows": 4}), tmp_path)
    charts = [own for own in page.all("figure") if "data-vm" in own]
    assert len([own for own in charts if "class" not in own]) == 6
    assert "60 VMs: cpu" in page.texts
    assert len({row["data-vm"] for row in page.all("tr") if row}) == 60


@pytest.mark.parametrize("model", ["fleet-detector", "k-nn"])
def test_rows_without_dates_and_models_that_name_no_metric_get_their_charts(model, tmp_path):
    frame = vm("a", 3, memory=50, cpu=raised(30, 97, 800, 820))[["memory", "cpu"]]
    page = Page(cv.detect(frame, model=model), tmp_path)
    assert "cpu against its expected band" in page.texts


def test_the_page_is_drawn_without_matplotlib(tmp_path):
    vm("a", 3, cpu=raised(30, 97, 800, 820)).to_csv(tmp_path / "a.csv", index=False)
    code = "import sys, cloudvigil as cv; cv.detect('a.csv').save('.'); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"matplotlib" not in done.stdout


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(-1e300, 1e300) | st.just(np.nan), max_size=12),
    st.sampled_from([1, 10**6, 10**9, 300 * 10**9, 10**16]),
    st.booleans(),
)
def test_any_readings_give_a_well_formed_chart(readings, step, dated):
    values, ticks = np.array(readings), step * np.arange(len(readings)) ** 2
    axis = TimeAxis(0, int(ticks.max(initial=0)), step, dated)
    chart = panel(Excerpt("a\x00<", ticks, values, values, values), axis, 0, 0, "info")
    drawn = [one.get("d", "") for one in ElementTree.fromstring(chart)]
    assert not re.search("nan|inf", " ".join(drawn))


def test_large_numbers_get_a_prefix():
    shown = [with_prefix(value) for value in (0.1234, 31.52, 4700.4, 25_000, -1.26e9, -0.0)]
    assert shown == ["0.123", "31.5", "4,700", "25k", "-1.26G", "0"]
