"""What holds for FleetDetector on any metric, and what it makes of weeks, peers and marks."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError
from cloudvigil.fleet.detector.scorer import MonotoneScorer

DAY = 288
INCIDENT = slice(5 * DAY + 100, 5 * DAY + 120)

quickly = settings(max_examples=8, deadline=None, derandomize=True)
seeds = st.integers(0, 99)


def vm(days=7, seed=0, name="a", start="2025-03-03"):
    """From a Monday."""
    rng, rows = np.random.default_rng(seed), np.arange(days * DAY)
    time = pd.date_range(start, periods=len(rows), freq="5min", tz="UTC")
    x = rng.normal(40 + 10 * np.sin(rows * 2 * np.pi / DAY), 2)
    return pd.DataFrame({"entity": name, "time": time, "x": x, "y": rng.normal(50, 1, len(rows))})


def with_incident(frame, size=15, rows=INCIDENT):
    frame = frame.copy()
    frame.iloc[rows, frame.columns.get_loc("y")] += size
    return frame


def scores(frame, days=3, **settings):
    """By row of `frame`; NaN where it was learnt from."""
    early = (frame["time"] < frame["time"].min() + pd.Timedelta(days=days)).to_numpy()
    found = np.full(len(frame), np.nan)
    model = cv.FleetDetector(**settings).fit(frame[early])
    found[~early] = model.score(frame[~early], past=frame[early]).values
    return found


def flagged_days(frame, days, **settings):
    return sorted(set(frame.index[scores(frame, days, **settings) > 1] // DAY))


@quickly
@given(seeds, st.sampled_from([1e-6, -1, 3, -1e9]), st.sampled_from([0, 100, -1e6]))
def test_units_offsets_and_mirroring_change_no_score(seed, unit, offset):
    frame = with_incident(vm(seed=seed))
    changed = frame.assign(x=unit * (frame["x"] + offset), y=-unit * (frame["y"] + offset))
    np.testing.assert_allclose(scores(changed), scores(frame), rtol=1e-3)


@quickly
@given(seeds, st.sampled_from([65535, -1e9, 2.0**64]), st.sampled_from([0, 500, 4 * DAY]))
def test_a_glitch_is_forgotten(seed, reading, row):
    soon, later = INCIDENT, slice(13 * DAY, 13 * DAY + 20)
    clean = with_incident(with_incident(vm(14, seed)), rows=later)
    glitched = clean.copy()
    glitched.loc[row : row + 3, "y"] = reading
    found, wanted = scores(glitched), scores(clean)
    assert found[soon].max() > 1.5
    assert found[later].max() == pytest.approx(wanted[later].max(), rel=0.35)
    assert found[soon.stop + 24 : later.start].max() < 1


@quickly
@given(seeds, st.sampled_from([1, 20]), st.sampled_from([1, -1]))
def test_a_larger_departure_never_scores_lower(seed, rows, sign):
    frame, span = vm(6, seed), slice(INCIDENT.start, INCIDENT.start + rows)
    sizes = [3, 6, 12, 25, 100, 1e4, 1e12]
    peaks = [scores(with_incident(frame, sign * size, span))[span].max() for size in sizes]
    assert (np.diff(peaks) >= -1e-6).all()
    assert peaks[-1] > 2


def test_the_scorer_has_no_negative_weight():
    scorer = MonotoneScorer.shipped()
    assert min(scorer.weights.min(), scorer.outputs.min()) >= 0


@pytest.mark.parametrize("deviation", [0, 1])
def test_three_hundred_quiet_metrics_hide_nothing(deviation):
    frame = with_incident(vm(6))
    quiet = pd.DataFrame(np.random.default_rng(1).normal(5, deviation, (len(frame), 300)))
    found = scores(pd.concat([frame, quiet.add_prefix("m")], axis=1))
    assert found[INCIDENT].min() > max(1, 0.6 * scores(frame)[INCIDENT].min())
    assert np.nanmax(found[: INCIDENT.start]) < 1


def test_a_gauge_that_had_only_risen_is_watched_when_it_falls():
    frame = vm()
    frame["y"] = 40 + np.random.default_rng(0).uniform(0, 0.01, len(frame)).cumsum()
    fallen = with_incident(frame, -30)
    alert = cv.detect(fallen).alerts.to_frame().iloc[0]
    assert (alert["metric"], alert["start"]) == ("y", frame["time"][INCIDENT.start])
    assert alert["expected"] - alert["observed"] == pytest.approx(30, abs=0.1)


@pytest.mark.parametrize("days", [4, 7])
def test_quiet_weekends_are_healthy_and_a_dead_tuesday_is_not(days):
    frame = vm(21)
    day, hour = np.divmod(frame.index / 12, 24)
    office = np.maximum(np.sin((hour - 6) / 12 * np.pi), 0) * (day % 7 < 5) * (day != 15)
    assert flagged_days(frame.assign(y=frame["y"] + 40 * office), days) == [15]


def test_a_new_weekly_job_is_quiet_from_its_third_run_but_a_stuck_metric_never_is():
    frame = vm(42)
    day, hour = np.divmod(frame.index / 12, 24)
    job = (day % 7 == 2) & (day > 7) & (hour >= 2) & (hour < 4)
    assert flagged_days(frame.assign(y=frame["y"] + 30 * job), 7) == [9, 16]
    assert flagged_days(frame.assign(y=frame["y"].mask(job, 80)), 7) == [9, 16, 23, 30, 37]


def test_a_nightly_job_follows_the_clock_of_its_time_zone():
    frame = vm(14, start="2025-03-20")
    frame["y"] += 30 * (frame["time"].dt.tz_convert("Europe/Berlin").dt.hour == 4)
    assert flagged_days(frame, 7, timezone="Europe/Berlin") == []
    assert flagged_days(frame, 7)[0] == 10
    with pytest.raises(ConfigError, match="'Berlin' is no time zone"):
        cv.FleetDetector(timezone="Berlin")


def pool():
    """Six VMs share a wandering load, and from the fifth day `p0` sinks to half of it."""
    rng, rows = np.random.default_rng(0), np.arange(6 * DAY)
    load = 50 + 12 * np.sin(rows * 2 * np.pi / DAY) + 8 * np.sin(rows / 170)
    shares = [1 - 0.5 * np.clip((rows - 4 * DAY) / DAY, 0, 1), *[1] * 5]
    members = (
        vm(6, n, f"p{n}").assign(x=rng.normal(load * share, 1)) for n, share in enumerate(shares)
    )
    return pd.concat(members).sort_values("time", kind="stable")


def test_a_vm_that_drifts_from_its_peers_alerts_in_a_batch_and_in_any_chunks():
    frame = pool()
    train, test = frame[frame.index < 3 * DAY], frame[frame.index >= 3 * DAY]
    model = cv.FleetDetector().fit(train)
    batch, stream = model.score(test).values, model.stream()
    assert set(test["entity"][batch > 1]) == {"p0"}
    assert not model.score(test[test["entity"] == "p0"]).flagged.any()
    chunks = [stream.update(test[start : start + 52]).values for start in range(0, len(test), 52)]
    np.testing.assert_array_equal(np.concatenate(chunks), batch)


def test_a_new_vm_borrows_the_baseline_of_its_peers():
    frame = pool()
    model = cv.FleetDetector().fit(frame[frame.index < 3 * DAY])
    new = frame[frame["entity"] == "p1"][4 * DAY : 4 * DAY + 30].assign(entity="new")
    assert model.score(new).values.max() < 1
    assert model.score(new.assign(x=100.0)).values.min() > 1


def test_marks_teach_which_kind_of_departure_matters():
    frame, marks = vm(12), np.full(12 * DAY, np.nan)
    for number, start in enumerate(range(DAY, 12 * DAY, 150)):
        rows = slice(start, start + (12 if number % 2 else 1))
        frame, marks[rows] = with_incident(frame, 4 if number % 2 else 12, rows), number % 2

    def advantage(labels):
        found = cv.FleetDetector().fit(frame[: 7 * DAY], labels).score(frame[7 * DAY :]).values
        return (
            np.log(found[marks[7 * DAY :] == 1]).mean()
            - np.log(found[marks[7 * DAY :] == 0]).mean()
        )

    assert advantage(marks[: 7 * DAY]) > advantage(None) + 0.1


def test_a_false_mark_lowers_a_running_streams_scores():
    frame = vm(4)
    model = cv.FleetDetector().fit(frame[: 3 * DAY])
    marked, rows = model.stream(), with_incident(frame, 7, slice(-9, None))[3 * DAY :]
    marked.update(rows[:-9])
    assert [model.mark(marked, name, real=False) for name in "ab"] == [True, False]
    assert (marked.update(rows[-9:]).values < model.score(rows).values[-9:]).all()


@pytest.mark.parametrize("name", ["domain-som", "vmshield"])
def test_a_glitch_in_training_does_not_blind_the_papers_detectors(name):
    quick = {"afe": {"epochs": 1, "epoch_size": 512}, "dac": {"steps": 2}}
    frame = with_incident(vm(4), rows=slice(-30, None))
    frame.loc[300, "y"] = 65535
    model = cv.create(name, **quick if name == "vmshield" else {}).fit(frame[: 3 * DAY])
    assert model.score(frame[3 * DAY :]).flagged[-10:].all()


@pytest.mark.parametrize("step", ["1s", "7min", "1h", "1D"])
def test_at_any_step_a_slow_metric_is_quiet_and_an_incident_is_found(step):
    frame = with_incident(vm(4), rows=slice(-5, None))
    frame["time"] = pd.date_range("2025-03-03", periods=len(frame), freq=step)
    frame["x"] = np.where(frame.index % 12, np.nan, np.random.default_rng(1).normal(size=4 * DAY))
    flagged = cv.FleetDetector().fit(frame[:600]).score(frame[600:]).flagged
    assert np.flatnonzero(flagged[::-1]).tolist() == list(range(5))


def test_the_expected_value_does_not_depend_on_its_own_row():
    frame = vm(9)
    frame.loc[DAY + 100, "y"] = 90  # a week before, and so in the weekly band
    model = cv.FleetDetector().fit(frame[: 8 * DAY])
    rows = frame[8 * DAY : 8 * DAY + 101]
    lasts = (with_incident(rows, size, slice(-1, None)) for size in (0, 30, 500))
    assert len({model.explain(last).expected[-1, 1] for last in lasts}) == 1
    assert model.explain(rows).expected[-1, 1] == pytest.approx(50, abs=1.5)
