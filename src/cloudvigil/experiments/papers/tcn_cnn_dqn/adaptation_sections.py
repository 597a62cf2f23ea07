"""The paper's tables and figures about transfer and its controller, from our results."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.dqn import Action
from cloudvigil.experiments.papers.tcn_cnn_dqn.adaptation_claims import action_shares
from cloudvigil.experiments.papers.tcn_cnn_dqn.classifier_sections import QUALITY, mean_line
from cloudvigil.experiments.papers.tcn_cnn_dqn.design import (
    DEPLOYED_LEVEL,
    first_model,
    levels_reached,
    suffixes,
)
from cloudvigil.experiments.papers.tcn_cnn_dqn.protocols import GOALS
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.summaries import INTERVALS, readable, summary_table
from cloudvigil.report import Block, Chart, Table
from cloudvigil.report.charts import Line, Panel, line_grid

_TRANSFER = {
    "familiar": "At home",
    "frozen": "Frozen",
    "recovered": "Fine-tuned",
    "recovered_by_head": "Last two layers only",
    "scratch": "From scratch",
    "recovery": "Fine-tuned / scratch",
    "frozen_f1": "Frozen F1",
    "recovered_f1": "Fine-tuned F1",
}
_ADAPTIVE = QUALITY | {"window_seconds": "CPU seconds for a new row", "drift_index": "Drift index"}
_POLICY = {
    "accuracy/{}": "Accuracy",
    "updates/{}": "Fine-tunes a batch",
    "resets/{}": "Resets a batch",
    "reward/{}": "Reward",
    "{}/stream_seconds": "CPU seconds a stream",
    "best_fixed/{}": "Best fixed policy at this cost",
}


def parts(results: Results) -> dict[str, Iterator[Block]]:
    """Each section's blocks; none where the run lacks its experiment."""
    return {
        "An unfamiliar environment (Fig 10-12)": _transfer(results.of("transfer")),
        "Further environments (Table 6)": _transfer(results.of("further-environments")),
        "The paper's controller (Fig 13-15, Table 8)": _paper_controller(results),
        "The DQN against fixed policies": _policies(first_model(results, "policies")),
    }


def _options(jobs: Selection) -> dict[str, Any]:
    return jobs.results.config.experiments[jobs.jobs[0].experiment].options


def _transfer(jobs: Selection) -> Iterator[Block]:
    if not jobs:
        return
    name, options = jobs.jobs[0].experiment, _options(jobs)
    columns = {metric: heading for metric, heading in _TRANSFER.items() if metric in jobs.metrics}
    caption = (
        "Accuracy on held-out episodes of the unfamiliar environment, before and after one "
        f"fine-tune of {options['passes']} passes over 20 batches of its other episodes."
    )
    yield summary_table(name, caption, jobs, columns)
    if not (levels := levels_reached(jobs)):
        return
    columns = {f"iterations/{level}/{GOALS[-1]}": f"From {level:.0%}" for level in levels}
    caption = (
        "Iterations on ten new batches to reach 95 %, by the checkpoint started from. A run that "
        f"never does counts as {options['iterations']}; n/a means that pre-training fell short."
    )
    yield summary_table(f"{name}-checkpoints", caption, jobs, columns)
    if name == "transfer" and DEPLOYED_LEVEL in levels:
        columns = {f"iterations/{DEPLOYED_LEVEL}/{goal}": f"To {goal:.0%}" for goal in GOALS}
        yield summary_table("fig-11", "Fig 11: iterations from the 96 % checkpoint.", jobs, columns)
        panels = [
            Panel(f"{model} on {data}", "iterations", "accuracy", _curves(own, options))
            for data in jobs.datasets
            for model in jobs.levels("model")
            if (own := jobs.where(dataset=data, model=model))
        ]
        caption = "Fig 12: fine-tuning from each checkpoint. A run stops once it reaches 95 %."
        yield Chart(f"{caption} Means over seeds.", line_grid([panels]))


def _curves(jobs: Selection, options: dict[str, Any]) -> dict[str, Line]:
    lines = {}
    for level in levels_reached(jobs):
        seeds = jobs.by_seed(f"iterations/{level}/{GOALS[-1]}").dropna().index
        curves = [jobs.where(seed=seed).raw(f"curve/{level}")[0] for seed in seeds]
        line = mean_line(curves, 0, options["measure_every"])
        lines[f"from {level:.0%}"] = Line(line.x, line.mean)
    return lines


