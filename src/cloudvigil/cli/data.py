"""`data list`, `data fetch` and `data inspect`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.cli.files import Files, takes_files
from cloudvigil.cli.options import DataDir
from cloudvigil.core.errors import InputError

app = typer.Typer(no_args_is_help=True, help="List, fetch and inspect data.")


@app.command("list")
def list_sets(data_dir: DataDir = None) -> None:
    """Show the public data sets, and how to get the missing ones."""
    from cloudvigil.data.catalogue import DATASETS, data_directory

    typer.echo(f"Data directory: {data_directory(data_dir)}")
    for name, dataset in DATASETS.items():
        state = (
            "present" if dataset.present(data_dir) else f"missing; {dataset.how_to_get(data_dir)}"
        )
        typer.echo(
            f"\n{name}: {dataset.title}\n  {dataset.makers}. Terms: {dataset.terms}\n  {state}"
        )


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="A name from `data list`.")], data_dir: DataDir = None
) -> None:
    """Download a data set from its makers and verify its checksums."""
    from cloudvigil.data.catalogue import dataset_named
    from cloudvigil.data.fetch import fetch

    dataset = dataset_named(name)
    typer.echo(f"{name} is in {fetch(dataset, data_dir)}. Please credit {dataset.makers}.")


@app.command()
@takes_files
def inspect(
    files: Files,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also draw the data, on this page.")
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The report's classes. Default: by name.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --report.")] = False,
) -> None:
    """Show what is read from files, and what was assumed or repaired."""
    from cloudvigil.cli.sources import read_source
    from cloudvigil.data.overview import overview

    if report and (report.suffix != ".html" or report.is_dir()):
        raise InputError(f"--report must name an .html file, not {report}")
    if report and report.exists() and not overwrite:
        raise InputError(f"{report} exists; choose another --report or pass --overwrite")
    if labels:
        files = replace(files, annotations=[*(files.annotations or ()), labels])
    reading = read_source(files)
    typer.echo(overview(reading))
    if report:
        from cloudvigil.cli.steps import what_was_read
        from cloudvigil.data.survey import Survey
        from cloudvigil.report import write_report
        from cloudvigil.report.exploration import exploration_report

        survey = Survey.of(reading.data, labels)
        page = exploration_report(survey, [what_was_read(reading)], reading.notes.warnings)
        write_report(page, report)
        typer.echo(f"\nWrote {report}")
