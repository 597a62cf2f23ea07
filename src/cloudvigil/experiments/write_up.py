"""Putting a run's report together: its paper's part, its other experiments, and its provenance."""

from collections.abc import Iterator

import pandas as pd

from cloudvigil.core.errors import suggest
from cloudvigil.core.saving.files import Content
from cloudvigil.experiments.budget import shortfalls
from cloudvigil.experiments.config import describe
from cloudvigil.experiments.papers import Paper, imported, paper_named
from cloudvigil.experiments.ranking import ranking_blocks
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
from cloudvigil.report.rankings import figure_files
from cloudvigil.report.tables import claims_csv, table_files

_NO_PAPER = Paper("", text={}, protocols={}, studies={}, claims=lambda *_: [], figures={})


def report_files(results: Results) -> dict[str, Content]:
    """report.html, claims.csv and each table and figure, by their paths in the run's folder."""
    report = report_of(results)
    tables = {f"tables/{name}": text for name, text in table_files(report).items()}
    figures = {f"figures/{name}": pdf for name, pdf in figure_files(report).items()}
    claims = {"claims.csv": claims_csv(report.claims)} if results.config.paper else {}
    return {"report.html": as_html(report), **claims, **tables, **figures}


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
    sections += [Section(name, list(_experiment(name, results.of(name)))) for name in others]
    sections += [*_reductions(studies if paper.budget else {}), _provenance(results)]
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


def _experiment(name: str, jobs: Selection) -> Iterator[Block]:
    """Every metric in a table; the main one also as a sweep, or as a ranking of the models."""
    experiment, caption = jobs.experiment, ""
    if experiment.select:
        data = "rows" if experiment.select.machines is None else "machines"
        caption = f"Test results of the settings that were selected on validation {data}."
    elif experiment.sweeps_on_test:
        caption = "Every setting is scored on the test data, so the best of them is optimistic."
    yield summary_table(name, caption, jobs, bold=not experiment.sweeps_on_test)
    if tried := jobs.results.validation_of(name):
        caption = f"Every setting on the validation {data}, where {tried.main_metric} decides."
        yield summary_table(f"{name}-validation", caption, tried, folded=True)
    if not jobs:
        return
    if (metric := jobs.main_metric) not in jobs.metrics:
        yield f"The `metric` {metric!r} was not measured; {suggest(metric, jobs.metrics)}"
    elif experiment.sweeps_on_test:
        if len(experiment.sweep) == 1:
            [key] = experiment.sweep
            chart = line_grid([sweep_panels(jobs, key, metric)])
            yield Chart(f"{metric} on the test data against {key}. {INTERVALS}", chart)
    elif len(experiment.models) > 1:
        yield from ranking_blocks(name, jobs)
        yield comparison_table(f"{name}-tests", jobs, metric)


def _reductions(studies: Studies) -> list[Section]:
    """Each setting that keeps a study below the paper's budget, if there are any."""
    rows = [row for jobs in studies.values() for row in shortfalls(jobs)]
    if not rows:
        return []
    each = pd.DataFrame(rows, columns=["Experiment", "Models", "Reduction"])
    cells = each.groupby(["Experiment", "Reduction"], sort=False).agg(", ".join).reset_index()
    caption = "No claim that rests on one of these jobs can be refuted by this run."
    return [Section("Reductions from the paper's budget", [Table("budget", caption, cells)])]


def _provenance(results: Results) -> Section:
    record = results.record
    seconds = {job.key: job.seconds for job in results.jobs if job.status == "ok"}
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
