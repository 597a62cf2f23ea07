"""The TCN-CNN paper's tables and figures, from our results. Their words are in text.yaml."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.dqn import Action, DQNAgent
from cloudvigil.experiments.papers.tcn_cnn_dqn.protocols import GOALS
from cloudvigil.experiments.papers.tcn_cnn_dqn.studies import (
    DEPLOYED_LEVEL,
    RIVALS,
    TCN_CNN,
    action_shares,
    first_agent,
    levels_reached,
    suffixes,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Studies, first_model, options_of
from cloudvigil.experiments.summaries import comparison_table, readable, summary_table
from cloudvigil.experiments.text import Text
from cloudvigil.report import Block, Chart, Table
from cloudvigil.report.charts import Line, Panel, line_grid

_QUALITY = {
    "accuracy": "Accuracy",
    "f1": "Macro F1",
    "roc_auc": "Fault AUC",
    "false_alarm_rate": "False-alarm rate",
}
_COST = {
    "overfit": "Training minus test accuracy",
    "parameters": "Parameters",
    "gflops": "GFLOPs for 32 windows",
    "fit_seconds": "CPU seconds to fit",
    "window_seconds": "CPU seconds for a new row",
}
_CURVES = {
    "training_loss": "training loss",
    "validation_loss": "validation loss",
    "validation_accuracy": "validation accuracy",
}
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
_ADAPTIVE = _QUALITY | {"window_seconds": _COST["window_seconds"], "drift_index": "Drift index"}
_POLICY = {
    "accuracy/{}": "Accuracy",
    "updates/{}": "Fine-tunes a batch",
    "resets/{}": "Resets a batch",
    "reward/{}": "Reward",
    "{}/stream_seconds": "CPU seconds a stream",
    "best_fixed/{}": "Best fixed policy at this cost",
}


def _classifiers(studies: Studies, text: Text) -> Iterator[Block]:
    if jobs := studies["classifiers"]:
        yield text("method")
        columns = _QUALITY | {"binary_accuracy": "Fault-or-not accuracy"}
        yield summary_table("table-7", text("table-7"), jobs, columns)
        yield comparison_table("table-5-tests", jobs, "accuracy", "Accuracy")
        yield summary_table("table-5", text("table-5"), jobs, _COST, folded=True)
        recalls = {f"recall/{name}": name for name in suffixes(jobs, "recall")}
        yield summary_table("recall", text("recall"), jobs, recalls, folded=True)
    if splits := studies["splits"]:
        yield text("other-splits")
        yield summary_table("splits", text("splits"), splits, _QUALITY)


def _data(studies: Studies, text: Text) -> Iterator[Block]:
    if not (jobs := TCN_CNN.of(studies["classifiers"])):
        return
    data = jobs.datasets[0]
    first = jobs.where(dataset=data, seed=jobs.finished[0].seed)
    (names,), (classes,), (counts,) = map(first.raw, ("metrics", "classes", "class_counts"))
    rows = [
        [
            Panel(name, "sample", f"{name}, {unit}", {unit: Line(range(len(column)), column)})
            for name, column in zip(names, first.raw(key)[0].T, strict=True)
        ]
        for key, unit in (("readings", "as recorded"), ("standardised", "z-scored"))
    ]
    yield Chart(text("fig-6", data=data), line_grid(rows))
    cells = pd.DataFrame([map("{:,}".format, counts)], columns=classes)
    yield Table("class-counts", text("fig-7"), cells)


def _learning(studies: Studies, text: Text) -> Iterator[Block]:
    jobs = studies["classifiers"]
    if not TCN_CNN.of(jobs):
        return
    rows, table = [], []
    for data in jobs.datasets:
        own = jobs.where(dataset=data)
        drawn = {m.label(own): m.of(own) for m in (TCN_CNN, *RIVALS) if m.of(own)}
        lines = {c: {m: _mean_line(part.raw(c)) for m, part in drawn.items()} for c in _CURVES}
        rows.append([Panel(data, "epoch", label, lines[c]) for c, label in _CURVES.items()])
        if TCN_CNN.of(own):
            ours = {label: lines[c][TCN_CNN.label(own)].mean for c, label in _CURVES.items()}
            epochs = max(map(len, ours.values()))
            table += [
                {"Data": data, "Epoch": epoch}
                | {label.capitalize(): f"{curve[epoch - 1]:.4f}" for label, curve in ours.items()}
                for epoch in range(epochs, 0, -max(epochs // 5, 1))[::-1]
            ]
    yield Chart(text("fig-9"), line_grid(rows))
    yield Table("table-4", text("table-4"), pd.DataFrame(table), folded=True)


def _mean_line(curves: Sequence[Array], first: float = 1, step: float = 1) -> Line:
    """The mean of curves. One that ends early stays at its last value."""
    means = pd.DataFrame(map(pd.Series, curves), dtype=float).ffill(axis=1).mean()
    return Line([first + step * point for point in range(len(means))], means.tolist())


def _architecture(studies: Studies, text: Text) -> Iterator[Block]:
    if jobs := studies["kernels"]:
        yield summary_table("kernels", text("kernels"), jobs, _QUALITY)
    if jobs := studies["ablations"]:
        columns = _QUALITY | {"recall/leak_disk": "Recall of leak_disk"}
        yield summary_table("ablations", text("ablations"), jobs, columns)


def _imbalance(studies: Studies, text: Text) -> Iterator[Block]:
    if jobs := studies["imbalance"]:
        yield text("method")
        yield summary_table("imbalance", text("table"), jobs, _QUALITY)


def _transfer(studies: Studies, text: Text) -> Iterator[Block]:
    jobs = studies["transfer"]
    yield from _transfer_tables("transfer", jobs, text)
    if DEPLOYED_LEVEL in levels_reached(jobs):
        columns = {f"iterations/{DEPLOYED_LEVEL}/{goal}": f"To {goal:.0%}" for goal in GOALS}
        yield summary_table("fig-11", text("fig-11"), jobs, columns)
        panels = [
            Panel(f"{model} on {data}", "iterations", "accuracy", _from_checkpoints(own))
            for data in jobs.datasets
            for model in jobs.levels("model")
            if (own := jobs.where(dataset=data, model=model))
        ]
        yield Chart(text("fig-12"), line_grid([panels]))


def _further_environments(studies: Studies, text: Text) -> Iterator[Block]:
    return _transfer_tables("further-environments", studies["further-environments"], text)


def _transfer_tables(name: str, jobs: Selection, text: Text) -> Iterator[Block]:
    if not jobs:
        return
    options = options_of(jobs)
    columns = {metric: heading for metric, heading in _TRANSFER.items() if metric in jobs.metrics}
    yield summary_table(name, text("recovery", options=options), jobs, columns)
    if levels := levels_reached(jobs):
        columns = {f"iterations/{level}/{GOALS[-1]}": f"From {level:.0%}" for level in levels}
        caption = text("checkpoints", options=options)
        yield summary_table(f"{name}-checkpoints", caption, jobs, columns)


def _from_checkpoints(jobs: Selection) -> dict[str, Line]:
    lines = {}
    for level in levels_reached(jobs):
        seeds = jobs.by_seed(f"iterations/{level}/{GOALS[-1]}").dropna().index
        curves = [jobs.where(seed=seed).raw(f"curve/{level}")[0] for seed in seeds]
        lines[f"from {level:.0%}"] = _mean_line(curves, 0, options_of(jobs)["measure_every"])
    return lines


def _paper_controller(studies: Studies, text: Text) -> Iterator[Block]:
    if jobs := studies["paper-controller"]:
        settings = options_of(jobs)["agents"][first_agent(jobs)]["settings"]
        yield text("method", scale=DQNAgent(**settings).reward_scale)
        yield summary_table("table-8", text("table-8"), jobs, _ADAPTIVE)
        for data in jobs.datasets:
            yield from _controller_figures(jobs.where(dataset=data), text)
    if rivals := studies["adaptive-baselines"]:
        yield summary_table("table-8-baselines", text("baselines"), rivals, _ADAPTIVE)


def _controller_figures(jobs: Selection, text: Text) -> Iterator[Block]:
    data, dqn = jobs.datasets[0], first_agent(jobs)
    models = {model: own for model in jobs.levels("model") if (own := jobs.where(model=model))}
    new = {model: _smoothed(own.raw(f"accuracy/{dqn}"), 10) for model, own in models.items()}
    training = {m: _smoothed(own.raw(f"training_accuracy/{dqn}"), 100) for m, own in models.items()}
    panels = [
        Panel("a new stream, means of 10 batches", "batch", "accuracy", new),
        Panel("during training, means of 100", "batch", "accuracy", training),
    ]
    yield Chart(text("accuracy", data=data), line_grid([panels]))
    rows = [
        {"Model": model, "Stream": which}
        | {a.name.lower(): f"{s:.0%}" for a, s in zip(Action, shares, strict=True)}
        for model, own in models.items()
        for tune, reset in [[own.estimate(f"{kind}/{dqn}").mean for kind in ("updates", "resets")]]
        for which, shares in {
            "first in training": action_shares(own, 0).mean(axis=0),
            "last in training": action_shares(own, -1).mean(axis=0),
            "new, after training": (1 - tune - reset, tune, reset),
        }.items()
    ]
    yield Table(f"fig-14-{data}", text("fig-14"), pd.DataFrame(rows))


def _smoothed(curves: list[Array], span: int) -> Line:
    means = np.mean(curves, axis=0)
    grouped = pd.Series(means).groupby(np.arange(len(means)) // span).mean()
    return Line(list(span * (grouped.index + 0.5)), list(grouped))


def _policies(studies: Studies, text: Text) -> Iterator[Block]:
    if not (jobs := first_model(studies["policies"])):
        return
    yield text("method", options=options_of(jobs))
    for data in jobs.datasets:
        own, names = jobs.where(dataset=data), suffixes(jobs, "updates")
        rows = [
            {"Policy": name}
            | {title: readable(own.estimate(m.format(name))) for m, title in _POLICY.items()}
            for name in names
        ]
        cells = pd.DataFrame(rows).replace("n/a", "")
        yield Table(f"policies-{data}", text("table", data=data), cells)
        yield Chart(text("chart"), line_grid([_policy_panels(own, names)]))
    if conditions := {f"labels/{name}": f"Labels {name}" for name in suffixes(jobs, "labels")}:
        columns = {"accuracy": "All labels at once"} | conditions
        yield summary_table("labels", text("labels"), jobs, columns)


def _policy_panels(jobs: Selection, names: list[str]) -> list[Panel]:
    families: dict[str, list[tuple[float, float]]] = {}
    for name in names:
        point = jobs.estimate(f"updates/{name}").mean, jobs.estimate(f"accuracy/{name}").mean
        families.setdefault(name.rstrip("0123456789.-"), []).append(point)
    frontier = {name: Line(*zip(*sorted(points), strict=True)) for name, points in families.items()}
    batches = options_of(jobs)["streams"]["batches"] - 1
    along = {
        name: _smoothed([jobs.raw(f"accuracy/{name}")[0][:batches]], 5)
        for name in (names[0], "never", "always")
        if name in names
    }
    return [
        Panel("every policy", "fine-tunes a batch", "accuracy", frontier),
        Panel("the first seed's first stream", "batch", "accuracy of 5 batches", along),
    ]


FIGURES = {
    "classifiers": _classifiers,
    "data": _data,
    "learning": _learning,
    "architecture": _architecture,
    "imbalance": _imbalance,
    "transfer": _transfer,
    "further-environments": _further_environments,
    "paper-controller": _paper_controller,
    "policies": _policies,
}
