"""A format-1 detector and its stream keep their VMs, settings, levels and daily habits.

`format-1/` is a stream of that release. It was fitted on `fleet(0, 480)` and fed up to row 616.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv

SAVED = Path(__file__).parent / "format-1"
SAVED_AT = 616


def fleet(start, stop):
    """Every 15 minutes: a backup at 02:00, a counter, and a shift in `b` after training."""
    t, b = np.tile(np.arange(start, stop), 2), np.repeat([False, True], stop - start)
    return pd.DataFrame(
        {
            "entity": np.where(b, "b", "a"),
            "time": 1_700_006_400 + 900 * t,
            "cpu": 30 + 10 * np.sin(t * np.pi / 48) + np.sin(t * t + b) + 40 * (t % 96 // 4 == 2),
            "memory": 50 + np.cos(t * t * 3 + b) + 20 * (b & (t >= 490)),
            "sent": 1000 * t + 50 * np.sin(t * t * 5),
        }
    )


def test_the_vms_and_the_settings_are_kept():
    model = cv.Stream.load(SAVED).model
    assert model.inputs.entities == ("a", "b")
    settings = {"false_alerts_per_day": 0.25, "window": 10, "warm_up": 40, "seed": 3}
    assert model.get_params() == settings | {"timezone": None}


def test_the_stream_goes_on_with_its_levels_habits_and_counters():
    rows = fleet(SAVED_AT, SAVED_AT + 2 * 96)
    explained = cv.Stream.load(SAVED).explain(rows)
    assert explained.values.max() < 1
    errors = np.abs(explained.expected - explained.observed)
    assert (errors.mean(axis=0) < [2, 1, 80]).all()
    assert explained.expected[rows["entity"] == "b", 1][0] == pytest.approx(70, abs=1)


def test_the_model_alone_expects_the_backup_and_finds_a_hog():
    rows = fleet(480, 576).query("entity == 'a'")
    rows.loc[56:59, "cpu"] += 40
    found = cv.Stream.load(SAVED).model.alerts(rows).to_frame()
    assert found["metric"].tolist() == ["cpu"]
    assert found["start"][0].timestamp() == rows["time"][56]


def test_a_migrated_stream_is_saved_in_todays_form(tmp_path):
    stream, rows = cv.Stream.load(SAVED), fleet(SAVED_AT, SAVED_AT + 10)
    stream.save(tmp_path)
    np.testing.assert_array_equal(cv.Stream.load(tmp_path).update(rows), stream.update(rows))


def test_the_stored_stream_scores_its_next_fault_highest():
    stream = cv.Stream.load(Path(__file__).parents[1] / "stored/format-1/streams/fleet-detector")
    t = np.arange(300, 350)
    cpu = 30 + 10 * np.sin(t / 7) + np.sin(t * t) + 30 * (t >= 340)
    memory = 50 + 5 * np.cos(t / 11) + np.cos(t * t * 3)
    rows = {"entity": "a", "time": 1_700_000_100 + 300 * t, "cpu": cpu, "memory": memory}
    scores = stream.update(pd.DataFrame(rows)).values
    assert scores[:40].max() < min(scores[40:].max(), 1)
