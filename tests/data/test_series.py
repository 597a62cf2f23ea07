"""No row, column, file, zone or series is merged, dropped or given another role silently."""

import gzip

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import InputError
from cloudvigil.data.reading import containers, options

TIMES = pd.date_range("2025-05-01 10:00", periods=40, freq="1min")
RNG = np.random.default_rng(0)


def rows(seconds=0, times=TIMES, **columns):
    return pd.DataFrame({"time": times + pd.Timedelta(seconds=seconds), **columns})


def csv(*frames):
    return pd.concat(frames).sort_values("time", kind="stable").to_csv(index=False)


def levels(data):
    """Each series' one value, where all its cells are filled with it."""
    return {
        (name, metric): set(vm[metric]) for name, vm in data.by_entity() for metric in data.metrics
    }


TWO_VMS = {("db", "cpu"): {80}, ("web", "cpu"): {10}}
TWO_METRICS = {("a", "cpu"): {10}, ("a", "mem"): {80}}


@pytest.mark.parametrize("seconds", [0, 3, 20, 30, -1])
@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (lambda a, b: {"web/m.csv": csv(a(cpu=10)), "db/m.csv": csv(b(cpu=80))}, TWO_VMS),
        (lambda a, b: {"web/cpu.csv": csv(a(cpu=10)), "db/cpu.csv": csv(b(cpu=80))}, TWO_VMS),
        (lambda a, b: csv(a(ip="web", cpu=10), b(ip="db", cpu=80)), TWO_VMS),
        (
            lambda a, b: csv(a(id=7, cpu=10), b(id=9, cpu=80)),
            {("7", "cpu"): {10}, ("9", "cpu"): {80}},
        ),
        (
            lambda a, b: {"x.csv": csv(a(vm="a", cpu=10)), "y.csv": csv(b(vm="a", mem=80))},
            TWO_METRICS,
        ),
        (
            lambda a, b: {"cpu.csv": csv(a(vm="a", value=10)), "mem.csv": csv(b(vm="a", value=80))},
            TWO_METRICS,
        ),
        (
            lambda a, b: {"cpu.csv": csv(a(value=10)), "mem.csv": csv(b(value=80))},
            {("vm", "cpu"): {10}, ("vm", "mem"): {80}},
        ),
        (
            lambda a, b: {"cpu/a.csv": csv(a(cpu=10)), "mem/a.csv": csv(b(mem=80))},
            TWO_METRICS,
        ),
        (
            lambda a, b: csv(a(vm="a", type="cpu", value=10), b(vm="a", type="mem", value=80)),
            TWO_METRICS,
        ),
        (lambda a, b: csv(a(vm="a", cpu=10), b(vm="a", mem=80)), TWO_METRICS),
        (
            lambda a, b: csv(a(**{"web cpu": 10}), b(**{"db cpu": 80})).replace(" cpu", "-1 cpu"),
            {("db-1", "cpu"): {80}, ("web-1", "cpu"): {10}},
        ),
        (
            lambda a, b: csv(a(vm="a", disk="x", io=10), b(vm="a", disk="y", io=80)),
            {("a", "io{disk=x}"): {10}, ("a", "io{disk=y}"): {80}},
        ),
        (
            lambda a, b: csv(
                a(vm="a", metric="io", id=1, value=10), b(vm="a", metric="io", id=2, value=80)
            ),
            {("a", "io{id=1}"): {10}, ("a", "io{id=2}"): {80}},
        ),
    ],
)
def test_series_stay_apart_and_share_their_rows(reading, layout, expected, seconds):
    data = reading(layout(rows, lambda **columns: rows(seconds, **columns))).data
    assert levels(data) == expected
    assert set(data.lengths) == {len(TIMES)}


def test_series_that_nothing_tells_apart_are_refused(reading):
    text = csv(rows(cpu=RNG.normal(10, 1, 40)), rows(7, cpu=RNG.normal(80, 1, 40)))
    with pytest.raises(InputError, match="2 series that take turns"):
        reading(text)
    assert len(reading(text, repeats="merge").data) == 80


def test_a_rare_word_beside_repeated_rows_names_no_vm(reading):
    table = rows(cpu=1, status=["ok"] * 20 + ["warn"] * 3 + ["ok"] * 17)
    data = reading(csv(table, table[:4])).data
    assert (data.entities, data.metrics, list(data.categories)) == (("vm",), ("cpu",), ["status"])


def test_files_that_continue_or_repeat_one_another_are_one_series(reading):
    whole = rows(value=np.arange(40.0))
    parts = {"1/a.csv": whole[:20], "2/a.csv": whole[20:], "copy/a.csv": whole[5:30]}
    data = reading({name: csv(part) for name, part in parts.items()}).data
    assert (data.entities, data["value"].tolist()) == (("a",), list(range(40)))


def test_folders_of_metrics_may_be_days_and_names_like_metrics_may_be_vms(reading, tmp_path):
    days = {
        f"days/{day}/{metric}.csv": csv(rows(3600 * day, value=level))
        for day in (1, 2)
        for metric, level in (("cpu", 10), ("mem", 80))
    }
    assert levels(reading(days).data) == {("vm", "cpu"): {10}, ("vm", "mem"): {80}}
    (tmp_path / "days").rename(tmp_path / ".days")
    balancers = {"load-a.csv": csv(rows(cpu=10)), "load-b.csv": csv(rows(cpu=80))}
    assert reading(balancers).data.entities == ("load-a", "load-b")


