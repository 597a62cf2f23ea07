"""What operators' data do to a detector, and the alerts that should come of it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import InputError
from cloudvigil.evidence.state import guess_rows_per_day

LEARNT_UNTIL = pd.Timestamp("2025-01-09", tz="UTC")
HOUR = pd.Timedelta(hours=1)
SMOOTHING = 14 * 5 / 60
"""The hours by which a score's window can outlast an incident, at five minutes."""

each_step = pytest.mark.parametrize("step", ["1min", "5min"])


def vm(step="5min", days=5, seed=0):
    """Three days to learn from and `days` to check, indexed by the hours since the line."""
    time = pd.date_range(LEARNT_UNTIL - 72 * HOUR, LEARNT_UNTIL + 24 * days * HOUR, freq=step)
    hours = ((time - LEARNT_UNTIL) / HOUR).to_numpy()
    rng, cycle = np.random.default_rng(seed), np.sin((hours - 8) / 24 * 2 * np.pi)
    columns = {
        "cpu": rng.normal(30 + 12 * cycle, 2),
        "memory": rng.normal(50 + cycle, 0.5),
        "disk": rng.lognormal(np.log(2e6), 0.3, len(time)),
        "network": rng.lognormal(np.log(5e9 * (1 + cycle / 2)), 0.1),
    }
    return pd.DataFrame({"entity": "a", "time": time, **columns, "cores": 4.0}, index=hours)


def alerts(frame, **settings):
    """With `start` and `end` in hours since the line."""
    train, test = frame[frame.index < 0], frame[frame.index >= 0]
    found = cv.FleetDetector(**settings).fit(train).alerts(test, past=train).to_frame()
    return found.assign(**{edge: (found[edge] - LEARNT_UNTIL) / HOUR for edge in ("start", "end")})


def with_hog(frame, *hours):
    frame = frame.copy()
    for hour in hours:
        frame.loc[hour : hour + 1, "cpu"] = 95
    return frame


def assert_one(found, metric, start, latest_end, delay=0.25):
    assert found[["kind", "metric"]].to_numpy().tolist() == [["anomaly", metric]]
    assert start <= found["start"][0] <= start + delay
    assert found["end"][0] <= latest_end
    assert not found["open"][0]


@each_step
def test_a_healthy_week_has_no_alert(step):
    assert alerts(vm(step, days=7)).empty


def test_a_healthy_week_of_bursty_vms_stays_within_the_budget():
    data = cv.simulate(10, 14 * 288, faults=[])
    train, test = (data.take((data.positions < 7 * 288) == early) for early in (True, False))
    for budget in (0.5, 0.1):
        detector = cv.FleetDetector(false_alerts_per_day=budget).fit(train)
        assert len(detector.alerts(test)) <= budget * 10 * 7


@each_step
def test_a_hog_beside_bytes_is_dated_named_and_given_in_the_users_units(step):
    found = alerts(with_hog(vm(step), 38))
    assert_one(found, "cpu", 38, 39 + SMOOTHING)
    assert found["end"][0] >= 39
    assert found["observed"][0] == 95
    assert found["expected"][0] == pytest.approx(42, abs=4)


def test_changing_a_unit_changes_no_alert():
    frame = with_hog(vm(), 38)
    rescaled = alerts(frame.assign(cpu=frame["cpu"] / 100, network=frame["network"] / 2**30))
    columns = ["start", "end", "score", "metric"]
    pd.testing.assert_frame_equal(rescaled[columns], alerts(frame)[columns], rtol=1e-3)


@each_step
def test_two_missing_hours_are_one_no_data_alert_and_nothing_else(step):
    frame = vm(step)
    found = alerts(frame[(frame.index < 31) | (frame.index >= 33)])
    last_missing = 33 - pd.Timedelta(step) / HOUR
    assert found[["kind", "start"]].to_numpy().tolist() == [["no_data", 31]]
    assert found["end"][0] == pytest.approx(last_missing)


def test_an_incident_that_begins_in_a_gap_is_found():
    frame = with_hog(vm(), 24.5, 25.5)
    found = alerts(frame[(frame.index < 23) | (frame.index >= 25)])
    assert_one(found[1:].reset_index(), "cpu", 25, 26.5 + SMOOTHING)


def test_an_empty_cell_raises_nothing_and_a_silent_metric_is_named():
    frame = vm()
    frame.loc[10, "cpu"] = frame.loc[31:33, "memory"] = np.nan
    assert alerts(frame)[["kind", "metric", "start", "end"]].to_numpy().tolist() == [
        ["no_data", "memory", 31, 33]
    ]


@each_step
@pytest.mark.parametrize("before", [0.0, 4.0])
def test_a_constant_column_that_moves_makes_one_alert_which_ends(step, before):
    frame = vm(step)
    assert_one(alerts(frame.assign(cores=np.where(frame.index < 14, before, 8))), "cores", 14, 20)


