"""The work behind `detect`. Import it inside the command: it is heavy."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from cloudvigil.alerting import detect
from cloudvigil.alerting.alerts import NO_DATA
from cloudvigil.alerting.evidence import gather_evidence
from cloudvigil.cli import steps
from cloudvigil.core.arrays import Bools
from cloudvigil.core.errors import DataWarning, InputError, counted, listed
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.tables.scores import Scores
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.data.csv_files import write_csv
from cloudvigil.data.overview import one_line, period
from cloudvigil.data.reading import Reading
from cloudvigil.data.reading.times import Clock, parse_times
from cloudvigil.preprocessing import sampling_step
from cloudvigil.report import Report, incidents, write_report

OUTPUTS = ("scores.csv", "alerts.csv", "report.html")

_MOST_SHOWN = {"incidents": 12, "gaps": 4}


def early_rows(data: Telemetry, model: Detector, until: str | None, zone: str | None) -> Bools:
    """The rows to learn from; for a fitted model, those that are only history.

    By default: a third of each VM's rows, raised to two days if that is at most half, up to a week.
    """
    if until is not None:
        given = pd.Series([int(until) if until.isdigit() else until], name="--train-until")
        time = parse_times(given, Clock(zone))[0]
        if (time.dtype.kind == "M") != data.dated:
            raise InputError(f"--train-until must be {'a time' if data.dated else 'a row number'}")
        early = data.time < time
        if early.all() or not (early.any() or model.fitted):
            side = "check" if early.all() else "learn from"
            raise InputError(f"--train-until leaves nothing to {side}; the data are {period(data)}")
        return np.asarray(early)
    if model.fitted:
        return np.zeros(len(data), bool)
    rows = data.lengths / 3
    if data.dated and (step := sampling_step(data)):
        day = NANOSECONDS_PER_DAY / step
        rows = np.clip(rows, np.minimum(2 * day, data.lengths / 2), max(7 * day, 500))
    return np.asarray(data.positions < rows[data.codes])


def run(model: Detector, reading: Reading, early: Bools, out: Path) -> Report:
    """Learn from the `early` rows unless the model is fitted, check the rest, and report."""
    data = reading.data
    past = data.take(early) if early.any() else None
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        facts = [_learn(model, past)]
        checked = data.take(~early) if past else data
        scores, found = detect(model, checked, past)
    facts += _what_was_checked(model, checked, scores)
    notices = [str(warning.message) for warning in caught]
    alerts = found.to_frame()
    del past, checked

    all_scores = np.full(len(data), np.nan)
    all_scores[~early] = scores.values
    worst = incidents.worst_first(alerts)
    evidence = gather_evidence(model, data, all_scores, worst[: incidents.MOST_PLOTS])
    introduction = [steps.what_was_read(reading)]
    report = incidents.incident_report(
        [*introduction, " ".join(facts)], reading.notes.warnings + notices, scores, alerts, evidence
    )
    write_report(report, out / "report.html")
    write_csv(scores.to_frame(), out / "scores.csv")
    write_csv(alerts, out / "alerts.csv")

    for notice in notices:
        typer.echo(f"warning: {notice}", err=True)
    typer.echo("\n".join([*facts, "", f"{report.title}."]))
    _show("incidents", worst)
    _show("gaps", alerts[alerts["kind"] == NO_DATA])
    typer.echo(f"\nReport: {out / 'report.html'}")
    return report


def _learn(model: Detector, past: Telemetry | None) -> str:
    if model.fitted or past is None:
        return f"Used the saved {model.registered_as}."
    if isinstance(model, Classifier) and model.needs_labels:
        raise InputError(
            f"{model.registered_as} learns from labels: run `cloudvigil fit --labels COLUMN`, "
            "then pass its folder as --model"
        )
    shortest, longest = past.lengths.min(), past.lengths.max()
    rows = f"{longest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
    part = f"the first {rows} rows of each VM, {period(past)}"
    try:
        model.fit(past)
    except InputError as error:
        raise InputError(f"cannot learn from {part}: {error}") from None
    return f"Learnt from {part}. Those were not checked; --train-until moves the line."


def _what_was_checked(model: Detector, checked: Telemetry, scores: Scores) -> list[str]:
    unscored = np.isnan(scores.values)
    if unscored.all():
        raise InputError(f"no row could be scored; there are only {one_line(checked)}")
    facts = [
        f"Checked {counted(int((~unscored).sum()), 'row')} of {listed(model.inputs.metrics, 8)}: "
        f"{period(checked)}."
    ]
    if unscored.any():
        vms = np.array(checked.entities)[np.unique(checked.codes[unscored])]
        facts.append(
            f"No score for {counted(int(unscored.sum()), 'row')} of {listed(vms)}: empty, or "
            "in the warm-up after a start or a gap."
        )
    if scores.imputed:
        facts.append(f"Bridged {counted(scores.imputed, 'empty cell')} with what came before.")
    if unused := [name for name in checked.metrics if name not in model.inputs.metrics]:
        facts.append(f"The model does not know {listed(unused)}.")
    return facts


def _show(what: str, alerts: pd.DataFrame) -> None:
    if not len(alerts):
        return
    cells = incidents.alert_cells(alerts[: _MOST_SHOWN[what]]).drop(columns="Also", errors="ignore")
    cells = cells.rename(columns={"VM": "No data from"} if what == "gaps" else {})
    steps.show(cells)
    if len(alerts) > len(cells):
        typer.echo(f"... and {len(alerts) - len(cells):,} more {what} in alerts.csv")
