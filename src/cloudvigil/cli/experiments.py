"""`run`, `report` and `check`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cloudvigil.cli.options import DataDir, DeviceChoice, Jobs, Overrides, Overwrite, Scheduler

if TYPE_CHECKING:
    from cloudvigil.experiments import Results
    from cloudvigil.experiments.gate import Check

_CONFIG_HELP = "A YAML file, or a shipped config such as papers/som."
_MOST_PROBLEMS_SHOWN = 40


def run(
    config: Annotated[str, typer.Argument(help=_CONFIG_HELP)],
    out: Annotated[Path, typer.Option(help="The run's folder. Use it again to resume.")],
    overrides: Overrides = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: DeviceChoice = None,
    data_dir: DataDir = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a config's experiments and write their report."""
    from cloudvigil import experiments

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
        )
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished jobs are kept; the same command resumes.", err=True)
        raise typer.Exit(130) from None
    _conclude(results, out / "report.html")


def report(folder: Annotated[Path, typer.Argument(help="The --out of an earlier run.")]) -> None:
    """Rebuild a run's report from its saved jobs, without training."""
    from cloudvigil.experiments import Results
    from cloudvigil.experiments.runner import write_up

    results = Results(folder)
    _conclude(results, write_up(results))


def check(
    configs: Annotated[list[str], typer.Argument(help=_CONFIG_HELP)],
    update: Annotated[bool, typer.Option("--update", help="Commit the measured numbers.")] = False,
    junit: Annotated[Path, typer.Option(help="Where the JUnit XML goes.")] = Path("runs/check.xml"),
    overrides: Overrides = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: DeviceChoice = None,
    data_dir: DataDir = None,
) -> None:
    """Compare configs' results with their committed numbers."""
    from cloudvigil import experiments
    from cloudvigil.experiments import gate
    from cloudvigil.experiments.config import locate

    loaded = {name: experiments.load_config(name, overrides or ()) for name in configs}
    suites = {}
    for name, config in loaded.items():
        numbers = gate.numbers_path(locate(name))
        with tempfile.TemporaryDirectory() as scratch:
            results = experiments.run(
                config,
                scratch,
                jobs=jobs,
                scheduler=scheduler,
                device=device,
                data_dir=data_dir,
                report=False,
            )
        if update and not results.problems():
            typer.echo(f"wrote {gate.commit_numbers(results, numbers)} numbers to {numbers}")
        suites[name] = gate.check_numbers(results, numbers)
        _print_checks(name, suites[name])
    gate.write_junit(suites, junit)
    if any(check.problem for checks in suites.values() for check in checks):
        raise typer.Exit(1)


def _print_checks(config: str, checks: list["Check"]) -> None:
    failed = [check for check in checks if check.problem]
    for check in failed[:_MOST_PROBLEMS_SHOWN]:
        typer.echo(f"FAIL {check.name}: {check.problem}")
    if len(failed) > _MOST_PROBLEMS_SHOWN:
        typer.echo(f"... and {len(failed) - _MOST_PROBLEMS_SHOWN} more, listed in the JUnit file")
    typer.echo(f"{config}: {len(checks) - len(failed)} numbers hold, {len(failed)} do not")


def _conclude(results: "Results", report_path: Path) -> None:
    for problem in results.problems():
        typer.echo(problem, err=True)
    finished = sum(job.status == "ok" for job in results.record.jobs)
    typer.echo(f"{finished} of {len(results.record.jobs)} jobs done. Report: {report_path}")
    if results.failed:
        typer.echo(f"Tracebacks: {results.folder.error_log('*')}")
        raise typer.Exit(1)
