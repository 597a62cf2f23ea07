"""Cells as a person reads them, and tables as Markdown and LaTeX for notes and papers."""

import re
from collections.abc import Callable, Container
from dataclasses import asdict
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.report.blocks import Report, Table
from cloudvigil.report.claims import Claim

CLAIM_COLUMNS = [
    *["claim", "dataset", "origin", "verdict", "data", "budget", "runs"],
    *["effect", "low", "high", "paper_effect"],
]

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
_LINE_CHARACTERS = 80
_SHRINK = r"\providecommand{\resizebox}[3]{#3}\resizebox{\linewidth}{!}{%"


def as_markdown(table: Table) -> str:
    """A pipe table."""
    header, *body = _rows(table, lambda cell: re.sub(r"([\\|<*`\[])", r"\\\1", cell), "**{}**")
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def as_latex(table: Table) -> str:
    """A `booktabs` table. A wide one shrinks to the line, if the document loads `graphicx`."""
    rows = _rows(table, lambda cell: cell.translate(_LATEX), r"\textbf{{{}}}")
    header, *body = [" & ".join(row) + r" \\" for row in rows]
    tabular = [
        rf"\begin{{tabular}}{{{'l' * table.cells.shape[1]}}}",
        *[r"\toprule", header, r"\midrule", *body, r"\bottomrule"],
        r"\end{tabular}",
    ]
    widths = [max(map(len, column)) + 2 for column in zip(*_rows(table, str, "{}"), strict=True)]
    if sum(widths) > _LINE_CHARACTERS:
        tabular = [_SHRINK, *tabular, "}"]
    caption = rf"\caption{{{table.caption.translate(_LATEX)}}}"
    return "\n".join([r"\begin{table}", r"\centering", caption, *tabular, r"\end{table}", ""])


def claims_table(claims: list[Claim]) -> Table:
    """One row per claim and data set, the paper's before ours."""
    rows = [
        (claim.name, claim.origin, claim.paper, f.dataset, f.ours, f.basis, f.verdict)
        for claim in sorted(claims, key=lambda claim: claim.origin == "ours")
        for f in claim.findings
    ]
    columns = ["Claim", "Origin", "Paper", "Data", "Measured", "Basis", "Verdict"]
    cells = pd.DataFrame(rows, columns=columns)
    cells.loc[cells["Claim"].duplicated(), columns[:3]] = ""
    return Table("claims", "The paper's claims, then ours, each with its verdicts.", cells)


def claims_csv(claims: list[Claim]) -> str:
    """The text of claims.csv: a row per claim and data set, with the effect that decided it."""
    rows = []
    for claim in claims:
        for found in claim.findings:
            row: dict[str, Any] = {"claim": claim.name, "origin": claim.origin}
            row |= {"dataset": found.dataset, "verdict": found.verdict, **asdict(found.basis)}
            if effect := found.effect:
                row |= {"effect": effect.mean, "low": effect.low, "high": effect.high}
                row["paper_effect"] = effect.claimed if claim.origin == "paper" else None
            rows.append(row)
    return pd.DataFrame(rows, columns=CLAIM_COLUMNS).to_csv(index=False, float_format="%.6g")


def table_files(report: Report) -> dict[str, str]:
    """The text of each table's `<name>.md` and `<name>.tex`. A name that is taken gets a number."""
    files: dict[str, str] = {}
    for table in ([claims_table(report.claims)] if report.claims else []) + report.tables:
        name = free_stem(table.name, ".md", files)
        files |= {f"{name}.md": as_markdown(table), f"{name}.tex": as_latex(table)}
    return files


def free_stem(name: str, ending: str, taken: Container[str]) -> str:
    """`name` as the stem of a file's name, with a number if it is taken."""
    stem = re.sub(r"[^\w-]+", "-", name)
    stems = chain([stem], (f"{stem}-{copy}" for copy in count(2)))
    return next(stem for stem in stems if stem + ending not in taken)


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


def _rows(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header and the rows as text. `bold` is the format of a bold cell."""
    columns = table.cells.columns
    return [
        [
            (bold if (number, column) in table.bold else "{}").format(
                escape(" ".join(str(cell).split()))
            )
            for column, cell in zip(columns, row, strict=True)
        ]
        for number, row in enumerate([columns, *table.cells.to_numpy()], start=-1)
    ]
