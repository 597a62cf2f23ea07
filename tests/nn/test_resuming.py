"""Checkpoints, progress lines and the plot of a history."""

import numpy as np
import pytest
import torch

import cloudvigil as cv
from cloudvigil.core.estimators.fitting import quiet
from cloudvigil.nn import History, history
from cloudvigil.nn.training import FusedAdam

FAULTY = np.arange(400) % 40 < 15
ROWS = np.random.default_rng(0).normal(50, 5, (400, 2)) + 8 * FAULTY[:, None]


def classifier(**changes):
    settings = {"window": 2, "epochs": 30, "patience": 2, "dropout": 0.3, "learning_rate": 0.01}
    return cv.create("mlp-classifier", **settings | {"checkpoints": (0.6, 0.85)} | changes)


def interrupted(model, folder, after):
    def stop(epoch):
        if epoch.number == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.fit(ROWS, FAULTY, callback=stop, checkpoint=folder)


def epochs_run(model, folder, rows=ROWS, labels=FAULTY):
    seen = []
    model.fit(rows, labels, callback=lambda epoch: seen.append(epoch.number), checkpoint=folder)
    return seen


@pytest.mark.parametrize("before_the_end", [0, 1, 2])
def test_early_stopping_dropout_and_kept_weights_survive(before_the_end, tmp_path):
    whole, model = classifier().fit(ROWS, FAULTY), classifier()
    last = len(whole.history.training)
    assert last < 30
    interrupted(model, tmp_path, last - before_the_end)
    assert len(epochs_run(model, tmp_path)) == before_the_end
    assert model.learning_curve.equals(whole.learning_curve)
    np.testing.assert_array_equal(model.score(ROWS), whole.score(ROWS))
    np.testing.assert_array_equal(*(m.checkpoint(0.6).score(ROWS) for m in (model, whole)))


@pytest.mark.parametrize(
    ("changes", "data"),
    [
        ({"learning_rate": 0.02}, {}),
        ({"epochs": 29}, {}),
        ({}, {"rows": ROWS + (np.arange(400) == 399)[:, None]}),
        ({}, {"labels": np.roll(FAULTY, 1)}),
    ],
)
def test_a_checkpoint_of_other_settings_or_data_is_not_used(changes, data, tmp_path):
    interrupted(classifier(), tmp_path, 2)
    assert epochs_run(classifier(**changes), tmp_path, **data)[0] == 1


def test_a_checkpoint_of_other_code_is_not_used(tmp_path):
    class Mine(type(cv.create("usad"))):
        pass

    interrupted(Mine(epochs=3), tmp_path, 2)
    Mine._training_loss = lambda self, module, windows, epoch: self._loss(module, windows).sum()
    assert epochs_run(Mine(epochs=3), tmp_path) == [1, 2, 3]


def test_a_damaged_checkpoint_is_not_used(tmp_path):
    interrupted(classifier(), tmp_path, 2)
    next(tmp_path.rglob("*.safetensors")).write_bytes(b"")
    assert epochs_run(classifier(), tmp_path)[0] == 1


def test_the_command_resumes_and_prints_progress_to_a_pipe(cli, monkeypatch, tmp_path):
    def say_and_stop(line):
        print(line)
        raise KeyboardInterrupt

    cv.simulate(1, 300).to_frame().to_csv("vm.csv", index=False)
    command = ["fit", "vm.csv", "--model=usad", "--set=epochs=3", "--out"]
    monkeypatch.setattr(history.log, "propagate", False)
    assert "epoch" not in cli(*command, "whole").err
    monkeypatch.setattr(history, "SECONDS_BETWEEN_LINES", 0)
    with monkeypatch.context() as patch:
        patch.setattr(history, "say", say_and_stop)
        assert "epoch 1 of 3" in cli(*command, "resumed").out
    lines = [line.split(",")[0] for line in cli(*command, "resumed").err.splitlines()]
    assert lines == ["Resuming after epoch 1.", "Usad: epoch 2 of 3", "Usad: epoch 3 of 3"]
    whole, resumed = (tmp_path / name / "manifest.json" for name in ("whole", "resumed"))
    assert resumed.read_text() == whole.read_text()
    with quiet():
        assert "epoch" not in cli(*command, "quiet").err


def test_the_plot_has_each_loss_and_marks_the_kept_epoch():
    left, right = History([3, 2, 1], [5, 4, 6], best_epoch=1).plot().axes
    assert left.lines[0].get_xydata().tolist() == [[1, 3], [2, 2], [3, 1]]
    assert list(right.lines[0].get_ydata()) == [5, 4, 6]
    assert right.lines[1].get_xdata() == [2, 2]
    assert len(History([3, 2]).plot().axes) == 1


def test_the_optimiser_takes_torchs_own_steps():
    ours, theirs = (torch.arange(4.0).requires_grad_() for _ in range(2))
    optimisers = (
        FusedAdam([ours], 0.1, 0.01),
        torch.optim.Adam([theirs], 0.1, weight_decay=0.01, fused=True),
    )
    for weights, optimiser in [*zip((ours, theirs), optimisers, strict=True)] * 5:
        weights.grad = weights.detach().sin()
        optimiser.step()
    assert torch.equal(ours, theirs)
