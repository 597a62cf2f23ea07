"""The SOM paper's tables and figures, from our results. Their words are in text.yaml."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cloudvigil.core.plots import literal, new_figure
from cloudvigil.experiments.papers.som.protocols import DISK_FAULT, MAIN_FAULTS
from cloudvigil.experiments.papers.som.studies import DA_SOM, SWEEPS, Sweep, sensitivity
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Studies
from cloudvigil.experiments.summaries import (
    comparison_table,
    estimates_line,
    summary_table,
    sweep_line,
    sweep_panels,
)
from cloudvigil.experiments.text import Text
from cloudvigil.metrics import estimate, runs
from cloudvigil.report import Block, Chart, Table
from cloudvigil.report.charts import Line, Panel, line_grid

_INJECTED = {
    "accuracy": "Accuracy",
    "recall": "Recall",
    "false_alarm_rate": "False-alarm rate",
    "roc_auc": "ROC AUC",
    "recall_at_1pc": "Recall at 1 % false alarms",
}
_DISK = {f"{name}/{DISK_FAULT}": _INJECTED[name] for name in ("accuracy", "recall", "roc_auc")}
_REAL = {
    "vus_pr": "VUS-PR",
    "pr_auc": "PR AUC",
    "roc_auc": "ROC AUC",
    "event_recall": "Incidents caught",
    "delay_steps": "Delay (steps)",
    "false_alerts_per_day": "False alerts a machine-day",
    "firing_outside": "Time firing outside incidents",
}
_FALSE_ALARM_RATES = np.geomspace(0.001, 1, 40)


def _real_incidents(studies: Studies, text: Text) -> Iterator[Block]:
    if not (jobs := studies["real-baselines"]):
        return
    first = jobs.finished[0]
    yield text("method")
    yield _median_machines(
        jobs.where(model=first.model, seed=first.seed), text("scores", model=first.model)
    )
    yield summary_table("real-baselines", text("table"), jobs, _REAL)
    yield comparison_table("real-tests", jobs, "vus_pr", "VUS-PR")
    scores = {model: jobs.where(model=model).by_unit("vus_pr") for model in jobs.levels("model")}
    cells = pd.DataFrame(scores).map("{:.3f}".format).rename_axis("Machine").reset_index()
    yield Table("real-machines", text("machines"), cells, folded=True)


def _median_machines(jobs: Selection, caption: str) -> Chart:
    figure, axes = new_figure(len(jobs.datasets), size=(10.5, 2.3 * len(jobs.datasets)))
    for plot, data in zip(axes.flat, jobs.datasets, strict=True):
        own = jobs.where(dataset=data)
        ranked = own.by_unit("vus_pr").sort_values()
        machine = ranked.index[(len(ranked) - 1) // 2]
        for start, stop in zip(*runs(own.raw(f"faulty/{machine}")[0]), strict=True):
            plot.axvspan(start, stop, color="#D55E00", alpha=0.3)
        plot.plot(own.raw(f"scores/{machine}")[0], linewidth=0.6)
        plot.set(yscale="log", xlabel="test row", ylabel="score")
        plot.set_title(literal(f"{data}: {machine}, VUS-PR {ranked[machine]:.2f}"), fontsize=10)
    return Chart(caption, figure)


def _domains(studies: Studies, text: Text) -> Iterator[Block]:
    injected, real = studies["domains"], studies["real-domains"]
    if injected or real:
        yield text("method")
    if injected:
        yield summary_table("domains", text("injected"), injected, {"maps": "Maps", **_INJECTED})
    if real:
        yield summary_table("real-domains", text("real"), real, _REAL)


def _baselines(studies: Studies, text: Text) -> Iterator[Block]:
    if not (jobs := studies["baselines"]):
        return
    shares = [jobs.results.outcomes[job.key].metrics["fault_share"] for job in jobs.finished]
    yield text("method", share=np.mean(shares))
    rows = [_roc_panels(jobs.where(dataset=data)) for data in jobs.datasets]
    yield Chart(text("roc"), line_grid(rows, log_x=True))
    yield summary_table("baselines", text("table"), jobs, _INJECTED)
    yield comparison_table("baselines-tests", jobs, "roc_auc", "ROC AUC")


def _roc_panels(jobs: Selection) -> list[Panel]:
    by_model = {model: jobs.where(model=model) for model in jobs.levels("model")}
    curves = {m: sensitivity(own, _FALSE_ALARM_RATES) for m, own in by_model.items() if own}
    return [
        Panel(
            f"{jobs.datasets[0]}: {fault.replace('_', ' ')}",
            "false-alarm rate",
            "sensitivity",
            {model: _roc_line(curve[:, index]) for model, curve in curves.items()},
        )
        for index, fault in enumerate(MAIN_FAULTS)
    ]


def _roc_line(by_seed: np.ndarray) -> Line:
    return estimates_line(
        list(_FALSE_ALARM_RATES), [estimate(column, within=(0, 1)) for column in by_seed.T]
    )


def _parameters(studies: Studies, text: Text) -> Iterator[Block]:
    sweeps = [sweep for sweep in SWEEPS if studies[sweep.key] or studies[sweep.with_disk]]
    if not sweeps:
        return
    yield text("method")
    datasets = (studies[sweeps[0].key] or studies[sweeps[0].with_disk]).datasets
    for metric, name in (("accuracy", "accuracy"), ("roc_auc", "ROC AUC")):
        rows = [
            [Panel(data, s.title, name, _sweep_lines(studies, s, data, metric)) for s in sweeps]
            for data in datasets
        ]
        yield Chart(text(metric), line_grid(rows))

    columns = {**_INJECTED, "quantisation_error": "Quantisation error"}
    for sweep in sweeps:
        blind, later = studies[sweep.key], f"table-{sweep.table + 3}"
        for name, caption, jobs, metrics in [
            (f"table-{sweep.table}", "main-faults", blind, columns),
            (later, "disk-hog-unread", blind, _DISK),
            (f"{later}-disk", "disk-hog-read", studies[sweep.with_disk], _DISK),
        ]:
            if jobs:
                yield summary_table(name, text(caption, sweep=sweep), jobs, metrics, folded=True)


def _sweep_lines(studies: Studies, sweep: Sweep, data: str, metric: str) -> dict[str, Line]:
    curves = {
        "main faults": (sweep.key, metric),
        "disk hog, no disk metric": (sweep.key, f"{metric}/{DISK_FAULT}"),
        "disk hog, with it": (sweep.with_disk, f"{metric}/{DISK_FAULT}"),
    }
    return {
        label: sweep_line(jobs, sweep.key, column)
        for label, (study, column) in curves.items()
        if (jobs := DA_SOM.of(studies[study]).where(dataset=data))
    }


def _contamination(studies: Studies, text: Text) -> Iterator[Block]:
    if not (jobs := studies["contamination"]):
        return
    yield text("method")
    labels = "share of training rows under a fault", "recall at 1 % false alarms"
    panels = sweep_panels(jobs, "contamination", "recall_at_1pc", *labels)
    yield Chart(text("chart"), line_grid([panels]))
    yield summary_table("contamination", text("table"), jobs, _INJECTED, folded=True)


def _cost(studies: Studies, text: Text) -> Iterator[Block]:
    if not (jobs := studies["cost"]):
        return
    yield text("method")
    columns = {"fit_seconds": "seconds to fit", "score_seconds": "seconds to score 10,000 rows"}
    panels = [
        panel
        for metric, label in columns.items()
        for panel in sweep_panels(jobs, "training_samples", metric, "training samples", label)
    ]
    yield Chart(text("chart"), line_grid([panels], log_x=True, log_y=True))
    yield summary_table("cost", text("table"), jobs, columns, folded=True)


FIGURES = {
    "real-incidents": _real_incidents,
    "domains": _domains,
    "baselines": _baselines,
    "parameters": _parameters,
    "contamination": _contamination,
    "cost": _cost,
}
