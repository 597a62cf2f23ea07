import json
import os

import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil import experiments
from cloudvigil.baselines.detectors import RobustZScore
from cloudvigil.experiments.run_folder import RunFolder


def numbers(folder):
    table = pd.read_csv(folder / "results.csv")
    return table[~table["metric"].str.endswith("_seconds", na=False)]


def saved_jobs(folder):
    return {
        path.parent.name: path.stat().st_mtime_ns for path in folder.glob("jobs/*/manifest.json")
    }


def broken_model(crash):
    class Broken(RobustZScore):
        def _learn(self, scaled):
            if crash:
                os._exit(1)
            raise ValueError("boom")

    return Broken


def test_a_run_leaves_results_a_report_and_a_config_that_repeats_it(cli, config, tmp_path):
    assert cli("run", config, "--out", "one", "--jobs", 1).code == 0
    assert cli("run", "one/config.yaml", "--out", "two", "--jobs", 2).code == 0
    results = numbers(tmp_path / "one")
    pd.testing.assert_frame_equal(results, numbers(tmp_path / "two"))
    auc = results[results["metric"] == "roc_auc"].set_index(["model", "seed"])["value"]
    assert auc["som"].min() > 0.9 > 0.6 > auc["random"].max()
    assert auc["som", 0] != auc["som", 1]

    page = (tmp_path / "one/report.html").read_text()
    assert f"{auc['som'].mean():.3f} ±" in page
    assert r"\toprule" in (tmp_path / "one/tables/main.tex").read_text()
    assert json.loads((tmp_path / "one/run.json").read_text())["environment"]["numpy"]
    (tmp_path / "one/report.html").unlink()
    assert cli("report", "one").code == 0
    assert (tmp_path / "one/report.html").read_text() == page


def test_an_interrupted_run_resumes_and_redoes_a_damaged_job(cli, config, tmp_path, monkeypatch):
    out, save_job = tmp_path / "out", RunFolder.save_job

    def interrupt_after_three(*arguments):
        if len(saved_jobs(out)) == 3:
            raise KeyboardInterrupt
        save_job(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save_job", interrupt_after_three)
        assert cli("run", config, "--out", out, "--jobs", 1).code == 130
    kept = saved_jobs(out)
    damaged = kept.popitem()[0]
    (out / "jobs" / damaged / "manifest.json").write_text("{")
    assert cli("run", config, "--out", out, "--jobs", 1).code == 0
    assert kept.items() < saved_jobs(out).items()
    assert set(numbers(out)["status"]) == {"ok"}


def test_another_run_is_replaced_only_when_asked_and_its_jobs_are_reused(cli, config, tmp_path):
    cli("run", config, "--out", "out", "--jobs", 1)
    before, jobs = (tmp_path / "out/results.csv").read_text(), saved_jobs(tmp_path / "out")
    more = ["run", config, "--out", "out", "--jobs", 1, "--set", "seeds=3"]
    refused = cli(*more)
    assert (refused.code, "--overwrite" in refused.err) == (2, True)
    assert (tmp_path / "out/results.csv").read_text() == before
    assert cli(*more, "--overwrite").code == 0
    assert jobs.items() < saved_jobs(tmp_path / "out").items()


def test_files_that_are_not_a_runs_are_not_replaced(cli, config, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert cli("run", config, "--out", ".").code == 2
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("crash", "message"), [(False, "ValueError: boom"), (True, "process died")]
)
def test_a_failed_job_is_one_message_and_never_a_zero(
    cli, config, tmp_path, register, crash, message
):
    register("broken", broken_model(crash))
    sets = ["--set", "experiments.main.models=[broken, random]", "--set", "seeds=1"]
    failed = cli("run", config, "--out", "out", "--jobs", 1 + crash, *sets)
    assert (failed.code, failed.err.count("\n"), message in failed.err) == (1, 1, True)
    results = numbers(tmp_path / "out").groupby("model")
    assert results["status"].unique().map(list).to_dict() == {
        "broken": ["failed"],
        "random": ["ok"],
    }
    assert results.get_group("broken")["value"].isna().all()
    assert message in (tmp_path / "out/report.html").read_text()


def test_missing_data_are_listed_as_not_run_while_the_rest_goes_ahead(cli, config, tmp_path):
    run = ["run", config, "--jobs", 1, "--set"]
    partial = cli(*run, "experiments.main.datasets=[smd, fleet]", "--out", "out")
    assert (partial.code, partial.err.count("\n")) == (0, 1)
    assert "4 jobs not run" in partial.err
    assert "cloudvigil data fetch smd" in (tmp_path / "out/report.html").read_text()
    nothing = cli(*run, "experiments.main.datasets=[smd]", "--out", "none")
    assert (nothing.code, "data fetch smd" in nothing.err) == (2, True)


def test_a_run_is_not_replaced_by_one_that_lacks_its_data(cli, config, tmp_path):
    cv.simulate(1, 400, fault_share=0.3).to_frame().to_csv("mine.csv", index=False)
    run = ["run", config, "--out", "out", "--jobs", 1, "--set", "datasets.file.path=mine.csv"]
    run += ["--set", "experiments.main.datasets=[fleet, file]"]
    assert cli(*run).code == 0
    (tmp_path / "mine.csv").unlink()
    refused = cli(*run)
    assert (refused.code, "holds results on file" in refused.err) == (2, True)
    assert set(numbers(tmp_path / "out")["status"]) == {"ok"}


def test_changed_data_are_not_served_from_old_jobs_and_names_stay_text(config, tmp_path):
    def auc(seed):
        frame = cv.simulate(2, 400, fault_share=0.3, seed=seed).to_frame()
        frame.to_csv(tmp_path / "mine.csv", index=False)
        sets = ["datasets.fleet={source: file, path: mine.csv}", "title=<script>x</script>"]
        results = experiments.run(experiments.load_config(config, sets), tmp_path / "out", jobs=1)
        return results.of("main", model="som").estimate("roc_auc").mean

    assert auc(0) != auc(1)
    assert "<script>" not in (tmp_path / "out/report.html").read_text()
