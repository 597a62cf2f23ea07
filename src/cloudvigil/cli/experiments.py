"""`run`, `report`, `compare` and `check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloudvigil.cli.options import (
    DataDir,
    DeviceChoice,
    Imports,
    Jobs,
    Overrides,
    Overwrite,
    Scheduler,
)

if TYPE_CHECKING:
    from cloudvigil.experiments import Results
    from cloudvigil.experiments.gate import CheckedConfig

_CONFIG_HELP = "A YAML file, or a shipped config such as papers/som."
_MOST_PROBLEMS_SHOWN = 40
_MOST_NOTES_SHOWN = 10


def run(
    config: Annotated[str, typer.Argument(help=_CONFIG_HELP)],
    out: Annotated[Path, typer.Option(help="The run's folder. Use it again to resume.")],
    overrides: Overrides = None,
    imports: Imports = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: DeviceChoice = None,
    data_dir: DataDir = None,
    overwrite: Overwrite = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no saved job.")] = False,
    fetch: Annotated[
        bool, typer.Option("--fetch", help="First download the public data that it needs.")
    ] = False,
) -> None:
    """Run a config's experiments and write their report."""
    from cloudvigil import experiments
    from cloudvigil.core.plugins import import_files

    import_files(imports or ())
    loaded = experiments.load_config(config, overrides or ())
    try:
        results = experiments.run(
            loaded,
            out,
            jobs=jobs,
            scheduler=scheduler,
            data_dir=data_dir,
            device=device,
            overwrite=overwrite,
            fresh=fresh,
            fetch=fetch,
        )
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished jobs are kept; the same command resumes.", err=True)
        raise typer.Exit(130) from None
    _conclude(results, out / "report.html", f", {results.reused} of them reused")


def report(
    folder: Annotated[Path, typer.Argument(help="The --out of an earlier run.")],
    imports: Imports = None,
) -> None:
    """Rebuild a run's report from its saved jobs, without training."""
    from cloudvigil.core.plugins import import_files
    from cloudvigil.experiments import Results
    from cloudvigil.experiments.runner import write_up

    import_files(imports or ())
    results = Results(folder)
    _conclude(results, write_up(results))


def compare(
    before: Annotated[Path, typer.Argument(help="The --out of one run.")],
    after: Annotated[Path, typer.Argument(help="The --out of another.")],
) -> None:
    """Show what changed between two runs: config, data and numbers, with paired intervals."""
    from cloudvigil.experiments import compare_runs

    typer.echo(compare_runs(before, after))


def check(
    configs: Annotated[list[str], typer.Argument(help=_CONFIG_HELP)],
    update: Annotated[bool, typer.Option("--update", help="Commit the measured numbers.")] = False,
    junit: Annotated[Path, typer.Option(help="Where the JUnit XML goes.")] = Path("runs/check.xml"),
    overrides: Overrides = None,
    imports: Imports = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: DeviceChoice = None,
    data_dir: DataDir = None,
) -> None:
    """Compare configs' results with their committed numbers."""
    from cloudvigil import experiments
    from cloudvigil.core.plugins import import_files

    import_files(imports or ())
    found = experiments.check(
        *configs,
        overrides=overrides or (),
        update=update,
        junit=junit,
        jobs=jobs,
        scheduler=scheduler,
        data_dir=data_dir,
        device=device,
        progress=_print_checks,
    )
    if any(checked.failures for checked in found):
        raise typer.Exit(1)


def _print_checks(checked: "CheckedConfig") -> None:
    failed = checked.failures
    for note in checked.notes:
        typer.echo(note)
    for check in failed[:_MOST_PROBLEMS_SHOWN]:
        typer.echo(f"FAIL {check.name}: {check.problem}")
    if len(failed) > _MOST_PROBLEMS_SHOWN:
        typer.echo(f"... and {len(failed) - _MOST_PROBLEMS_SHOWN} more, listed in the JUnit file")
    held = len(checked.checks) - len(failed)
    typer.echo(f"{checked.name}: {held} numbers hold, {len(failed)} do not")


def _conclude(results: "Results", report_path: Path, reused: str = "") -> None:
    notes = results.notes()
    for note in notes[:_MOST_NOTES_SHOWN]:
        typer.echo(f"warning: {note}", err=True)
    if len(notes) > _MOST_NOTES_SHOWN:
        typer.echo(f"... and {len(notes) - _MOST_NOTES_SHOWN} more, listed in run.json", err=True)
    for problem in results.problems():
        typer.echo(problem, err=True)
    finished = sum(job.status == "ok" for job in results.jobs)
    typer.echo(f"{finished} of {len(results.jobs)} jobs done{reused}. Report: {report_path}")
    if results.failed:
        typer.echo(f"Tracebacks: {results.folder.error_log('*')}")
        raise typer.Exit(1)
