"""The verdicts follow the results, whichever way those fall."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil import experiments
from cloudvigil.experiments.papers.som.protocols import _last_rounds
from cloudvigil.experiments.runner import write_up
from cloudvigil.experiments.write_up import claims_of, report_of
from cloudvigil.report import Verdict


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    sets = ["datasets.fleet.vms=10", "experiments.cost.sweep.training_samples=[300, 600]"]
    sets += ["experiments.domains.datasets=[fleet, bitbrains]"]
    config = experiments.load_config("smoke/som", sets)
    out = tmp_path_factory.mktemp("som")
    experiments.run(config, out, jobs=1, data_dir=out / "no-data", report=False)
    return out


def verdicts(results, statement):
    (claim,) = [claim for claim in claims_of(results) if statement in claim.statement]
    return {found.dataset: found.verdict for found in claim.findings}


def at_the_papers_size(folder):
    results = experiments.Results(folder)
    results.config.datasets["fleet"]["vms"] = 100
    return results


def pretend(results, experiment, metric, value_of):
    for job in results.of(experiment).finished:
        results.outcomes[job.key].metrics[metric] = value_of(job)


def test_the_report_is_whole_and_self_contained(folder):
    page = write_up(experiments.Results(folder)).read_text()
    assert page.count('src="data:image/png') == page.count("<img") == 7 + 4
    assert "<script" not in page
    claims = pd.read_csv(folder / "claims.csv")
    assert set(claims["budget"]) == {"reduced"}
    assert set(claims["verdict"]) == {"holds", "inconclusive", "not testable here"}
    assert "Table 1: The map's size" in (folder / "tables/claims.md").read_text()


@pytest.mark.parametrize(
    ("slope", "noise", "verdict"),
    [
        (0.2, 0, Verdict.HOLDS),
        (-0.2, 0, Verdict.FAILS),
        (0.2, 0.3, Verdict.INCONCLUSIVE),
    ],
)
def test_a_trend_must_be_clear_and_the_right_way(folder, slope, noise, verdict):
    results = at_the_papers_size(folder)
    pretend(
        results,
        "neighbourhood",
        "roc_auc",
        lambda job: 0.8 + job.setting["neighbourhood"] * (slope + noise * (job.seed - 1)),
    )
    assert verdicts(results, "initial neighbourhood shrinks") == {"fleet": verdict}


@pytest.mark.parametrize(("gain", "verdict"), [(0.1, Verdict.HOLDS), (-0.1, Verdict.FAILS)])
def test_each_data_set_gets_its_own_verdict(folder, gain, verdict):
    results = at_the_papers_size(folder)
    pretend(results, "domains", "roc_auc", lambda job: 0.8 + gain * (job.model == "som-per-domain"))
    assert verdicts(results, "better than one map") == {
        "fleet": verdict,
        "bitbrains": Verdict.UNTESTABLE,
    }


def test_one_seed_settles_nothing(folder):
    results = experiments.Results(folder)
    results.record.jobs = [job for job in results.record.jobs if job.seed == 0]
    found = {finding.verdict for claim in claims_of(results) for finding in claim.findings}
    assert found == {Verdict.INCONCLUSIVE, Verdict.UNTESTABLE}


def test_training_takes_consecutive_rounds_of_every_vm():
    data = cv.simulate(4, 100)
    np.testing.assert_array_equal(_last_rounds(data, 38).time, data.time[data.positions >= 90])


def test_every_model_meets_the_same_faults(folder):
    first, *others = experiments.Results(folder).of("baselines", seed=0).raw("kinds")
    assert set(first) == {0, 1, 2, 3, 4}
    np.testing.assert_array_equal(others, [first] * 6)


def test_a_config_may_rename_its_experiments_and_models(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "renamed")
    record = json.loads((copy / "run.json").read_text())
    config = record["config"]
    for part in ("experiments", "models"):
        config[part] = {f"my-{name}": settings for name, settings in config[part].items()}
    for experiment in config["experiments"].values():
        experiment["models"] = [f"my-{name}" for name in experiment["models"]]
    for job in record["jobs"]:
        job.update(experiment=f"my-{job['experiment']}", model=f"my-{job['model']}")
    (copy / "run.json").write_text(json.dumps(record))

    def contents(path):
        report = report_of(experiments.Results(path))
        blocks = [(type(b), getattr(b, "caption", b)) for s in report.sections for b in s.blocks]
        cells = [table.cells.to_csv() for table in report.tables]
        return repr([report.claims, blocks, cells]).replace("my-", "")

    assert contents(copy) == contents(folder)
