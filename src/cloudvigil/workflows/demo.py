"""`demo`: both commands and every paper on embedded data, gathered into one report."""

from pathlib import Path

import pandas as pd

from cloudvigil import experiments
from cloudvigil.alerting import Alerts
from cloudvigil.alerting.harm import INFO
from cloudvigil.core.errors import counted, listed
from cloudvigil.core.saving.devices import Device
from cloudvigil.core.saving.files import claim
from cloudvigil.core.saving.registry import create
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.csv_files import write_csv
from cloudvigil.data.simulator import simulate
from cloudvigil.experiments.config import shipped_configs
from cloudvigil.experiments.papers import paper_named, paper_names
from cloudvigil.experiments.write_up import report_of
from cloudvigil.report import Block, Chart, Report, Section, Table, write_report
from cloudvigil.report.tables import moment
from cloudvigil.workflows.detect import detect
from cloudvigil.workflows.findings import REPORT, CommandResult
from cloudvigil.workflows.forecast import forecast
from cloudvigil.workflows.sources import log

_OUTPUTS = (REPORT, "fleet.csv", "detect", "forecast", "papers")
_INTRODUCTION = [
    "First the two commands for operators, on a week of six simulated VMs that have injected "
    "faults and bursts of ordinary work. Then each of the five papers, on simulated fleets and the "
    "recordings in the package.",
    "The papers' models are trained for seconds here. That shows how each method and its report "
    "work, but not how good they are: the documentation has the results of the full runs.",
]


def demo(out: Path, jobs: int | None, device: Device | None, overwrite: bool) -> Report:
    """Write each part's own files under `out`, and their highlights to `report.html` there.

    The report's `notices` name the jobs that failed.
    """
    claim([out / name for name in _OUTPUTS], (), overwrite)
    fleet, path = simulate(6, roles=["web", "database", "cache"]), out / "fleet.csv"
    write_csv(fleet.to_frame()[["entity", "time", *fleet.metrics]], path)

    log.info(f"$ cloudvigil detect {path}")
    found, problems = detect(path), []
    sections = [_saved("Detect", found, out / "detect", charts=2)]
    verdict, table = against_the_faults(found.alerts, fleet)
    log.info(verdict)
    sections[0].blocks.extend([verdict, table])
    log.info(f"\n$ cloudvigil forecast {path} --metrics cpu --metrics memory")
    model = create("fleet-forecaster", device=device or "auto")
    outlook = forecast(path, model=model, metrics=["cpu", "memory"])
    sections.append(_saved("Forecast", outlook, out / "forecast", charts=1))

    for paper in shipped_papers():
        log.info(f"\n$ cloudvigil run smoke/{paper}")
        folder = out / "papers" / paper
        results = experiments.run(
            f"smoke/{paper}", folder, jobs=jobs, device=device, overwrite=True, report=False
        )
        report = report_of(results)
        counts = ", ".join(f'{count} "{verdict}"' for verdict, count in report.tally.items())
        verdicts = f"Verdicts on the paper's claims at this small size: {counts}."
        log.info(verdicts)
        problems += results.problems()
        more = f"For all of its tables and figures, run: cloudvigil report {folder}"
        blocks = [report.introduction[0], f"{verdicts} {more}", *_highlights(report, 2)]
        sections.append(Section(paper_named(paper).title, blocks))
    tour = Report("A tour of cloudvigil", _INTRODUCTION, sections, notices=problems)
    write_report(tour, out / REPORT)
    return tour


def shipped_papers() -> list[str]:
    """The papers that have a smoke config."""
    return [name for name in paper_names() if f"smoke/{name}" in shipped_configs()]


def against_the_faults(alerts: Alerts, fleet: Telemetry) -> tuple[str, Table]:
    """Which alerts lie on a simulated fleet's injected faults, and which faults have none."""
    faulty = fleet.to_frame().query("episode >= 0")
    faults = faulty.groupby("episode").agg(
        entity=("entity", "first"),
        began=("time", "min"),
        over=("time", "max"),
        kind=("label", "first"),
    )
    raised = alerts[["entity", "start", "end", "severity"]]
    pairs = raised.reset_index(names="alert").merge(faults.reset_index(), on="entity")
    pairs = pairs[(pairs["start"] <= pairs["over"]) & (pairs["began"] <= pairs["end"])]
    kinds = pairs.groupby("alert")["kind"].agg(" + ".join).reindex(raised.index)
    missed = faults.drop(pairs["episode"])

    paged = pairs["episode"][pairs["severity"] != INFO].nunique()
    others = raised["severity"][kinds.isna()]
    names = [f"{one.kind} on {one.entity} at {moment(one.began)}" for one in missed.itertuples()]
    verdict = (
        f"Of the {counted(len(raised), 'alert')}, {kinds.count()} are injected faults. The other "
        f"{len(others)} are ordinary work, and {(others != INFO).sum()} of those are above info. "
        f"Of the {counted(len(faults), 'fault')}, {paged} would page someone, "
        f"{len(faults) - paged - len(missed)} stayed at info, and "
        + (f"{len(missed)} got no alert: {listed(names, 8)}." if names else "none was missed.")
    )
    rows = [
        *zip(
            raised["entity"], raised["start"], raised["severity"], kinds.fillna("none"), strict=True
        ),
        *((one.entity, one.began, "missed", one.kind) for one in missed.itertuples()),
    ]
    cells = pd.DataFrame(rows, columns=["VM", "Start (UTC)", "Alert", "Injected fault"])
    cells["Start (UTC)"] = cells["Start (UTC)"].map(moment)
    return verdict, Table("faults", "Each alert, worst first, and then each missed fault.", cells)


def _saved(title: str, findings: CommandResult, folder: Path, charts: int) -> Section:
    log.info(f"{findings}\n\nReport: {findings.save(folder, overwrite=True)}")
    facts = " ".join([f"{findings.report.title}.", *findings.report.introduction])
    return Section(title, [facts, *_highlights(findings.report, charts)])


def _highlights(report: Report, charts: int) -> list[Block]:
    """A report's first table and its first few charts."""
    blocks = [block for section in report.sections for block in section.blocks]
    tables = [block for block in blocks if isinstance(block, Table) and not block.folded]
    return [*tables[:1], *[block for block in blocks if isinstance(block, Chart)][:charts]]
