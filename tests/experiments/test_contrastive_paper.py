"""The protocol hides what it should, and the verdicts follow the results."""

from dataclasses import replace

import numpy as np
import pytest

import cloudvigil as cv
from cloudvigil import experiments
from cloudvigil.core.errors import InputError
from cloudvigil.experiments.papers.contrastive.protocols import TimeSplit, in_own_steps, jittered
from cloudvigil.experiments.runner import write_up
from cloudvigil.experiments.write_up import claims_of
from cloudvigil.metrics import pr_auc, runs
from cloudvigil.preprocessing import split_by_time
from cloudvigil.report import Verdict

FLEET = cv.simulate(4, 1600, clean_share=0, fault_share=0.1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    sets = [
        f"models.{name}.epoch_steps=1"
        for name in ("proposed", "cnn", "contrastive", "cross-entropy")
    ]
    out = tmp_path_factory.mktemp("contrastive")
    experiments.run(experiments.load_config("smoke/contrastive", sets), out, jobs=1, report=False)
    return out


def verdict(results, statement):
    (claim,) = [claim for claim in claims_of(results) if statement in claim.statement]
    return claim.findings[0].verdict


def pretend(results, experiment, value_of):
    for job in results.of(experiment).finished:
        outcome = results.outcomes[job.key]
        for table in (outcome.metrics, *outcome.units.values()):
            table.update(dict.fromkeys(table, value_of(job)))


def test_training_gets_only_the_past_and_only_so_many_incidents():
    earlier, later = split_by_time(FLEET, 0.5)
    shown = {}
    for count in (0, 1, 5):
        train, test, _ = TimeSplit(incidents=count)._parts(FLEET, seed=3)
        np.testing.assert_array_equal(train.time, earlier.time)
        np.testing.assert_array_equal(test.time, later.time)
        shown[count], known = train["label"] == 1, ~np.isnan(train["label"])
        assert len(runs(shown[count])[0]) == count
        np.testing.assert_array_equal(shown[count][known], earlier["label"][known] != "normal")
    assert (shown[1] <= shown[5]).all()
    np.testing.assert_allclose(train.values[:800].std(axis=0), 1)


def test_a_kind_left_out_is_in_no_training_row():
    train, _, labels = TimeSplit(left_out="cpu_hog")._parts(FLEET, seed=0)
    earlier = split_by_time(FLEET, 0.5)[0]
    np.testing.assert_array_equal(train.time, earlier.time[earlier["label"] != "cpu_hog"])
    assert labels.classes.index("cpu_hog") in labels.codes
    with pytest.raises(InputError, match="did you mean 'cpu_hog'"):
        TimeSplit(left_out="cpu-hog")._parts(FLEET, seed=0)


def test_the_figures_are_those_of_plain_scoring():
    model = cv.create("contrastive", window=8, epochs=1, epoch_steps=5)
    protocol = TimeSplit(gap=10, test_jitters=[0, 0.3])
    outcome = protocol.run(FLEET, model, seed=0)
    _, test, labels = protocol._parts(FLEET, seed=0)
    second = (test.codes == 1) & (test.positions >= 10)
    expected = pr_auc(labels.faulty[second], model.score(test).values[second])
    assert outcome.units[FLEET.entities[1]]["confirming_pr_auc"] == pytest.approx(
        expected, abs=1e-3
    )
    assert "confirming_pr_auc" not in outcome.units[FLEET.entities[0]]
    assert (
        outcome.metrics["roc_auc/0.0"]
        == outcome.metrics["roc_auc"]
        != outcome.metrics["roc_auc/0.3"]
    )


def test_vms_of_different_steps_share_one_model_and_keep_their_silences():
    ticks = FLEET.positions + 9 * (FLEET.positions >= 100)
    mixed = replace(FLEET, time=ticks * np.where(FLEET.codes % 2, 60, 1))
    np.testing.assert_array_equal(in_own_steps(mixed).time, ticks)
    assert len(TimeSplit().run(mixed, cv.create("robust-z"), seed=0).units) == 4


def test_tuning_never_sees_a_confirming_vm():
    outcome = TimeSplit(measured="tuning").run(FLEET, cv.create("robust-z"), seed=0)
    assert tuple(outcome.units) == FLEET.entities[::2]


def test_jitter_reads_each_vm_again_by_interpolation():
    shifts = np.random.default_rng(0).uniform(-0.3, 0.3, len(FLEET))
    shaken, rows = jittered(FLEET, 0.3, np.random.default_rng(0)), np.arange(1600)
    expected = np.interp(rows + shifts[1600:3200], rows, FLEET["cpu"][1600:3200])
    np.testing.assert_allclose(shaken["cpu"][1600:3200], expected)


def test_the_report_has_the_sweep_the_embeddings_and_the_label_curve(folder):
    page = write_up(experiments.Results(folder)).read_text()
    assert page.count('src="data:image/png') == 3 + 2
    assert "Wilcoxon" in (folder / "tables/encoders-tests.md").read_text()


@pytest.mark.parametrize(
    ("experiment", "model", "statement", "ratio", "expected"),
    [
        ("encoders", "proposed", "The contrastive term helps", 1.1, Verdict.HOLDS),
        ("encoders", "proposed", "The contrastive term helps", 0.9, Verdict.INCONCLUSIVE),
        ("five-labels", "contrastive", "its default encoder", 1.6, Verdict.HOLDS),
        ("five-labels", "contrastive", "its default encoder", 1.4, Verdict.INCONCLUSIVE),
        ("five-labels", "contrastive", "the paper's encoder", 1.6, Verdict.UNTESTABLE),
    ],
)
def test_a_verdict_follows_the_results(folder, experiment, model, statement, ratio, expected):
    results = experiments.Results(folder)
    pretend(results, experiment, lambda job: 0.6 * (ratio if job.model == model else 1))
    assert verdict(results, statement) == expected


@pytest.mark.parametrize(("peak", "expected"), [(0.2, Verdict.HOLDS), (1.0, Verdict.INCONCLUSIVE)])
def test_a_peak_must_be_where_the_paper_has_it(folder, peak, expected):
    results = experiments.Results(folder)
    pretend(results, "temperature", lambda job: 0.9 - abs(job.setting["temperature"] - peak) / 10)
    assert verdict(results, "best temperature") == expected


@pytest.mark.parametrize(("labels", "incidents"), [(False, 0), (True, 5)])
def test_a_model_that_needs_no_labels_gets_them_only_when_asked(labels, incidents):
    protocol, model = TimeSplit(incidents=5, labels=labels), cv.create("robust-z")
    assert protocol.run(FLEET, model, seed=0).metrics["labelled_incidents"] == incidents
    unlabelled = cv.create("robust-z").fit(protocol._parts(FLEET, seed=0)[0])
    assert (model.threshold == unlabelled.threshold) != labels
