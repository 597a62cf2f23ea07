"""The paper's tables and figures about detection, from our results."""

from collections.abc import Iterator

import pandas as pd

from cloudvigil.experiments.papers.vmshield import design
from cloudvigil.experiments.papers.vmshield.design import DEFAULT, PEER, PUBLISHED, TESTED_MEASURES
from cloudvigil.experiments.papers.vmshield.protocols import RECALLS
from cloudvigil.experiments.papers.vmshield.tables import (
    each,
    fold_table,
    missed_attacks,
    peer_table,
)
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.summaries import comparison_table
from cloudvigil.report import Block, Chart, Section, Table
from cloudvigil.report.blocks import filled_sections
from cloudvigil.report.cells import number
from cloudvigil.report.charts import Line, Panel, line_grid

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
_TRAINING = {"seen": "every kind", "unseen": "the other kinds", "unlabelled": "no labels"}
_DRAWN = (DEFAULT, PUBLISHED, PEER, "transformer", "gru-gbm")


def sections(results: Results) -> list[Section]:
    """Those for which the run has results."""
    contiguous = design.contiguous(results)
    parts = {
        "Against the paper's baselines (Tables 2 and 3)": _baselines(results, contiguous),
        "Against LightGBM on whole public sets": _peer(results),
        "What random folds buy (Table 4)": _leakage(contiguous, design.shuffled(results)),
        "Precision and calibration (Fig 24 and 25)": _curves(contiguous),
        "Without each stage": _ablations(results.of("ablations")),
        "An attack never seen in training": _unseen(results.of("unseen")),
        "Latency and load (Fig 26 and 27)": _cost(results.of("cost", model=DEFAULT)),
    }
    return filled_sections(parts)


def _baselines(results: Results, jobs: Selection) -> Iterator[Block]:
    if jobs:
        yield (
            "Folds are contiguous, and every model sees the same rows behind each score. The "
            "paper's baselines are trained with SMOTE inside each fold; LightGBM, which the paper "
            "lacks, is not. To save time, a fold of records is trained on a sample of its rows "
            "(most_labels) and each network for a few epochs: the provenance gives both. Only "
            "VMShield learns what is usual for each VM, and the ablations show what that is worth."
        )
        yield from missed_attacks(results.of("telemetry"))
        yield fold_table("table-2", "Table 2.", jobs, _TABLE_2)
        yield fold_table("calibration", "Calibration and cost.", jobs, _COST, folded=True)
        tested = [job for job in jobs.jobs if job.model in (*_DRAWN, *design.TESTED_RIVALS)]
        for metric, heading in TESTED_MEASURES.items():
            table = comparison_table(
                f"table-3-{metric}", Selection(results, tested), metric, f"Table 3: {heading}"
            )
            yield Table(table.name, table.caption, table.cells, folded=metric != "tpr")
    if pods := results.of("pods"):
        yield (
            "Nezha's faults are real but few, and their ends are not recorded, so each is taken "
            "to last three rows. Some leave no trace in a pod's metrics."
        )
        yield fold_table("pods", "Faults of pods.", pods, _TABLE_2)


def _peer(results: Results) -> Iterator[Block]:
    if jobs := results.of("single-rows"):
        yield (
            "Three rows in four of ToN-IoT are duplicates, its files are sorted by class, and the "
            "IDS2018 sample has no time order. So single rows are the fair test, with each class's "
            "rows cut into runs."
        )
        yield peer_table("single-rows", "Single rows.", jobs)
    if jobs := results.of("file-order"):
        yield "A window over a sorted file gains by reading its order, which live traffic lacks."
        yield peer_table("file-order", "Windows in file order.", jobs)


def _leakage(contiguous: Selection, shuffled: Selection) -> Iterator[Block]:
    rows = [
        {"Data": dataset, "Model": model}
        | {
            f"{heading}, {split}": f"{jobs.samples(metric).mean():.3f}"
            for metric, heading in TESTED_MEASURES.items()
            for split, jobs in (("random", own), ("contiguous", honest))
        }
        for dataset, model, own in each(shuffled)
        if (honest := contiguous.where(dataset=dataset, model=model))
    ]
    if rows:
        yield "After a random split, a test row's twins and overlapping windows are in training."
        yield Table("table-4", "Table 4. Means over folds.", pd.DataFrame(rows))


