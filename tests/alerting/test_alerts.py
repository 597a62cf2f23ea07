"""Alerting on a detector whose score is its input, so that every answer can be worked by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cloudvigil as cv
from cloudvigil.alerting import AlertRule, AlertStream
from cloudvigil.core.estimators import detector
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.experiments.general_protocols.alerts import causes_named
from cloudvigil.preprocessing import Windows, run_depth

START = pd.Timestamp("2025-01-06", tz="UTC")
MINUTE = pd.Timedelta(minutes=1)


class Largest(cv.Detector):
    _threshold: float | None = 1.0

    def _fit(self, batch, labels):
        pass

    def _score(self, batch):
        return batch.values.max(axis=1)

    def _explain(self, batch):
        values = batch.values
        return values.max(axis=1), values / (values.sum(axis=1, keepdims=True) + 1e-9), 0 * values


def rows(x, y=0.0, entity="a"):
    time = START + np.arange(len(x)) * MINUTE
    return pd.DataFrame({"entity": entity, "time": time, "x": np.array(x, float), "y": y})


MODEL = Largest().fit(rows(np.zeros(10)))


def spans(alerts):
    frame = alerts.to_frame()
    minutes = [((frame[edge] - START) / MINUTE).astype(int) for edge in ("start", "end")]
    return list(zip(frame["entity"], frame["kind"], *minutes, strict=True))


def test_blips_are_dropped_and_close_runs_are_merged():
    x = [0, 9, 0, 0, 0, 3, 0, 0, 5, 0, 0, 0, 4, 4]
    alerts = MODEL.alerts(rows(x), rule=AlertRule(min_rows=2, quiet_rows=2))
    assert spans(alerts) == [("a", "anomaly", 5, 8), ("a", "anomaly", 12, 13)]
    assert alerts.to_frame()[["score", "open"]].to_numpy().tolist() == [[5, False], [4, True]]


def test_the_metric_blamed_is_the_worst_over_the_whole_alert():
    alert = MODEL.alerts(rows([5, 6, 5], [0, 7, 0])).to_frame().iloc[0]
    assert alert[["metric", "observed", "expected", "other_metrics"]].tolist() == ["x", 6, 0, "y"]


def test_marginal_alerts_are_held_to_the_budget_and_plain_ones_are_not():
    hourly = (np.arange(20 * 1440) % 60 < 2).astype(float)
    rule = AlertRule(false_alerts_per_day=0.5)
    # The bar passes 1.3 after two alerts; from then on, one is paid off every two days.
    assert len(MODEL.alerts(rows(1.3 * hourly), rule=rule)) == 12
    assert len(MODEL.alerts(rows(3 * hourly), rule=rule)) == 20 * 24


def test_a_vm_that_falls_silent_stays_an_open_alert_until_it_is_heard():
    alerts, a, b = AlertStream(MODEL), rows(np.zeros(30)), rows(np.zeros(30), entity="b")
    silent = alerts.update(pd.concat([a[:20], b[:10]]))[1]
    assert (spans(silent), silent.to_frame()["open"][0]) == ([("b", "no_data", 10, 19)], True)
    heard = alerts.update(pd.concat([a[20:], b[25:]]))[1]
    assert (spans(heard), heard.to_frame()["open"][0]) == ([("b", "no_data", 10, 24)], False)
    assert spans(alerts.update(a[:0], now=START + 40 * MINUTE)[1]) == [
        (vm, "no_data", 30, 40) for vm in "ab"
    ]


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), chunks=st.integers(1, 8))
def test_any_chunks_give_the_batch_alerts(seed, chunks):
    rng = np.random.default_rng(seed)
    fleet = pd.concat([rows(*rng.exponential(0.4, (2, 120)), entity) for entity in "ab"])
    fleet.loc[rng.integers(100) + np.arange(9), "y"] = np.nan
    fleet = fleet.drop(index=rng.integers(100) + np.arange(5)).sort_values("time")
    rule = AlertRule(quiet_rows=3, false_alerts_per_day=20)
    alerts = AlertStream(MODEL, rule)
    cuts = np.split(np.arange(len(fleet)), np.sort(rng.integers(len(fleet), size=chunks)))
    parts = [alerts.update(fleet.iloc[cut])[1].to_frame() for cut in cuts]
    streamed = pd.concat([part[~part["open"]] for part in parts[:-1]] + parts[-1:])

    def ordered(frame):
        return frame.sort_values(["start", "entity", "kind", "metric"]).reset_index(drop=True)

    batch = MODEL.alerts(fleet, rule=rule).to_frame()
    pd.testing.assert_frame_equal(ordered(streamed), ordered(batch))


def test_an_open_alert_survives_a_restart_and_large_inputs_go_in_parts(tmp_path, monkeypatch):
    data = cv.simulate(3, 600, fault_share=0.2).to_frame().sort_values("time")
    train, test = data[:900], data[900:]
    model = cv.FleetDetector().fit(train)
    scores, whole = model.score(test, train), model.alerts(test, train).to_frame()
    during = whole["end"][whole["score"].idxmax()] - 10 * MINUTE

    monkeypatch.setattr(detector, "_CELLS_AT_ONCE", 500)
    np.testing.assert_array_equal(model.assess(test, train).scores, scores)
    before = AlertStream(model)
    before.catch_up(train)
    first = before.update(test[test["time"] < during])[1].to_frame()
    assert first["open"].any()
    before.save(tmp_path)
    rest = AlertStream.load(tmp_path).update(test[test["time"] >= during])[1].to_frame()
    joined = pd.concat([first[~first["open"]], rest]).sort_values(["start", "entity"])
    pd.testing.assert_frame_equal(joined.reset_index(drop=True), whole)


def test_the_protocol_counts_a_cause_only_for_caught_incidents():
    label = np.isin(np.arange(100), [10, 11, 40, 41, 70, 71])
    frame = rows(5.0 * (label & (np.arange(100) < 50)))
    data = Telemetry.from_frame(frame.assign(label=label, causes=["x,z"] * 30 + ["y"] * 70))
    assert causes_named(data, MODEL.alerts(data)) == [True, False]


@given(
    ticks=st.lists(st.sets(st.integers(0, 60), min_size=1), min_size=1, max_size=3),
    length=st.integers(1, 5),
)
def test_windows_are_exactly_those_within_one_vm_and_no_gap(ticks, length):
    series = [[(vm, tick) for tick in sorted(own)] for vm, own in enumerate(ticks)]
    table = pd.DataFrame([row for own in series for row in own], columns=["x", "y"])
    data = Telemetry.from_frame(table.assign(entity=table["x"], time=table["y"]))
    ends = np.flatnonzero(run_depth(data, step=1) >= length - 1)
    expected = [
        [list(row) for row in own[first : first + length]]
        for own in series
        for first in range(len(own) - length + 1)
        if (np.diff([tick for _, tick in own[first : first + length]]) <= 3).all()
    ]
    assert Windows(data.values, ends, length)[:].tolist() == expected


def test_a_classifier_names_the_fault():
    class Threshold(cv.Classifier):
        def _fit(self, batch, labels):
            self._labelled_windows(batch, labels)

        def _predict_proba(self, batch):
            return np.column_stack([1 - batch.values.sum(axis=1), batch.values])

    model = Threshold().fit(rows([0, 0, 0]), ["normal", "cpu_hog", "leak"])
    alert = model.alerts(rows([0, 0.1, 0.1, 0], [0, 0.8, 0.7, 0])).to_frame().iloc[0]
    assert (alert["fault"], alert["score"]) == ("leak", pytest.approx(0.9))


@pytest.mark.parametrize("name", ["fleet-detector", "domain-som"])
def test_forgetting_a_vm_leaves_the_others_as_they_were_and_makes_it_new(name):
    data = cv.simulate(4, 600, fault_share=0.3, clean_share=0, seed=2)
    model = cv.create(name, window=4).fit(data.take(data.positions < 200))
    past = data.take((data.positions >= 200) & (data.positions < 400))
    later, (gone, *others) = data.take(data.positions >= 400), data.entities
    forgetful, whole = AlertStream(model), AlertStream(model)
    forgetful.update(past)
    whole.update(past)
    forgetful.forget([gone])
    assert list(forgetful.scoring.state.slots) == others

    scores, alerts = (result.to_frame() for result in forgetful.update(later))
    for vms, reference in ((others, whole), ([gone], AlertStream(model))):
        for got, expected in zip((scores, alerts), reference.update(later), strict=True):
            got, expected = (f[f["entity"].isin(vms)] for f in (got, expected.to_frame()))
            assert len(expected)
            pd.testing.assert_frame_equal(
                got.reset_index(drop=True), expected.reset_index(drop=True)
            )
