"""What the watcher finds: the batch results, as VMs and their data come and go."""

import numpy as np
import pandas as pd
import pytest
from stand_ins import at, fleet, stamp, without
from watching import page

import cloudvigil as cv

ANOMALY_OF_A = [("opened", "anomaly", "a"), ("resolved", "anomaly", "a")]
FLEET_SILENCE = [("opened", "no_data", None), ("resolved", "no_data", None)]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("fleet-detector", {}),
        ("domain-som", {"window": 4}),
        ("mlp-classifier", {"window": 4, "epochs": 30}),
    ],
)
def test_scores_and_incidents_are_those_of_batch_scoring(watch, prometheus, name, settings):
    training = fleet(200, hogs=[("a", 50, 80)] if "classifier" in name else [])
    model = cv.create(name, **settings).fit(training, training["cpu"].to_numpy() > 50)
    model.save(watch.folder / "model")
    frame = fleet(vms="abcd", hogs=[("a", 305, 315), ("b", 350, 360)])
    frame.loc[frame["time"] == at(303), "memory"] = np.nan
    prometheus.frame = frame = without(without(frame, 320, 330, "c"), 0, 310, "d")

    watch.start(model="model", checkpoint_every=0).poll(301, 302, 303, 308, 309, 325)
    watch.start(checkpoint_every="1h").poll(326, 352).start().poll(353, 420)

    rows = frame[frame["time"].between(at(201), at(420))]
    scores, alerts = model.score(rows), model.alerts(rows)
    expected = scores.to_frame().query("time >= @stamp(301)")
    live = pd.concat(step.scores.to_frame() for step in watch.steps).sort_values(["entity", "time"])
    pd.testing.assert_frame_equal(
        live.reset_index(drop=True), expected.reset_index(drop=True), rtol=1e-5
    )
    ended = pd.DataFrame(watch.lines).query("event == 'resolved'")
    found = {
        (r.entity, r.kind, pd.Timestamp(r.start), pd.Timestamp(r.end)) for r in ended.itertuples()
    }
    batch = alerts.to_frame().query("not open and end >= @stamp(289)")
    assert found == set(
        batch[["entity", "kind", "start", "end"]].itertuples(index=False, name=None)
    )
    assert {("a", "anomaly"), ("b", "anomaly"), ("c", "no_data")} <= {one[:2] for one in found}


def test_backfill_reports_only_what_still_lasts_and_from_its_true_start(watch, prometheus):
    prometheus.frame = fleet(hogs=[("b", 230, 240), ("a", 295, 305)])
    (line,) = watch.start().poll(300).lines
    assert (line["entity"], line["start"], line["metric"]) == ("a", stamp(295), "cpu")
    assert line["summary"].startswith("a: cpu is 8")


def test_a_step_is_read_only_after_the_delay(watch):
    assert watch.start(delay="90s").poll(300).steps[-1].rows.ticks.max() == at(298) * 10**9


def test_a_new_vm_is_scored_at_once_against_its_peers(watch, prometheus):
    prometheus.frame = without(fleet(vms="abcd"), 0, 305, "d")
    url = watch.start(listen="127.0.0.1:0").poll(300, 306).watcher.health.url
    shown = page(url)
    assert shown["score d"] < 1
    assert shown["score a"] == watch.steps[-1].latest["a"] < shown["threshold"]
    assert (shown["healthy"], shown["last_step_timestamp_seconds"]) == (1, at(306))
    watch.poll(330)
    assert page(url)["score d"] < 1


def test_a_vm_that_leaves_is_reported_and_then_forgotten(watch, prometheus):
    prometheus.frame = without(fleet(), 305, 500, "a")
    watch.start(forget_after="20m").poll(300, 310)
    assert watch.events == [("opened", "no_data", "a")]
    watch.poll(330, 331)
    assert (watch.lines[-1]["ended"], watch.lines[-1]["reason"]) == ("left", "the VM has left")
    assert list(watch.watcher.scorer.stream.scoring.state.slots) == ["b", "c"]


