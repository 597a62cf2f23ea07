"""The four stages as one model."""

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.metrics import roc_auc
from cloudvigil.preprocessing import split_by_time
from cloudvigil.vmshield import VMShield

SMALL = {
    "window": 8,
    "afe": {"widths": (32, 8), "epochs": 1, "epoch_size": 2048},
    "dac": {"samples": 256, "steps": 2},
    "tbc": {"width": 8, "layers": 1, "epochs": 1, "epoch_size": 1024, "trees": 40},
}
FLEET = cv.simulate(4, 900, faults=["flood", "memory_leak"], fault_share=0.25, clean_share=0)
TRAIN, TEST = split_by_time(FLEET, 0.7)
ATTACKED = TEST["label"] != "normal"


@pytest.fixture(scope="module")
def model():
    return VMShield(**SMALL).fit(TRAIN, "label")


def records(rows=600, seed=0):
    """In no order. A miner is an attack only when it is busy."""
    rng = np.random.default_rng(seed)
    process, cpu = rng.choice(["web", "cron", "miner"], rows), rng.uniform(0, 100, rows)
    return pd.DataFrame({"cpu": cpu, "process": process}), (process == "miner") & (cpu > 10)


def test_it_finds_attacks_names_them_and_blames_the_right_metric(model):
    found = model.explain(TEST, past=TRAIN)
    assert roc_auc(ATTACKED, found.values) > 0.9
    caught = found.flagged & ATTACKED
    named = model.predict_proba(TEST, past=TRAIN).predicted
    assert np.mean(named[caught] == TEST["label"][caught]) > 0.85
    leaks = found.to_frame()[caught & (TEST["label"] == "memory_leak")]
    assert np.mean((leaks["metric"] == "memory") & (leaks["observed"] > leaks["expected"])) > 0.85


def test_a_vm_that_is_new_after_training_is_not_taken_for_an_attack(model):
    scores = model.score(TEST.to_frame().assign(entity=lambda f: "new " + f["entity"]))
    assert scores.flagged[~ATTACKED].mean() < 0.1
    assert scores.flagged[TEST["label"] == "flood"].mean() > 0.6


def test_without_labels_the_first_two_stages_score():
    healthy = split_by_time(cv.simulate(4, 900, fault_share=0), 0.7)[0]
    model = VMShield(**SMALL).fit(healthy)
    assert (model.classifier, model.classes) == (None, ("normal", "anomaly"))
    assert model.score(healthy).flagged.mean() == pytest.approx(0.005, abs=0.002)
    assert roc_auc(ATTACKED, model.score(TEST, past=TRAIN).values) > 0.85


def test_detect_learns_it_without_labels(cli):
    FLEET.to_frame().to_csv("fleet.csv", index=False)
    settings = ["--set", "window=4", "--set", "afe.epochs=1", "--set", "dac.samples=256"]
    assert cli("detect", "fleet.csv", "--model", "vmshield", "--out", "out", *settings).code == 0
    assert len(pd.read_csv("out/alerts.csv"))


@pytest.mark.parametrize("embedding", [None, 2])
def test_single_rows_are_scored_alone_with_their_categories(embedding):
    settings = SMALL | {"window": 1, "afe": SMALL["afe"] | {"embedding": embedding}}
    model, (frame, truth) = VMShield(**settings).fit(*records()), records(seed=1)
    scores = model.score(frame)
    assert np.mean(scores.flagged == truth) > 0.97
    np.testing.assert_array_equal(model.score(frame[::-1]).values[::-1], scores.values)
    assert np.isfinite(model.score(frame.assign(process="never seen")).values).all()


def test_attacks_in_every_window_still_leave_something_to_learn_from():
    frame, truth = records()
    truth[::4] = True
    assert roc_auc(truth, VMShield(**SMALL).fit(frame, truth).score(frame).values) > 0.8


@pytest.mark.parametrize("window", [1, 2, 5, 16, 25])
def test_the_window_is_all_the_rows_behind_a_score(window):
    frame = TEST.to_frame().head(100)
    afe = {"widths": (4,), "epochs": 1, "epoch_size": 4}
    model = VMShield(window=window, afe=afe, dac=None).fit(frame)
    changed = frame.copy()
    changed.loc[40, list(TEST.metrics)] *= 3
    moved = np.flatnonzero(np.abs(model.score(changed).values - model.score(frame).values) > 0)
    assert 40 in moved and moved.max() < 40 + window
    assert model._tokeniser.window == window
    assert window != 25 or (model.encoder.window, model.encoder.averaged) == (16, 3)


def test_absurd_readings_get_a_score(model):
    frame = TEST.to_frame().head(30)
    frame.loc[[20, 22], "disk"] = 1e308, -1e308
    assert np.isfinite(model.explain(frame).values[7:]).all()


def test_a_stream_decides_as_the_batch_does_even_across_a_save(model, tmp_path):
    first = int(TEST.positions[ATTACKED & (TEST["severity"] > 0.5)].min())
    rows = TEST.take(abs(TEST.positions - first - 15) < 20)
    past = TEST.take(TEST.positions <= first - 5) if first >= 5 else TRAIN
    whole = model.decide(rows, past=past)
    assert (whole["action"] != "none").any()

    stream, ticks = model.stream(), []
    stream.update(past)
    for time, tick in rows.to_frame().groupby("time"):
        ticks.append(stream.decide(tick).to_frame().assign(time=time))
        if len(ticks) == 20:
            stream.save(tmp_path)
            stream = cv.Stream.load(tmp_path)
    streamed = whole[["entity", "time"]].merge(pd.concat(ticks))
    pd.testing.assert_frame_equal(streamed, whole)


def test_a_tick_with_two_rows_of_a_vm_is_refused_and_harms_nothing(model):
    stream, frame = model.stream(), TEST.to_frame()
    with pytest.raises(InputError, match="'web-000' has 2"):
        stream.decide(frame.head(2))
    assert len(stream.decide(frame.head(1))) == 1


def test_a_stages_settings_are_checked_and_saved(model, tmp_path):
    with pytest.raises(ConfigError, match="tbc: unknown setting 'tres'; did you mean 'trees'"):
        VMShield(tbc={"tres": 1})
    VMShield(dmc={"cooldown": 9}).save(tmp_path)
    assert cv.load(tmp_path).dmc.cooldown == 9
