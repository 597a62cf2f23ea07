"""From results to verdicts. A claim's test measures effects, and `judge` alone decides on them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import pandas as pd

from cloudvigil.experiments.budget import basis_of
from cloudvigil.experiments.results import Selection
from cloudvigil.metrics import Estimate, estimate
from cloudvigil.metrics.statistics import UNBOUNDED
from cloudvigil.report.claims import Basis, Effect, Finding, Verdict

Range: TypeAlias = tuple[float, float]
SHARE, PERCENT, AMOUNT = (0.0, 1.0), (0.0, 100.0), (0.0, UNBOUNDED[1])

# As shares of the way from chance to a perfect score.
_CEILING, _CHANCE = 0.99, 0.2


@dataclass(frozen=True)
class Condition:
    """An effect, and what a claim says of it.

    Parameters
    ----------
    effect : Estimate
        What was measured: a mean and its 95 % interval.
    relation : {"positive", "at least", "at most", "no loss"}
        "positive" is a direction: the effect is above zero. "at least" and "at most" compare it
        with a stated figure. "no loss" says that it is not below zero by more than the margin.
    claimed : float, optional
        The claim's own value of the effect. A direction need not have one.
    margin : float, optional
        The difference that is too small to matter, which is fixed before the run.

    Examples
    --------
    >>> from cloudvigil.experiments import Condition
    >>> from cloudvigil.metrics import estimate
    >>> gain = Condition(estimate([0.012, -0.008, 0.002]), "positive", claimed=0.05)
    >>> gain.is_confirmed, gain.is_refuted()
    (False, True)
    """

    effect: Estimate
    relation: Literal["positive", "at least", "at most", "no loss"]
    claimed: float | None = None
    margin: float = 0

    @property
    def needed(self) -> float:
        """The value that the whole interval has to pass for the condition to be confirmed."""
        return 0 if self.relation == "positive" else (self.claimed or 0) - self._side * self.margin

    @property
    def slack(self) -> float:
        """How far the interval is past that value. It is negative where it is not past it."""
        low, high = self.effect.low, self.effect.high
        return self.needed - high if self.relation == "at most" else low - self.needed

    @property
    def is_confirmed(self) -> bool:
        """Whether the whole interval is on the claim's side."""
        return self.slack > 0

    def is_refuted(self, among: int = 1) -> bool:
        """Whether the interval excludes what is claimed.

        Parameters
        ----------
        among : int, optional
            How many conditions the claim has. Any one can refute it, so each interval is widened
            by Bonferroni's correction.
        """
        from scipy.special import stdtrit

        if self.claimed is not None:
            least = self.claimed
        else:
            least = self.margin if self.relation == "positive" else self.needed
        narrow, wide = stdtrit(self.effect.count - 1, [0.975, 1 - 0.025 / among])
        reach = self._side * (self.effect.mean - least) + self.effect.margin * wide / narrow
        return bool(reach < 0) and not self.is_confirmed

    @property
    def _side(self) -> int:
        return -1 if self.relation == "at most" else 1


@dataclass(frozen=True)
class Evidence:
    """What a claim's test found on one data set.

    Parameters
    ----------
    conditions : list of Condition
        The claim holds if each of these is confirmed.
    ours : str
        Our figures in words, which the report shows beside the verdict.
    obstacle : str, optional
        Why these data cannot decide the claim whatever the figures, if they cannot.

    Examples
    --------
    >>> from cloudvigil.experiments import Condition, Evidence
    >>> from cloudvigil.metrics import estimate
    >>> gain = estimate([0.05, 0.04, 0.06])
    >>> Evidence([Condition(gain, "positive", margin=0.01)], f"lead {gain:+.3f}").ours
    'lead +0.050 ± 0.025'
    """

    conditions: Sequence[Condition]
    ours: str
    obstacle: str = ""


Test: TypeAlias = Callable[[Selection], Evidence]
"""Given one data set's jobs, it measures a claim's effects or raises `Untestable`."""


class Untestable(Exception):
    """The run lacks what a test needs. The message takes the place of our figures."""


