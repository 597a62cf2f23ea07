"""What a report is made of. All text is plain, and is escaped when it is rendered."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Verdict(StrEnum):
    """What the results say of a claim."""

    HOLDS = "holds"
    FAILS = "does not hold"
    UNTESTABLE = "not testable here"


@dataclass(frozen=True)
class Finding:
    """A claim's verdict on one data set, with our figures."""

    data: str
    verdict: Verdict
    ours: str


@dataclass(frozen=True)
class Claim:
    """Something a paper asserts, the rule by which we test it, and what we found."""

    where: str
    statement: str
    paper: str
    """The paper's own figure."""
    rule: str
    findings: list[Finding]


@dataclass(frozen=True, eq=False)
class Table:
    """Formatted cells under their column names. `name` names the Markdown and LaTeX files."""

    name: str
    caption: str
    cells: pd.DataFrame
    folded: bool = False
    """Shown only when the reader opens it."""


@dataclass(frozen=True, eq=False)
class Chart:
    """A figure and what it shows."""

    caption: str
    figure: "Figure"


Block: TypeAlias = str | Table | Chart


@dataclass(frozen=True)
class Section:
    """Paragraphs, tables and charts under a heading."""

    title: str
    blocks: list[Block]


def filled_sections(parts: Mapping[str, Iterable[Block]]) -> list[Section]:
    """A section for each title that has any blocks."""
    return [Section(title, blocks) for title, part in parts.items() if (blocks := list(part))]


@dataclass(frozen=True)
class Report:
    """A whole page. `notices` stand at the top: what failed or was not run."""

    title: str
    introduction: list[str]
    sections: list[Section]
    claims: list[Claim] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def tables(self) -> list[Table]:
        """Every table, in order."""
        blocks = [block for section in self.sections for block in section.blocks]
        return [block for block in blocks if isinstance(block, Table)]

    @property
    def tally(self) -> dict[Verdict, int]:
        """How many findings have each verdict, zeros included."""
        counts = Counter(found.verdict for claim in self.claims for found in claim.findings)
        return {verdict: counts[verdict] for verdict in Verdict}
