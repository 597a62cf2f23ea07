"""Claims, and what was found about each on each data set."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, TypeAlias

Origin: TypeAlias = Literal["paper", "ours"]
DataKind: TypeAlias = Literal["paper's", "real", "simulated"]


class Verdict(StrEnum):
    """What the results say of a claim.

    Examples
    --------
    >>> from cloudvigil.report import Verdict
    >>> print(Verdict.FAILS)
    does not hold
    """

    HOLDS = "holds"
    FAILS = "does not hold"
    INCONCLUSIVE = "inconclusive"
    UNTESTABLE = "not testable here"


@dataclass(frozen=True)
class Effect:
    """The measurement that decided a verdict."""

    mean: float
    low: float
    high: float
    needed: float
    """The value that the whole interval has to pass for the claim to hold."""
    claimed: float | None
    """The claim's own figure, if it gives more than a direction."""


@dataclass(frozen=True)
class Basis:
    """What a verdict rests on. By default nothing: the claim waits for the paper's data."""

    data: DataKind = "paper's"
    budget: Literal["full", "reduced"] = "reduced"
    runs: int = 0

    def __str__(self) -> str:
        if not self.runs:
            return ""
        return f"{self.data} data, {self.budget} budget, {self.runs} run{'s' * (self.runs > 1)}"


@dataclass(frozen=True)
class Finding:
    """A claim's verdict on one data set, with our figures.

    Attributes
    ----------
    dataset : str
        The data set's name.
    verdict : Verdict
        What the results say there.
    ours : str
        Our figures in words, or why there are none.
    basis : Basis, optional
        The kind of `data`, whether the `budget` was the paper's, and the number of `runs`.
    effect : Effect, optional
        The `mean`, `low` and `high` of the measurement that decided it, and the value `claimed`.

    Examples
    --------
    >>> from cloudvigil.report import Finding, Verdict
    >>> Finding("smd", Verdict.HOLDS, "lead +0.050 ± 0.025").verdict.value
    'holds'
    """

    dataset: str
    verdict: Verdict
    ours: str
    basis: Basis = Basis()
    effect: Effect | None = None


@dataclass(frozen=True)
class Claim:
    """Something that is asserted, how we test it, and what we found.

    Attributes
    ----------
    where : str
        The paper's table or figure.
    statement : str
        What it asserts.
    paper : str
        The paper's own figure.
    rule : str
        What is measured, and the margin.
    findings : list of Finding
        The verdict on each data set.
    origin : {"paper", "ours"}, optional
        Whose claim it is. The two are counted apart.
    headline : str, optional
        For a claim that opens the report, the name of its effect, which labels its figure.

    Examples
    --------
    >>> from cloudvigil.report import Claim, Finding, Verdict
    >>> found = Finding("smd", Verdict.HOLDS, "0.4 ms")
    >>> Claim("Table 5", "It is fast.", "42 ms.", "CPU time.", [found]).name
    'Table 5: It is fast.'
    """

    where: str
    statement: str
    paper: str
    rule: str
    findings: list[Finding]
    origin: Origin = "paper"
    headline: str = ""

    @property
    def name(self) -> str:
        """Where it stands and what it says."""
        return f"{self.where}: {self.statement}"


def tally(claims: Iterable[Claim], origin: Origin) -> dict[Verdict, int]:
    """How many findings on the claims of this origin have each verdict, zeros included."""
    counts = Counter(f.verdict for c in claims if c.origin == origin for f in c.findings)
    return {verdict: counts[verdict] for verdict in Verdict}
