"""Renders finished results as one self-contained HTML file. It computes nothing."""

from cloudvigil.report.blocks import Block, Chart, Report, Section, Table
from cloudvigil.report.claims import Claim, Finding, Verdict
from cloudvigil.report.html import as_html, write_report

__all__ = [
    "Block",
    "Chart",
    "Claim",
    "Finding",
    "Report",
    "Section",
    "Table",
    "Verdict",
    "as_html",
    "write_report",
]