def judge(dataset: str, evidence: Evidence, basis: Basis) -> Finding:
    """The one rule, for every paper's claims and for ours."""
    conditions = evidence.conditions
    if not conditions:
        raise Untestable("nothing was measured")
    if min(each.effect.count for each in conditions) < 2:
        words = f"{evidence.ours}; a single result has no interval"
        return Finding(dataset, Verdict.INCONCLUSIVE, words, basis)

    refuted = [each for each in conditions if each.is_refuted(among=len(conditions))]
    deciding = min(refuted or conditions, key=lambda each: each.slack)
    verdict, reason = Verdict.INCONCLUSIVE, ""
    if evidence.obstacle:
        reason = evidence.obstacle
    elif deciding.is_confirmed:
        verdict = Verdict.HOLDS
        leads = [each for each in conditions if each.relation == "positive"]
        if any(each.effect.high < (each.claimed or 0) for each in leads):
            reason = "smaller than the paper's"
    elif refuted and basis.budget == "full":
        verdict = Verdict.FAILS
    elif refuted:
        reason = "short of the claim, but at a reduced budget"

    found = deciding.effect
    claimed = 0 if deciding.relation == "no loss" else deciding.claimed
    effect = Effect(found.mean, found.low, found.high, deciding.needed, claimed)
    return Finding(dataset, verdict, evidence.ours + (reason and f"; {reason}"), basis, effect)


def saturated(scores: Iterable[pd.Series], chance: float, perfect: float = 1) -> str:
    """The obstacle to ranking models with these scores, if they are all at one end of the scale."""
    skills = [(own.mean() - chance) / (perfect - chance) for own in scores]
    if all(skill >= _CEILING for skill in skills):
        return "all are at the ceiling"
    return "all are near chance" if all(skill < _CHANCE for skill in skills) else ""


def measured(values: pd.Series, within: Range = UNBOUNDED) -> Estimate:
    """The mean of `values`, with an interval that stays `within` their range."""
    result = estimate(values, within=within)
    if not result.count:
        raise Untestable("the run lacks the results to compare")
    return result


def range_of_lead(within: Range) -> Range:
    """The range of a difference between two values in this range."""
    return within[0] - within[1], within[1] - within[0]


def lead(first: pd.Series, second: pd.Series, within: Range = UNBOUNDED) -> Estimate:
    """The paired difference between two sets of results, with its 95 % interval.

    Without a single pair, the claim that asks for it is "not testable here".

    Parameters
    ----------
    first, second : Series
        Results by seed, fold or machine. They are paired by their index.
    within : tuple of float, optional
        The range of the results, such as 0 to 1, which also bounds their difference.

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
    return measured(first - second, range_of_lead(within))


def findings(
    jobs: Selection, test: Test, suffix: str = "", rivals: Selection | None = None
) -> list[Finding]:
    """A claim's verdict on each data set.

    Parameters
    ----------
    jobs : Selection
        The jobs that bear on the claim.
    test : callable
        Given the jobs on one data set, it returns their `Evidence`.
    suffix : str, optional
        Added to each data set's name in the report.
    rivals : Selection, optional
        Jobs of another study, which `test` is also given where they are on the same data set.

    Returns
    -------
    list of Finding
        One for each data set. Where jobs failed or are missing, it is "not testable here".

    Examples
    --------
    >>> from cloudvigil.experiments import Config, Condition, Evidence, findings, run
    >>> fleet = {"source": "simulated", "vms": 1, "steps": 400, "faults": ["cpu_hog"]}
    >>> main = {"datasets": ["fleet"], "models": ["random"]}
    >>> config = Config(datasets={"fleet": fleet}, experiments={"main": main})
    >>> jobs = run(config, "out", jobs=1, report=False).of("main")
    >>> def is_perfect(jobs):
    ...     auc = jobs.estimate("roc_auc")
    ...     return Evidence([Condition(auc, "at least", 0.99)], f"AUC {auc}")
    >>> [(str(found.verdict), str(found.basis)) for found in findings(jobs, is_perfect)]
    [('inconclusive', 'simulated data, reduced budget, 3 runs')]
    """
    return [
        finding(dataset + suffix, jobs.where(dataset=dataset), test, rivals)
        for dataset in jobs.levels("dataset")
    ]


def finding(dataset: str, jobs: Selection, test: Test, rivals: Selection | None = None) -> Finding:
    """The verdict on all of `jobs` together, under the name `dataset`."""
    if not jobs:
        failed = any(job.status == "failed" for job in jobs.jobs)
        words = f"its jobs {'failed' if failed else 'were not run'}"
        return Finding(dataset, Verdict.UNTESTABLE, words, basis_of(jobs))
    theirs = [job for job in rivals.jobs if job.dataset in jobs.datasets] if rivals else []
    jobs = Selection(jobs.results, jobs.jobs + theirs)
    try:
        return judge(dataset, test(jobs), basis_of(jobs))
    except Untestable as reason:
        return Finding(dataset, Verdict.UNTESTABLE, str(reason), basis_of(jobs))


def untestable(reason: str, dataset: str = "none") -> Finding:
    """The finding on a claim that cannot be tested here."""
    return Finding(dataset, Verdict.UNTESTABLE, reason)


def or_untested(found: list[Finding]) -> list[Finding]:
    """`found`, or a note that the config has no experiment for the claim."""
    return found or [untestable("not part of this config")]
