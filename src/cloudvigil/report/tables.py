"""Tables as Markdown and LaTeX, for pasting into notes and papers."""

import re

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
    """The text of each table's `<name>.md` and `<name>.tex`."""
    tables = report.tables + ([claims_table(report.claims)] if report.claims else [])
    return {
        re.sub(r"[^\w-]+", "-", table.name) + suffix: render(table)
        for table in tables
        for suffix, render in [(".md", as_markdown), (".tex", as_latex)]
    }


def _rows(table: Table) -> list[list[str]]:
    rows = [table.cells.columns, *table.cells.to_numpy()]
    return [[" ".join(str(cell).split()) for cell in row] for row in rows]
