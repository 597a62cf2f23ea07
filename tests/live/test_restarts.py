"""Each incident is written once, whatever happens to the watcher, its folder or its disk."""

import errno
import os
import shutil
import socket
import sys
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stand_ins import at, fleet, stamp, without
from watching import Killed, killing_at

import cloudvigil as cv
from cloudvigil.core.errors import InputError
from cloudvigil.live.incidents import append_once

HOGS = [("a", 298, 305), ("b", 310, 315)]
BLIND, DEAF_TO_NOISE = {"min_rows": 1000}, {"min_rows": 5, "quiet_rows": 1}
EVENTS = sorted((event, "anomaly", vm) for event in ("opened", "resolved") for vm in "ab")


def test_a_kill_at_any_write_loses_and_doubles_nothing(watch, prometheus, monkeypatch, tmp_path):
    prometheus.frame = fleet(hogs=HOGS)
    for fatal in count():
        monkeypatch.setattr(os, "fsync", lambda _: None)
        watch.folder = tmp_path / str(fatal)
        watch.folder.mkdir()
        watch.start(backfill="10m", checkpoint_every=0).poll(300)
        monkeypatch.setattr(os, "fsync", killing_at(fatal))
        try:
            watch.poll(320)
            break
        except Killed:
            assert sorted(watch.start().poll(340).events) == EVENTS
    assert fatal == 9  # two files for each of three ledgers and a checkpoint, and the incidents


@given(st.lists(st.integers(), min_size=1, unique=True), st.integers(0, 200), st.booleans())
def test_a_write_that_was_cut_anywhere_is_finished(tmp_path_factory, numbers, cut, first):
    lines, file = [f'{{"id": {n}}}\n' for n in numbers], tmp_path_factory.mktemp("cut") / "file"
    before = "" if first else '{"id": "earlier"}\n' * 3
    file.write_text(before + "".join(lines)[:cut])
    append_once(file, lines)
    assert file.read_text() == before + "".join(lines)


def test_a_stranger_s_half_line_is_kept_apart(tmp_path):
    (tmp_path / "file").write_text("note to sel")
    append_once(tmp_path / "file", ["{}\n"])
    assert (tmp_path / "file").read_text() == "note to sel\n{}\n"


def test_a_rotated_incident_file_gets_only_what_follows(watch, prometheus):
    prometheus.frame = fleet(hogs=HOGS[:1])
    watch.start().poll(300)
    (watch.folder / "incidents.jsonl").rename(watch.folder / "incidents.1")
    assert watch.start().poll(340).events == [("resolved", "anomaly", "a")]


def test_on_a_full_disk_it_goes_on_alerting_and_writes_later(watch, prometheus, alertmanager):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    prometheus.frame = fleet(hogs=HOGS)
    watch.start(alertmanagers=[alertmanager.url], checkpoint_every=0).poll(290)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", full)
        watch.poll(300, 312, 340)
    assert "No space left" in watch.problems["disk"]
    assert {alert["labels"]["instance"] for alert in alertmanager.alerts} == {"a", "b"}
    assert (sorted(watch.poll(341).events), watch.problems) == (EVENTS, {})


def test_a_new_model_starts_afresh_and_takes_over_the_open_incident(watch, prometheus):
    prometheus.frame = fleet(hogs=HOGS)
    watch.start(checkpoint_every=0).poll(300)
    cv.FleetDetector(window=2, warm_up=20).fit(fleet(150)).save(watch.folder / "new")
    watch.start(model="new").poll(302, 340)
    assert sorted(watch.events) == EVENTS
    assert len({line["id"] for line in watch.lines}) == 2
    assert (watch.folder / "state" / "checkpoint.previous").is_dir()


@pytest.mark.parametrize(
    "changes", [{}, {"model": "new", "rule": DEAF_TO_NOISE}, {"model": "new", "rule": BLIND}]
)
def test_a_harmful_incident_outlasts_the_models_memory(watch, prometheus, changes):
    prometheus.frame = without(fleet(hogs=[("a", 298, 450)], by=79), 380, 420, "a")
    watch.start(checkpoint_every=0, backfill=0).poll(300, 310)
    watch.kill()
    shutil.rmtree(watch.folder / "state" / "checkpoint")
    cv.create("robust-z").fit(fleet(200)).save(watch.folder / "new")
    watch.settings |= changes
    watch.start().poll(320, 340).start().poll(400, 449)
    assert ("resolved", "anomaly", "a") not in watch.events
    lines = [line for line in watch.poll(499).lines if line["summary"].startswith("a: ")]
    assert [line["severity"] for line in lines] == ["info", "warning", "critical", "critical"]
    assert (lines[-1]["ended"], lines[-1]["end"] >= stamp(449)) == ("recovered", True)


