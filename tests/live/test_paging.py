"""What an operator would page on, through the watcher, with the default model and backfill."""

import shutil

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv

FIRST, STEP, DAY = 1_748_822_400, 300, 288
ROWS = np.arange(10 * DAY)
AT, LAST = 6 * DAY + 120, len(ROWS) - 1


def during(start, stop=LAST + 1):
    return (start <= ROWS) & (stop > ROWS)


def vm(name, **metrics):
    """Each metric is its level, which may change, and its noise."""
    rng = np.random.default_rng([*name.encode()])
    readings = {
        key: level + rng.normal(0, noise, len(ROWS)) for key, (level, noise) in metrics.items()
    }
    frame = pd.DataFrame(readings).clip(0, None)
    frame = frame.apply(lambda own: own.clip(0, 100) if own.name.endswith("percent") else own)
    return frame.assign(entity=name, time=FIRST + STEP * ROWS)


def stamp(row):
    return f"{pd.Timestamp(FIRST + STEP * row, unit='s').isoformat()}Z"


@pytest.fixture
def replay(watch, prometheus):
    """Fits on four days of the frames and starts a watcher. Gives a function that polls at rows."""

    def start(*frames):
        prometheus.frame = frame = pd.concat(frames)
        model = cv.FleetDetector().fit(frame[frame["time"] < FIRST + STEP * 4 * DAY])
        model.save(watch.folder / "model")
        watch.settings["prometheus"]["queries"] = {name: name for name in model.inputs.metrics}
        watch.start(model="model", backfill=None, checkpoint_every=0)
        return poll

    def poll(*rows):
        """The latest line of each incident."""
        for row in rows:
            prometheus.now = FIRST + STEP * row
            watch.watcher.poll()
        return list({line["id"]: line for line in watch.lines}.values())

    return start


def paged(lines, *fields):
    return sorted(tuple(map(line.get, fields)) for line in lines if line["severity"] != "info")


def test_harmful_states_stay_open_until_they_recover(replay, watch):
    broken = during(AT, AT + 2 * DAY)
    usual = {"cpu_percent": (30, 2), "requests": (500, 20), "error_percent": (0.2, 0.05)}
    poll = replay(
        vm("pinned", **usual | {"cpu_percent": (30 + 90 * broken, 2)}),
        vm("zero", **usual | {"requests": (500 - 900 * broken, 20)}),
        vm("errors", **usual | {"error_percent": (0.2 + 40 * broken, 0.05)}),
    )
    lines = poll(AT - 1, AT + 2, AT + 4, AT + DAY)
    assert paged(lines, "severity", "ended") == [("critical", None)] * 3
    watch.start()
    lines = poll(AT + 2 * DAY - 1, AT + 2 * DAY + 5, LAST)
    assert paged(lines, "start", "ended") == [(stamp(AT), "recovered")] * 3
    assert all(
        stamp(AT + 2 * DAY - 1) <= end < stamp(AT + 2 * DAY + 24) for (end,) in paged(lines, "end")
    )
    assert not [line for line in lines if line["start"] > stamp(AT + 2 * DAY - 1)]


def test_a_filling_disk_is_seen_at_once_and_is_an_incident_apart_from_a_hog(replay, watch):
    disk, cpu = (60 + 5 * ROWS / DAY, 0.05), (30 + 90 * during(AT, AT + 24), 2)
    poll = replay(vm("logs", disk_percent=disk, cpu_percent=cpu))
    (line,) = poll(5 * DAY)
    assert (line["severity"], line["days_left"]) == ("warning", pytest.approx(3, abs=0.2))
    assert "disk_percent runs out in 3" in line["summary"]
    poll(AT + 3, AT + 12)
    assert [one.details["metric"] for one in watch.watcher.ledger.open.values()] == [
        "disk_percent",
        "cpu_percent",
    ]
    expected = [("cpu_percent", "resolved", "critical"), ("disk_percent", "escalated", "critical")]
    assert paged(poll(AT + 100, 9 * DAY), "metric", "event", "severity") == expected

    # A full disk has no trend for a fresh start to find.
    watch.kill()
    shutil.rmtree(watch.folder / "state" / "checkpoint")
    watch.start(backfill="6h")
    assert paged(poll(9 * DAY + 1, LAST), "metric", "event", "severity") == expected


def test_two_disks_that_run_out_together_are_two_incidents(replay, watch):
    filling = 60 + 5 * ROWS / DAY
    cleared = np.where(during(AT), 20, filling)
    poll = replay(vm("logs", disk_a_percent=(filling, 0), disk_b_percent=(cleared, 0)))
    assert paged(poll(5 * DAY, AT + 100), "metric", "event") == [
        ("disk_a_percent", "opened"),
        ("disk_b_percent", "resolved"),
    ]


def test_trifles_and_improvements_page_nobody(replay):
    usual = {"cpu_percent": (50, 3), "disk_read_kb_s": (5000, 300), "latency_ms": (200, 5)}
    lines = replay(
        vm("idle", **usual | {"disk_read_kb_s": (1000 * during(AT, AT + 4), 0.01)}),
        vm("db", **usual | {"cpu_percent": (50 + 90 * during(AT, AT + 36), 3)}),
        vm("better", **usual | {"latency_ms": (200 - 100 * during(AT), 5)}),
        vm("worse", **usual | {"latency_ms": (200 + 100 * during(AT), 5)}),
    )(AT - 1, AT + 2, AT + 20, LAST)
    assert paged(lines, "entity", "severity", "ended") == [
        ("db", "critical", "recovered"),
        ("worse", "warning", None),
    ]
    assert {"idle", "better"} <= {line["entity"] for line in lines}


def test_one_event_is_one_group_and_its_origin_opens_first(replay):
    deploy = 50 + 8 * during(AT + DAY), 0.5
    chain = {"db": 0, "api": 1} | {f"web-{n}": 2 for n in range(6)}
    lines = replay(
        *(
            vm(name, latency_ms=(50 + 400 * during(AT + late, AT + 12), 3), memory_percent=deploy)
            for name, late in chain.items()
        )
    )(*range(AT - 1, AT + 5), AT + DAY + 1, LAST)
    stall = [line for line in lines if line["severity"] != "info"]
    assert [line["entity"] for line in stall] == list(chain)
    assert len({line["group"] for line in stall}) == 1
    deployed = {line["group"] for line in lines if line["start"][:13] == stamp(AT + DAY)[:13]}
    assert len(deployed - {stall[0]["group"]}) == 1


def test_short_lived_vms_page_when_they_are_sick_and_not_when_they_leave(replay):
    lines = replay(
        *(vm(f"web-{n}", cpu_percent=(30, 2)) for n in range(5)),
        *(vm(f"asg-{n}", cpu_percent=(30, 2))[5 * DAY + 130 * n :][:36] for n in range(4)),
        vm("asg-sick", cpu_percent=(30 + 90 * during(AT + 12), 2))[AT : AT + 48],
        vm("asg-born-sick", cpu_percent=(99.5, 0.1))[7 * DAY : 8 * DAY],
    )(*range(5 * DAY - 1, len(ROWS), 48))
    assert paged(lines, "entity", "kind") == [("asg-born-sick", "anomaly"), ("asg-sick", "anomaly")]
