"""A saved job is reused exactly when the code that it ran is unchanged."""

import random
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil import experiments
from cloudvigil.core import plugins
from cloudvigil.core.saving import registry
from cloudvigil.experiments.dependencies import DependencyFinder
from cloudvigil.experiments.jobs import plan
from cloudvigil.experiments.worker import seeded

MODEL = """\
import importlib, os, random
from pathlib import Path
import numpy as np
import cloudvigil as cv
{top}

@cv.register("{name}")
class Mine(cv.Detector):
    def _fit(self, batch, labels):
        pass

    def _score(self, batch):
        {body}
        return sign * batch.values[:, 0]
"""
CONFIG = """\
seeds: 1
datasets: {fleet: {vms: 1, source: simulated, steps: 400, faults: [cpu_hog], fault_share: 0.3}}
experiments: {main: {datasets: [fleet], models: [mine, random]}}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder. Nothing that is imported from it outlives the test."""
    registry.model_class("random")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    monkeypatch.setattr(plugins, "_imported", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("mine.yaml", CONFIG)
    yield tmp_path
    for name in ("model", "inner", "helper", "tools", "tools.deep", "random_imported"):
        sys.modules.pop(name, None)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def write_model(body, top="", name="mine", file="model.py"):
    write(file, MODEL.format(top=top, body=body, name=name))


def run(**options):
    """The model's ROC AUC, and the models whose jobs were reused."""
    results = experiments.run("mine.yaml", "out", jobs=1, report=False, **options)
    assert results.problems() == []
    reused = {job.model for job in results.record.jobs if job.reused}
    return results.of("main", model="mine").estimate("roc_auc").mean, reused


@pytest.mark.parametrize(
    ("top", "body", "file", "text"),
    [
        ("from helper import sign", "", "helper.py", "sign = {}1"),
        ("try: import absent\nexcept: pass", "from helper import sign", "helper.py", "sign = {}1"),
        ("import tools.deep", "sign = tools.deep.sign", "tools/deep.py", "sign = {}1"),
        ("", "sign = importlib.import_module('helper').sign", "helper.py", "sign = {}1"),
        ("sign = int(Path(__file__).with_name('w.txt').read_text())", "", "w.txt", "{}1"),
        ("", "sign = np.loadtxt(Path(__file__).parent / 'weights' / 'a')", "weights/a", "{}1"),
    ],
)
def test_an_edit_reruns_the_jobs_that_use_it_in_warm_workers_too(project, top, body, file, text):
    write(file, text.format("+"))
    write_model(body, top)
    plugins.import_files(["model.py"])
    good, reused = run()
    assert (good > 0.9, reused) == (True, set())
    assert run() == (good, {"mine", "random"})
    write(file, text.format("-"))
    assert run() == (pytest.approx(1 - good), {"random"})


def test_a_model_that_is_created_by_name_counts(project):
    write_model("sign = 1", name="inner", file="inner.py")
    write_model("return cv.create('inner')._score(batch)")
    plugins.import_files(["inner.py", "model.py"])
    good = run()[0]
    assert run() == (good, {"mine", "random"})
    write_model("sign = -1", name="inner", file="inner.py")
    assert run() == (pytest.approx(1 - good), {"random"})


def test_a_cluster_is_sent_the_users_modules(project):
    distributed = pytest.importorskip("distributed")
    write("code/helper.py", "sign = 1")
    write_model("", "from helper import sign", file="code/model.py")
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as up:
        plugins.import_files(["code/model.py"])
        good = run(scheduler=up.scheduler_address)[0]
        write("code/helper.py", "sign = -1")
        assert run(scheduler=up.scheduler_address) == (pytest.approx(1 - good), {"random"})


def test_code_that_cannot_be_traced_is_always_run_as_it_is_on_disk(project):
    write("helper.py", "sign = 1")
    write_model("sign = importlib.import_module('hel' + 'per').sign")
    plugins.import_files(["model.py"])
    good = run()[0]
    assert run() == (good, {"random"})
    write("helper.py", "sign = -1")
    assert run() == (pytest.approx(1 - good), {"random"})


def test_a_class_without_a_file_is_never_reused(project):
    def define(sign):
        @cv.register("mine")
        class Mine(cv.Detector):
            def _fit(self, batch, labels):
                pass

            def _score(self, batch):
                return sign * batch.values[:, 0]

    define(1)
    good = run()[0]
    define(-1)
    assert run() == (pytest.approx(1 - good), {"random"})
    assert "never reused, since Mine is defined in" in experiments.Results("out").notes()[0]
    define(threading.Lock())
    [problem] = experiments.run("mine.yaml", "out", jobs=1, report=False).problems()
    assert problem.startswith("1 job failed (mine on fleet): it cannot be sent")


def test_the_command_imports_files_counts_reused_jobs_and_can_start_fresh(cli, project):
    write_model("sign = 1", file="random.py")
    command = ["run", "mine.yaml", "--out", "out", "--jobs", 1]
    assert "models.mine: not defined" in cli(*command).err
    command += ["--import", "random.py"]
    assert "2 of 2 jobs done, 0 of them reused" in cli(*command).out
    assert "2 of 2 jobs done, 2 of them reused" in cli(*command).out
    assert "2 of 2 jobs done, 0 of them reused" in cli(*command, "--fresh").out
    assert sys.modules["random"] is random


@pytest.mark.parametrize(
    ("text", "message"),
    [("\n1 / 0", "line 2: ZeroDivisionError"), ("def", "SyntaxError"), (None, "no Python file")],
)
def test_a_file_that_cannot_be_imported_is_one_line(cli, project, text, message):
    if text:
        write("model.py", text)
    refused = cli("check", "mine.yaml", "--import", "model.py")
    assert (refused.code, refused.err.count("\n"), message in refused.err) == (2, 1, True)


def test_global_generators_follow_the_seed_even_if_torch_is_imported_late(project):
    draws = "random.random() * np.random.rand(n) + torch.rand(n).numpy()"
    write_model(f"import torch; n = len(batch.ends); return {draws}")
    script = """if True:
        from cloudvigil import experiments
        from cloudvigil.core.plugins import import_files
        import_files(["model.py"])
        config = experiments.load_config("mine.yaml", ["seeds=2"])
        for out in ("cold", "warm"):
            experiments.run(config, out, jobs=1, report=False)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
    cold, warm = (
        experiments.Results(out).of("main", model="mine").by_seed("roc_auc")
        for out in ("cold", "warm")
    )
    pd.testing.assert_series_equal(cold, warm)
    assert cold.nunique() == 2


def test_seeding_ends_with_its_scope():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    with seeded(0):
        assert np.random.rand() == pytest.approx(0.5488135)  # noqa: NPY002
        assert random.random() == pytest.approx(0.8444218)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


@pytest.mark.parametrize("name", ["som", "vmshield", "contrastive", "forecast", "tcn-cnn-dqn"])
def test_a_papers_jobs_do_not_depend_on_its_report_or_on_the_watcher(name):
    finder = DependencyFinder()
    for job in plan(experiments.load_config(f"smoke/{name}", ["seeds=1"])):
        needs = finder.of(job.parts)
        assert (needs.unknown, needs.users) == ("", {})
        assert "core/estimators/model.py" in needs.own
        presenting = ("live/", "cli/", "report/", "claims.py", "sections.py", "figures.py", ".yaml")
        used = [*needs.own, *needs.others]
        assert [path for path in used if any(part in path for part in presenting)] == []
        assert any(entry.startswith("web.parquet") for entry in needs.others)


def test_an_edit_to_cloudvigil_itself_reaches_warm_workers(project):
    shutil.copytree(Path(cv.__file__).parent, "cloudvigil")
    write("mine.yaml", CONFIG.replace("mine, ", ""))
    script = """if True:
        from cloudvigil import experiments
        def after(file, line):
            with open(f"cloudvigil/{file}", "a") as source:
                source.write(line)
            results = experiments.run("mine.yaml", "out", jobs=1, report=False)
            print(results.reused, results.of("main").estimate("roc_auc").mean == 7)
        after("live/watcher.py", "")
        after("live/watcher.py", "# a comment")
        after("metrics/__init__.py", "roc_auc = lambda *_: 7.0")
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == ["0 False", "1 False", "0 True"]
