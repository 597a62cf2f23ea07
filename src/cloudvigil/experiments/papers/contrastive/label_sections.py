"""`ContrastiveDetector` by the labels it is given, beside its rivals, and on unseen faults."""

from collections.abc import Iterator

import pandas as pd

from cloudvigil.experiments.papers.contrastive.design import CHANCE, CONFIRMING, DEFAULT
from cloudvigil.experiments.papers.contrastive.method_sections import budget
from cloudvigil.experiments.papers.contrastive.protocols import SURROUNDINGS
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.summaries import INTERVALS, estimates_line, summary_table
from cloudvigil.report import Block, Chart, Table
from cloudvigil.report.charts import Panel, line_grid

_HEADINGS = {
    "labelled_incidents": "Incidents labelled",
    CONFIRMING: "PR-AUC, confirming VMs",
    "pr_auc": "PR-AUC, all VMs",
    "roc_auc": "ROC-AUC",
    "f1": "F1",
    "false_alarm_rate": "False-alarm rate",
}


def parts(results: Results) -> dict[str, Iterator[Block]]:
    """The blocks of each section, by its title."""
    return {
        "With few labels": _few_labels(results),
        "With all labels": _all_labels(results),
        "A fault left out of training": _left_out(results.of("left-out")),
    }


def _few_labels(results: Results) -> Iterator[Block]:
    if not (jobs := results.of("few-labels")):
        return
    yield (
        "So many of the whole fleet's training incidents, drawn afresh for each seed, keep their "
        f"labels, along with the healthy rows within {SURROUNDINGS} of them. All other rows are "
        "unlabelled, their incidents included. A set with fewer incidents has them all labelled. "
        "Defaults were tuned on the test rows of the 1st, 3rd... VM of each set, and the others "
        "confirm them. " + budget(results, "few-labels", jobs.finished[0].model)
    )
    rows = [
        [_curve(jobs.where(dataset=name), metric) for name in jobs.datasets]
        for metric in (CONFIRMING, "pr_auc")
    ]
    yield Chart(f"PR-AUC against the incidents labelled. {INTERVALS}", line_grid(rows))
    yield summary_table("few-labels", "By incidents labelled.", jobs, _HEADINGS, folded=True)
    if none := results.of("no-labels"):
        yield summary_table("no-labels", "With no labels.", none, _HEADINGS)
    if five := results.of("five-labels"):
        yield summary_table(
            "five-labels",
            "With five incidents, one encoder trained four ways. no-contrast has lambda = 0. "
            "cross-entropy also goes without augmentations and synthetic faults, and "
            "labelled-only without the unlabelled rows too. Those named -cnn have the paper's "
            "encoder.",
            five,
            _HEADINGS,
        )


def _curve(jobs: Selection, metric: str) -> Panel:
    name, levels = jobs.datasets[0], jobs.levels("incidents")
    none, chance = jobs.results.of("no-labels", dataset=name), jobs.results.of("rivals")
    steps, lines = ["0", *map(str, levels)], {}
    for model in jobs.levels("model"):
        own = [none.where(model=model), *[jobs.where(model=model, incidents=n) for n in levels]]
        lines[model] = estimates_line(steps, [part.estimate(metric) for part in own])
    if chance := chance.where(dataset=name, model=CHANCE):
        lines[CHANCE] = estimates_line(steps, [chance.estimate(metric)] * len(steps))
    return Panel(name, "incidents labelled", _HEADINGS[metric], lines)


def _all_labels(results: Results) -> Iterator[Block]:
    if jobs := results.of("all-labels"):
        yield summary_table("all-labels", f"{DEFAULT}, with every label.", jobs, _HEADINGS)
    if rivals := results.of("rivals"):
        yield summary_table(
            "rivals",
            "Its rivals on the same rows, with each VM z-scored first. LightGBM reads a row and "
            "the means and deviations of the window in its name. The others use labels only to "
            "leave incidents out of training.",
            rivals,
            _HEADINGS,
        )


def _left_out(jobs: Selection) -> Iterator[Block]:
    if not jobs:
        return
    yield (
        "The rows of one kind of fault are taken out of the training data, and all others keep "
        "their labels. Injected faults are steps and ramps, as the synthetic faults of "
        f"{DEFAULT} are, so this test favours it."
    )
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
    caption = f"PR-AUC of each kind of fault against healthy rows. {INTERVALS}"
    yield Table("left-out", caption, pd.DataFrame(rows))
