"""The work behind `demo`. Import it inside the command: it is heavy."""

from collections import Counter
from pathlib import Path

import typer

from cloudvigil import experiments
from cloudvigil.cli import detection, forecasting, steps
from cloudvigil.cli.files import Files
from cloudvigil.core.saving.registry import create
from cloudvigil.data.csv_files import write_csv
from cloudvigil.data.simulator import simulate
from cloudvigil.experiments.write_up import report_of
from cloudvigil.nn import Device
from cloudvigil.report import Block, Chart, Report, Section, Table, Verdict, write_report

PAPERS = {
    "som": "SOM detection domains",
    "tcn-cnn-dqn": "TCN-CNN and its DQN controller",
    "contrastive": "Contrastive detector",
    "forecast": "VAR + CNN-LSTM",
    "vmshield": "VMShield",
}
OUTPUTS = ("report.html", "fleet.csv", "detect", "forecast", "papers")
_HORIZON, _SAMPLES = 24, 8000
_INTRODUCTION = [
    "First the two commands for operators, on a week of six simulated VMs that have injected "
    "faults and bursts of ordinary work. Then each of the five papers, on simulated fleets and the "
    "recordings in the package.",
    "The papers' models are trained for seconds here. That shows how each method and its report "
    "work, but not how good they are: the documentation has the results of the full runs.",
]


def run(out: Path, jobs: int | None, device: Device | None) -> None:
    """Write each part's own files under `out`, and their highlights to one report."""
    fleet = simulate(6, roles=["web", "database", "cache"])
    write_csv(fleet.to_frame()[["entity", "time", *fleet.metrics]], out / "fleet.csv")
    sections, problems = [_detect(out), _forecast(out, device)], []
    for paper, title in PAPERS.items():
        typer.echo(f"\n$ cloudvigil run smoke/{paper}")
        folder = out / "papers" / paper
        results = experiments.run(
            f"smoke/{paper}", folder, jobs=jobs, device=device, overwrite=True, report=False
        )
        report = report_of(results)
        typer.echo(_verdicts(report))
        problems += results.problems()
        more = f"For all of its tables and figures, run: cloudvigil report {folder}"
        blocks = [report.introduction[0], f"{_verdicts(report)} {more}", *_highlights(report, 2)]
        sections.append(Section(title, blocks))
    report = Report("A tour of cloudvigil", _INTRODUCTION, sections, notices=problems)
    write_report(report, out / "report.html")
    typer.echo("\n".join(["", *problems, f"Report: {out / 'report.html'}"]))
    if problems:
        raise typer.Exit(1)


def _detect(out: Path) -> Section:
    typer.echo(f"$ cloudvigil detect {out / 'fleet.csv'}")
    model = create("fleet-detector")
    reading = steps.read_for(model, Files([str(out / "fleet.csv")]))
    early = detection.early_rows(reading.data, model, None, None)
    return _summary("Detect", detection.run(model, reading, early, out / "detect"), charts=3)


def _forecast(out: Path, device: Device | None) -> Section:
    options = f"--metrics cpu --metrics memory --set samples={_SAMPLES}"
    typer.echo(f"\n$ cloudvigil forecast {out / 'fleet.csv'} {options}")
    model = create("fleet-forecaster", horizon=_HORIZON, samples=_SAMPLES, device=device or "auto")
    reading = steps.read_for(model, Files([str(out / "fleet.csv")], metrics=["cpu", "memory"]))
    report = forecasting.run(model, reading, _HORIZON, [], out / "forecast")
    return _summary("Forecast", report, charts=1)


def _summary(title: str, report: Report, charts: int) -> Section:
    facts = " ".join([f"{report.title}.", *report.introduction])
    return Section(title, [facts, *_highlights(report, charts)])


def _highlights(report: Report, charts: int) -> list[Block]:
    """A report's first table and its first few charts."""
    blocks = [block for section in report.sections for block in section.blocks]
    tables = [block for block in blocks if isinstance(block, Table) and not block.folded]
    return [*tables[:1], *[block for block in blocks if isinstance(block, Chart)][:charts]]


def _verdicts(report: Report) -> str:
    tally = Counter(found.verdict for claim in report.claims for found in claim.findings)
    counts = ", ".join(f'{tally[verdict]} "{verdict}"' for verdict in Verdict)
    return f"Verdicts on the paper's claims at this small size: {counts}."
