"""Labels that operators append reach an adaptive classifier, or FleetDetector."""

import json

import numpy as np
import pytest
from stand_ins import at, fleet, stamp

import cloudvigil as cv
from cloudvigil.dqn import AdaptiveClassifier

SETTINGS = {
    "classifier": "mlp-classifier",
    "classifier_settings": {"epochs": 20, "hidden": (16, 16)},
    "window": 2,
    "stride": 1,
    "tuning_rate": 0.03,
    "passes": 5,
}


def fitted(folder, **settings):
    training = fleet(200, hogs=[("a", 50, 150)])
    labels = np.where(training["cpu"] > 50, "hog", "normal")
    model = AdaptiveClassifier(**SETTINGS, **settings).fit(training, labels)
    model.update(fleet())  # A model may have been fed rows before it is saved.
    model.save(folder)
    return str(folder)


@pytest.fixture(scope="module")
def always(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("adaptive"), policy="always")


@pytest.fixture
def learning(watch, prometheus, always):
    prometheus.frame = fleet(900).query("time >= @at(500)")
    return watch.start(model=always, labels="labels.jsonl").poll(700)


def line(vm, first, last, label="normal"):
    return json.dumps({"entity": vm, "start": stamp(first), "end": stamp(last), "label": label})


def append(watch, text):
    with (watch.folder / "labels.jsonl").open("a") as file:
        file.write(text)


def counts(watch):
    numbers = watch.watcher.health.status.numbers
    return numbers["labelled_windows_total"], numbers["refused_labels_total"]


def test_a_false_alarm_that_is_labelled_ends_and_stays_learnt(learning, prometheus):
    prometheus.frame = fleet(900, hogs=[("b", 705, 900)])
    (alarm,) = learning.poll(780).lines
    assert (alarm["entity"], alarm["fault"]) == ("b", "hog")
    append(learning, json.dumps(alarm | {"label": "normal"}) + "\n")
    learning.poll(781).start().poll(820)
    assert learning.events[-1] == ("resolved", "anomaly", "b")
    assert learning.steps[-1].latest["b"] < 0.5
    assert len(learning.watcher.scorer.learner.decisions) == 2


def test_the_dqn_decides_on_each_batch_of_labels(watch, tmp_path):
    model = fitted(tmp_path / "model", agent_settings={"steps": 10})
    watch.prometheus.frame = fleet(900)
    append(watch, line("a", 620, 699) + "\n")
    watch.start(model=model, labels="labels.jsonl").poll(700)
    assert len(watch.watcher.scorer.learner.decisions) == 80 // 32


def test_a_half_written_line_waits_and_a_bad_one_is_skipped(learning, caplog):
    good = line("a", 690, 694)
    bad = ["{]", "[1]", line("a", 690, 694, "fire"), line("a", 694, 690), line("a", 1, 2, None)]
    append(learning, "\n".join([*bad, good[:30]]))
    assert counts(learning.poll(701)) == (0, 5)
    assert "line 3, is skipped: the model knows normal, hog, not fire" in caplog.text
    append(learning, good[30:] + "\n")
    assert counts(learning.poll(702)) == (5, 5)
    assert counts(learning.start().poll(703)) == (5, 5)


def test_a_label_ahead_of_the_data_waits_for_them(learning):
    append(learning, line("a", 699, 705) + "\n")
    assert counts(learning.poll(701, 702)) == (4, 0)
    assert counts(learning.poll(710)) == (7, 0)


def test_a_replaced_file_is_read_from_its_start(learning):
    append(learning, line("a", 690, 694) + "\n")
    learning.poll(701)
    single = json.dumps({"entity": "b", "time": at(690), "label": 0})
    (learning.folder / "labels.jsonl").write_text(single)
    assert counts(learning.poll(702)) == (6, 0)


def test_marks_move_fleet_detectors_bar_for_their_vm_and_survive_a_restart(watch):
    watch.start(labels="labels.jsonl", checkpoint_every=0).poll(300)
    append(watch, f"{line('a', 280, 290)}\n{line('b', 280, 290, 'hog')}\n{line('c', 295, 400)}\n")
    stream = watch.poll(301, 302).start().poll(303).watcher.scorer.stream
    assert stream.scoring.state.memory["marks"].tolist() == [1, -0.5, 0]


def test_a_model_that_cannot_learn_refuses_a_labels_file(watch, cli):
    cv.create("robust-z").fit(fleet(200)).save(watch.folder / "plain")
    refused = cli("watch", watch.config(model="plain", labels="labels.jsonl"), "--once")
    assert (refused.code, "use fleet-detector or adaptive" in refused.err) == (2, True)
