import json
import os
from contextlib import closing
from itertools import count

import pytest
from stand_ins import StandInAlertmanager, fleet, stamp
from watching import Killed, killing_at

from cloudvigil.live.outputs import alertmanager as delivery

DOWN = 503, ""


@pytest.fixture
def alerting(watch, prometheus, alertmanager):
    prometheus.frame = fleet(hogs=[("a", 298, 305), ("b", 310, 315)])
    return watch.start(alertmanagers=[alertmanager.url], alert_labels={"team": "ops"})


def of(vm, alertmanager):
    return [alert for alert in alertmanager.alerts if alert["labels"].get("instance") == vm]


def test_an_alert_is_repeated_under_the_same_labels_and_then_ended(alerting, alertmanager):
    alerting.poll(298, 298, 304).start().poll(330, 331)
    first, *_, last = alerts = of("a", alertmanager)
    labels = {"alertname": "CloudvigilAnomaly", "instance": "a", "metric": "cpu", "team": "ops"}
    labels |= {
        "incident": alerting.lines[0]["id"],
        "severity": "info",
        "group": "g-20231115-031200",
    }
    assert all(one["labels"] == labels for one in alerts)
    assert "endsAt" not in first
    assert [one["endsAt"] for one in alerts if "endsAt" in one] == [stamp(304)] * 2
    assert float(last["annotations"]["score"]) > float(first["annotations"]["score"]) > 1


def firing(alertmanager):
    """The severities of the alerts whose latest word was that they fire."""
    latest = {json.dumps(one["labels"], sort_keys=True): one for one in alertmanager.alerts}
    return [one["labels"]["severity"] for one in latest.values() if "endsAt" not in one]


def test_a_rising_severity_ends_one_alert_and_begins_another(alerting, prometheus, alertmanager):
    prometheus.frame = fleet(hogs=[("a", 298, 350)], by=79)
    seen = []
    for step in (300, 320, 340, 400):
        alerting.poll(step)
        seen.append(firing(alertmanager))
    assert seen == [["info"], ["warning"], ["critical"], []]
    lines = alerting.lines
    assert [(line["event"], line["severity"], line.get("ended")) for line in lines] == [
        ("opened", "info", None),
        ("escalated", "warning", None),
        ("escalated", "critical", None),
        ("resolved", "critical", "recovered"),
    ]
    assert len({(line["id"], line["group"], line["labels"]["instance"]) for line in lines}) == 1
    ends = {
        one["labels"]["severity"]: one["annotations"].get("ended") for one in alertmanager.alerts
    }
    assert ends == {"info": "escalated", "warning": "escalated", "critical": "recovered"}


def test_a_kill_at_any_write_of_an_escalation_leaves_one_alert(
    alerting, prometheus, alertmanager, monkeypatch, tmp_path
):
    prometheus.frame = fleet(hogs=[("a", 298, 350)], by=79)
    for fatal in count():
        alerting.folder, alertmanager.alerts = tmp_path / str(fatal), []
        alerting.folder.mkdir()
        monkeypatch.setattr(os, "fsync", lambda _: None)
        alerting.start(backfill="30m").poll(300)
        monkeypatch.setattr(os, "fsync", killing_at(fatal))
        try:
            alerting.poll(320)
            break
        except Killed:
            alerting.start().poll(321)
        assert firing(alertmanager) == ["warning"]
        assert [line["event"] for line in alerting.lines] == ["opened", "escalated"]
    assert fatal >= 7


def test_a_severity_of_ones_own_stands_and_is_never_ended_early(alerting, prometheus, alertmanager):
    prometheus.frame = fleet(hogs=[("a", 298, 350)], by=79)
    alerting.start(alert_labels={"severity": "page"}).poll(300, 320, 340)
    assert not any("endsAt" in one for one in alertmanager.alerts)
    assert firing(alertmanager) == ["page"]
    assert alertmanager.alerts[-1]["annotations"]["severity"] == "critical"


def test_an_end_is_repeated_to_every_member_for_five_minutes(alerting, alertmanager):
    def ends_heard_at(step):
        other.alerts, alertmanager.alerts = [], []
        alerting.poll(step)
        return [{one["endsAt"] for one in of("a", member)} for member in (other, alertmanager)]

    end = {stamp(304)}
    with closing(StandInAlertmanager()) as other:
        alerting.start(alertmanagers=[other.url, alertmanager.url]).poll(300)
        other.failure = DOWN
        assert ends_heard_at(330) == [set(), end]
        other.failure = None
        alerting.start()
        assert ends_heard_at(331) == ends_heard_at(334.9) == [end, end]
        assert ends_heard_at(335.2) == [set(), set()]
    assert alerting.watcher.ledger.resolved == []


def test_an_alert_that_fired_just_before_a_kill_is_ended(alerting, alertmanager):
    alerting.start(checkpoint_every=0).poll(297, 300).start().poll(330)
    assert of("a", alertmanager)[-1]["endsAt"] == stamp(304)


@pytest.mark.parametrize(
    ("label", "sent"), [("id", "id"), ("host.name", "host_name"), ("metric", "exported_metric")]
)
def test_the_vm_keeps_a_label_that_alertmanager_takes(
    alerting, prometheus, alertmanager, label, sent
):
    prometheus.frame = prometheus.frame.rename(columns={"entity": label})
    alerting.start(prometheus=alerting.settings["prometheus"] | {"vm_label": label}).poll(300)
    (alert,) = alertmanager.alerts
    assert (alert["labels"][sent], alert["labels"]["metric"]) == ("a", "cpu")


def test_what_passed_while_it_was_down_still_fires_once(alerting, alertmanager):
    alerting.poll(300)
    alertmanager.failure = DOWN
    alerting.poll(312, 340)
    assert "answered 503" in alerting.problems["alertmanager"]
    alertmanager.failure = None
    alerting.start().poll(341, 342)
    assert "endsAt" in of("a", alertmanager)[-1]
    (missed,) = of("b", alertmanager)
    assert ("endsAt" in missed, missed["annotations"]["end"]) == (False, stamp(314))


def test_a_refused_alert_holds_up_no_other(alerting, alertmanager):
    alertmanager.invalid = "a"
    alerting.poll(290, 340)
    assert "invalid label set" in alerting.problems["alertmanager"]
    assert [one.entity for one in alerting.watcher.ledger.unsent] == ["a"]


def test_every_member_of_a_cluster_is_told_and_one_is_enough(alerting, alertmanager):
    with closing(StandInAlertmanager()) as other:
        alerting.start(alertmanagers=[other.url, alertmanager.url]).poll(300)
        assert other.alerts == alertmanager.alerts != []
        other.failure = DOWN
        alerting.poll(340)
    assert ("alertmanager" in alerting.problems, alerting.watcher.ledger.unsent) == (True, [])


def test_the_queue_is_bounded_and_says_what_it_dropped(alerting, alertmanager, monkeypatch):
    monkeypatch.setattr(delivery, "MOST_UNSENT", 1)
    alertmanager.failure = DOWN
    numbers = alerting.poll(300, 340).watcher.health.status.numbers
    assert (numbers["unsent_incidents"], numbers["dropped_incidents_total"]) == (1, 1)
    assert len(alerting.lines) == 4


def test_an_unreachable_prometheus_alerts(alerting, prometheus, alertmanager):
    prometheus.close()
    alerting.poll(290)
    (alert,) = alertmanager.alerts
    assert alert["labels"]["alertname"] == "CloudvigilNoAnswer"
    assert alert["labels"]["severity"] == "critical"
    assert "cannot reach Prometheus" in alert["annotations"]["summary"]
