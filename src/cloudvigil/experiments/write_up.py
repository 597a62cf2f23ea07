"""Putting a run's report together: its paper's part, its other experiments, and its provenance."""

import pandas as pd

from cloudvigil.experiments.config import describe
from cloudvigil.experiments.papers import Paper, imported, paper_named
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.studies import Studies, find_studies
from cloudvigil.experiments.summaries import (
    INTERVALS,
    comparison_table,
    summary_table,
    sweep_panels,
)
from cloudvigil.experiments.text import Text
from cloudvigil.report import Block, Chart, Claim, Report, Section, Table, as_html
from cloudvigil.report.charts import line_grid
from cloudvigil.report.tables import table_files

_NO_PAPER = Paper("", text={}, protocols={}, studies={}, claims=lambda *_: [], figures={})


def report_files(results: Results) -> dict[str, str]:
    """The text of report.html and of each table, by its path within the run's folder."""
    report = report_of(results)
    tables = {f"tables/{name}": text for name, text in table_files(report).items()}
    return {"report.html": as_html(report)} | tables


def report_of(results: Results) -> Report:
    """The run's report, before it is rendered."""
    config = results.config
    paper, text, studies = _paper_of(results)
    presented = {job.experiment for jobs in studies.values() for job in jobs.jobs}
    others = [name for name in config.experiments if name not in presented]
    sections = [
        Section(own("title"), blocks)
        for key, figures in imported(paper.figures).items()
        for own in [text.part("sections").part(key)]
        if (blocks := list(figures(studies, own)))
    ]
    sections += [*[_experiment(name, results.of(name)) for name in others], _provenance(results)]
    notices = results.problems() + results.notes()
    notices += [
        f"The experiment {name} is none of the paper's studies, so no verdict rests on it."
        for name in others
        if config.experiments[name].protocol.startswith(f"{config.paper}/")
    ]
    introduction = text.paragraphs("introduction")
    return Report(config.title, introduction, sections, claims_of(results), notices)


def claims_of(results: Results) -> list[Claim]:
    """The claims of the run's paper, each with its verdicts."""
    paper, text, studies = _paper_of(results)
    return list(imported(paper.claims)(studies, text.part("claims")))


def _paper_of(results: Results) -> tuple[Paper, Text, Studies]:
    paper = paper_named(results.config.paper) if results.config.paper else _NO_PAPER
    return paper, Text.of(paper.text), find_studies(imported(paper.studies), results)


def _experiment(name: str, jobs: Selection) -> Section:
    """Every metric in a table; the first also as sweeps, or as tests against the first model."""
    blocks: list[Block] = [summary_table(name, "", jobs)]
    if not jobs:
        return Section(name, blocks)
    metric, sweep = jobs.metrics[0], list(jobs.results.config.experiments[name].sweep)
    if len(sweep) == 1:
        chart = line_grid([sweep_panels(jobs, sweep[0], metric)])
        blocks.append(Chart(f"{metric} against {sweep[0]}. {INTERVALS}", chart))
    elif not sweep and len(jobs.levels("model")) > 1:
        blocks.append(comparison_table(f"{name}-tests", jobs, metric))
    return Section(name, blocks)


def _provenance(results: Results) -> Section:
    record = results.record
    seconds = {job.key: job.seconds for job in record.jobs if job.status == "ok"}
    versions = "; ".join(f"{name} {value}" for name, value in record.environment.items())
    data = [(name, d["credit"], d["sha256"][:16]) for name, d in record.datasets.items()]
    models = [(name, _settings(settings)) for name, settings in results.config.models.items()]
    experiments = [
        (name, e.protocol, _settings(e.options), len(e.seeds or results.config.seeds))
        for name, e in results.config.experiments.items()
    ]
    return Section(
        "Data and provenance",
        [
            Table(
                "data", "The data used.", pd.DataFrame(data, columns=["Name", "What", "SHA-256"])
            ),
            Table(
                "models",
                "Every model's settings.",
                pd.DataFrame(models, columns=["Name", "Settings"]),
                True,
            ),
            Table(
                "experiments",
                "Every experiment's protocol.",
                pd.DataFrame(experiments, columns=["Name", "Protocol", "Options", "Seeds"]),
                True,
            ),
            f"{len(seconds)} distinct jobs took {sum(seconds.values()):.0f} s in all. {versions}.",
        ],
    )


def _settings(settings: dict[str, object]) -> str:
    return ", ".join(describe({key: value}) for key, value in settings.items())
