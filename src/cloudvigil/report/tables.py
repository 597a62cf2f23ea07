"""Cells as a person reads them, and tables as Markdown and LaTeX for notes and papers."""

import re
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.report.blocks import Claim, Report, Table

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "±": r"$\pm$",
    }
)


def as_markdown(table: Table) -> str:
    """A pipe table."""
    header, *body = [[re.sub(r"([\\|<*`\[])", r"\\\1", c) for c in row] for row in _rows(table)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def as_latex(table: Table) -> str:
    """A `booktabs` table."""
    header, *body = [" & ".join(c.translate(_LATEX) for c in row) + r" \\" for row in _rows(table)]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{table.caption.translate(_LATEX)}}}",
        rf"\begin{{tabular}}{{{'l' * table.cells.shape[1]}}}",
        *[r"\toprule", header, r"\midrule", *body, r"\bottomrule"],
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def claims_table(claims: list[Claim]) -> Table:
    """One row per claim and data set."""
    rows = [
        (f"{claim.where}: {claim.statement}", claim.paper, found.data, found.ours, found.verdict)
        for claim in claims
        for found in claim.findings
    ]
    cells = pd.DataFrame(rows, columns=["Claim", "Paper", "Data", "Ours", "Verdict"])
    cells.loc[cells["Claim"].duplicated(), ["Claim", "Paper"]] = ""
    return Table("claims", "The paper's claims and our verdicts.", cells)


def table_files(report: Report) -> dict[str, str]:
    """The text of each table's `<name>.md` and `<name>.tex`. A name that is taken gets a number."""
    files: dict[str, str] = {}
    for table in ([claims_table(report.claims)] if report.claims else []) + report.tables:
        stem = re.sub(r"[^\w-]+", "-", table.name)
        names = chain([stem], (f"{stem}-{copy}" for copy in count(2)))
        name = next(name for name in names if f"{name}.md" not in files)
        files |= {f"{name}.md": as_markdown(table), f"{name}.tex": as_latex(table)}
    return files


def moment(time: Any) -> str:
    """A date to the minute or second, or a row number."""
    if not isinstance(time, pd.Timestamp):
        return f"row {time:,}"
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def number(value: float) -> str:
    """Three digits or more; nothing for NaN."""
    if np.isnan(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def _rows(table: Table) -> list[list[str]]:
    rows = [table.cells.columns, *table.cells.to_numpy()]
    return [[" ".join(str(cell).split()) for cell in row] for row in rows]
