"""The contrastive paper's table and figures, then our extension's. The words are in text.yaml."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from cloudvigil.core.plots import literal, new_figure
from cloudvigil.experiments.papers.contrastive.protocols import CONFIRMING, SURROUNDINGS
from cloudvigil.experiments.papers.contrastive.studies import (
    CHANCE,
    DEFAULT,
    JITTER,
    PROPOSED,
    SAME_ENCODER,
    SWEEPS,
    Sensitivity,
    jitters_of_test,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Studies, options_of
from cloudvigil.experiments.summaries import (
    comparison_table,
    estimates_line,
    summary_table,
    sweep_line,
)
from cloudvigil.experiments.text import Text
from cloudvigil.report import Block, Chart, Table
from cloudvigil.report.charts import Panel, line_grid

_BALANCED = {
    "roc_auc": "ROC-AUC",
    "balanced/accuracy": "Accuracy",
    "balanced/f1": "F1",
    "balanced/precision": "Precision",
}
_NATURAL = {
    "prevalence": "Faulty share",
    "pr_auc": "PR-AUC",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "f1_at_half": "F1 at 0.5",
}
_BY_LABELS = {
    "labelled_incidents": "Incidents labelled",
    CONFIRMING: "PR-AUC, confirming VMs",
    "pr_auc": "PR-AUC, all VMs",
    "roc_auc": "ROC-AUC",
    "f1": "F1",
    "false_alarm_rate": "False-alarm rate",
}


def _budget(jobs: Selection, text: Text) -> str:
    """How much training and testing stand behind a study's figures."""
    model = jobs.results.config.models[jobs.finished[0].model]
    return text("budget", options=options_of(jobs), model=model)


def _encoders(studies: Studies, text: Text) -> Iterator[Block]:
    if jobs := studies["encoders"]:
        yield text("method", same_encoder=SAME_ENCODER.label(jobs), budget=_budget(jobs, text))
        yield summary_table("encoders-balanced", text("balanced"), jobs, _BALANCED)
        yield summary_table("encoders-natural", text("natural"), jobs, _NATURAL)
        yield comparison_table("encoders-tests", jobs, "pr_auc", "PR-AUC")


def _sensitivity(studies: Studies, text: Text) -> Iterator[Block]:
    headings = _BALANCED | {"pr_auc": "PR-AUC, natural"}
    for sweep in SWEEPS:
        jobs = studies[sweep.name]
        if rows := [_sweep_row(studies, sweep, data) for data in jobs.datasets]:
            yield Chart(text("chart", sweep=sweep), line_grid(rows, log_x=sweep.logarithmic))
            yield summary_table(sweep.name, text("table", sweep=sweep), jobs, headings, folded=True)


def _sweep_row(studies: Studies, sweep: Sensitivity, data: str) -> list[Panel]:
    jobs = PROPOSED.of(studies[sweep.name]).where(dataset=data)
    line = "jitter in training and test" if sweep == JITTER else PROPOSED.label(jobs)
    lines = {metric: {line: sweep_line(jobs, sweep.key, metric)} for metric in _BALANCED}
    if sweep == JITTER and (later := PROPOSED.of(studies["test-jitter"]).where(dataset=data)):
        jitters = jitters_of_test(later)
        estimates = [later.estimate(metric) for metric in jitters.values()]
        lines["roc_auc"]["jitter in test only"] = estimates_line(list(jitters), estimates)
    return [Panel(data, sweep.title, _BALANCED[metric], lines[metric]) for metric in _BALANCED]


def _embeddings(studies: Studies, text: Text) -> Iterator[Block]:
    encoders = studies["encoders"]
    models = [SAME_ENCODER.of(encoders), PROPOSED.of(encoders), DEFAULT.of(studies["all-labels"])]
    models = [jobs for jobs in models if jobs]
    datasets = list(dict.fromkeys(name for jobs in models for name in jobs.datasets))
    if not datasets:
        return
    size = (3.4 * len(models), 2.8 * len(datasets) + 0.4)
    figure, axes = new_figure(len(datasets), len(models), size=size)
    dots = {}
    for name, row in zip(datasets, axes, strict=True):
        for jobs, plot in zip(models, row, strict=True):
            if not (own := jobs.where(dataset=name).finished):
                continue
            first = jobs.where(dataset=name, seed=own[0].seed)
            (embeddings,), (faulty,) = first.raw("embeddings"), first.raw("faulty")
            points = PCA(2, svd_solver="full").fit_transform(normalize(embeddings))
            for kind, members in (("healthy", ~faulty), ("faulty", faulty)):
                colour = "#D55E00" if kind == "faulty" else "#0072B2"
                dots[kind] = plot.scatter(*np.transpose(points[members]), 7, colour, alpha=0.6)
            plot.set_title(literal(f"{name}: {own[0].model}"), fontsize=10)
    figure.legend(dots.values(), dots, loc="outside upper center", ncols=2, frameon=False)
    yield Chart(text("chart"), figure)


def _few_labels(studies: Studies, text: Text) -> Iterator[Block]:
    if jobs := studies["few-labels"]:
        yield text("method", surroundings=SURROUNDINGS, budget=_budget(jobs, text))
        rows = [
            [_label_curve(studies, data, metric) for data in jobs.datasets]
            for metric in (CONFIRMING, "pr_auc")
        ]
        yield Chart(text("chart"), line_grid(rows))
        yield summary_table("few-labels", text("table"), jobs, _BY_LABELS, folded=True)
    yield from _label_tables(studies, text, "no-labels", "five-labels")


def _label_curve(studies: Studies, data: str, metric: str) -> Panel:
    jobs, none = (studies[name].where(dataset=data) for name in ("few-labels", "no-labels"))
    levels = jobs.levels("incidents")
    steps, lines = ["0", *map(str, levels)], {}
    for model in jobs.levels("model"):
        own = [none.where(model=model), *[jobs.where(model=model, incidents=n) for n in levels]]
        lines[model] = estimates_line(steps, [part.estimate(metric) for part in own])
    if chance := CHANCE.of(studies["rivals"]).where(dataset=data):
        lines[CHANCE.label(chance)] = estimates_line(steps, [chance.estimate(metric)] * len(steps))
    return Panel(data, "incidents labelled", _BY_LABELS[metric], lines)


def _all_labels(studies: Studies, text: Text) -> Iterator[Block]:
    return _label_tables(studies, text, "all-labels", "rivals")


def _label_tables(studies: Studies, text: Text, *names: str) -> Iterator[Block]:
    for name in names:
        if jobs := studies[name]:
            caption = text(name, ours=DEFAULT.label(jobs), options=options_of(jobs))
            yield summary_table(name, caption, jobs, _BY_LABELS)


def _left_out(studies: Studies, text: Text) -> Iterator[Block]:
    if not (jobs := studies["left-out"]):
        return
    yield text("method", ours=DEFAULT.label(jobs))
    rows = [
        {"Data": name, "Fault": kind}
        | {
            f"{model}, {state}": f"{own.where(left_out=out).estimate(f'pr_auc/{kind}')}"
            for model in jobs.levels("model")
            for own in [jobs.where(dataset=name, model=model)]
            for state, out in (("seen", None), ("left out", kind))
        }
        for name in jobs.datasets
        for kind in jobs.levels("left_out")
    ]
    yield Table("left-out", text("table"), pd.DataFrame(rows))


FIGURES = {
    "encoders": _encoders,
    "sensitivity": _sensitivity,
    "embeddings": _embeddings,
    "few-labels": _few_labels,
    "all-labels": _all_labels,
    "left-out": _left_out,
}
