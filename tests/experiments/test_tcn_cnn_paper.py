"""The splits do not leak, and the verdicts follow the results."""

import numpy as np
import pytest

from cloudvigil import experiments
from cloudvigil.data import load_recordings
from cloudvigil.experiments.papers.tcn_cnn_dqn.episodes import FOLDS, episode_fold, quality
from cloudvigil.experiments.runner import write_up
from cloudvigil.experiments.write_up import claims_of
from cloudvigil.report import Verdict


def test_each_episode_is_tested_once_and_never_trained_on_in_that_fold():
    data, tested = load_recordings("web"), []
    for seed in range(FOLDS):
        train, test = episode_fold(data, 64, seed)
        assert not set(train["episode"]) & set(test["episode"])
        assert all(len(set(rows["episode"])) == 1 for _, rows in test.by_entity())
        assert set(np.unique(test["label"][test.offsets[:-1]], return_counts=True)[1]) == {6}
        tested += set(test["episode"])
    assert sorted(tested) == list(range(180))


def test_quality_by_worked_values():
    probabilities = np.array([[0.9, 0.1, 0], [0.4, 0.3, 0.3], [0, 0.2, 0.8], [0, 0.1, 0.9]])
    assert quality(probabilities, np.array([0, 0, 1, 2])) == pytest.approx(
        {"accuracy": 0.75, "f1": 5 / 9, "binary_accuracy": 0.75, "roc_auc": 1}
        | {"false_alarm_rate": 0.5}
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    sets = ["experiments.classifiers.models=[tcn-cnn, mlp]", "experiments.transfer=null"]
    sets += ["models.tcn-cnn.epochs=1", "models.tcn-cnn.channels=[2]"]
    sets += ["experiments.policies.options.agents.dqn.settings.steps=20"]
    sets += ["experiments.policies.options.streams.batches=20"]
    out = tmp_path_factory.mktemp("tcn-cnn")
    experiments.run(experiments.load_config("smoke/tcn-cnn-dqn", sets), out, jobs=1, report=False)
    return out


def verdict(results, statement):
    (claim,) = [claim for claim in claims_of(results) if statement in claim.statement]
    return claim.findings[0].verdict


def test_the_report_states_each_reduction(folder):
    write_up(experiments.Results(folder))
    table = (folder / "tables/budget.md").read_text()
    assert "| policies | steps is 20, and the paper's 10,000 | tcn-cnn |" in table
    assert "| classifiers | epochs is 4, and the paper's 500 | mlp |" in table


def test_operations_are_counted_by_worked_values(folder):
    multiply_adds = 32 * 4 * 128 + 128 * 128 + 128 * 6
    counted = experiments.Results(folder).of("classifiers", model="mlp").estimate("gflops")
    assert counted.mean == pytest.approx(2 * multiply_adds * 32 / 1e9)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, Verdict.HOLDS),
        ({"accuracy/always": 0.97}, Verdict.INCONCLUSIVE),
        ({"updates/dqn": 0.6}, Verdict.INCONCLUSIVE),
        ({"best_fixed/dqn": 0.961}, Verdict.INCONCLUSIVE),
    ],
)
def test_the_dqn_must_meet_all_three_conditions(folder, changes, expected):
    results = experiments.Results(folder)
    met = {"accuracy/dqn": 0.95, "accuracy/always": 0.955, "best_fixed/dqn": 0.94}
    for job in results.of("policies").finished:
        results.outcomes[job.key].metrics.update(met | {"updates/dqn": 0.3} | changes)
    assert verdict(results, "worth having") == expected


def test_a_rival_that_was_not_run_gives_no_verdict(folder):
    assert verdict(experiments.Results(folder), "than the RNN") == Verdict.UNTESTABLE
