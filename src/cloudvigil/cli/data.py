"""`data list`, `data fetch`, `data inspect` and `record`."""

from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Literal

import typer

from cloudvigil.cli.options import DataDir, Files, with_groups
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.files import claim, write_atomically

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
    name: Annotated[str, typer.Argument(help="A name from `data list`.")],
    all_machines: Annotated[
        bool, typer.Option("--all", help="Also the machines that the project's figures leave out.")
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Download a data set from its makers and verify its checksums."""
    from cloudvigil.data.catalogue import dataset_named
    from cloudvigil.data.fetch import fetch

    dataset = dataset_named(name)
    folder = fetch(dataset, data_dir, all_machines)
    typer.echo(f"{name} is in {folder}. Please credit {dataset.makers}.")
    if dataset.measured and not all_machines:
        typer.echo(f"This fetched {len(dataset.measured)} machines; --all gets the others too.")


@app.command()
@with_groups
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
    from cloudvigil.report import write_report
    from cloudvigil.workflows.sources import describe, explore, read_source

    if report and (report.suffix != ".html" or report.is_dir()):
        raise InputError(f"--report must name an .html file, not {report}")
    claim(filter(None, [report]), map(Path, files.paths), overwrite, "--report")
    reading = read_source(files.paths, **files.options(labels))
    typer.echo(describe(reading))
    if report:
        write_report(explore(reading, labels), report)
        typer.echo(f"\nWrote {report}")


def record(
    out: Annotated[Path, typer.Option(help="The file to write: .csv or .parquet.")],
    seconds: Annotated[float, typer.Option(help="How long. Ctrl-C stops early and saves.")] = 60,
    rate: Annotated[
        float | None, typer.Option(help="Samples a second. Default: 1, or 100 with --inject.")
    ] = None,
    inject: Annotated[
        bool, typer.Option("--inject", help="Run a workload and the six fault scenarios.")
    ] = False,
    workload: Annotated[Literal["web", "batch"], typer.Option(help="With --inject.")] = "web",
    episode_rows: Annotated[int, typer.Option(help="With --inject: rows per scenario.")] = 240,
    interface: Annotated[
        str | None, typer.Option(help="The network interface to count. Default: all.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides the scenarios' order and severity.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out.")] = False,
) -> None:
    """Sample this machine's memory, CPU, disk and network, optionally under real faults."""
    from cloudvigil.recording import Recorder

    recorder = Recorder(
        seconds=seconds,
        rate=(100 if inject else 1) if rate is None else rate,
        inject=inject,
        workload=workload,
        episode_rows=episode_rows,
        interface=interface,
        seed=seed,
    )
    if out.suffix not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"--out must name a .csv or .parquet file, not {out}")
    claim([out], (), overwrite)
    # A folder that cannot be written to should fail now, not after the recording.
    out.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out.parent).close()

    typer.echo(f"Recording for {seconds:g} s; Ctrl-C stops early.", err=True)
    frame = recorder.record(out.parent)
    if frame.empty:
        raise InputError("stopped before the first sample; nothing was written")
    write_atomically(out, frame.to_csv(index=False) if out.suffix == ".csv" else frame.to_parquet())
    episodes = f" in {frame['episode'].max() + 1} episodes" if inject else ""
    typer.echo(f"Wrote {len(frame):,} rows{episodes} to {out}")
