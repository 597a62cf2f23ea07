"""Comparing two models VM by VM, on each data set and on all of them together."""

from collections.abc import Callable

import pandas as pd

from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.verdicts import Untestable, findings, lead
from cloudvigil.metrics import compare
from cloudvigil.report import Finding, Verdict

TableTest = Callable[[pd.DataFrame], tuple[bool, str]]
"""Given a row for each VM and a column for each model: the verdict, and our figures."""


def vm_table(metric: str, *selections: Selection) -> pd.DataFrame:
    """The metric, averaged over seeds, with a row for each data set's VM and a column per model."""
    cells: dict[str, dict[tuple[str, str], float]] = {}
    for jobs in selections:
        for dataset, model in dict.fromkeys((job.dataset, job.model) for job in jobs.finished):
            by_vm = jobs.where(dataset=dataset, model=model).by_unit(metric).dropna()
            cells.setdefault(model, {}).update({(dataset, str(vm)): v for vm, v in by_vm.items()})
    return pd.DataFrame(cells)


def vm_findings(test: TableTest, metric: str, jobs: Selection, *others: Selection) -> list[Finding]:
    """The verdict on each data set of `jobs` and, if there are several, on all their VMs."""

    def on(own: Selection) -> tuple[bool, str]:
        rivals = [other.where(dataset=name) for other in others for name in own.datasets]
        return test(vm_table(metric, own, *rivals))

    found = findings(jobs, on)
    tested = [finding for finding in found if finding.verdict != Verdict.UNTESTABLE]
    if len(tested) == len(found) > 1:
        holds, ours = on(jobs)
        found.append(Finding("all together", Verdict.HOLDS if holds else Verdict.FAILS, ours))
    return found


def column(table: pd.DataFrame, model: str) -> pd.Series:
    """One model's results, which the test cannot do without."""
    if model not in table:
        raise Untestable(f"{model} has no results")
    return table[model]


def clearly_ahead(first: str, second: str, table: pd.DataFrame) -> tuple[bool, str]:
    """Whether the paired interval is above zero, with both paired tests."""
    ours, theirs = column(table, first), column(table, second)
    gain, tests = lead(ours, theirs), compare(ours, theirs)
    return gain.low > 0, (
        f"PR-AUC {ours.mean():.3f} against {theirs.mean():.3f}; lead {gain:+.3f} on {gain.count} "
        f"VMs; t-test p = {tests.t_test_p:.2g}, Wilcoxon p = {tests.wilcoxon_p:.2g}"
    )