def test_a_model_fitted_on_the_harmful_state_ends_it_as_the_new_normal(watch, prometheus):
    prometheus.frame = fleet(hogs=[("a", 298, 500)], by=79)
    watch.start(checkpoint_every=0).poll(300, 400)
    cv.create("robust-z").fit(fleet(400, hogs=[("a", 298, 500)], by=90)).save(watch.folder / "new")
    last = watch.start(model="new", rule=BLIND).poll(420).lines[-1]
    assert (last["event"], last["ended"]) == ("resolved", "new normal")


def test_an_incident_that_was_taken_over_ends_when_its_vm_leaves(watch, prometheus):
    prometheus.frame = without(fleet(hogs=[("a", 298, 500)], by=79), 330, 500, "a")
    watch.start(checkpoint_every=0, forget_after="30m").poll(300, 329)
    cv.create("robust-z").fit(fleet(200)).save(watch.folder / "new")
    watch.start(model="new", rule=BLIND).poll(340, 370, 371)
    assert not watch.watcher.ledger.open
    assert [line["ended"] for line in watch.lines if "ended" in line] == ["left"] * 2


def test_a_backfill_is_saved_at_once(watch):
    assert watch.start(checkpoint_every="1d").poll(300).start().watcher.scorer.started


@pytest.mark.parametrize(("query", "kept"), [("cpu", True), ("cpu * 1", False)])
def test_the_checkpoint_outlives_all_changes_but_those_to_the_data(watch, query, kept):
    watch.start(checkpoint_every=0).poll(300)
    watch.settings["prometheus"]["queries"]["cpu"] = query
    assert watch.start(rule={"min_rows": 3}, delay="1m").watcher.scorer.started == kept


def test_a_state_folder_of_format_1_goes_on_where_it_stopped(watch, prometheus, alertmanager):
    """It was saved at step 325: `a` ended while Alertmanager was down, and `b` is open."""
    stored = Path(__file__).parents[1] / "stored" / "format-1" / "watch"
    shutil.copytree(stored, watch.folder, dirs_exist_ok=True)
    prometheus.frame = fleet(hogs=HOGS)
    assert watch.start(model="model", alertmanagers=[alertmanager.url]).watcher.scorer.started
    assert sorted(watch.poll(340).events) == EVENTS
    assert [alert["labels"]["instance"] for alert in alertmanager.alerts] == ["a", "b"]


def test_a_damaged_checkpoint_is_named_and_can_be_removed(watch):
    watch.start(checkpoint_every=0).poll(300)
    next((watch.folder / "state" / "checkpoint").glob("arrays-*")).write_bytes(b"cut")
    with pytest.raises(InputError, match=r"damaged.*Removing .*checkpoint loses no incident"):
        watch.start()


def test_a_second_watcher_on_one_folder_is_refused(watch, cli):
    refused = cli("watch", watch.start().config(), "--once")
    assert (refused.code, "another watcher is using" in refused.err) == (2, True)


def test_a_port_in_use_is_named(watch, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        refused = cli("watch", watch.config(listen=address), "--once")
    assert (refused.code, f"cannot listen on {address}" in refused.err) == (2, True)


def test_once_says_by_its_exit_code_whether_the_fleet_was_seen(watch, prometheus, cli):
    assert cli("watch", watch.config(), "--once").code == 0
    prometheus.now = at(505)
    failed = cli("watch", watch.config(), "--once")
    assert (failed.code, "the queries match nothing" in failed.err) == (1, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backfil": "1h"}, "did you mean 'backfill'?"),
        ({"delay": "soon"}, "delay: 'soon' is no duration"),
        ({"listen": "9757"}, "listen"),
        ({"model": "nowhere"}, "holds no saved model"),
        ({"prometheus": "http://127.0.0.1:1"}, "no query gives cpu, memory"),
    ],
)
def test_a_bad_config_is_named_before_anything_is_written(watch, cli, changes, message):
    refused = cli("watch", watch.config(**changes), "--once")
    assert (refused.code, message in refused.err) == (2, True)
    assert not (watch.folder / "state").exists()


@pytest.mark.parametrize(
    ("name", "dropped", "message"),
    [("last-value", [], "no anomaly scores"), ("robust-z", ["time"], "without dates")],
)
def test_a_model_that_cannot_be_watched_is_named(watch, cli, name, dropped, message):
    cv.create(name).fit(fleet(200).drop(columns=dropped)).save(watch.folder / "model")
    assert message in cli("watch", watch.config(model="model"), "--once").err


def test_a_missing_extra_gives_its_install_command(watch, cli, monkeypatch):
    for name in ("config", "endpoint"):
        monkeypatch.delitem(sys.modules, f"cloudvigil.live.{name}")
    monkeypatch.setitem(sys.modules, "httpx", None)
    assert "pip install 'cloudvigil[live]'" in cli("watch", watch.config(), "--once").err
