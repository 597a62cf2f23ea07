"""The ranking in the report and `compare`, on saved runs whose numbers are written here."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from cloudvigil.experiments import Config, Outcome, Results, compare_runs
from cloudvigil.experiments.run_folder import JobRecord, RunFolder, RunRecord, SavedJob
from cloudvigil.experiments.write_up import report_files, report_of
from cloudvigil.report.tables import as_latex

BASE = np.linspace(0.3, 0.6, 12)
STEP = np.linspace(0.1, 0.2, 12)


@pytest.fixture(autouse=True)
def in_scratch(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def saved(path, models, metric="vus_pr", sha="1", **experiment):
    """`models` gives each one's values by machine, or None for a failure. Seed 1 adds 0.02."""
    folder, jobs = RunFolder(Path(path)), []
    for model, values in models.items():
        for seed in (0, 1):
            status = "failed" if values is None else "ok"
            jobs.append(JobRecord("main", "data", model, {}, seed, f"{model}{seed}", status))
            if values is not None:
                own = np.add(values, 0.02 * seed)
                metrics = {metric: own.mean(), "pooled": own.max(), "cpu_seconds": 3.0 - seed}
                units = {f"vm{n}": {metric: v, "pooled": v} for n, v in enumerate(own.tolist())}
                outcome = Outcome({name: float(value) for name, value in metrics.items()}, units)
                folder.save_job(jobs[-1].key, SavedJob(outcome))
    main = {"datasets": ["data"], "models": list(models)} | experiment
    config = Config(seeds=2, experiments={"main": main}).model_dump(mode="json")
    folder.write(RunRecord(config, {"data": {"credit": "", "sha256": sha}}, {}, jobs).files())
    return Results(path)


def tables(results):
    return {table.name: table for table in report_of(results).tables}


def test_ranks_corrected_pairs_the_worst_seed_and_bold():
    near = BASE + STEP + np.resize([0.01, -0.01, 0.02], 12)
    results = saved("run", {"low": BASE, "high_1": near, "high_2": BASE + STEP})
    found = tables(results)
    ranks, pairs = found["main-ranks"], found["main-pairs"].cells
    assert ranks.cells.to_numpy().tolist() == [
        ["high_1", "1.33", "0.617", "0.607", "2.00"],
        ["high_2", "1.67", "0.610", "0.600", "2.00"],
        ["low", "3.00", "0.460", "0.450", "2.00"],
    ]
    assert f"p = {stats.friedmanchisquare(BASE, near, BASE + STEP).pvalue:.2g}" in ranks.caption
    assert "over 12 machines" in ranks.caption
    assert pairs["Better"].tolist() == ["inconclusive", "high_1", "high_2"]
    assert pairs["Holm p"][1] == f"{3 * 2 / 2**12:.2g}"
    assert r"high\_1 & \textbf{0.617 $\pm$ 0.127}" in as_latex(found["main-by-data"])
    assert as_latex(found["main"]).count(r"\textbf") == 1
    files = report_files(results)
    assert files["figures/main-critical-difference.pdf"].startswith(b"%PDF")
    assert "<b>1.33</b>" in files["report.html"]


def test_few_machines_are_inconclusive_and_a_failure_ranks_last():
    found = tables(saved("run", {"broken": None, "a": BASE[:4] + 0.1, "b": BASE[:4]}))
    assert found["main-ranks"].cells["Model"].tolist() == ["a", "b", "broken"]
    assert found["main-ranks"].caption.endswith("the order is inconclusive.")
    assert found["main-by-data"].cells["data"][2] == "failed"


@pytest.mark.parametrize(
    ("metric", "best", "first"),
    [("relative_mae", None, "low"), ("mine", "lowest", "low"), ("mine", None, None)],
)
def test_the_good_end_comes_from_the_name_or_the_config_and_is_never_guessed(metric, best, first):
    ranks = tables(saved("run", {"high": BASE + STEP, "low": BASE}, metric, best=best))
    assert (ranks["main-ranks"].cells["Model"][0] if "main-ranks" in ranks else None) == first


def test_compare_pairs_means_by_machine_and_pooled_metrics_by_seed(cli):
    saved("old", {"moved": BASE, "still": BASE, "gone": BASE})
    saved("new", {"moved": BASE + STEP, "still": BASE}, sha="2")
    found = compare_runs("old", "new")
    assert found.config["name"].tolist() == ["experiments.main.models"]
    assert found.data.to_numpy().tolist() == [["data.sha256", "1", "2"]]
    numbers = found.numbers.set_index(["model", "metric"])
    moved = numbers.loc["moved", "vus_pr"]
    interval = stats.ttest_rel(BASE + STEP, BASE).confidence_interval()
    assert (moved.before, moved.after, moved.low, moved.high) == pytest.approx(
        (0.46, 0.61, *interval)
    )
    assert (moved.pairs, moved.paired_by, moved.verdict) == (12, "machine", "higher")
    assert numbers.loc[("moved", "pooled"), "paired_by"] == "seed"
    assert set(numbers.loc["still", "verdict"]) == {"same"}

    shown = cli("compare", "old", "new")
    assert "0.46 -> 0.61  +0.15 ± 0.0208 over 12 machines: higher" in shown.out
    assert ("gone on data has results only before" in shown.out, shown.code) == (True, 0)
    assert "main: still" not in shown.out
    assert "holds no run" in cli("compare", "old", "nowhere").err


def test_compare_opens_format_1_and_a_run_without_results():
    old = Path(__file__).parents[1] / "stored/format-1/run"
    assert "Numbers: 0 of 7 differ" in str(compare_runs(old, old))
    failed = saved("failed", {"a": None})
    assert set(compare_runs(old, failed).numbers["verdict"]) == {"only before"}
    assert "Numbers: 0 of 0 differ" in str(compare_runs(failed, failed))