def test_state_stays_bounded_while_vms_are_replaced(watch, prometheus):
    frame = fleet()
    prometheus.frame = frame.assign(entity=frame["entity"] + (frame["time"] // 600).astype(str))
    watch.start(forget_after="10m", checkpoint_every=0)
    sizes = []
    for step in range(300, 500, 20):
        watch.poll(step)
        sizes.append(sum(f.stat().st_size for f in (watch.folder / "state").glob("*/*")))
    assert max(sizes) < 1.01 * sizes[1]


def test_an_empty_answer_is_one_incident_and_never_a_healthy_fleet(watch, prometheus):
    prometheus.frame = without(without(fleet(), 305, 340), 340, 342, "b")
    url = watch.start(listen="127.0.0.1:0", forget_after="20m").poll(304, 305).watcher.health.url
    shown = page(url)
    assert (shown["healthy"], shown["problem data"], "score a" in shown) == (0, 1, False)
    watch.poll(310, 339, 340, 341, 342, 360)
    assert watch.events == FLEET_SILENCE
    assert (watch.lines[1]["start"], watch.lines[1]["end"]) == (stamp(305), stamp(339))
    assert page(url)["healthy"] == 1


@pytest.mark.parametrize("polls", [range(304, 370, 3), [304, 370]], ids=["live", "catching up"])
def test_an_anomaly_that_outlasts_an_outage_stays_one_incident(watch, prometheus, polls):
    hogs = [("a", 300, 345), ("b", 300, 310), ("c", 300, 305), ("c", 355, 356)]
    prometheus.frame = without(fleet(hogs=hogs), 305, 340)
    lines = watch.start().poll(*polls, 400).lines
    ends = [(line["entity"], line["end"]) for line in lines if line["event"] == "resolved"]
    assert sorted(one for one in ends if one[0]) == [
        ("a", stamp(344)),
        ("b", stamp(304)),
        ("c", stamp(304)),
        ("c", stamp(355)),
    ]


def test_a_vm_that_dies_during_an_outage_is_still_reported(watch, prometheus):
    prometheus.frame = without(without(fleet(), 305, 340), 340, 500, "b")
    watch.start().poll(304, *range(339, 350))
    assert watch.events == [*FLEET_SILENCE, ("opened", "no_data", "b")]


@pytest.mark.parametrize(
    ("vms", "back", "start"),
    [("*", 340, None), ("[abc]", 340, None), ("*", 360, 340), ("a", 340, 305)],
)
def test_the_fleet_may_be_silent_in_its_maintenance_window(watch, prometheus, vms, back, start):
    prometheus.frame = without(fleet(), 305, back)
    watch.start(rule={"maintenance": [{"start": stamp(305), "end": stamp(340), "vms": vms}]})
    assert bool(watch.poll(304, 310, 320, 339).problems) == (vms == "a")
    watch.poll(340, 345, 361, 400)
    expected = [(None, stamp(start), "critical")] * 2 if start else []
    assert [(line["entity"], line["start"], line["severity"]) for line in watch.lines] == expected


def test_the_page_has_the_bands_of_the_chosen_vms(watch, prometheus):
    prometheus.frame = fleet(hogs=[("a", 298, 500)], by=79)
    url = watch.start(listen="127.0.0.1:0").poll(290).watcher.health.url
    assert not [name for name in page(url) if name.startswith(("reading", "expected"))]
    url = watch.start(expected_bands=["[ab]"]).poll(295, 490).watcher.health.url
    shown = page(url)
    assert sum(name.startswith("reading") for name in shown) == 4
    assert shown["reading cpu a"] == pytest.approx(99, abs=1)
    for series, level in {"cpu a": 20, "cpu b": 20, "memory b": 50}.items():
        edges = shown[f"expected_low {series}"], shown[f"expected_high {series}"]
        assert edges == pytest.approx((level - 2, level + 2), abs=1.5)
    assert shown["open_by_severity critical"] == 1


def test_a_query_that_never_matches_is_named(watch, prometheus):
    prometheus.frame = fleet(hogs=[("a", 298, 305)]).drop(columns="memory")
    watch.start().poll(300)
    assert watch.problems == {"data": "no VM has memory"}
    assert [line["summary"][:21] for line in watch.lines[:1]] == ["No memory from any VM"]
    assert watch.events[1:] == ANOMALY_OF_A[:1]


def test_a_metric_that_the_whole_fleet_loses_is_one_incident(watch, prometheus):
    prometheus.frame.loc[prometheus.frame["time"].between(at(305), at(320)), "memory"] = np.nan
    assert watch.start().poll(304, 315, 325, 340).events == FLEET_SILENCE


def test_an_unreachable_prometheus_is_an_incident_and_resolves_no_other(watch, prometheus):
    prometheus.frame = fleet(hogs=[("a", 298, 305), ("b", 310, 315)])
    watch.start().poll(300)
    prometheus.failure = 502, "<html><h1>Bad Gateway</h1></html>"
    watch.poll(301, 330)
    assert watch.events == [("opened", "anomaly", "a"), ("opened", "no_answer", None)]
    assert watch.problems["prometheus"].endswith("answered 502: Bad Gateway")
    assert not watch.watcher.health.status.scores
    prometheus.failure = None
    watch.poll(340)
    assert [vm for event, _, vm in watch.events if event == "resolved"] == ["a", "b", None]
    assert not watch.problems


def test_samples_that_are_late_for_the_whole_fleet_are_scored_when_they_come(watch, prometheus):
    whole = fleet(hogs=[("a", 303, 306)])
    prometheus.frame = without(whole, 302, 500)
    watch.start().poll(301, 308)
    prometheus.frame = whole
    watch.poll(309, 330)
    assert watch.events == FLEET_SILENCE + ANOMALY_OF_A
    assert sum(len(step.rows) for step in watch.steps) == 3 * 30


def test_partial_data_are_scored_but_not_called_healthy(watch, prometheus):
    prometheus.annotations = {"warnings": ["store eu-1 is down"]}
    watch.start().poll(300)
    assert watch.problems == {"data": "Prometheus warned: store eu-1 is down"}
    assert len(watch.steps[-1].latest) == 3


def test_a_vm_sampled_too_seldom_is_named_and_the_others_go_on(watch, prometheus):
    frame = fleet(hogs=[("a", 298, 305)])
    prometheus.frame = frame[(frame["entity"] != "c") | (frame["time"] % 120 == 0)]
    watch.start().poll(*range(300, 318, 2))
    assert watch.problems["data"].startswith("'c': sampled less often")
    assert watch.events == [("opened", "anomaly", "a"), ("opened", "no_data", "c")]


def test_a_long_outage_is_caught_up_on_within_its_limit(watch, prometheus):
    prometheus.frame = fleet(hogs=[("b", 320, 325), ("a", 450, 455)])
    watch.start(catch_up="1h").poll(300, 490)
    assert watch.events == FLEET_SILENCE + ANOMALY_OF_A
    assert (watch.lines[1]["start"], watch.lines[1]["end"]) == (stamp(301), stamp(429))


def test_a_clock_that_jumps_ahead_and_back_costs_no_step(watch, prometheus):
    prometheus.frame = fleet(330, hogs=[("a", 303, 306)])
    watch.start(catch_up="1d").poll(300, 10_000_000)
    assert "match nothing" in watch.problems["data"]
    assert watch.poll(301, 329).events == FLEET_SILENCE + ANOMALY_OF_A


def test_a_clock_that_is_set_back_is_reported_and_repeats_nothing(watch, prometheus):
    prometheus.frame = fleet(hogs=[("a", 303, 306)])
    watch.start().poll(300, 330, 302)
    assert f"wait until {stamp(330)}" in watch.problems["prometheus"]
    watch.poll(331)
    assert watch.events[:2] == ANOMALY_OF_A
    assert [kind for _, kind, _ in watch.events[2:]] == ["no_answer"] * 2


def test_the_rule_changes_only_what_the_config_names(watch):
    rule = watch.start(rule={"quiet_rows": 2}).watcher.scorer.stream.rule
    assert (rule.quiet_rows, rule.min_rows) == (2, 1)
