"""What a report is made of. All text is plain, and is escaped when it is rendered."""

from collections.abc import Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from cloudvigil.report.claims import Claim, Verdict, tally

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Table:
    """Formatted cells under their column names.

    Attributes
    ----------
    name : str
        The stem of its Markdown and LaTeX files.
    caption : str
        What it shows.
    cells : DataFrame
        The cells as they are to be read. The index is not shown.
    folded : bool, optional
        Whether it is shown only when the reader opens it.
    bold : set of (int, str), optional
        The row number and column name of each cell that is set in bold.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil.report import Table
    >>> Table("auc", "ROC AUC.", pd.DataFrame({"Model": ["k-nn"], "AUC": ["0.91"]})).cells.shape
    (1, 2)
    """

    name: str
    caption: str
    cells: pd.DataFrame
    folded: bool = False
    bold: Set[tuple[int, str]] = frozenset()


@dataclass(frozen=True, eq=False)
class Chart:
    """A figure and what it shows.

    Attributes
    ----------
    caption : str
        What it shows.
    figure : matplotlib.figure.Figure or str
        It is embedded in the page as an image. Text is an SVG document.
    name : str, optional
        The stem of its PDF file, if a run is to write one.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from cloudvigil.report import Chart
    >>> Chart("Scores over time.", Figure()).caption
    'Scores over time.'
    """

    caption: str
    figure: "Figure | str"
    name: str = ""


Block: TypeAlias = str | Table | Chart


@dataclass(frozen=True)
class Section:
    """Paragraphs, tables and charts under a heading.

    Attributes
    ----------
    title : str
        The heading.
    blocks : list of str, Table or Chart
        Its contents in order. A string is a paragraph.

    Examples
    --------
    >>> from cloudvigil.report import Section
    >>> Section("Cost", ["Fitting takes a second."]).blocks
    ['Fitting takes a second.']
    """

    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Report:
    """A whole page.

    Attributes
    ----------
    title : str
        Its heading.
    introduction : list of str
        The opening paragraphs.
    sections : list of Section
        Its body.
    claims : list of Claim, optional
        They are shown before the sections.
    notices : list of str, optional
        Warnings that stand at the top, such as what failed or was not run.

    Examples
    --------
    >>> from cloudvigil.report import Claim, Finding, Report, Verdict
    >>> claim = Claim("Fig 1", "It works.", "", "", [Finding("smd", Verdict.HOLDS, "0.9")])
    >>> Report("A run", [], [], [claim]).tally[Verdict.HOLDS]
    1
    """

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
        """How many findings on the paper's own claims have each verdict, zeros included."""
        return tally(self.claims, "paper")