def _curves(jobs: Selection) -> Iterator[Block]:
    if not jobs:
        return
    precision, reliability = [], []
    for data in jobs.datasets:
        drawn = {model: own for model in _DRAWN if (own := jobs.where(dataset=data, model=model))}
        lines = {m: Line(list(RECALLS), _curve(own, "precision")) for m, own in drawn.items()}
        precision.append(Panel(data, "recall", "precision", lines))
        lines = {m: Line(_curve(o, "predicted"), _curve(o, "observed")) for m, o in drawn.items()}
        lines["perfect calibration"] = Line([0, 1], [0, 1])
        reliability.append(Panel(data, "mean score", "share that are attacks", lines))
    yield Chart("Fig 25, and calibration. All folds pooled.", line_grid([precision, reliability]))

    first = [(model, own) for data, model, own in each(jobs) if data == jobs.datasets[0]]
    names, readings, truth = (first[0][1].raw(name)[0] for name in ("metrics", "readings", "truth"))
    verdicts = {"Truth": truth} | {m: own.raw("flagged")[0] for m, own in first if m in _DRAWN}
    cells = pd.DataFrame(readings, columns=names).iloc[:, :6].map(number)
    cells = cells.join(pd.DataFrame(verdicts).map(lambda attack: "attack" if attack else "normal"))
    yield Table("sample", f"Fig 24: the first attack in {jobs.datasets[0]}.", cells, folded=True)


def _curve(jobs: Selection, name: str) -> list[float]:
    return list(jobs.raw(name)[0])


def _ablations(jobs: Selection) -> Iterator[Block]:
    if jobs:
        yield (
            "With the bottleneck, the trees see only the transformer's state and the last token, "
            "as in the paper. With the fleet's profile, no VM is measured against its own past."
        )
        yield fold_table("ablations", "One change at a time.", jobs, TESTED_MEASURES)
        yield comparison_table("ablation-tests", jobs, "tpr", TESTED_MEASURES["tpr"])


def _unseen(jobs: Selection) -> Iterator[Block]:
    rows = [
        {"Data": dataset, "Model": model, "In training": _TRAINING[prefix]}
        | {
            metric.partition("/")[2]: f"{own.estimate(metric).mean:.2f}"
            for metric in own.metrics
            if metric.startswith(f"{prefix}/")
        }
        for dataset, model, own in each(jobs)
        for prefix in dict.fromkeys(metric.partition("/")[0] for metric in own.metrics)
    ]
    if rows:
        caption = "Each kind's TPR at 0.5 % FPR. Means over seeds, from a few attacks of each kind."
        yield Table("unseen", caption, pd.DataFrame(rows))


def _cost(jobs: Selection) -> Iterator[Block]:
    for data in jobs.datasets:
        own = jobs.where(dataset=data)
        stages = {
            metric.partition("/")[0].capitalize(): [f"{1000 * own.estimate(metric).mean:.2f}"]
            for metric in own.metrics
            if metric.endswith("/stage_seconds")
        }
        caption = f"CPU milliseconds of each stage for one window of {data}."
        yield Table(f"stages-{data}", caption, pd.DataFrame(stages))
        fleets = [int(m.partition("/")[0]) for m in own.metrics if m.endswith("/tick_seconds")]
        means = [own.estimate(f"{vms}/tick_seconds").mean for vms in fleets]
        latency = Line(fleets, [1000 * seconds for seconds in means])
        rate = Line(fleets, [vms / seconds for vms, seconds in zip(fleets, means, strict=True)])
        panels = [
            Panel("A tick, all four stages", "VMs", "CPU ms", {DEFAULT: latency}),
            Panel("Throughput", "VMs", "windows a CPU second", {DEFAULT: rate}),
        ]
        yield Chart(f"Against load, on {data}.", line_grid([panels], log_x=True, log_y=True))