def _paper_controller(results: Results) -> Iterator[Block]:
    jobs = results.of("paper-controller")
    if jobs and "dqn" in _options(jobs)["agents"]:
        yield (
            "The paper's state, discount and reward, in which an update is free. A stream's thirds "
            "are familiar, mixed and unfamiliar. Each classifier starts from its 96 % checkpoint."
        )
        yield summary_table("table-8", "Table 8: each classifier under a DQN.", jobs, _ADAPTIVE)
        for data in jobs.datasets:
            yield from _paper_figures(jobs.where(dataset=data))
    if rivals := results.of("adaptive-baselines"):
        caption = "Table 8: the other adaptive models, on the same streams and a fixed period."
        yield summary_table("table-8-baselines", caption, rivals, _ADAPTIVE)


def _paper_figures(jobs: Selection) -> Iterator[Block]:
    models = {model: own for model in jobs.levels("model") if (own := jobs.where(model=model))}
    new = {model: _smoothed(own.raw("accuracy/dqn"), 10) for model, own in models.items()}
    training = {m: _smoothed(own.raw("training_accuracy/dqn"), 100) for m, own in models.items()}
    panels = [
        Panel("Fig 13: a new stream, after training", "batch", "accuracy", new),
        Panel("Fig 15: during training", "batch", "accuracy", training),
    ]
    yield Chart(f"Means of 10 and of 100 batches on {jobs.datasets[0]}.", line_grid([panels]))
    rows = [
        {"Model": model, "Training stream": which}
        | {a.name.lower(): f"{s:.0%}" for a, s in zip(Action, shares.mean(axis=0), strict=True)}
        for model, own in models.items()
        for which, shares in (("first", action_shares(own, 0)), ("last", action_shares(own, -1)))
    ]
    yield Table(f"fig-14-{jobs.datasets[0]}", "Fig 14: the actions taken.", pd.DataFrame(rows))


def _smoothed(curves: list[Array], span: int) -> Line:
    means = np.mean(curves, axis=0)
    grouped = pd.Series(means).groupby(np.arange(len(means)) // span).mean()
    return Line(list(span * (grouped.index + 0.5)), list(grouped))


def _policies(jobs: Selection) -> Iterator[Block]:
    if not jobs:
        return
    options = _options(jobs)
    yield (
        f"A fine-tune costs {options['control']['update_cost']:g} of reward. Streams have stable "
        "spells, jumps and drifts to the unfamiliar environment, returns to the familiar one, and "
        "bursts of wrong labels. Every policy plays the same new streams, and is measured on "
        "held-out episodes. The best fixed policy is picked on those very streams, which favours "
        "it. A rehearsed agent has never seen the unfamiliar environment, only shifted copies of "
        "the familiar one, like the agent of an AdaptiveClassifier."
    )
    for data in jobs.datasets:
        own, names = jobs.where(dataset=data), suffixes(jobs, "updates")
        rows = [
            {"Policy": name}
            | {title: readable(own.estimate(m.format(name))) for m, title in _POLICY.items()}
            for name in names
        ]
        cells = pd.DataFrame(rows).replace("n/a", "")
        yield Table(f"policies-{data}", f"Policies on {data}. {INTERVALS}", cells)
        yield Chart("Accuracy against updates, and along one stream.", _policy_figure(own, names))
    if conditions := {f"labels/{name}": f"Labels {name}" for name in suffixes(jobs, "labels")}:
        columns = {"accuracy": "All labels at once"} | conditions
        yield summary_table("labels", "The first policy with fewer or later labels.", jobs, columns)


def _policy_figure(jobs: Selection, names: list[str]) -> Any:
    families: dict[str, list[tuple[float, float]]] = {}
    for name in names:
        point = jobs.estimate(f"updates/{name}").mean, jobs.estimate(f"accuracy/{name}").mean
        families.setdefault(name.rstrip("0123456789.-"), []).append(point)
    frontier = {name: Line(*zip(*sorted(points), strict=True)) for name, points in families.items()}
    batches = _options(jobs)["streams"]["batches"] - 1
    along = {
        name: _smoothed([jobs.raw(f"accuracy/{name}")[0][:batches]], 5)
        for name in (names[0], "never", "always")
        if name in names
    }
    return line_grid(
        [
            [
                Panel("every policy", "fine-tunes a batch", "accuracy", frontier),
                Panel("the first seed's first stream", "batch", "accuracy of 5 batches", along),
            ]
        ]
    )
