"""The paper's tables and figures about its detector, from our results."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.experiments.papers.tcn_cnn_dqn.design import DETECTOR, RIVALS, suffixes
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.summaries import (
    comparison_table,
    estimates_line,
    summary_table,
)
from cloudvigil.metrics import estimate
from cloudvigil.report import Block, Chart, Table
from cloudvigil.report.charts import Line, Panel, line_grid

QUALITY = {
    "accuracy": "Accuracy",
    "f1": "Macro F1",
    "roc_auc": "Fault AUC",
    "false_alarm_rate": "False-alarm rate",
}
_CURVES = {
    "training_loss": "training loss",
    "validation_loss": "validation loss",
    "validation_accuracy": "validation accuracy",
}


def parts(results: Results) -> dict[str, Iterator[Block]]:
    """Each section's blocks; none where the run lacks its experiment."""
    return {
        "Naming the fault (Tables 5 and 7)": _classifiers(results),
        "The data (Fig 6 and 7)": _data(results.of("classifiers", model=DETECTOR)),
        "Learning curves (Fig 9, Table 4)": _learning(results.of("classifiers")),
        "Kernels and ablations (Fig 8)": _architecture(results),
        "Rare faults": _imbalance(results.of("imbalance")),
    }


def mean_line(curves: Sequence[Array], first: float = 1, step: float = 1) -> Line:
    """The mean of curves. One that ends early stays at its last value."""
    table = pd.DataFrame(map(pd.Series, curves)).ffill(axis=1)
    x = [first + step * column for column in range(table.shape[1])]
    return estimates_line(x, [estimate(table[column]) for column in table])


def _classifiers(results: Results) -> Iterator[Block]:
    if not (jobs := results.of("classifiers")):
        return
    yield (
        "Six classes of equal size, so guessing scores 0.167. Every test window lies wholly inside "
        "a held-out episode. The linear model, logistic regression on each metric's mean, "
        "deviation and rise, is not in the paper: it shows how hard the task really is."
    )
    columns = QUALITY | {"binary_accuracy": "Fault-or-not accuracy"}
    yield summary_table("table-7", "Table 7.", jobs, columns)
    yield comparison_table("table-5-tests", jobs, "accuracy", "Accuracy")
    columns = {
        "overfit": "Training minus test accuracy",
        "parameters": "Parameters",
        "fit_seconds": "CPU seconds to fit",
        "window_seconds": "CPU seconds for a new row",
    }
    yield summary_table("table-5", "Table 5: overfitting and cost.", jobs, columns, folded=True)
    recalls = {f"recall/{name}": name for name in suffixes(jobs, "recall")}
    yield summary_table("recall", "Recall of each class.", jobs, recalls, folded=True)
    if splits := results.of("splits"):
        yield (
            "The paper splits overlapping windows at random, so each test window has near twins in "
            "training. The split by time is the operator's case: it also scores the windows just "
            "after a fault begins or ends, which are mostly filled by what came before."
        )
        yield summary_table("splits", "Two other splits.", splits, QUALITY)


def _data(jobs: Selection) -> Iterator[Block]:
    if not jobs:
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
    yield Chart(f"Fig 6: the start of {data}, before and after scaling.", line_grid(rows))
    cells = pd.DataFrame([map("{:,}".format, counts)], columns=classes)
    caption = "Fig 7: training rows of each class. Each epoch then draws equally from the classes."
    yield Table("class-counts", caption, cells)


def _learning(jobs: Selection) -> Iterator[Block]:
    if not jobs.where(model=DETECTOR):
        return
    rows, table = [], []
    for data in jobs.datasets:
        models = {m: own for m in (DETECTOR, *RIVALS) if (own := jobs.where(dataset=data, model=m))}
        lines = {c: {m: mean_line(own.raw(c)) for m, own in models.items()} for c in _CURVES}
        # The bands of a loss that is nearly zero reach below it, which says nothing.
        bare = {c: {m: Line(v.x, v.mean) for m, v in lines[c].items()} for c in _CURVES}
        rows.append([Panel(data, "epoch", label, bare[c]) for c, label in _CURVES.items()])
        ours = {
            label: lines[c][DETECTOR].mean for c, label in _CURVES.items() if DETECTOR in models
        }
        epochs = max(map(len, ours.values()), default=0)
        table += [
            {"Data": data, "Epoch": epoch}
            | {label.capitalize(): f"{curve[epoch - 1]:.4f}" for label, curve in ours.items()}
            for epoch in range(epochs, 0, -max(epochs // 5, 1))[::-1]
        ]
    yield Chart("Fig 9. Means over seeds.", line_grid(rows))
    yield Table("table-4", "Table 4: TCN-CNN. Means over seeds.", pd.DataFrame(table), folded=True)


def _architecture(results: Results) -> Iterator[Block]:
    if jobs := results.of("kernels"):
        yield summary_table("kernels", "Fig 8: one Zoom branch, then the head.", jobs, QUALITY)
    if jobs := results.of("ablations"):
        columns = QUALITY | {"recall/leak_disk": "Recall of leak_disk"}
        yield summary_table("ablations", "Without the Zoom layer, or the CNN.", jobs, columns)


def _imbalance(jobs: Selection) -> Iterator[Block]:
    if jobs:
        yield (
            "The paper leaves class weights and the focal loss to future work. Here most rows are "
            "healthy, in training and in the test alike. A focal_gamma of 0 is cross-entropy."
        )
        yield summary_table("imbalance", "Ways to balance the classes.", jobs, QUALITY)
