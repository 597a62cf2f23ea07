"""The `cloudvigil` command, and the turning of errors into messages and exit codes."""

import sys
import warnings
from typing import Annotated

import typer

from cloudvigil import __version__
from cloudvigil.cli import (
    data,
    demo,
    detect,
    experiments,
    export,
    fit,
    forecast,
    mitigation,
    record,
    watch,
)
from cloudvigil.core.errors import CloudvigilError, DataWarning

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(experiments.run)
app.command()(experiments.report)
app.command()(experiments.check)
app.command()(fit.fit)
app.command()(forecast.forecast)
app.command()(record.record)
app.command()(detect.detect)
app.command()(watch.watch)
app.command()(export.export)
app.add_typer(data.app, name="data")
app.add_typer(mitigation.app, name="mitigation")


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
    with warnings.catch_warnings():
        warnings.simplefilter("default", DataWarning)
        warnings.showwarning = lambda message, *_: typer.echo(f"warning: {message}", err=True)
        try:
            app(arguments, prog_name="cloudvigil")
        except (CloudvigilError, OSError) as error:
            typer.echo(f"error: {error}", err=True)
            sys.exit(2)
