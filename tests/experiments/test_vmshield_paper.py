"""The folds do not leak, the measures are right, and the verdicts follow the results."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

import cloudvigil as cv
from cloudvigil import experiments
from cloudvigil.core.tables.labels import Labels
from cloudvigil.experiments.papers.vmshield.protocols import (
    Folds,
    Unseen,
    any_row_labels,
    as_read_by,
    curves,
    quality,
)
from cloudvigil.experiments.write_up import claims_of
from cloudvigil.report import Verdict

FLEET = cv.simulate(2, 400, faults=["flood", "cpu_hog"], fault_share=0.4, clean_share=0)
NUMBERED = replace(FLEET, metrics=("row",), values=np.arange(800.0)[:, None])


class Witness(cv.Classifier):
    """Notes the rows that it is fitted on, and those in the windows that it then scores."""

    fits: ClassVar[list] = []

    def _fit(self, batch, labels):
        self._labelled_windows(batch, labels)
        self.fits.append((set(batch.data["row"]), labels.known.sum(), []))

    def _predict_proba(self, batch):
        self.fits[-1][2].append({r - b for r in batch.values[:, 0] for b in range(self.window)})
        return np.full((len(batch.ends), 2), 0.5)


@pytest.fixture
def fits():
    Witness.fits.clear()
    return Witness.fits


@pytest.mark.parametrize(
    ("window", "options", "leaks"),
    [
        (5, {}, False),
        (1, {"within": "class", "most_labels": 90}, False),
        (1, {"split": "random"}, False),
        (5, {"split": "random"}, True),
    ],
)
def test_only_random_windows_share_rows_with_training(fits, window, options, leaks):
    Folds(folds=4, **options).run(NUMBERED, Witness(window=window), 0)
    assert [bool(trained & scored[0]) for trained, _, scored in fits] == [leaks] * 4
    assert len(set().union(*(scored[0] for *_, scored in fits))) == 800
    assert all(labelled <= options.get("most_labels", 600) for _, labelled, _ in fits)


def test_a_records_duplicates_stay_in_one_fold(fits):
    repeated = replace(NUMBERED, values=np.random.default_rng(0).integers(300, size=(800, 1)) * 1.0)
    Folds(folds=4, within="class").run(repeated, Witness(window=1), 0)
    assert [bool(trained & scored[0]) for trained, _, scored in fits] == [False] * 4


def test_the_any_row_label_stays_within_a_vm():
    marked = Labels.parse(np.isin(np.arange(800), [5, 399]))
    assert np.flatnonzero(any_row_labels(FLEET, marked, 3).faulty).tolist() == [5, 6, 7, 399]


def test_baselines_get_profiles_that_no_test_row_shaped():
    train, trees = FLEET.positions < 300, cv.create("lightgbm-classifier", window=8)
    changed = replace(FLEET, values=np.where(train[:, None], FLEET.values, 1.0))
    given, again = (as_read_by(trees, data, train, profiles=True) for data in (FLEET, changed))
    np.testing.assert_array_equal(given.values[train], again.values[train])
    healthy = train & (FLEET["label"] == "normal") & (FLEET.codes == 1)
    assert given["deviation of cpu"][healthy].mean() == pytest.approx(0, abs=1e-6)
    assert given["deviation of cpu"][healthy].std() == pytest.approx(1)


def test_the_papers_first_stages_see_no_labels():
    small = {"window": 4, "afe": {"epochs": 1, "epoch_size": 128}, "dac": None}
    shield = cv.create("vmshield-paper", **small, tbc={"layers": 0, "trees": 2})
    taught, untaught = shield.clone().fit(FLEET, "label"), shield.clone().fit(FLEET)
    assert taught.encoder.threshold == untaught.encoder.threshold


def test_an_unseen_kind_is_absent_from_training(fits):
    Unseen().run(NUMBERED, Witness(), 0)
    kinds = [set(FLEET["label"][list(map(int, trained))]) - {"normal"} for trained, *_ in fits]
    assert kinds == [{"cpu_hog", "flood"}, {"flood"}, {"cpu_hog"}]


def test_measures_by_worked_values():
    truth, scores = np.array([0, 0, 0, 1, 1]) > 0, np.array([0.0, 0.05, 0.75, 0.72, 1.0])
    found = quality(truth, scores, scores > 0.5)
    assert (found["false_alarms"], found["tpr"], found["f1"]) == (2000, 0.5, 0.8)
    assert found["brier"] == pytest.approx(brier_score_loss(truth, scores))
    assert found["calibration_error"] == pytest.approx((2 * 0.025 + 2 * 0.235) / 5)
    assert curves(truth, scores)["precision"][-1] == pytest.approx(2 / 3)


def test_the_verdicts_follow_the_results(tmp_path):
    sets = [f"experiments.{name}=null" for name in ("random-telemetry", "unseen", "mitigation")]
    sets += ["experiments.telemetry.models=[vmshield, lightgbm]", "datasets.vms.steps=300"]
    sets += ["models.vmshield.afe.epoch_size=128", "models.vmshield.tbc.epoch_size=128"]
    results = experiments.run(experiments.load_config("smoke/vmshield", sets), tmp_path, jobs=1)
    assert "vmshield" in (tmp_path / "tables/table-2.md").read_text()

    def verdict_with(lead):
        ours, theirs = (results.outcomes[job.key] for job in results.of("telemetry").jobs)
        for fold, measures in ours.units.items():
            measures["f1"] = theirs.units[fold]["f1"] + lead
        _, claim = [claim for claim in claims_of(results) if "random forests" in claim.statement]
        return claim.findings[0].verdict

    assert (verdict_with(0.01), verdict_with(-0.01)) == (Verdict.HOLDS, Verdict.INCONCLUSIVE)
    results.config.experiments["telemetry"].options["profiles"] = False
    assert verdict_with(0.01) == Verdict.INCONCLUSIVE
