"""Turning results into verdicts on a paper's claims."""

from collections.abc import Callable, Iterable

import pandas as pd

from cloudvigil.experiments.results import Selection
from cloudvigil.metrics import Estimate, estimate
from cloudvigil.report import Finding, Verdict

Test = Callable[[Selection], tuple[bool, str]]
"""Given one data set's jobs: whether the claim holds, and our figures in words."""


class Untestable(Exception):
    """The run lacks what a test needs. The message takes the place of our figures."""


def measured(values: pd.Series) -> Estimate:
    """The mean of `values`, which must be enough for an interval."""
    result = estimate(values)
    if result.count < 2:
        raise Untestable("fewer than two results to compare")
    return result


def lead(first: pd.Series, second: pd.Series) -> Estimate:
    """The paired difference. `first` is clearly ahead if the interval's `low` is above zero."""
    return measured(first - second)


def findings(selection: Selection, test: Test, suffix: str = "") -> list[Finding]:
    """The test's verdict on each data set of `selection`."""
    found = []
    for dataset in selection.levels("dataset"):
        jobs = selection.where(dataset=dataset)
        try:
            if not jobs:
                raise Untestable(f"its jobs {'failed' if _any_failed(jobs) else 'were not run'}")
            holds, ours = test(jobs)
            found.append(Finding(dataset + suffix, Verdict.HOLDS if holds else Verdict.FAILS, ours))
        except Untestable as reason:
            found.append(Finding(dataset + suffix, Verdict.UNTESTABLE, str(reason)))
    return found


def or_untested(found: Iterable[Finding]) -> list[Finding]:
    """`found`, or a note that the config has no experiment for the claim."""
    return list(found) or [Finding("none", Verdict.UNTESTABLE, "not part of this config")]


def _any_failed(selection: Selection) -> bool:
    return any(job.status == "failed" for job in selection.jobs)
