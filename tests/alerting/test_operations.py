"""What an operator would page on, with a detector that gets used to everything within hours."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cloudvigil as cv
from cloudvigil.alerting import AlertRule, AlertStream, Maintenance
from cloudvigil.alerting.harm import harm, scales_of
from cloudvigil.core.errors import ConfigError
from cloudvigil.core.tables.meaning import Meaning

START, DAY = pd.Timestamp("2025-03-03", tz="UTC"), 288
STEP = pd.Timedelta("5min")


class Forgetful(cv.Detector):
    """Expects a moving mean of about an hour, so that any lasting state is soon normal to it."""

    _threshold: float | None = 6.0
    _noise: np.ndarray

    def _fit(self, batch, labels):
        self._noise = np.median(np.abs(np.diff(batch.values, axis=0)), axis=0) + 1e-3

    def _new_memory(self, entities):
        return {"level": np.full((len(entities), len(self._noise)), np.nan)}

    def _score(self, batch):
        return self._explain(batch)[0]

    def _explain(self, batch):
        levels, expected = batch.memory["level"], np.empty_like(batch.values)
        for row, (vm, values) in enumerate(zip(batch.codes, batch.values, strict=True)):
            expected[row] = values if np.isnan(levels[vm, 0]) else levels[vm]
            levels[vm] = expected[row] + (values - expected[row]) / 12
        off = np.abs(batch.values - expected) / self._noise + 1e-9
        return off.max(axis=1), off / off.sum(axis=1, keepdims=True), expected


def vm(name="a", days=8, seed=0, **metrics):
    """Each metric is its level, its noise, and then the (start, stop, value) of each change."""
    rng, rows = np.random.default_rng(seed), days * DAY
    frame = pd.DataFrame({"entity": name, "time": START + np.arange(rows) * STEP})
    for metric, (level, noise, *changes) in metrics.items():
        values = np.broadcast_to(level, rows).astype(float)
        for start, stop, value in changes:
            values[start:stop] = value
        frame[metric] = np.maximum(values + rng.normal(0, noise, rows), 0)
    return frame


def detect(*frames, **rule):
    return cv.detect(pd.concat(frames), START + pd.Timedelta(days=2), Forgetful(), rule)


def rows(table, *columns):
    frame = table.to_frame()
    for edge in ("start", "end"):
        frame[edge] = (frame[edge] - START) // STEP
    return [tuple(row) for row in frame[list(columns)].fillna("").to_numpy().tolist()]


@pytest.mark.parametrize(
    ("reading", "expected", "meaning", "worked"),
    [
        (100, 30, {"worse": "high", "high": 100}, 2.25),
        (70, 10, {"worse": "high", "high": 100}, 1),
        (10, 70, {"worse": "high", "high": 100}, 0),
        (100, 97, {"worse": "high", "high": 100, "least_change": 5}, 0),
        (0, 500, {"low": 0, "serious_change": 4500}, 2.25),
        (1000, 500, {"low": 0, "serious_change": 4500}, 1 / 3),
        (440, 200, {"low": 0, "serious_share": 0.3}, 2),
        (78, 90, {"worse": "low", "high": 100, "serious_share": 0.3}, 2),
        (1e9, 200, {"serious_share": 0.3}, 6),
    ],
)
def test_harm_by_hand(reading, expected, meaning, worked):
    scale = scales_of([Meaning(**meaning)])[0]
    assert harm(float(reading), float(expected), scale) == pytest.approx(worked)


@pytest.mark.parametrize(
    ("metric", "level", "noise", "bad"),
    [("cpu", 30, 1, 100), ("qps", 500, 10, 0), ("error_rate", 0.2, 0.02, 40), ("idle", 70, 1, 0)],
)
def test_a_harmful_state_is_one_alert_until_it_ends(metric, level, noise, bad):
    found = detect(vm(**{metric: (level, noise, (1000, 1576, bad))}))
    assert rows(found.alerts, "start", "end", "severity", "ended", "metric") == [
        (1000, 1575, "critical", "recovered", metric)
    ]
    assert found.alerts[0]["expected"] == pytest.approx(level, abs=3 * noise)


def test_only_the_user_can_make_a_harmful_state_normal():
    pinned, odd = vm(cpu=(30, 1, (1000, None, 100))), vm(widgets=(30, 1, (1000, None, 100)))
    assert rows(detect(pinned).alerts, "open", "ended") == [(True, "")]
    assert rows(detect(pinned, accept_after="6h").alerts, "end", "ended") == [(1072, "new normal")]
    assert rows(detect(odd).alerts, "severity", "ended") == [("warning", "new normal")]
    assert detect(odd, meanings={"widgets": {"worse": "high"}}).alerts["open"].tolist() == [True]
    harmless = detect(pinned, meanings={"cpu": {"worse": "low"}})
    assert rows(harmless.alerts, "severity", "ended") == [("info", "new normal")]


@pytest.mark.parametrize("start", range(1000, 1000 + DAY, 48))
def test_a_harmless_shift_is_the_new_normal_at_any_time_of_day(start):
    cycle = 30 + 4 * np.sin(np.arange(8 * DAY) / DAY * 2 * np.pi)
    shifted, bump = (
        vm(cpu=(cycle + 12 * np.isin(np.arange(8 * DAY), range(start, stop)), 0.4))
        for stop in (8 * DAY, start + 4)
    )
    assert rows(detect(shifted).alerts, "severity", "ended") == [("info", "new normal")]
    assert rows(detect(bump).alerts, "severity", "ended") == [("info", "recovered")]


def test_an_open_alert_does_not_hide_another_incident():
    found = detect(vm(latency_ms=(200, 3, (800, None, 320)), cpu=(30, 1, (1500, 1512, 100))))
    assert rows(found.alerts, "start", "metric", "severity", "open") == [
        (1500, "cpu", "critical", False),
        (800, "latency_ms", "warning", True),
    ]


def test_harm_outranks_strangeness_and_an_improvement_is_info():
    def fleet_vm(name, cpu=(50, 2), reads=(5000, 2), latency=(200, 2)):
        return vm(name, cpu=cpu, disk_read_kb_s=reads, latency_ms=latency)

    found = detect(
        fleet_vm("idle", reads=(0, 2, (800, 804, 1000))),
        fleet_vm("fixed", latency=(200, 2, (1000, None, 100))),
        fleet_vm("db", cpu=(50, 2, (1200, 1236, 100))),
    )
    assert rows(found.groups, "origin", "severity") == [
        ("db", "critical"),
        ("idle", "info"),
        ("fixed", "info"),
    ]
    assert found.alerts["score"].idxmax() == 1


def test_one_event_is_one_group_whose_origin_came_first():
    def service(name, lag, slow):
        return vm(
            name, latency_ms=(100, 2, (1000 + lag, 1012, slow)), mem=(50, 0.2, (1500, None, 58))
        )

    found = detect(service("front", 2, 2000), service("api", 1, 600), service("db", 0, 250))
    assert rows(found.groups, "start", "vms", "severity", "metric") == [
        (1000, 3, "critical", "latency_ms"),
        (1500, 3, "info", "mem"),
    ]
    assert found.groups[0]["origin"] == "db"
    assert found.alerts["group"].tolist() == [g for g in found.groups["group"] for _ in range(3)]


@pytest.mark.parametrize("free", [False, True])
def test_a_filling_disk_warns_days_ahead_and_stays_open_until_it_is_cleared(free):
    used = np.minimum(100, 60 + 3 * np.arange(18 * DAY) / DAY)  # Full on day 13.3.
    used[16 * DAY :] = 50
    metric = "disk_free_pct" if free else "disk_used_pct"
    frame = vm(days=18, **{metric: (100 - used if free else used, 0.3)})
    model = Forgetful().fit(frame[: 2 * DAY])
    early = model.alerts(frame[2 * DAY : 9 * DAY], frame[: 2 * DAY])
    assert rows(early, "severity", "open", "metric") == [("warning", True, metric)]
    assert early[0]["days_left"] == pytest.approx(13.3 - 9, abs=0.4)
    ((start, end, severity, ended),) = rows(
        detect(frame).alerts, "start", "end", "severity", "ended"
    )
    assert (start / DAY, end / DAY) == pytest.approx((6.3, 16), abs=0.5)
    assert (severity, ended) == ("critical", "recovered")


@pytest.mark.parametrize(
    "used",
    [
        lambda day: 50 + 35 * (day % 1),
        lambda day: 50 + 0.2 * day + 30 * (day > 4),
        lambda day: 60 + 0.3 * day,
    ],
    ids=["daily purge", "one step", "slow"],
)
def test_a_disk_that_will_not_fill_has_no_days_left(used):
    found = detect(vm(days=12, disk_used_pct=(used(np.arange(12 * DAY) / DAY), 0.3)))
    assert found.alerts["days_left"].isna().all()


def test_a_short_lived_vm_may_leave_but_an_old_one_may_not():
    steady, old, brief = (vm(name, cpu=(30, 1)) for name in ("steady", "old", "brief"))
    found = detect(steady, old[:1800], brief[1000:1036])
    assert rows(found.alerts, "entity", "kind", "severity") == [
        ("old", "no_data", "warning"),
        ("brief", "no_data", "info"),
    ]


def test_maintenance_neither_alerts_nor_teaches():
    sundays = [(6 * DAY + 12, 6 * DAY + 36, 100), (13 * DAY + 12, 13 * DAY + 36, 100)]
    busy = vm("db-1", 14, cpu=(30, 1, (100, 400, 100), *sundays))
    down = vm("db-2", 14, cpu=(30, 1)).drop(index=range(6 * DAY + 12, 6 * DAY + 60))
    weekly = {"every": "sunday", "at": "02:00", "lasting": "2h", "timezone": "Europe/Berlin"}
    once = {"start": START + 100 * STEP, "end": START + 400 * STEP}
    windows = [weekly | {"vms": "db-*"}, once]
    found = detect(busy, down, busy.assign(entity="web"), maintenance=windows)
    assert sorted(rows(found.alerts, "entity", "start")) == [
        ("db-2", 6 * DAY + 36),
        ("web", 6 * DAY + 12),
        ("web", 13 * DAY + 12),
    ]
    assert found.model.inputs.usual_levels.peak.max() < 35


@pytest.mark.parametrize(
    ("window", "problem"),
    [
        ({"start": "2025-01-02"}, "give `start` and `end`"),
        ({"start": "2025-01-02", "end": "2025-01-01"}, "later than"),
        ({"every": "day", "at": 1350, "lasting": "1h"}, "in quotes"),
        ({"every": "sundy", "lasting": "1h"}, "sundy"),
        ({"every": "day", "lasting": "1h", "timezone": "Berlin"}, "timezone"),
    ],
)
def test_a_bad_window_is_named(window, problem):
    with pytest.raises(ConfigError, match=problem):
        Maintenance(**window)


def test_a_config_and_set_reach_the_rule_even_of_a_saved_model(cli, tmp_path):
    vm(cpu=(30, 1, (1000, 1100, 100))).to_csv("x.csv", index=False)
    (tmp_path / "c.yaml").write_text("rule:\n  meanings:\n    cpu: {worse: low}\n")
    cv.create("robust-z").fit(vm(cpu=(30, 1))[:500]).save("m")
    for number, (options, severity) in enumerate(
        {
            "": "critical",
            "--config c.yaml": "info",
            "--set rule.meanings.cpu.high=400": "info",
        }.items()
    ):
        done = cli("detect", "x.csv", "--model", "m", "--out", number, *options.split())
        assert "The model learnt from 500 of these rows" in done.out
        assert pd.read_csv(f"{number}/groups.csv")["severity"][0] == severity


@settings(max_examples=5)
@given(seed=st.integers(0, 1000), chunks=st.integers(2, 9))
def test_a_stream_that_is_saved_and_loaded_gives_the_batch_alerts(seed, chunks, tmp_path_factory):
    rng = np.random.default_rng(seed)
    start = rng.integers(600, 1200)
    filling = np.minimum(100, 70 + 6 * np.arange(6 * DAY) / DAY)
    fleet = pd.concat(
        vm(
            name,
            6,
            seed,
            cpu=(30, 1, (start + lag, start + 300, 100)),
            disk_used_pct=(filling, 0.1),
        )
        for lag, name in enumerate("ab")
    ).sort_values("time", kind="stable")
    train, test = fleet[: 2 * DAY], fleet[2 * DAY :]
    model, folder = cv.create("robust-z").fit(train), tmp_path_factory.mktemp("stream")
    window = {"every": "day", "at": "03:00", "lasting": "1h", "timezone": "Asia/Tokyo"}
    rule = AlertRule(maintenance=[window], meanings={"cpu": {"least_change": 3}})
    stream, parts = AlertStream(model, rule), []
    stream.catch_up(train)
    for cut in np.split(
        np.arange(len(test)), 2 * np.sort(rng.integers(len(test) // 2, size=chunks))
    ):
        parts.append(stream.update(test.iloc[cut])[1].to_frame())
        stream.save(folder)
        stream = AlertStream.load(folder)
    streamed = pd.concat([part[~part["open"]] for part in parts[:-1]] + parts[-1:])
    batch = model.alerts(test, train, rule).to_frame()
    assert batch["days_left"].notna().sum() == 2
    order = ["start", "entity"]
    pd.testing.assert_frame_equal(streamed.sort_values(order, ignore_index=True), batch)


def test_a_filling_disk_whose_readings_pause_is_still_one_alert():
    frame = vm(cpu=(30, 1), disk_used_pct=(70 + 3 * np.arange(8 * DAY) / DAY, 0.1))
    frame.loc[5 * DAY - 2 : 5 * DAY + 200, "disk_used_pct"] = np.nan
    model = cv.create("random").fit(frame[: 2 * DAY])
    alerts = model.alerts(frame[5 * DAY :], frame[: 5 * DAY], AlertRule(min_rows=1))
    assert rows(alerts[alerts["days_left"].notna()], "start", "open") == [(5 * DAY + 201, True)]


def test_the_lull_after_a_burst_is_an_outage_only_for_a_vm_that_never_rests():
    burst = (1000, 1003, 2500), (1003, 1013, 0)
    steady, resting = vm("steady", qps=(400, 10, *burst)), vm("resting", qps=(400, 10, *burst))
    resting.loc[100:200, "qps"] = 0
    found = detect(vm("busy", qps=(1500, 10)), steady, resting)
    assert rows(found.alerts, "entity", "severity") == [("steady", "critical"), ("resting", "info")]
    assert found.alerts[0]["observed"] == 0
