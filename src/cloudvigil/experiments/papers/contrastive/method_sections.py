"""The paper's table and figures, from our results."""

from collections.abc import Iterator

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from cloudvigil.core.plots import literal, new_figure
from cloudvigil.experiments.papers.contrastive.design import (
    JITTER,
    PROPOSED,
    SAME_ENCODER,
    SWEEPS,
    Sweep,
)
from cloudvigil.experiments.papers.contrastive.method_claims import jitters_of_test
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.summaries import (
    INTERVALS,
    comparison_table,
    estimates_line,
    summary_table,
    sweep_line,
)
from cloudvigil.report import Block, Chart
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


def parts(results: Results) -> dict[str, Iterator[Block]]:
    """The blocks of each section, by its title."""
    return {
        "Against four encoders (Table 1)": _encoders(results),
        "Sensitivity (Fig 2-5)": _sweeps(results),
        "Embeddings": _embeddings(results),
    }


def budget(results: Results, experiment: str, model: str) -> str:
    """How much training and testing stand behind an experiment's figures."""
    settings = results.config.models[model]
    options = results.config.experiments[experiment].options
    text = (
        f"Tests use the last {1 - options['train_share']:.0%} of each VM's labelled rows, less the "
        f"first {options['gap']}, or a fixed uniform sample of {options['most_windows']:,} of them "
        "where there are more."
    )
    if "epoch_steps" not in settings:
        return text
    return (
        f"{text} Training takes at most {settings['epochs'] * settings['epoch_steps']:,} steps of "
        f"{settings['batch_size']} windows. A window has {settings['window']} rows, and is faulty "
        f"if {'its last' if settings['window_label'] == 'last' else 'any'} row is."
    )


def _encoders(results: Results) -> Iterator[Block]:
    if not (jobs := results.of("encoders")):
        return
    yield (
        "The baselines are trained by cross-entropy alone, on the same windows, sampler and "
        f"budget, so {SAME_ENCODER} is the proposed method at lambda = 0. "
        + budget(results, "encoders", jobs.finished[0].model)
    )
    yield summary_table(
        "encoders-balanced",
        "On equally many healthy and faulty windows, as the paper's figures imply, with a "
        "threshold of 0.5.",
        jobs,
        _BALANCED,
    )
    yield summary_table(
        "encoders-natural",
        "At natural prevalence, with the threshold of best validation F1. PR-AUC is a mean over "
        "the VMs that have a test incident.",
        jobs,
        _NATURAL,
    )
    yield comparison_table("encoders-tests", jobs, "pr_auc", "PR-AUC")


def _sweeps(results: Results) -> Iterator[Block]:
    for sweep in SWEEPS:
        if not (jobs := results.of(sweep.experiment)):
            continue
        rows = [_sweep_row(jobs.where(dataset=name), sweep) for name in jobs.datasets]
        caption = f"{sweep.where}: the {sweep.title}, on a balanced test sample. {INTERVALS}"
        yield Chart(caption, line_grid(rows, log_x=sweep.logarithmic))
        headings = _BALANCED | {"pr_auc": "PR-AUC, natural"}
        yield summary_table(sweep.experiment, f"By {sweep.title}.", jobs, headings, folded=True)


def _sweep_row(jobs: Selection, sweep: Sweep) -> list[Panel]:
    name = jobs.datasets[0]
    line = "jitter in training and test" if sweep == JITTER else PROPOSED
    lines = {metric: {line: sweep_line(jobs, sweep.key, metric)} for metric in _BALANCED}
    if sweep == JITTER and (later := jobs.results.of("test-jitter", dataset=name)):
        jitters = jitters_of_test(later)
        estimates = [later.estimate(metric) for metric in jitters.values()]
        lines["roc_auc"]["jitter in test only"] = estimates_line(list(jitters), estimates)
    return [Panel(name, sweep.title, _BALANCED[metric], lines[metric]) for metric in _BALANCED]


def _embeddings(results: Results) -> Iterator[Block]:
    encoders, default = results.of("encoders"), results.of("all-labels")
    models = [encoders.where(model=SAME_ENCODER), encoders.where(model=PROPOSED), default]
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
            raw = results.folder.job(own[0].key)[0].raw
            points = PCA(2, svd_solver="full").fit_transform(normalize(raw["embeddings"]))
            for kind, members in (("healthy", ~raw["faulty"]), ("faulty", raw["faulty"])):
                colour = "#D55E00" if kind == "faulty" else "#0072B2"
                dots[kind] = plot.scatter(*np.transpose(points[members]), 7, colour, alpha=0.6)
            plot.set_title(literal(f"{name}: {own[0].model}"), fontsize=10)
    figure.legend(dots.values(), dots, loc="outside upper center", ncols=2, frameon=False)
    yield Chart(
        "Test windows of each class, for the first seed: the first two principal components of "
        "their embeddings' directions, which are what the contrastive loss sees.",
        figure,
    )
