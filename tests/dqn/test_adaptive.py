import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.dqn import AdaptiveClassifier, DQNAgent

SETTINGS = {
    "classifier": "mlp-classifier",
    "classifier_settings": {"epochs": 5, "hidden": (32, 32), "dropout": 0.1},
    "window": 2,
    "stride": 2,
    "cache_batches": 5,
    "tuning_rate": 0.01,
}


def rows(start=0, count=1200, shift=0.0, kinds=("normal", "hot", "full")):
    label = np.resize(np.repeat(kinds, 20), count)
    noise = np.random.default_rng(start).normal(size=(2, count))
    cpu, disk = noise + 8 * np.array([label == "hot", label == "full"])
    time = pd.date_range("2025-01-01", periods=start + count, freq="min", tz="UTC")[start:]
    return pd.DataFrame(
        {"entity": "a", "time": time, "cpu": cpu + shift, "disk": disk, "label": label}
    )


DRIFTED, LATER = rows(2000, shift=8), rows(4000, 300, shift=8)


def accuracy(model, frame=LATER):
    return (model.predict_proba(frame).predicted == frame["label"]).mean()


def chunks(frame, size=100):
    return [frame[start : start + size] for start in range(0, len(frame), size)]


@pytest.fixture
def model():
    return AdaptiveClassifier(**SETTINGS, policy="always").fit(rows(), "label")


def test_it_scores_before_it_learns_and_then_recovers(model):
    before = model.predict_proba(DRIFTED)
    assert accuracy(model) < 0.75
    np.testing.assert_array_equal(model.update(DRIFTED, "label"), before)
    assert accuracy(model) > 0.9
    assert model.decisions["action"].tolist() == ["fine_tune"] * 18


def test_without_labels_nothing_changes_and_memory_is_bounded(tmp_path):
    model = AdaptiveClassifier(**SETTINGS, policy="always", most_waiting=64).fit(rows(), "label")
    before, sizes = model.predict_proba(LATER), set()
    for chunk in chunks(DRIFTED, 400):
        model.update(chunk)
        model.save(tmp_path)
        sizes.add(next(tmp_path.glob("*.safetensors")).stat().st_size)
    np.testing.assert_array_equal(model.predict_proba(LATER), before)
    assert len(sizes) == 1
    model.reveal(DRIFTED)
    assert len(model.decisions) == 2


def test_late_labels_in_any_order_teach_what_prompt_ones_do(model):
    prompt = model.clone().fit(rows(), "label")
    prompt.update(DRIFTED, DRIFTED["label"].tolist())
    for chunk in chunks(DRIFTED):
        model.update(chunk.drop(columns="label"))
    model.reveal(DRIFTED[["entity", "time", "label"]].sample(frac=1, random_state=0))
    np.testing.assert_allclose(model.predict_proba(LATER), prompt.predict_proba(LATER), atol=1e-3)


def test_only_labelled_rows_are_learnt_from(model):
    model.update(DRIFTED, DRIFTED["label"].where(DRIFTED.index < 600))
    assert len(model.decisions) == 9


def test_a_long_healthy_spell_does_not_make_it_forget_the_faults(model):
    model.update(rows(2000, 4000, kinds=["normal"]), "label")
    assert accuracy(model, rows(9000, 300)) > 0.9


def test_a_model_saved_mid_stream_goes_on_exactly(tmp_path):
    agent = {"steps": 300, "learning_starts": 50, "hidden": (16,), "learning_rate": 0.01}
    model = AdaptiveClassifier(**SETTINGS, agent_settings=agent).fit(rows(), "label")
    model.update(DRIFTED[:250], "label")
    model.update(DRIFTED[250:400])
    model.save(tmp_path)
    resumed = cv.load(tmp_path)
    for each in (model, resumed):
        each.reveal(DRIFTED[250:400])
    for chunk in chunks(DRIFTED[400:]):
        np.testing.assert_array_equal(resumed.update(chunk, "label"), model.update(chunk, "label"))
    pd.testing.assert_frame_equal(resumed.decisions, model.decisions)
    assert accuracy(resumed) > 0.9


def test_a_reset_waits_until_the_pretrained_weights_have_done_better(monkeypatch):
    model = AdaptiveClassifier(**SETTINGS, agent_settings={"steps": 1}).fit(rows(), "label")
    monkeypatch.setattr(DQNAgent, "values", lambda self, state: np.array([0, 1, 2]))
    model.update(DRIFTED, "label")
    assert set(model.decisions["action"]) == {"fine_tune"}
    model.update(rows(4000), "label")
    assert "reset" in set(model.decisions["action"])


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["normal"] * 3, "3 labels for 1,200 rows"), (["new"] * 1200, "not new"), ("y", "column 'y'")],
)
def test_bad_labels_are_refused_and_the_rows_can_be_fed_again(model, labels, message):
    with pytest.raises(InputError, match=message):
        model.update(DRIFTED, labels)
    assert len(model.update(DRIFTED, "label")) == 1200


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classifier": "robust-z"}, "can be fine-tuned"),
        ({"classifier_settings": {"epoch": 1}}, "did you mean 'epochs'"),
        ({"classifier_settings": {"window": 1}}, "to the AdaptiveClassifier itself"),
        ({"agent_settings": {"gamma": 2}}, "gamma"),
    ],
)
def test_bad_settings_are_refused_before_any_training(settings, message):
    with pytest.raises(ConfigError, match=message):
        AdaptiveClassifier(**settings)
