"""The `cloudvigil` command, and the turning of errors into messages and exit codes."""

import logging
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from cloudvigil import __version__
from cloudvigil.cli import data, experiments, models, watch
from cloudvigil.cli.options import DeviceChoice, Jobs, Overwrite
from cloudvigil.core.errors import CloudvigilError, DataWarning

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Where the report goes.")] = Path("runs/demo"),
    jobs: Jobs = None,
    device: DeviceChoice = None,
    overwrite: Overwrite = False,
) -> None:
    """Run `detect`, `forecast` and all five methods on embedded data, into one report."""
    from cloudvigil.workflows.demo import demo

    problems = demo(out, jobs, device, overwrite).notices
    typer.echo("\n".join(["", *problems, f"Report: {out / 'report.html'}"]))
    if problems:
        raise typer.Exit(1)


app.command()(experiments.run)
app.command()(experiments.report)
app.command()(experiments.compare)
app.command()(experiments.check)
app.command()(models.fit)
app.command()(models.forecast)
app.command()(data.record)
app.command()(models.detect)
app.command()(watch.watch)
app.command()(models.export)
app.add_typer(data.app, name="data")
app.add_typer(watch.mitigation, name="mitigation")


class _Echo(logging.Handler):
    """Prints what a workflow says while it works."""

    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(record.getMessage())


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"cloudvigil {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Anomaly detection and load forecasting for cloud and VM telemetry.

    Exit codes: 0 done, 1 a check or job failed, 2 bad input or usage.
    """


def main(arguments: list[str] | None = None) -> None:
    """Run the command line."""
    progress, echo = logging.getLogger("cloudvigil.workflows"), _Echo()
    progress.setLevel(logging.INFO)
    progress.addHandler(echo)
    with warnings.catch_warnings():
        warnings.simplefilter("default", DataWarning)
        warnings.showwarning = lambda message, *_: typer.echo(f"warning: {message}", err=True)
        try:
            app(arguments, prog_name="cloudvigil")
        except (CloudvigilError, OSError) as error:
            typer.echo(f"error: {error}", err=True)
            sys.exit(2)
        finally:
            progress.removeHandler(echo)
