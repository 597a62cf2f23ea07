"""Papers and protocols plug in from outside, and find their jobs under any names."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

from cloudvigil import experiments
from cloudvigil.core.errors import ConfigError
from cloudvigil.experiments import Text, papers, protocol
from cloudvigil.experiments.budget import basis_of, shortfalls
from cloudvigil.experiments.config import shipped_configs
from cloudvigil.experiments.jobs import plan, resolve
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.run_folder import JobRecord
from cloudvigil.experiments.studies import experiments_by_study
from cloudvigil.experiments.write_up import report_of
from cloudvigil.report import Report, Section, Table, Verdict
from cloudvigil.report.claims import Basis
from cloudvigil.report.tables import table_files

SHIPPED = [name.split("/")[1] for name in shipped_configs() if name.startswith("papers/")]

TOY = """
from cloudvigil.experiments import *

class Rows(Protocol):
    extra: int = 0

    def run(self, data, model, seed):
        return Outcome({"rows": len(data) + self.extra + seed})

def many(jobs):
    rows = jobs.estimate("rows")
    return Evidence([Condition(rows, "at least", 50)], f"{rows.mean:.0f} rows")

def count(studies, text):
    yield text("method", jobs=len(studies["main"].jobs))

claim = {"where": "Fig 1", "statement": "Over {{ least }}.", "paper": "100.", "rule": "Clearly."}
register_paper(
    "toy",
    title="A toy",
    protocols={"rows": Rows},
    studies={"main": Study("toy/rows")},
    claims=lambda studies, text: [text.claim("many", findings(studies["main"], many), least=50)],
    figures={"count": count},
    text={
        "introduction": ["It counts."],
        "claims": {"many": claim},
        "sections": {"count": {"title": "Counting", "method": "{{ jobs }} jobs ran."}},
    },
)
"""


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    for name in SHIPPED:
        papers.paper_named(name)
    monkeypatch.setattr(papers, "_registered", dict(papers._registered))
    monkeypatch.setattr(protocol, "_registered", dict(protocol._registered))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "toy_paper.py").write_text(TOY)
    (record := tmp_path / "toy-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "[cloudvigil.papers]\ntoy = toy_paper\n[cloudvigil.protocols]\nrows = toy_paper:Rows\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("toy_paper", None)


def config_of(paper=None, **own):
    shared = {"datasets": ["fleet"], "models": ["random"]}
    return experiments.Config(
        paper=paper,
        datasets={"fleet": {"source": "simulated", "vms": 1, "steps": 100}},
        experiments={name: shared | settings for name, settings in own.items()},
    )


def test_an_installed_paper_brings_its_protocols_claims_and_text(installed, tmp_path):
    swept = {"protocol": "toy/rows", "sweep": {"extra": [0, 1]}}
    config = config_of("toy", swept=swept, any={"protocol": "toy/rows"}, own={"protocol": "rows"})
    report = report_of(experiments.run(config, tmp_path / "out", jobs=1, report=False))
    (claim,) = report.claims
    assert (report.introduction, claim.statement) == (["It counts."], "Over 50.")
    assert [(f.verdict, f.ours) for f in claim.findings] == [(Verdict.HOLDS, "101 rows")]
    assert [s.title for s in report.sections[:-1]] == ["Counting", "swept", "own"]
    assert report.sections[0].blocks == ["3 jobs ran."]
    assert [notice.split()[2] for notice in report.notices] == ["swept"]
    assert "toy" in papers.paper_names()


def test_a_protocol_registered_in_python_runs_in_workers(tmp_path):
    @experiments.register_protocol("where")
    class Where(experiments.Protocol):
        def run(self, data, model, seed):
            return experiments.Outcome({"process": os.getpid()})

    config = config_of(main={"protocol": "where"})
    processes = experiments.run(config, tmp_path, jobs=2, report=False).frame["value"]
    assert processes.notna().all()
    assert set(processes) - {os.getpid()}


def test_taken_names_and_mistakes_are_refused():
    for name in ("detection", "som/cost"):
        with pytest.raises(ConfigError, match="another protocol"):
            experiments.register_protocol(name)
    for wrong in (int, experiments.Protocol):
        with pytest.raises(ConfigError, match="subclass of Protocol that has `run`"):
            experiments.register_protocol("mine")(wrong)
    with pytest.raises(ConfigError, match="built-in paper"):
        experiments.register_paper("som", title="", text={}, studies={}, claims=list, figures={})
    with pytest.raises(ConfigError, match="did you mean 'som/cost'"):
        protocol.protocol_class("sum/cost")
    text = Text.of({"caption": "On {{ data }}."})
    with pytest.raises(ConfigError, match="did you mean 'caption'"):
        text("captoin")
    with pytest.raises(ConfigError, match="'data' is undefined"):
        text("caption")
    assert text("caption", data="{{ 1 + 1 }}") == "On {{ 1 + 1 }}."


@pytest.mark.parametrize("size", ["papers", "full"])
@pytest.mark.parametrize("name", SHIPPED)
def test_every_experiment_of_a_paper_is_a_study_under_any_name(name, size):
    config = resolve(experiments.load_config(f"{size}/{name}"))
    studies = papers.imported(papers.paper_named(name).studies)
    found = experiments_by_study(studies, config)
    lacking = {study for study, names in found.items() if not names}
    assert lacking <= ({"overfitting"} if size == "papers" else set())
    assert sorted(own for names in found.values() for own in names) == sorted(config.experiments)

    renamed = {f"x-{own}": experiment for own, experiment in config.experiments.items()}
    again = experiments_by_study(studies, config.model_copy(update={"experiments": renamed}))
    assert again == {study: [f"x-{own}" for own in names] for study, names in found.items()}


@pytest.mark.parametrize("name", SHIPPED)
def test_a_paper_can_word_its_claims_with_none_of_its_studies(name, tmp_path):
    experiments.register_protocol("none")(Nothing)
    results = experiments.run(
        config_of(name, main={"protocol": "none"}), tmp_path, jobs=1, report=False
    )
    tally = report_of(results).tally
    assert tally[Verdict.UNTESTABLE] == sum(tally.values()) > 3


def planned(name):
    """A config's jobs as if they had all finished."""
    config = resolve(experiments.load_config(name))
    jobs = [JobRecord(j.experiment, j.dataset, j.model, j.setting, j.seed) for j in plan(config)]
    for job in jobs:
        job.status = "ok"
    return Selection(SimpleNamespace(config=config), jobs)


