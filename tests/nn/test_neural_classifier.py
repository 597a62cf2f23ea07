import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cloudvigil as cv
from cloudvigil.baselines.neural import MlpClassifier
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.storage import read_folder, write_folder
from cloudvigil.nn.head import focal_loss
from cloudvigil.nn.sampling import epoch_sample, validation_split


def toy(seed=0, gap=3.0, faulty=40):
    """Twelve times over: 40 healthy rows, then some whose first metric is raised."""
    labels = np.tile(np.repeat(["normal", "high"], [40, faulty]), 12)
    values = np.random.default_rng(seed).normal(size=(len(labels), 2))
    values[:, 0] += gap * (labels == "high")
    return values, labels


def accuracy(model, values, labels):
    return (model.predict_proba(values).predicted == labels)[model.window :].mean()


@pytest.mark.parametrize("name", ["linear", "mlp", "cnn", "rnn", "lstm", "lstm-cnn", "autoencoder"])
def test_each_baseline_learns_a_toy_task(name):
    model = cv.create(f"{name}-classifier", window=4, epochs=4, learning_rate=0.02).fit(*toy())
    assert accuracy(model, *toy(seed=1)) > 0.9


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 60)), min_size=2, max_size=30),
    st.integers(1, 12),
)
def test_validation_windows_share_no_row_with_training_ones(runs, window):
    codes = np.repeat(*zip(*runs, strict=True))
    ends = window - 1 + np.arange(len(codes))
    training, held = validation_split(ends, codes, window, 0.2, np.random.default_rng(0))
    assert set(codes[training]) == set(codes)
    assert (np.abs(ends[training, None] - ends[held]) >= window).all()


def test_validation_takes_whole_episodes_of_every_class():
    codes = np.tile(np.repeat([0, 1, 2], 20), 10)
    _, held = validation_split(np.arange(600) + 3, codes, 4, 0.2, np.random.default_rng(0))
    assert np.bincount(codes[held]).tolist() == [40, 40, 40]
    assert set(np.bincount(held // 20)) == {0, 20}


def test_an_undersampled_epoch_draws_the_classes_equally():
    codes = np.repeat([0, 1], [9000, 300])
    drawn = epoch_sample(codes, "undersample", 7, np.random.default_rng(0))
    assert np.bincount(codes[drawn]).tolist() == [300, 300]


def test_focal_loss_by_a_worked_value():
    logits, codes = torch.tensor([[0.8, 0.2]]).log(), torch.tensor([0])
    weights = torch.tensor([3.0, 1.0])
    assert focal_loss(logits, codes, weights, 0) == pytest.approx(-3 * math.log(0.8))
    assert focal_loss(logits, codes, weights, 2) == pytest.approx(-3 * 0.04 * math.log(0.8), 1e-4)


@pytest.mark.parametrize("balancing", ["weights", "undersample"])
def test_balancing_finds_more_of_a_rare_fault(balancing):
    def recall(balancing):
        model = cv.create("linear-classifier", window=1, epochs=20, balancing=balancing)
        values, labels = toy(seed=1, gap=1.5, faulty=3)
        return model.fit(*toy(gap=1.5, faulty=3)).score(values).flagged[labels == "high"].mean()

    assert recall(balancing) > recall("none") + 0.2


def test_checkpoints_keep_the_first_weights_to_reach_each_accuracy(tmp_path):
    model = MlpClassifier(window=2, epochs=12, learning_rate=1e-4, checkpoints=(0.6, 0.85, 1)).fit(
        *toy(gap=2)
    )
    model.save(tmp_path)
    model, test = cv.load(tmp_path), toy(seed=1, gap=2)
    assert model.reached == (0.6, 0.85)
    assert accuracy(model.checkpoint(0.6), *test) < accuracy(model.checkpoint(0.85), *test)
    assert len(model.learning_curve) == 12
    with pytest.raises(InputError, match=r"training reached 0\.6, 0\.85"):
        model.checkpoint(1)


def test_partial_fit_follows_a_shift_and_refuses_what_it_cannot_learn():
    (values, labels), model = toy(), MlpClassifier(window=1, epochs=3).fit(*toy())
    assert accuracy(model, values + 3, labels) < 0.7
    for wrong, message in ((None, "nothing to learn"), ("low", "knows normal, high, not low")):
        with pytest.raises(InputError, match=message):
            model.partial_fit(values, [wrong] * len(values))
    assert accuracy(model.partial_fit(values + 3, labels), values + 3, labels) > 0.9


def test_the_wildest_readings_still_get_probabilities():
    model = MlpClassifier(window=1, epochs=1).fit(*toy())
    assert np.isfinite(model.predict_proba(np.array([[1e300, -1e300]])).values).all()


@pytest.mark.parametrize("layers", [1, 2, 9, "all"])
def test_a_tuner_learns_on_a_copy_resumes_exactly_and_resets_exactly(layers, tmp_path):
    values, labels = toy()
    model = MlpClassifier(window=1, epochs=3, dropout=0.2).fit(values, labels)
    tuner, before = model.tuner(layers, 0.01), model.predict_proba(values).values
    features, swapped = tuner.features(model.standardise(values)[:, None]), 1 * (labels != "high")
    np.testing.assert_allclose(tuner.probabilities(features), before, atol=1e-5)
    original = tuner.probabilities(features)

    tuner.train([(features[:160], swapped[:160])] * 20)
    write_folder(tmp_path, "tuner", tuner)
    resumed = read_folder(tmp_path, "tuner")
    for each in (tuner, resumed):
        each.train([(features[:160], swapped[:160])] * 20)
    assert (tuner.probabilities(features).argmax(axis=1) == swapped).mean() > 0.85
    np.testing.assert_array_equal(resumed.probabilities(features), tuner.probabilities(features))
    np.testing.assert_array_equal(tuner.probabilities(features, pretrained=True), original)
    np.testing.assert_array_equal(model.predict_proba(values), before)

    tuner.reset()
    np.testing.assert_array_equal(tuner.probabilities(features), original)
    assert not any(a.any() for m in tuner.to_saved()["moments"].values() for a in m.values())
