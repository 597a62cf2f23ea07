"""From results to verdicts. A claim's test measures effects, and `judge` alone decides on them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import pandas as pd

from cloudvigil.experiments.results import Selection
from cloudvigil.metrics import Estimate, estimate
from cloudvigil.report import Finding, Verdict

Relation: TypeAlias = Literal[
    "clearly above",
    "clearly below",
    "not clearly above",
    "not clearly below",
    "above",
    "below",
    "at least",
    "at most",
]

_RULES: Mapping[Relation, Callable[[Estimate, float], bool]] = {
    "clearly above": lambda effect, bound: effect.low > bound,
    "clearly below": lambda effect, bound: effect.high < bound,
    "not clearly above": lambda effect, bound: effect.low <= bound,
    "not clearly below": lambda effect, bound: effect.high >= bound,
    "above": lambda effect, bound: effect.mean > bound,
    "below": lambda effect, bound: effect.mean < bound,
    "at least": lambda effect, bound: effect.mean >= bound,
    "at most": lambda effect, bound: effect.mean <= bound,
}


@dataclass(frozen=True)
class Condition:
    """An effect, and where a claim says that it lies.

    Parameters
    ----------
    effect : Estimate
        What was measured: a mean and its 95 % interval.
    relation : str
        "clearly above" and "clearly below" ask that the whole interval lies on that side of
        `bound`, and "not clearly above" and "not clearly below" that it does not. "above",
        "below", "at least" and "at most" look at the mean alone.
    bound : float, optional
        What it is compared with.

    Examples
    --------
    >>> from cloudvigil.experiments import Condition
    >>> from cloudvigil.metrics import estimate
    >>> gain = estimate([0.05, -0.01, 0.02])
    >>> Condition(gain, "above").is_met, Condition(gain, "clearly above").is_met
    (True, False)
    """

    effect: Estimate
    relation: Relation
    bound: float = 0

    @property
    def is_met(self) -> bool:
        """Whether it lies where the claim says."""
        return bool(_RULES[self.relation](self.effect, self.bound))


@dataclass(frozen=True)
class Evidence:
    """What a claim's test found on one data set.

    Parameters
    ----------
    conditions : list of Condition
        The claim holds if each of these is met.
    ours : str
        Our figures in words, which the report shows beside the verdict.

    Examples
    --------
    >>> from cloudvigil.experiments import Condition, Evidence
    >>> from cloudvigil.metrics import estimate
    >>> gain = estimate([0.05, 0.04, 0.06])
    >>> Evidence([Condition(gain, "clearly above")], f"lead {gain:+.3f}").ours
    'lead +0.050 ± 0.025'
    """

    conditions: Sequence[Condition]
    ours: str


Test: TypeAlias = Callable[[Selection], Evidence]
"""Given one data set's jobs, it measures a claim's effects or raises `Untestable`."""


class Untestable(Exception):
    """The run lacks what a test needs. The message takes the place of our figures."""


def judge(evidence: Evidence) -> Verdict:
    """The one rule for every paper's claims."""
    if not evidence.conditions:
        raise Untestable("nothing was measured")
    return Verdict.HOLDS if all(each.is_met for each in evidence.conditions) else Verdict.FAILS


def measured(values: pd.Series) -> Estimate:
    """The mean of `values`, which must be enough for an interval."""
    result = estimate(values)
    if result.count < 2:
        raise Untestable("fewer than two results to compare")
    return result


def without_interval(value: float) -> Estimate:
    """A figure that is computed once from all runs, such as a count or a ratio of means."""
    return estimate([value])


def lead(first: pd.Series, second: pd.Series) -> Estimate:
    """The paired difference between two sets of results, with its 95 % interval.

    With fewer than two pairs, the claim that asks for it is "not testable here".

    Parameters
    ----------
    first, second : Series
        Results by seed, fold or machine. They are paired by their index.

    Returns
    -------
    Estimate
        The mean of `first` minus `second`.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil.experiments import lead
    >>> f"{lead(pd.Series([0.95, 0.84, 0.76]), pd.Series([0.9, 0.8, 0.7])):+.3f}"
    '+0.050 ± 0.025'
    """
    return measured(first - second)


def findings(jobs: Selection, test: Test, suffix: str = "") -> list[Finding]:
    """A claim's verdict on each data set.

    Parameters
    ----------
    jobs : Selection
        The jobs that bear on the claim.
    test : callable
        Given the jobs on one data set, it returns their `Evidence`.
    suffix : str, optional
        Added to each data set's name in the report.

    Returns
    -------
    list of Finding
        One for each data set. Where jobs failed or are too few, it is "not testable here".

    Examples
    --------
    >>> from cloudvigil.experiments import Config, Condition, Evidence, findings, run
    >>> fleet = {"source": "simulated", "vms": 1, "steps": 400, "faults": ["cpu_hog"]}
    >>> main = {"datasets": ["fleet"], "models": ["random"]}
    >>> config = Config(datasets={"fleet": fleet}, experiments={"main": main})
    >>> jobs = run(config, "out", jobs=1, report=False).of("main")
    >>> def is_perfect(jobs):
    ...     auc = jobs.estimate("roc_auc")
    ...     return Evidence([Condition(auc, "clearly above", 0.99)], f"AUC {auc}")
    >>> [(found.data, str(found.verdict)) for found in findings(jobs, is_perfect)]
    [('fleet', 'does not hold')]
    """
    return [
        finding(dataset + suffix, jobs.where(dataset=dataset), test)
        for dataset in jobs.levels("dataset")
    ]


def finding(data: str, jobs: Selection, test: Test) -> Finding:
    """The verdict on all of `jobs` together, under the name `data`."""
    if not jobs:
        failed = any(job.status == "failed" for job in jobs.jobs)
        return untestable(f"its jobs {'failed' if failed else 'were not run'}", data)
    try:
        evidence = test(jobs)
        return Finding(data, judge(evidence), evidence.ours)
    except Untestable as reason:
        return untestable(str(reason), data)


def untestable(reason: str, data: str = "none") -> Finding:
    """The finding on a claim that cannot be tested here."""
    return Finding(data, Verdict.UNTESTABLE, reason)


def or_untested(found: list[Finding]) -> list[Finding]:
    """`found`, or a note that the config has no experiment for the claim."""
    return found or [untestable("not part of this config")]