@pytest.mark.parametrize("name", SHIPPED)
def test_the_full_config_has_the_papers_budget_and_the_smoke_config_has_not(name):
    reduced = {experiment for experiment, *_ in shortfalls(planned(f"full/{name}"))}
    assert reduced == ({"policies"} if name == "tcn-cnn-dqn" else set())
    assert basis_of(planned(f"smoke/{name}")).budget == "reduced"


def test_the_budget_follows_the_settings_and_not_the_configs_name():
    jobs = planned("full/som").where(model="da-som", dataset="alike-fleet", size=8)
    assert basis_of(jobs) == Basis("simulated", "full", 40)
    jobs.results.config.models["da-som"]["domains"] = 1
    assert {phrase for *_, phrase in shortfalls(jobs)} == {"domains is 1, and the paper's auto"}
    assert basis_of(planned("full/som").where(dataset="bitbrains")).data == "simulated"
    records = planned("full/vmshield").where(model="vmshield-paper")
    assert basis_of(records.where(dataset="ton-iot-memory")) == Basis("paper's", "full", 10)
    assert basis_of(records.where(dataset="cic-ids2018")).data == "real"


class Nothing(experiments.Protocol):
    def run(self, data, model, seed):
        return experiments.Outcome({"seed": seed})


def test_protocols_import_no_claims_or_figures():
    script = """
import sys
from cloudvigil.experiments import papers, protocol
for name in papers.paper_names():
    for key in papers.paper_named(name).protocols:
        protocol.protocol_class(f"{name}/{key}")
print(*{name.split(".")[4] for name in sys.modules if name.count(".") > 3 and ".papers." in name})
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "protocols" in loaded
    assert not {"claims", "figures", "studies"} & set(loaded)


def test_tables_of_one_name_each_keep_a_file():
    tables = [Table(name, "", pd.DataFrame({name: [1]})) for name in ("a b", "a-b")]
    files = table_files(Report("", [], [Section("", tables)]))
    assert (files["a-b.md"][:7], files["a-b-2.md"][:7]) == ("| a b |", "| a-b |")
