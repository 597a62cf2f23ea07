"""What holds for every registered detector, and so for every classifier."""

import numpy as np
import pandas as pd
import pytest
from registered import fitted, for_each, later, quick, training

import cloudvigil as cv
from cloudvigil.core.errors import InputError

pytestmark = for_each(cv.Detector)

METRICS = ["cpu", "memory", "disk", "network", "syscalls"]


def assert_same(first, second):
    # Single-precision networks differ in the last digits between batch sizes.
    np.testing.assert_allclose(first, second, rtol=1e-4, atol=1e-5)


def untidy():
    """Interleaved VMs, with empty cells, blank rows, a long gap and a VM that is new."""
    frame = later()
    frame.loc[[10, 11, 150], "cpu"] = np.nan
    frame.loc[160:175, "memory"] = np.nan
    frame.loc[[30, 230, 231, 232, 233], METRICS] = np.nan
    newcomer = frame[frame["entity"] == "web-000"].assign(entity="newcomer")
    frame = pd.concat([frame.drop(index=range(340, 364)), newcomer])
    return frame.sort_values("time", kind="stable").reset_index(drop=True)


def test_scores_come_one_per_row_in_input_order(name):
    model, shuffled = fitted(name), later().sample(frac=1, random_state=0)
    scores = model.score(shuffled, past=training()).to_frame()
    assert list(scores.columns) == ["entity", "time", "score"]
    assert (scores[["entity", "time"]].to_numpy() == shuffled[["entity", "time"]].to_numpy()).all()
    assert np.isfinite(scores["score"]).all()
    assert_same(scores["score"], model.score(later(), past=training()).values[shuffled.index])


def test_changing_the_future_never_changes_a_past_score(name):
    frame = untidy()
    changed = frame.copy()
    changed.loc[300:, METRICS] *= 100
    assert_same(fitted(name).score(changed).values[:300], fitted(name).score(frame).values[:300])


@pytest.mark.parametrize("chunks", [2, 7, 90])
def test_a_stream_gives_the_batch_scores_in_any_chunks(name, chunks):
    frame, stream = untidy(), fitted(name).stream()
    cuts = np.sort(np.random.default_rng(chunks).integers(len(frame), size=chunks))
    parts = [frame.iloc[rows] for rows in np.split(np.arange(len(frame)), [0, *cuts])]
    streamed = np.concatenate([stream.update(part).values for part in parts])
    assert_same(streamed, fitted(name).score(frame).values)


def test_past_is_the_same_as_scoring_everything(name):
    everything = fitted(name).score(pd.concat([training().drop(columns="label"), later()]))
    assert_same(fitted(name).score(later(), past=training()), everything.values[len(training()) :])


def test_a_saved_stream_goes_on_where_it_stopped_and_stays_bounded(name, tmp_path):
    def saved_size(folder):
        stream.save(folder)
        return next(folder.glob("*.safetensors")).stat().st_size

    stream = fitted(name).stream()
    stream.update(training())
    size = saved_size(tmp_path / "early")
    assert_same(cv.Stream.load(tmp_path / "early").update(later()), stream.update(later()))
    assert saved_size(tmp_path / "late") == size


def test_scoring_never_changes_the_model_and_a_loaded_one_agrees(name, tmp_path):
    fitted(name).save(tmp_path / "before")
    scores = fitted(name).score(untidy())
    fitted(name).save(tmp_path / "after")
    manifests = [(tmp_path / when / "manifest.json").read_text() for when in ("before", "after")]
    assert manifests[0] == manifests[1]
    loaded = cv.load(tmp_path / "after")
    np.testing.assert_array_equal(loaded.score(untidy()), scores)
    assert loaded.threshold == scores.threshold


def test_metrics_are_matched_by_name(name):
    model, frame = fitted(name), later()
    rearranged = frame.assign(note="x", extra=1.0).iloc[:, ::-1]
    np.testing.assert_array_equal(model.score(rearranged), model.score(frame))
    with pytest.raises(InputError, match="no column 'memory'"):
        model.score(frame.drop(columns="memory"))


def test_one_vm_does_not_affect_another(name):
    frame = later()
    alone = frame["entity"] == "cache-001"
    assert_same(fitted(name).score(frame[alone]), fitted(name).score(frame).values[alone])


def test_windows_do_not_cross_a_gap_and_blank_rows_are_not_scored(name):
    model, frame = fitted(name), later().head(100)
    frame.loc[40:63, METRICS] = np.nan
    scores = model.score(frame, past=training())
    unscored = np.flatnonzero(np.isnan(scores.values))
    assert unscored.tolist() == list(range(40, 64 + model.context - 1))
    assert_same(model.score(frame.dropna(), past=training()).values[40:], scores.values[64:])


def test_an_empty_cell_is_imputed_and_counted(name):
    frame = later()
    frame.loc[50, "cpu"], frame.loc[60, "disk"] = np.nan, np.inf
    scores = fitted(name).score(frame, past=training())
    assert scores.imputed == 2
    assert np.isfinite(scores.values).all()


def test_a_window_of_one_scores_every_row_of_an_array(name):
    frame = training().head(300)
    values = frame[METRICS].to_numpy()
    model = quick(name, window=1).fit(values, frame["label"] != "normal")
    assert np.isfinite(model.score(values[:50]).values).all()


def test_a_new_vm_warms_up_and_is_then_scored(name):
    scores = fitted(name).score(later().head(100).assign(entity="newcomer"))
    assert np.isnan(scores.values[0])
    assert np.isfinite(scores.values[-20:]).all()


def test_a_vm_with_too_few_rows_is_named_and_the_others_proceed(name):
    frame = pd.concat([later(), later().head(2).assign(entity="brief")])
    with pytest.warns(cv.DataWarning, match=r"'brief' \(2 rows, \d+ needed"):
        scores = fitted(name).score(frame)
    assert np.isnan(scores.values[-2:]).all()
    assert np.isfinite(scores.values[-3])


def test_another_sampling_step_is_refused_by_name(name):
    with pytest.raises(InputError, match=r"'web-000' is sampled every 600 s, .* works at 300 s"):
        fitted(name).score(later().iloc[::2])


def test_a_stream_refuses_rows_it_has_seen_and_is_unharmed(name):
    stream, frame = fitted(name).stream(), later().head(100)
    stream.update(frame[:50])
    with pytest.raises(InputError, match="only moves forward"):
        stream.update(frame[49:])
    assert_same(stream.update(frame[50:]), fitted(name).score(frame).values[50:])


def test_a_change_of_unit_changes_no_verdict(name):
    def in_bytes(frame):
        return frame.assign(network=frame["network"] * 1024)

    rescaled = quick(name).fit(in_bytes(training()), "label").score(in_bytes(later()))
    np.testing.assert_array_equal(rescaled.flagged, fitted(name).score(later()).flagged)
