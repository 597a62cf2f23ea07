"""The HTML page: images inline, no scripts, nothing fetched."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from cloudvigil.core.plots import as_png
from cloudvigil.core.saving.files import write_atomically
from cloudvigil.report.blocks import Chart, Report, Table
from cloudvigil.report.tables import as_latex, as_markdown, claims_table


def write_report(report: Report, path: Path) -> None:
    """Render `report` to `path`."""
    write_atomically(path, as_html(report))


def as_html(report: Report) -> str:
    """The page."""
    environment = Environment(
        loader=PackageLoader("cloudvigil.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "markdown": as_markdown,
        "latex": as_latex,
        "png": lambda chart: b64encode(as_png(chart.figure, dpi=130)).decode(),
    }
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "chart": lambda block: isinstance(block, Chart),
    }
    return environment.get_template("page.html").render(
        report=report, claims_table=claims_table(report.claims)
    )