def test_a_dataframe_is_read_like_a_file_and_left_as_it_was():
    table = pd.DataFrame(
        {
            "Zeit": ["31.01.2025 14:00", "31.01.2025 14:01"],
            "host": pd.Categorical(["a", "a"]),
            "ram": pd.Series([" 1,5 KiB", None], dtype=object),
        }
    )
    before = table.copy()
    np.testing.assert_equal(cv.read(table)["ram"], [1536, np.nan])
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("seconds", [0, 7])
def test_slow_and_late_metrics_leave_the_step_alone(reading, seconds):
    found = reading(
        csv(
            rows(vm="a", metric="cpu", value=1),
            rows(seconds, TIMES[::10], vm="a", metric="disk", value=2),
            rows(seconds, TIMES[25:], vm="a", metric="gpu", value=3),
        )
    )
    assert list(found.data.time) == list(TIMES)
    assert np.flatnonzero(found.data["disk"] == 2).tolist() == [0, 10, 20, 30]
    assert np.flatnonzero(found.data["gpu"] == 3).tolist() == list(range(25, 40))
    assert found.notes.lines()[-2:] == [
        "Sampled every 600 s, and empty in between: disk",
        "Metrics that start late, and are empty until then: gpu (2025-05-01 10:25)",
    ]


MEASUREMENTS = [
    ("id", RNG.normal(95, 1, 200)),
    ("id", RNG.integers(85, 100, 200)),
    ("type", RNG.normal(5, 1, 200)),
    ("fault", RNG.poisson(900, 200)),
    ("Time (ms)", RNG.integers(100, 150, 200)),
]
TARGETS = [
    ("fault", RNG.integers(0, 2, 200)),
    ("fault", RNG.integers(0, 22, 200)),
    ("fault", np.repeat(np.arange(100, 150), 4)),
    ("label", RNG.integers(0, 100, 200)),
    ("label", np.r_[np.zeros(190), 0.2, 0.6, np.ones(8)]),
    ("type", ["dos", "normal"] * 100),
    ("attack", RNG.integers(0, 2, 200)),
    ("PID", RNG.integers(1, 30_000, 200)),
    ("id", np.arange(200)),
    ("id", RNG.permutation(200)),
    ("Src IP", ["10.0.0.1"] * 200),
]


@pytest.mark.parametrize(
    ("name", "column", "is_metric"),
    [(*case, True) for case in MEASUREMENTS] + [(*case, False) for case in TARGETS],
)
def test_content_decides_the_role_of_a_reserved_name(reading, name, column, is_metric):
    times = pd.date_range("2025-05-01", periods=200, freq="1min")
    frame = pd.DataFrame({"timestamp": times, "vm": "a", "cpu": RNG.random(200), name: column})
    found = reading(frame.to_csv(index=False))
    for data in (found.data, cv.read(frame), cv.Telemetry.from_frame(frame)):
        assert (data.metrics, data.categories) == (("cpu", name) if is_metric else ("cpu",), {})
    assert any(name in line for line in found.notes.lines())


def test_the_simulators_annotations_stay_annotations():
    fleet = cv.simulate(vms=2, steps=400, fault_share=0.8, clean_share=0)
    assert cv.read(fleet.to_frame()).metrics == fleet.metrics
    assert cv.Telemetry.from_frame(fleet.to_frame()).metrics == fleet.metrics


def test_a_metric_may_be_called_time(reading):
    data = reading(
        csv(rows(vm="a", metric="time", value=2), rows(vm="a", metric="cpu", value=1))
    ).data
    assert list(data.to_frame()) == ["entity", "time", "time_value", "cpu"]


@pytest.mark.parametrize("header", ["Time (UTC+2)", "Time [CEST]", "time (Europe/Berlin)"])
def test_a_zone_in_the_header_applies(reading, header):
    data = reading(f"{header},cpu\n2025-05-01 10:00,1\n").data
    assert data.time[0] == pd.Timestamp("2025-05-01 08:00")


def test_a_repeated_header_is_followed(reading):
    data = reading("time,cpu,mem\n1,1,900\nmem,time,cpu\n901,2,2\ntime,cpu,disk\n3,3,50\n").data
    np.testing.assert_equal(data.values, [[1, 900, np.nan], [2, 901, np.nan], [3, np.nan, 50]])


def test_every_skipped_file_is_named(reading):
    text = csv(rows(cpu=1))
    found = reading(dict.fromkeys(["a.csv", "b.txt", "c.xlsx", ".old/d.csv", "README.md"], text))
    assert (found.data.entities, [file.name for file in found.files]) == (("a",), ["a.csv"])
    assert "skipped b.txt, c.xlsx" in found.notes.warnings[0]
    assert "Skipped as hidden, linked or not data: .old, README.md" in found.notes.lines()


def test_a_gzip_past_the_limit_is_refused_before_it_is_parsed(reading, monkeypatch):
    monkeypatch.setattr(options, "MOST_CELLS", 100_000)
    monkeypatch.setattr(containers, "read_delimited", None)
    with pytest.raises(InputError, match="limit of 100,000 cells"):
        reading(gzip.compress(b"time,cpu\n" + b"2025-05-01T10:00:00Z,1\n" * 60_000))
