"""The HTML page: images inline, no scripts, nothing fetched."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from cloudvigil.core.plots import as_png
from cloudvigil.core.saving.files import write_atomically
from cloudvigil.report.blocks import Chart, Report, Table
from cloudvigil.report.charts import effects_figure
from cloudvigil.report.claims import tally
from cloudvigil.report.tables import as_latex, as_markdown, claims_table


def write_report(report: Report, path: Path) -> None:
    """Write a report as one HTML file, replacing any file of that name in one step.

    Parameters
    ----------
    report : Report
        What the page holds.
    path : Path
        The file.

    Examples
    --------
    >>> from pathlib import Path
    >>> from cloudvigil.report import Report, write_report
    >>> write_report(Report("A run", [], []), Path("report.html"))
    >>> Path("report.html").read_bytes()[:15]
    b'<!doctype html>'
    """
    write_atomically(path, as_html(report))


def as_html(report: Report) -> str:
    """A report as one HTML page that needs no other file. All of its text is escaped.

    Parameters
    ----------
    report : Report
        What the page holds.

    Examples
    --------
    >>> from cloudvigil.report import Report, as_html
    >>> "<h1>cpu &gt; 90</h1>" in as_html(Report("cpu > 90", [], []))
    True
    """
    return render("page.html", report=report, claims_table=claims_table(report.claims))


def render(template: str, **values: object) -> str:
    """Fill in one of this package's templates. Every value is escaped."""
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
        "svg": lambda chart: b64encode(chart.figure.encode()).decode(),
        "tally": tally,
        "effects": lambda claim: Chart(claim.statement, effects_figure(claim)),
        "png": lambda chart: b64encode(as_png(chart.figure, dpi=130)).decode(),
    }
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "chart": lambda block: isinstance(block, Chart),
    }
    return environment.get_template(template).render(values)
