"""The SOM paper's tables and figures, from our results."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cloudvigil.core.plots import literal, new_figure
from cloudvigil.experiments.papers.som.design import SWEEPS
from cloudvigil.experiments.papers.som.protocols import DISK_FAULT, MAIN_FAULTS
from cloudvigil.experiments.papers.som.roc import sensitivity
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.summaries import (
    INTERVALS,
    comparison_table,
    estimates_line,
    summary_table,
    sweep_line,
    sweep_panels,
)
from cloudvigil.metrics import estimate, runs
from cloudvigil.report import Block, Chart, Section, Table
from cloudvigil.report.blocks import filled_sections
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


def sections(results: Results) -> list[Section]:
    """Each part of the study that has results."""
    parts = {
        "Real incidents": _real(results.of("real-baselines")),
        "Detection domains": _domains(results.of("domains"), results.of("real-domains")),
        "Against k-NN and k-M (Fig 3)": _baselines(results.of("baselines")),
        "Parameters (Tables 1-6)": _parameters(results),
        "Faults in the training data": _contamination(results.of("contamination")),
        "Cost": _cost(results.of("cost")),
    }
    return filled_sections(parts)


def _real(jobs: Selection) -> Iterator[Block]:
    if not jobs:
        return
    yield (
        "Server telemetry with the incidents that its makers labelled. Each model is fitted "
        "once per machine on the training part and scores the test part. VUS-PR is TSB-AD's "
        "variant, with no point adjustment. An alert here is any run of rows above the threshold, "
        "with no debouncing and no adaptation to drift. som-per-vm and the baselines named -z "
        "scale metrics by z-score, and som-min-max by their training range."
    )
    yield _typical_machines(jobs.where(model=jobs.finished[0].model, seed=jobs.finished[0].seed))
    yield summary_table("real-baselines", "One fit per machine.", jobs, _REAL)
    yield comparison_table("real-tests", jobs, "vus_pr", "VUS-PR")
    scores = {model: jobs.where(model=model).by_unit("vus_pr") for model in jobs.levels("model")}
    machines = pd.DataFrame(scores).map("{:.3f}".format)
    cells = machines.rename_axis("Machine").reset_index()
    yield Table("real-machines", "VUS-PR of each machine, averaged over seeds.", cells, folded=True)


def _typical_machines(jobs: Selection) -> Chart:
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
    model = jobs.finished[0].model
    return Chart(f"Scores of {model} on each set's median machine. Incidents are shaded.", figure)


def _domains(injected: Selection, real: Selection) -> Iterator[Block]:
    if injected or real:
        yield (
            "The paper's premise is that alike VMs can share a map, yet its experiments appear to "
            "use a single domain. Here each fleet gets one map for all, one per domain (chosen by "
            "k-medoids and silhouette) and one per VM, trained on the whole training period."
        )
    if injected:
        columns = {"maps": "Maps", **_INJECTED}
        yield summary_table("domains", "Injected faults.", injected, columns)
    if real:
        yield summary_table("real-domains", "Real incidents, one fit per fleet.", real, _REAL)


def _baselines(jobs: Selection) -> Iterator[Block]:
    if not jobs:
        return
    share = np.mean([jobs.results.outcomes[j.key].metrics["fault_share"] for j in jobs.finished])
    yield (
        "The paper's set-up: CPU, memory and network; a small sample of the fleet's rows, each "
        "used once, less those held out for the threshold; one model for all VMs. A leak is "
        f"labelled from its first row. {share * 100:.0f} % of the test rows are faulty, so a "
        f"detector that never fires has an accuracy of {1 - share:.2f}."
    )
    rows = []
    for data in jobs.datasets:
        by_model = {m: jobs.where(dataset=data, model=m) for m in jobs.levels("model")}
        curves = {m: sensitivity(own, _FALSE_ALARM_RATES) for m, own in by_model.items() if own}
        rows.append(
            [
                Panel(
                    f"{data}: {fault.replace('_', ' ')}",
                    "false-alarm rate",
                    "sensitivity",
                    {model: _roc_line(curve[:, index]) for model, curve in curves.items()},
                )
                for index, fault in enumerate(MAIN_FAULTS)
            ]
        )
    yield Chart(f"Fig 3: ROC curves by fault. {INTERVALS}", line_grid(rows, log_x=True))
    yield summary_table("baselines", "The three main faults together.", jobs, _INJECTED)
    yield comparison_table("baselines-tests", jobs, "roc_auc", "ROC AUC")


def _roc_line(by_seed: np.ndarray) -> Line:
    return estimates_line(list(_FALSE_ALARM_RATES), [estimate(column) for column in by_seed.T])


def _parameters(results: Results) -> Iterator[Block]:
    sweeps = [sweep for sweep in SWEEPS if results.of(sweep.experiment)]
    if not sweeps:
        return
    yield (
        "The paper's three sweeps, in its own set-up. It reports a disk hog as well detected "
        "although no disk metric is among its inputs, so that fault is tried with and without one. "
        "Without one, only the side effects that we give it can show: some CPU and memory. The "
        "verdicts use accuracy, as the paper does; normal rows dominate it, so AUC is shown too."
    )
    for metric, name in (("accuracy", "accuracy"), ("roc_auc", "ROC AUC")):
        curves = {
            "main faults": ("", metric),
            "disk hog, no disk metric": ("", f"{metric}/{DISK_FAULT}"),
            "disk hog, with it": ("-disk", f"{metric}/{DISK_FAULT}"),
        }
        rows = [
            [
                Panel(
                    data,
                    sweep.title,
                    name,
                    {
                        label: sweep_line(jobs, sweep.key, column)
                        for label, (suffix, column) in curves.items()
                        if (jobs := results.of(sweep.experiment + suffix, dataset=data))
                    },
                )
                for sweep in sweeps
            ]
            for data in results.of(sweeps[0].experiment).datasets
        ]
        note = " Fewer rows carry the disk hog, which by itself lifts its accuracy."
        caption = f"Tables 1-6: {name}. {INTERVALS}{note if metric == 'accuracy' else ''}"
        yield Chart(caption, line_grid(rows))

    columns = {**_INJECTED, "quantisation_error": "Quantisation error"}
    for sweep in sweeps:
        jobs, later = results.of(sweep.experiment), sweep.table + 3
        caption = f"Table {sweep.table}: {sweep.title}."
        yield summary_table(f"table-{sweep.table}", caption, jobs, columns, folded=True)
        for suffix, seen in (("", "without"), ("-disk", "with")):
            if jobs := results.of(sweep.experiment + suffix):
                caption = f"Table {later}: the same on the disk hog, {seen} a disk metric."
                yield summary_table(f"table-{later}{suffix}", caption, jobs, _DISK, folded=True)


def _contamination(jobs: Selection) -> Iterator[Block]:
    if not jobs:
        return
    yield (
        "The paper injects faults while it trains. Neurons can then settle on the faults, which "
        "come to look normal. The second model leaves thinly used patches of the map out of Eq 10."
    )
    labels = "share of training rows under a fault", "recall at 1 % false alarms"
    panels = sweep_panels(jobs, "contamination", "recall_at_1pc", *labels)
    yield Chart(f"Recall against contamination. {INTERVALS}", line_grid([panels]))
    yield summary_table("contamination", "The same as a table.", jobs, _INJECTED, folded=True)


def _cost(jobs: Selection) -> Iterator[Block]:
    if not jobs:
        return
    yield (
        "CPU seconds on one thread, through the public interface, with three metrics. The "
        "baselines are scikit-learn's, and k-NN searches a tree, not every sample, so these "
        "figures compare implementations as well as methods."
    )
    columns = {"fit_seconds": "seconds to fit", "score_seconds": "seconds to score 10,000 rows"}
    panels = [
        panel
        for metric, label in columns.items()
        for panel in sweep_panels(jobs, "training_samples", metric, "training samples", label)
    ]
    chart = line_grid([panels], log_x=True, log_y=True)
    yield Chart(f"Cost against the size of the training set. {INTERVALS}", chart)
    yield summary_table("cost", "The same as a table.", jobs, columns, folded=True)
