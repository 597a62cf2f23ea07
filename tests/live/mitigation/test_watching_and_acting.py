"""From a stand-in Prometheus, through the watcher, to libvirt's test driver."""

import json

import pytest
from stand_ins import fleet, without

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError


@pytest.fixture
def hog(prometheus):
    prometheus.frame = fleet(hogs=[("a", 305, 315)])


def done(watch):
    """The distinct lines of the log, less the CPU quota that the test driver refuses."""
    log = watch.folder / "actions" / "actions.jsonl"
    lines = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    events = [(one["vm"], one["action"], one["outcome"]) for one in lines]
    return [event for event in dict.fromkeys(events) if event[2] != "failed"]


def restrictions(watch):
    return [event for event in done(watch) if event[1] != "check"]


def paused(domain):
    return domain.state()[0] == 3


def test_a_dry_run_says_what_it_would_do(watch, hog):
    watch.start(mitigation={}).poll(*range(305, 310), *range(317, 326))
    assert restrictions(watch) == [("a", "sandbox", "dry run"), ("a", "undo", "dry run")]
    assert not watch.problems


def test_an_incident_is_acted_on_and_undone_across_a_kill(watch, hog, guests, acting):
    watch.start(mitigation=acting).poll(*range(303, 310))
    assert [vm for vm in guests if paused(guests[vm])] == ["a"]
    assert watch.events == [("opened", "anomaly", "a")]
    assert "cpu-quota" in watch.problems["mitigation"]
    watch.start().poll(*range(310, 318))
    assert paused(guests["a"])
    watch.poll(*range(318, 330))
    assert not paused(guests["a"]) and not watch.problems
    assert restrictions(watch)[-2:] == [("a", "quarantine", "done"), ("a", "undo", "done")]


def test_history_is_reported_but_never_acted_on(watch, hog, guests, acting):
    watch.start(mitigation=acting).poll(303, 330, 331)
    assert ("resolved", "anomaly", "a") in watch.events
    watch.start(state="another").poll(330)
    watch.start(state="replay", delay="1h").poll(*range(363, 372))
    assert watch.events[-1] == ("opened", "anomaly", "a")
    assert "too old" in watch.problems["mitigation"]
    assert not done(watch) and not paused(guests["a"])


def test_no_vm_is_acted_on_without_an_incident(watch, hog):
    watch.start(mitigation={}, rule={"min_rows": 50}).poll(*range(303, 312))
    assert watch.steps[-1].scores.flagged.any()
    assert not watch.events and not done(watch)


@pytest.mark.parametrize(("metric", "change"), [("cpu", -19), ("disk_used_percent", 78)])
def test_an_improvement_or_a_filling_disk_is_not_acted_on(watch, prometheus, metric, change):
    prometheus.frame = fleet(hogs=[("a", 305, 400)], by=change).rename(columns={"cpu": metric})
    model = cv.FleetDetector().fit(fleet(200).rename(columns={"cpu": metric}))
    model.save(watch.folder / "model")
    watch.settings["prometheus"]["queries"][metric] = metric
    watch.start(model="model", mitigation={}).poll(*range(303, 312), 350, 351)
    assert (watch.events, done(watch)) == ([("opened", "anomaly", "a")], [])


def test_a_silent_vm_stays_restricted_until_one_command(watch, prometheus, guests, acting, cli):
    prometheus.frame = without(fleet(hogs=[("a", 305, 315)]), 310, 500, "a")
    watch.start(mitigation=acting, forget_after="10m").poll(*range(305, 310), 329)
    assert paused(guests["a"])
    watch.start(mitigation={}).poll(330)
    assert "'a': still restricted" in watch.problems["mitigation"]
    assert "pause from False to True" in cli("mitigation", "status", "watch.yaml").out

    assert "no journal.json" in cli("mitigation", "undo", ".").err
    assert "'b' is not restricted" in cli("mitigation", "undo", "actions", "b").err
    assert cli("mitigation", "undo", "watch.yaml").code == 0
    assert not paused(guests["a"]) and not watch.poll(331).problems
    assert cli("mitigation", "undo", "actions").out == "No VM is restricted.\n"


def test_a_damaged_journal_stops_the_actions_but_not_the_alerts(watch, hog, guests, acting):
    watch.start(mitigation=acting).poll(303)
    (watch.folder / "actions" / "journal.json").write_text("{")
    watch.poll(*range(304, 310))
    assert "damaged" in watch.problems["mitigation"]
    assert watch.events and not paused(guests["a"])


def test_a_wrong_hypervisor_or_domain_shows_before_any_incident(watch, hog, guests, acting):
    watch.start(mitigation=acting | {"uri": f"test://{watch.folder}/absent.xml"}).poll(300)
    assert "cannot reach the hypervisor" in watch.problems["mitigation"]
    watch.start(mitigation=acting | {"allow": {"a": "dom-e"}}).poll(301)
    assert watch.problems["mitigation"] == "no domain is named dom-e"
    guests["a"].destroy(), guests["a"].rename("dom-e")
    assert not watch.poll(302).problems


def test_bad_settings_are_named(watch):
    with pytest.raises(ConfigError, match=r"watch.yaml: mitigation: `act` needs"):
        watch.start(mitigation={"act": True})
    with pytest.raises(ConfigError, match=r"mitigation.controller: .* did you mean 'hold'"):
        watch.start(mitigation={"controller": {"hld": 1}})
