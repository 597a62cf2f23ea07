"""Both detectors as a user meets them. tests/contract has what they share with every model."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score

import cloudvigil as cv
from cloudvigil.contrastive import ContrastiveDetector, JointDetector, scaling
from cloudvigil.contrastive.batches import (
    balanced_batches,
    presume_healthy,
    self_supervised_batches,
)
from cloudvigil.contrastive.joint import best_f1_threshold
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.core.tables.labels import Labels
from cloudvigil.metrics import point_metrics, pr_auc
from cloudvigil.preprocessing import Windows

TINY = {"window": 8, "epochs": 1, "epoch_steps": 2}


def fleet(rows=1200, start=0, sizes=(1, 1000)):
    """VMs of very different sizes, whose load rises for 12 rows in every 300."""
    rng, time = np.random.default_rng(start), np.arange(start, start + rows)
    faulty = time % 300 >= 288
    return pd.concat(
        [
            pd.DataFrame(
                {
                    "entity": f"vm-{size}",
                    "time": time,
                    "load": size * (10 + np.sin(time / 20) + rng.normal(0, 0.3, rows) + 4 * faulty),
                    "idle": size * rng.normal(5, 1, rows),
                    "label": faulty.astype(float),
                }
            )
            for size in sizes
        ],
        ignore_index=True,
    )


@cache
def fitted(labels):
    train = fleet()
    shown = {"none": False, "one": train.index.isin(range(288, 300)), "all": True}[labels]
    return ContrastiveDetector().fit(
        train.assign(label=np.where(shown, train["label"], np.nan)), "label"
    )


@pytest.mark.parametrize("labels", ["none", "one", "all"])
@pytest.mark.parametrize("size", [1, 1000, 0.001], ids=["small", "large", "new"])
def test_the_defaults_find_faults_with_any_labels_on_any_vm(labels, size):
    test = fleet(start=1200, sizes=[size])
    scores = fitted(labels).score(test)
    assert pr_auc(test["label"], scores.values) > 0.7
    verdicts = point_metrics(test["label"], scores.flagged)
    assert verdicts["recall"] > 0.6
    assert verdicts["false_alarm_rate"] < 0.04


def test_every_one_of_many_incidents_raises_an_alert():
    test = fleet(3000, 1200, sizes=[1])
    test["time"] = pd.to_datetime(test["time"], unit="s")
    model = ContrastiveDetector(epochs=3).fit(test[:1200], "label")
    alerts = model.alerts(test[1200:], test[:1200]).to_frame()
    incidents = (alerts["start"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds() // 300
    assert set(incidents) >= set(range(8, 14))


@pytest.mark.parametrize("encoder", ["cnn", "mlp", "lstm", "transformer", "per-metric"])
def test_the_papers_method_learns_with_each_encoder_and_saves(encoder, tmp_path):
    settings = {"window": 8, "epochs": 3, "epoch_steps": 10, "batch_size": 32}
    JointDetector(encoder=encoder, learning_rate=3e-3, **settings).fit(fleet(), "label").save(
        tmp_path
    )
    test = fleet(start=1200)
    assert point_metrics(test["label"], cv.load(tmp_path).score(test).flagged)["f1"] > 0.7


def test_the_score_is_the_head_on_the_embedding_and_the_network_on_the_scaled_window():
    model, test = fitted("all"), fleet(100, 1200).sample(frac=1, random_state=0)
    embeddings, scores = model.transform(test), model.score(test).values
    assert embeddings.shape == (200, 64)
    with torch.no_grad():
        from_head = model.network.head(torch.from_numpy(embeddings))[:, 0].sigmoid()
        np.testing.assert_allclose(from_head, scores, rtol=1e-4)
        window = model.scaler("vm-1000").transform(
            test.sort_index()[["load", "idle"]].to_numpy()[-64:]
        )
        whole = model.network(torch.tensor(window[None], dtype=torch.float32)).sigmoid()
    assert whole.item() == pytest.approx(scores[test.index == 199][0], rel=1e-4)
    with pytest.raises(InputError, match="'vm-100' was not in the training data"):
        model.scaler("vm-100")


@pytest.mark.parametrize("detector", [ContrastiveDetector, JointDetector])
@pytest.mark.parametrize(("label", "missing"), [(0, "faulty"), (1, "healthy")])
def test_complete_labels_of_one_class_are_an_error(detector, label, missing):
    with pytest.raises(InputError, match=f"no window of 8 rows is labelled {missing}"):
        detector(**TINY).fit(fleet().assign(label=label), "label")


@pytest.mark.parametrize("model", [JointDetector(), ContrastiveDetector(self_supervised=False)])
def test_without_self_supervision_labels_are_needed(model):
    with pytest.raises(InputError, match="needs labels of both classes"):
        model.fit(fleet())


def test_a_head_that_would_never_learn_is_refused():
    with pytest.raises(ConfigError, match="contrastive_weight: should be less than 1"):
        JointDetector(contrastive_weight=1)


def test_a_single_incident_is_trained_on_and_not_held_out():
    train = fleet(400, sizes=[1])
    model = JointDetector(window=8, epochs=2, learning_rate=3e-3).fit(train, "label")
    assert pr_auc(train["label"], model.score(train).values) > 0.9


def test_a_window_takes_the_label_of_its_last_row_or_of_any():
    labels, ends = Labels.parse([0, "leak", 0, 0, None, "hog"]), np.arange(1, 6)
    assert JointDetector(window=2).window_codes(labels, ends).tolist() == [1, 0, 0, -1, 1]
    either = JointDetector(window=2, window_label="any")
    assert either.window_codes(labels, ends).tolist() == [1, 1, 0, -1, 1]


@pytest.mark.parametrize("vm", ["vm-1", "new"])
def test_one_absurd_reading_does_not_blind_a_metric(vm):
    train, test = fleet(), fleet(start=1200, sizes=[1]).assign(entity=vm)
    train.loc[100, "load"] = test.loc[100, "load"] = 1e200
    scores = ContrastiveDetector(epochs=3).fit(train, "label").score(test).values
    assert np.isfinite(scores[63:]).all()
    assert pr_auc(test["label"][200:], scores[200:]) > 0.7


def test_a_new_vm_is_scaled_by_its_rows_so_far_until_it_settles(monkeypatch):
    monkeypatch.setattr(scaling, "SETTLED", 150)
    rows, stream = fleet(200, sizes=[7]), fitted("all").stream()
    for seen, part in ((100, rows[:100]), (150, rows[100:])):
        stream.update(part)
        values = rows[["load", "idle"]].to_numpy()[:seen]
        np.testing.assert_allclose(stream.state.memory["mean"], [values.mean(axis=0)])
        np.testing.assert_allclose(stream.state.memory["variance"], [values.var(axis=0)])


def test_batches_are_balanced_and_labelled_faults_wait_for_pretraining():
    codes = np.repeat([-1, 0, 1], [500, 490, 10])
    windows = Windows(
        np.where(codes == 1, np.nan, 0).astype(np.float32)[:, None], np.arange(1000), 1
    )
    rng = np.random.default_rng(0)
    drawn, faulty = next(balanced_batches(windows, codes, 32, rng))
    assert np.isnan(drawn[:, 0, 0]).tolist() == faulty.tolist()
    assert faulty.mean() == 0.5

    batches = self_supervised_batches(windows, codes, 32, 1, rng)
    assert not np.isnan(next(batches)[0]).any()
    drawn, faulty = next(batches)
    assert faulty.mean() == 0.5
    assert set(faulty[np.isnan(drawn[:, 0, 0])]) == {True}


def test_the_wildest_unlabelled_windows_are_not_presumed_healthy():
    values, codes = np.zeros((200, 1)), np.repeat([-1, 0], 100)
    values[[*range(40, 50), *range(140, 150)]] = 9
    presumed = presume_healthy(Windows(values, np.arange(200), 1), codes, 0.15)
    assert set(range(40, 50)) <= set(np.flatnonzero(presumed)) <= set(range(40, 56))


@pytest.mark.parametrize("seed", range(3))
def test_the_threshold_has_the_best_f1_at_the_natural_share(seed):
    rng = np.random.default_rng(seed)
    healthy, faulty = rng.beta(2, 4, 20), rng.beta(4, 2, 10)
    scores, truth = np.append(np.repeat(healthy, 5), faulty), np.arange(110) >= 100
    best = max(f1_score(truth, scores >= cut) for cut in faulty)
    assert f1_score(truth, scores > best_f1_threshold(healthy, faulty, 100, 10)) == pytest.approx(
        best
    )
