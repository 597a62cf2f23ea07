import errno
import json
import os
import shutil
from pathlib import Path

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
    assert f"{auc['random'].mean():.3f} ±" in page
    assert f"{auc['som'].mean():.3f} (" in page  # Its interval is cut off at 1.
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
        sets = [f"datasets.fleet={{source: file, path: {tmp_path}/mine.csv}}", "title=<script>x"]
        results = experiments.run(experiments.load_config(config, sets), tmp_path / "out", jobs=1)
        return results.of("main", model="som").estimate("roc_auc").mean

    assert auc(0) != auc(1)
    assert "<script>" not in (tmp_path / "out/report.html").read_text()


def contents(folder):
    files = [*folder.glob("*.*"), *folder.glob("tables/*")]
    return {path.name: path.read_bytes() for path in files if path.suffix != ".lock"}


def test_only_the_runs_own_files_are_replaced_or_removed(cli, config, tmp_path):
    run, tables = ["run", config, "--out", "out", "--jobs", 1], tmp_path / "out/tables"
    cli(*run)
    mine = [tables / "thesis.tex", tables / "thesis.md", tables / "main-tests.md"]
    for path in [*mine, tables / "other.md"]:
        path.write_text("mine")
    cli(*run, "--overwrite", "--set", "experiments.main.models=[random]")
    assert cli("report", "out").code == 0
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert not (tables / "main-tests.tex").exists()


def test_an_input_is_never_replaced(cli, config, tmp_path):
    own = config.rename(tmp_path / "config.yaml").read_text()
    refused = cli("run", "config.yaml", "--out", ".", "--overwrite")
    assert (refused.code, "is an input" in refused.err) == (2, True)
    assert contents(tmp_path) == {"config.yaml": own.encode()}

    (tmp_path / "out").mkdir()
    cv.simulate(1, 400, fault_share=0.3).to_frame().to_csv("out/results.csv")
    data = "datasets.fleet={source: file, path: out/results.csv}"
    refused = cli("run", "config.yaml", "--out", "out", "--overwrite", "--set", data)
    assert (refused.code, "results.csv is an input" in refused.err) == (2, True)


def test_a_run_resumes_from_its_own_config_in_format_1_too(cli, tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "stored/format-1/run", tmp_path / "old")
    written = (old / "config.yaml").read_bytes()
    assert "0 of them reused" in cli("run", "old/config.yaml", "--out", "old", "--jobs", 1).out
    assert (old / "config.yaml").read_bytes() == written


def test_a_full_disk_leaves_the_earlier_results_whole(cli, config, tmp_path, monkeypatch):
    run, open_file = ["run", config, "--out", "out", "--jobs", 1], Path.open
    cli(*run)
    before = contents(tmp_path / "out")

    def full_at_the_tables(path, *arguments, **options):
        if path.parent.name == "tables" and path.suffix == ".part":
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_file(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", full_at_the_tables)
    assert "No space left" in cli(*run, "--overwrite", "--set", "seeds=1").err
    assert contents(tmp_path / "out") == before


def test_a_folder_that_is_being_written_is_refused(cli, config, tmp_path):
    with RunFolder(tmp_path / "out").locked():
        refused = cli("run", config, "--out", "out", "--overwrite")
    assert (refused.code, "another command is writing" in refused.err) == (2, True)
    assert contents(tmp_path / "out") == {}
