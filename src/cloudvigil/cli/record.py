"""`record`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cloudvigil.core.errors import InputError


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
    from tempfile import TemporaryFile

    from cloudvigil.core.saving.files import write_atomically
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
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another --out or pass --overwrite")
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
