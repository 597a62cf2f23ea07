"""The VMShield paper's tables and figures, from our results. Their words are in text.yaml."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cloudvigil.core.plots import literal, new_figure
from cloudvigil.experiments.papers.vmshield.mitigation import CONSTANT
from cloudvigil.experiments.papers.vmshield.protocols import RECALLS
from cloudvigil.experiments.papers.vmshield.studies import (
    DEFAULT,
    GRU_GBM,
    LIGHTGBM,
    PUBLISHED,
    TESTED_MEASURES,
    TESTED_RIVALS,
    TRANSFORMER,
    baselines,
    policies_of,
    unequal_features,
    worlds_of,
)
from cloudvigil.experiments.results import Selection, range_of
from cloudvigil.experiments.studies import Studies, first_model, options_of
from cloudvigil.experiments.summaries import comparison_table, readable
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import PERCENT
from cloudvigil.metrics import Estimate, estimate
from cloudvigil.report import Block, Chart, Table
from cloudvigil.report.charts import Line, Panel, line_grid
from cloudvigil.report.tables import number
from cloudvigil.vmshield import Response

_TABLE_2 = TESTED_MEASURES | {
    "precision": "Precision",
    "recall": "Recall",
    "false_alarms": "False alarms in 10,000",
}
_COST = {
    "brier": "Brier score",
    "calibration_error": "Calibration error",
    "fit_seconds": "CPU seconds to fit",
    "window_seconds": "CPU seconds for a new row",
}
_MITIGATION = {
    "damage_prevented": "Damage prevented %",
    "contained": "Attacks contained %",
    "ticks_to_contain": "Ticks to contain",
    "disruption": "Healthy work lost %",
    "bystander_disruption": "On VMs never attacked %",
    "disruption_under_attack": "Work lost under attack %",
}
_TRAINING = {"seen": "every kind", "unseen": "the other kinds", "unlabelled": "no labels"}
_DRAWN = (DEFAULT, PUBLISHED, LIGHTGBM, TRANSFORMER, GRU_GBM)


def _each(jobs: Selection) -> Iterator[tuple[str, str, Selection]]:
    """Every data set and model that has results."""
    for dataset in jobs.datasets:
        for model in jobs.levels("model"):
            if own := jobs.where(dataset=dataset, model=model):
                yield dataset, model, own


def _fold_table(
    name: str, caption: str, jobs: Selection, metrics: Mapping[str, str], folded: bool = False
) -> Table:
    """A row for each data set and model, with intervals over folds."""
    rows = [
        {"Data": dataset, "Model": model}
        | {
            heading: readable(estimate(own.samples(m), within=range_of(m)))
            for m, heading in metrics.items()
        }
        for dataset, model, own in _each(jobs)
    ]
    return Table(name, caption, pd.DataFrame(rows), folded)


def _baselines(studies: Studies, text: Text) -> Iterator[Block]:
    if jobs := studies["contiguous"]:
        yield text("method")
        for data in jobs.datasets:
            yield from _missed_attacks(jobs.where(dataset=data), text)
        yield _fold_table("table-2", text("table-2"), jobs, _TABLE_2)
        yield _fold_table("calibration", text("calibration"), jobs, _COST, folded=True)
        labels = {label for method in (*_DRAWN, *TESTED_RIVALS) for label in method.labels(jobs)}
        tested = Selection(jobs.results, [job for job in jobs.jobs if job.model in labels])
        for metric, heading in TESTED_MEASURES.items() if tested else ():
            table = comparison_table(f"table-3-{metric}", tested, metric, f"Table 3: {heading}")
            yield replace(table, folded=metric != "tpr")
    if pods := studies["pods"]:
        yield text("nezha")
        yield _fold_table("pods", text("pods"), pods, _TABLE_2)


def _missed_attacks(jobs: Selection, text: Text) -> Iterator[str]:
    """On telemetry, VMShield's misses at 0.5 % FPR against the best baseline's."""

    def missed(own: Selection) -> Estimate:
        return estimate(100 * (1 - own.samples("tpr")), within=PERCENT)

    theirs = {model: missed(jobs.where(model=model)) for model in baselines(jobs)}
    is_telemetry = options_of(jobs)["within"] == "vm"
    if theirs and DEFAULT.of(jobs) and is_telemetry and not unequal_features(DEFAULT, jobs):
        best, ours = min(theirs, key=lambda m: theirs[m].mean), missed(DEFAULT.of(jobs))
        yield text("missed", data=jobs.datasets[0], ours=ours, best=best, theirs=theirs[best])


def _whole_sets(studies: Studies, text: Text) -> Iterator[Block]:
    for name in ("single-rows", "file-order"):
        if jobs := studies[name]:
            yield text.part(name)("method")
            rows = [_against_lightgbm(jobs.where(dataset=data)) for data in jobs.datasets]
            yield Table(name, text.part(name)("table"), pd.DataFrame(rows))


def _against_lightgbm(jobs: Selection) -> dict[str, str]:
    row = {"Data": jobs.datasets[0]}
    for metric, heading in {"f1": "F1", "tpr": "TPR"}.items():
        ours, theirs = (method.of(jobs).samples(metric) for method in (DEFAULT, LIGHTGBM))
        row[f"{heading}, VMShield"] = f"{ours.mean():.4f}"
        row[f"{heading}, LightGBM"] = f"{theirs.mean():.4f}"
        row[f"{heading} lead"] = f"{estimate(ours - theirs, within=(-1, 1)):+.4f}"
    return row


def _leakage(studies: Studies, text: Text) -> Iterator[Block]:
    rows = [
        {"Data": dataset, "Model": model}
        | {
            f"{heading}, {split}": f"{jobs.samples(metric).mean():.3f}"
            for metric, heading in TESTED_MEASURES.items()
            for split, jobs in (("random", own), ("contiguous", honest))
        }
        for dataset, model, own in _each(studies["random"])
        if (honest := studies["contiguous"].where(dataset=dataset, model=model))
    ]
    if rows:
        yield text("method")
        yield Table("table-4", text("table-4"), pd.DataFrame(rows))


def _curves(studies: Studies, text: Text) -> Iterator[Block]:
    if not (jobs := studies["contiguous"]):
        return
    precision, reliability = [], []
    for data in jobs.datasets:
        drawn = _drawn(jobs.where(dataset=data))
        lines = {m: Line(list(RECALLS), _curve(own, "precision")) for m, own in drawn.items()}
        precision.append(Panel(data, "recall", "precision", lines))
        lines = {m: Line(_curve(o, "predicted"), _curve(o, "observed")) for m, o in drawn.items()}
        lines["perfect calibration"] = Line([0, 1], [0, 1])
        reliability.append(Panel(data, "mean score", "share that are attacks", lines))
    yield Chart(text("fig-25"), line_grid([precision, reliability]))

    data, _, first = next(_each(jobs))
    names, readings, truth = (first.raw(name)[0] for name in ("metrics", "readings", "truth"))
    flagged = {m: own.raw("flagged")[0] for m, own in _drawn(jobs.where(dataset=data)).items()}
    called = pd.DataFrame({"Truth": truth} | flagged).map(lambda a: "attack" if a else "normal")
    cells = pd.DataFrame(readings, columns=names).iloc[:, :6].map(number).join(called)
    yield Table("sample", text("fig-24", data=data), cells, folded=True)


def _drawn(jobs: Selection) -> dict[str, Selection]:
    return {method.label(jobs): own for method in _DRAWN if (own := method.of(jobs))}


def _curve(jobs: Selection, name: str) -> list[float]:
    return list(jobs.raw(name)[0])


def _ablations(studies: Studies, text: Text) -> Iterator[Block]:
    if jobs := studies["ablations"]:
        yield text("method")
        yield _fold_table("ablations", text("table"), jobs, TESTED_MEASURES)
        yield comparison_table("ablation-tests", jobs, "tpr", TESTED_MEASURES["tpr"])


def _unseen(studies: Studies, text: Text) -> Iterator[Block]:
    rows = [
        {"Data": dataset, "Model": model, "In training": _TRAINING[prefix]}
        | {
            metric.partition("/")[2]: f"{own.estimate(metric).mean:.2f}"
            for metric in own.metrics
            if metric.startswith(f"{prefix}/")
        }
        for dataset, model, own in _each(studies["unseen"])
        for prefix in dict.fromkeys(metric.partition("/")[0] for metric in own.metrics)
    ]
    if rows:
        yield Table("unseen", text("table"), pd.DataFrame(rows))


def _cost(studies: Studies, text: Text) -> Iterator[Block]:
    for data, model, own in _each(first_model(studies["cost"])):
        stages = {
            metric.partition("/")[0].capitalize(): [f"{1000 * own.estimate(metric).mean:.2f}"]
            for metric in own.metrics
            if metric.endswith("/stage_seconds")
        }
        yield Table(f"stages-{data}", text("stages", data=data), pd.DataFrame(stages))
        fleets = [int(m.partition("/")[0]) for m in own.metrics if m.endswith("/tick_seconds")]
        means = [own.estimate(f"{vms}/tick_seconds").mean for vms in fleets]
        latency = Line(fleets, [1000 * seconds for seconds in means])
        rate = Line(fleets, [vms / seconds for vms, seconds in zip(fleets, means, strict=True)])
        panels = [
            Panel("A tick, all four stages", "VMs", "CPU ms", {model: latency}),
            Panel("Throughput", "VMs", "windows a CPU second", {model: rate}),
        ]
        yield Chart(text("load", data=data), line_grid([panels], log_x=True, log_y=True))


def _mitigation(studies: Studies, text: Text) -> Iterator[Block]:
    if studies["mitigation"]:
        yield text("method")
    for data, model, own in _each(studies["mitigation"]):
        rows = [
            {"World": world, "Policy": policy} | _mitigation_cells(own, f"{world}/{policy}")
            for world in worlds_of(own)
            for policy in policies_of(own)
        ]
        caption = text("table", model=model, data=data)
        yield Table(f"mitigation-{model} on {data}", caption, pd.DataFrame(rows))
        yield _timeline(own, text)


def _mitigation_cells(jobs: Selection, run: str) -> dict[str, str]:
    return {
        heading: f"{estimate(scale * jobs.by_seed(f'{measure}/{run}'), within=within):.1f}"
        for measure, heading in _MITIGATION.items()
        for scale in [100 if heading.endswith("%") else 1]
        for within in [(scale * range_of(measure)[0], scale * range_of(measure)[1])]
    }


def _timeline(jobs: Selection, text: Text) -> Chart:
    from matplotlib.colors import ListedColormap

    world, policies = worlds_of(jobs)[0], [p for p in policies_of(jobs) if p not in CONSTANT]
    size = (10, 1.7 * (len(policies) + 1))
    figure, axes = new_figure(len(policies) + 1, size=size, sharex=True, sharey=True)
    style = {"aspect": "auto", "interpolation": "nearest", "vmin": 0}
    image = axes[0, 0].imshow(jobs.raw("severity")[0].T, cmap="Greys", vmax=1, **style)
    figure.colorbar(image, ax=axes[0, 0], label="severity", pad=0.01, aspect=5)
    colours = ListedColormap(["white", "#56B4E9", "#F0E442", "#E69F00", "#D55E00"])
    for panel, policy in zip(axes[1:, 0], policies, strict=True):
        actions = jobs.raw(f"actions/{world}/{policy}")[0].T
        image = panel.imshow(actions + 0.5, cmap=colours, vmax=len(Response), **style)
    bar = figure.colorbar(image, ax=axes[1:, 0], pad=0.01)
    bar.set_ticks(np.add(list(Response), 0.5).tolist(), labels=list(map(str, Response)))
    for panel, title in zip(axes[:, 0], ["attacks", *policies], strict=True):
        panel.set_title(literal(title), fontsize=10)
        panel.set_ylabel("VM")
        panel.grid(False)
    panel.set_xlabel("tick")
    return Chart(text("timeline", world=world), figure)


FIGURES = {
    "baselines": _baselines,
    "whole-sets": _whole_sets,
    "leakage": _leakage,
    "curves": _curves,
    "ablations": _ablations,
    "unseen": _unseen,
    "cost": _cost,
    "mitigation": _mitigation,
}
