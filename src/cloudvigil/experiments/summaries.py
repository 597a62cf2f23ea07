"""Tables and lines of means with intervals, for any experiment."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from cloudvigil.experiments.general_protocols import LABELS_USED
from cloudvigil.experiments.results import Selection, range_of
from cloudvigil.experiments.verdicts import range_of_lead
from cloudvigil.metrics import Estimate, compare
from cloudvigil.report import Table
from cloudvigil.report.charts import Line, Panel

INTERVALS = "Means over seeds, with 95 % intervals."


def summary_table(
    name: str,
    caption: str,
    selection: Selection,
    metrics: Mapping[str, str] | None = None,
    folded: bool = False,
    bold: bool = False,
) -> Table:
    """A row for each data set, model and setting. `metrics` maps names to column headings.

    With `bold`, the best mean of each metric on each data set stands out.
    """
    metrics = metrics or {metric: metric for metric in selection.metrics if metric != LABELS_USED}
    rows: list[dict[str, str]] = []
    best = set()
    for dataset in selection.levels("dataset"):
        groups = [
            jobs
            for model in selection.levels("model")
            for jobs in selection.where(dataset=dataset, model=model).by_setting()
        ]
        for metric, heading in metrics.items() if bold and selection else ():
            means = [jobs.estimate(metric).mean for jobs in groups]
            best |= {
                (len(rows) + row, heading) for row in best_of(means, selection.direction(metric))
            }
        rows += [
            {"Data": dataset, "Model": jobs.jobs[0].model}
            | {key: str(value) for key, value in jobs.jobs[0].setting.items()}
            | _cells(jobs, metrics)
            for jobs in groups
        ]
    caption = f"{caption} {INTERVALS}{' The best are in bold.' if best else ''}"
    # A job that was not run may lack some columns, so the order is that of the fullest row.
    cells = pd.DataFrame(rows)
    cells = cells[list(dict.fromkeys([*max(rows, key=len, default={}), *cells]))]
    return Table(name, caption.strip(), cells.fillna(""), folded, best)


def best_of(values: Iterable[float], direction: int) -> list[int]:
    """The positions of the best values; none if no direction is known or they are all the same."""
    signed = pd.Series(list(values), dtype=float) * direction
    best = signed == signed.max()
    return list(signed.index[best]) if direction and not best.all() else []


def comparison_table(name: str, selection: Selection, metric: str, heading: str = "") -> Table:
    """Paired tests of the first model against each other one, on each data set."""
    first, *rivals = selection.levels("model")
    rows = []
    for data, rival in itertools.product(selection.datasets, rivals):
        ours, theirs = (selection.where(dataset=data, model=model) for model in (first, rival))
        result = compare(*ours.samples(metric).align(theirs.samples(metric), join="inner"))
        difference = replace(result.difference, within=range_of_lead(range_of(metric)))
        rows.append(
            {
                "Data": data,
                "Against": rival,
                "Pairs": result.difference.count,
                "Difference": f"{difference:+.3f}",
                "t-test p": short(result.t_test_p),
                "Wilcoxon p": short(result.wilcoxon_p),
                "Cohen's d": short(result.effect_size),
            }
        )
    caption = (
        f"{heading or metric} of {first} minus each other model's, paired by machine, series or "
        "fold where there are several, else by seed. The p-values are two-sided and uncorrected."
    )
    return Table(name, caption, pd.DataFrame(rows), folded=True)


def sweep_line(selection: Selection, key: str, metric: str) -> Line:
    """The metric against a swept setting."""
    values = selection.levels(key)
    estimates = [selection.where(**{key: value}).estimate(metric) for value in values]
    numeric = all(isinstance(value, int | float) for value in values)
    return estimates_line(values if numeric else list(map(str, values)), estimates)


def sweep_panels(
    selection: Selection, key: str, metric: str, x_label: str = "", y_label: str = ""
) -> list[Panel]:
    """A panel for each data set, with each model's metric against a swept setting."""
    return [
        Panel(
            data,
            x_label or key,
            y_label or metric,
            {
                model: sweep_line(selection.where(dataset=data, model=model), key, metric)
                for model in selection.levels("model")
            },
        )
        for data in selection.datasets
    ]


def estimates_line(x: Sequence[object], estimates: Sequence[Estimate]) -> Line:
    """Means with a band."""
    return Line(x, [e.mean for e in estimates], [(e.low, e.high) for e in estimates])


def readable(value: Estimate) -> str:
    """Three decimals, or as many as a very small or large mean needs."""
    magnitude = math.floor(math.log10(abs(value.mean))) if 0 < abs(value.mean) < math.inf else -1
    decimals = 3 if -2 <= magnitude <= -1 else 2 - magnitude if magnitude >= 0 else 1 - magnitude
    return f"{value:.{min(max(decimals, 0), 7)}f}"


def _cells(selection: Selection, metrics: Mapping[str, str]) -> dict[str, str]:
    unfinished = [job.status for job in selection.jobs if job.status != "ok"]
    cells = {}
    if LABELS_USED in selection.metrics:
        cells["Labels"] = "used" if selection.by_seed(LABELS_USED).any() else "none"
    cells |= {
        heading: readable(selection.estimate(metric)) if selection else unfinished[0]
        for metric, heading in metrics.items()
    }
    if unfinished and (selection or not metrics):
        cells["Note"] = f"{len(unfinished)} of {len(selection.jobs)} seeds {unfinished[0]}"
    return cells


def short(value: float) -> str:
    """A p-value or an effect size, to two digits."""
    return "n/a" if math.isnan(value) else f"{value:.0f}" if abs(value) >= 10 else f"{value:.2g}"