@each_step
def test_a_level_shift_makes_one_alert_and_a_later_hog_is_still_found(step):
    frame = with_hog(vm(step), 62)
    frame.loc[14:, "memory"] += 15
    found = alerts(frame)
    assert_one(found[:1], "memory", 14, 20)
    assert_one(found[1:].reset_index(), "cpu", 62, 63 + SMOOTHING)


def test_a_hog_at_a_level_that_was_left_days_ago_is_an_incident():
    frame = vm()
    frame.loc[:5, "memory"] += 15
    frame.loc[62:63, "memory"] += 15
    assert_one(alerts(frame)[1:].reset_index(), "memory", 62, 63 + SMOOTHING)


@pytest.mark.parametrize("hour", [-30, 10])
def test_a_wrapped_reading_does_not_blind_its_metric(hour):
    frame = vm()
    frame.loc[62:63, "network"] *= 3
    frame.loc[hour, "network"] = 2.0**64
    found = alerts(frame)
    assert len(found) == 1 + (hour > 0)
    assert_one(found[-1:].reset_index(), "network", 62, 63 + SMOOTHING)


def test_the_return_from_a_long_incident_is_no_second_one():
    frame = vm()
    frame.loc[14:22, "memory"] += 15
    assert_one(alerts(frame), "memory", 14, 22)


@each_step
@pytest.mark.parametrize("points_an_hour", [0.25, 0.6])
def test_a_slow_leak_is_caught(step, points_an_hour):
    frame = vm(step, days=3)
    frame["memory"] += points_an_hour * np.maximum(frame.index - 14, 0)
    found = alerts(frame).dropna(subset="score")  # without the warning that memory will run out
    assert found["metric"].tolist() in (["memory"], ["memory", "memory"])
    assert 14 < found["start"].iloc[0] <= found["start"].iloc[-1] < 14 + 8 / points_an_hour
    assert found["observed"].iloc[-1] > found["expected"].iloc[-1] + 3


@each_step
def test_a_nightly_backup_is_quiet_and_the_same_load_at_two_in_the_afternoon_is_not(step):
    frame = vm(step)
    hour = frame.index % 24
    load = ((hour >= 2) & (hour < 2.6)) | ((frame.index >= 62) & (frame.index < 62.6))
    frame.loc[load, ["cpu", "disk"]] += [45, 5e7]
    assert_one(alerts(frame), "disk", 62, 62.6 + SMOOTHING)


@each_step
def test_incidents_in_the_training_rows_do_not_hide_later_ones(step):
    assert_one(
        alerts(with_hog(vm(step), -70, -62, -40, -15, 38)), "cpu", 38, 39 + SMOOTHING, delay=0.5
    )


def test_a_running_total_is_read_as_a_rate_across_its_reset():
    frame = vm()
    frame.loc[38:39, "network"] *= 4
    total = frame["network"].groupby(frame.index >= 20).cumsum()
    assert_one(alerts(frame.assign(network=total)), "network", 38, 39 + SMOOTHING)


def test_a_new_vm_warms_up_and_is_then_watched():
    known, new = vm(), with_hog(vm(seed=1), 38).assign(entity="new").loc[0:]
    detector = cv.FleetDetector().fit(known)
    assert np.flatnonzero(np.isnan(detector.score(new).values)).tolist() == list(range(60))
    assert detector.alerts(new).to_frame()["metric"].tolist() == ["cpu"]


def test_a_vm_too_short_to_learn_from_is_named_and_the_others_proceed():
    brief = vm().head(9).assign(entity="brief")
    with pytest.warns(cv.DataWarning, match="needs 60 rows in a row, but 'brief' has 9"):
        detector = cv.FleetDetector().fit(pd.concat([vm().loc[:-1], brief]))
    assert np.isfinite(detector.score(vm().loc[0:]).values).all()
    with pytest.raises(InputError, match="needs 60 rows"):
        cv.FleetDetector().fit(brief)


def test_jitter_changes_no_score():
    frame = with_hog(vm(), 38)
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-2, 3, len(frame)), unit="s")
    jittered = frame.assign(time=frame["time"] + jitter)
    assert alerts(jittered)["score"].tolist() == alerts(frame)["score"].tolist()


@pytest.mark.parametrize(("step", "rows"), [("1min", 1440), ("5min", 288), ("1h", 24)])
def test_the_length_of_a_day_is_found_in_undated_rows(step, rows):
    assert guess_rows_per_day(vm(step).iloc[:, 2:].to_numpy()) == rows


def test_the_detector_does_not_import_torch():
    code = "import sys, cloudvigil as cv; cv.detect, cv.FleetDetector; "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)
