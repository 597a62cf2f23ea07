"""`detect`: learn from the early rows, check the rest, and report the incidents."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cloudvigil.alerting import AlertRule, Alerts, Groups, find_alerts
from cloudvigil.alerting.excerpts import Excerpts
from cloudvigil.core.arrays import Bools
from cloudvigil.core.errors import InputError, counted, listed
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.tables.scores import Scores
from cloudvigil.core.tables.steps import sampling_step
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.data.overview import one_line, period
from cloudvigil.data.reading.times import Clock, parse_times
from cloudvigil.report import Report, Section
from cloudvigil.report.incidents import IncidentReport
from cloudvigil.workflows.findings import CommandResult, noting_warnings, what_was_read
from cloudvigil.workflows.models import ModelChoice, choose_model, name_of, own_copy
from cloudvigil.workflows.sources import DataSource, read_for

DEFAULT_MODEL = "fleet-detector"

_MOST_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Incidents(CommandResult):
    """What `detect` found. It prints as the command's summary, and `save` writes its files.

    Attributes
    ----------
    model : Detector
        The fitted model.
    scores : Scores
        One per row that was checked, by VM and time.
    alerts : Alerts
        The incidents and the silences, worst first.
    groups : Groups
        The events that they make up, each with its likely origin, worst first.
    """

    TABLES: ClassVar = ("scores", "alerts", "groups")

    model: Detector
    scores: Scores
    alerts: Alerts
    groups: Groups
    _excerpts: Excerpts

    @cached_property
    def report(self) -> Report:
        """The top of the page."""
        shown = self._shown
        sections = [Section("Events", shown.highlights())]
        return Report(shown.headline, [f"{shown.totals}.", *self._facts], sections)

    @cached_property
    def _shown(self) -> IncidentReport:
        return IncidentReport(self.alerts.to_frame(), self.groups.to_frame(), self._excerpts)

    def _page(self) -> str:
        notes = [*what_was_read(self._reading), *self._facts]
        return self._shown.page(notes, self._reading.notes.warnings)

    def _summary(self) -> Iterator[str | pd.DataFrame]:
        yield f"\n{self._shown.headline}. {self._shown.totals}."
        if len(self.groups):
            yield self._shown.event_cells(_MOST_SHOWN)
        if len(self.groups) > _MOST_SHOWN:
            yield f"... and {len(self.groups) - _MOST_SHOWN:,} more in groups.csv"


def detect(
    data: DataSource,
    train_until: str | int | date | None = None,
    model: ModelChoice = None,
    rule: AlertRule | Mapping[str, Any] | None = None,
    **options: Any,
) -> Incidents:
    """Find the incidents in telemetry, as `cloudvigil detect` does, with no labels and no tuning.

    The data are read, brought to one sampling step and split in two. The model learns from the
    early rows and checks the rest.

    Parameters
    ----------
    data : path, list of paths, DataFrame, Telemetry or array
        Whatever the command reads, a Prometheus address included, or data already in memory.
    train_until : str, datetime or int, optional
        Learn from the rows before this time, or this row number if there are no dates. The default
        is the first third of each VM's rows. That grows to two days if they are at most half of the
        rows, and stops at a week. A fitted model checks every row by default.
    model : Detector, str or path, optional
        A detector, its registered name, or the folder of a saved one. An unfitted model is cloned
        and fitted, and a fitted one is used as it is. The default is a `FleetDetector`.
    rule : AlertRule or dict, optional
        Changes to the model's own rule, such as `meanings` and `maintenance`.
    **options
        The command's options for reading, such as `timezone="Europe/Berlin"` or `metrics=["cpu"]`.

    Returns
    -------
    Incidents
        With `scores`, `alerts`, `groups`, `notes` and `save(folder)`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import cloudvigil as cv
    >>> time = pd.date_range("2025-01-06", periods=1500, freq="5min")
    >>> frame = pd.DataFrame({"time": time, "cpu": np.random.default_rng(0).normal(30, 2, 1500)})
    >>> frame.loc[1200:1212, "cpu"] = 95
    >>> found = cv.detect(frame)
    >>> found.alerts[["metric", "observed"]]
      metric  observed
    0    cpu      95.0
    >>> found.save("incidents").name
    'report.html'
    """
    detector = own_copy(choose_model(model, DEFAULT_MODEL), Detector, options.get("timezone"))
    if detector.needs_labels and not detector.fitted:
        raise InputError(
            f"{name_of(detector)} learns from labels: run `cloudvigil fit --labels COLUMN`, "
            "then pass its folder as --model"
        )
    reading = read_for(detector, data, **options)
    rule = detector.alert_rule.changed_by(rule)
    rows = rule.outside_maintenance(reading.data)
    if train_until is not None:
        early = _before(rows, train_until, options.get("timezone"), detector.fitted)
    else:
        early = np.zeros(len(rows), bool) if detector.fitted else _early_part(rows)
    past, checked = (rows.take(early), rows.take(~early)) if early.any() else (None, rows)

    with noting_warnings(reading):
        learnt = _learn(detector, past)
        assessment = detector.assess(checked, past)
    scores, alerts = assessment.scores, find_alerts(detector, assessment, past, rule)
    alerts = alerts.worst_first()
    facts = [learnt, *_what_was_checked(detector, checked, scores)]
    excerpts = Excerpts(rows, assessment.rows, assessment.expected, detector.inputs, alerts)
    return Incidents(reading, facts, detector, scores, alerts, alerts.groups(), excerpts)


def _before(data: Telemetry, until: str | int | date, zone: str | None, fitted: bool) -> Bools:
    given = int(until) if isinstance(until, str) and until.isdigit() else until
    time = parse_times(pd.Series([given], name="--train-until"), Clock(zone))[0]
    if (time.dtype.kind == "M") != data.dated:
        raise InputError(f"--train-until must be {'a time' if data.dated else 'a row number'}")
    early: Bools = data.time < time
    if early.all() or not (early.any() or fitted):
        side = "check" if early.all() else "learn from"
        raise InputError(f"--train-until leaves nothing to {side}; the data are {period(data)}")
    return early


def _early_part(data: Telemetry) -> Bools:
    """The rows to learn from by default."""
    rows = data.lengths / 3
    if data.dated and (step := sampling_step(data)):
        day = NANOSECONDS_PER_DAY / step
        rows = np.clip(rows, np.minimum(2 * day, data.lengths / 2), max(7 * day, 500))
        # A VM that joins a fleet under watch may be sick from birth, so it is checked from then.
        oldest, born = data.lengths.argmax(), data.ticks[data.offsets[:-1]]
        line, end = data.ticks[
            [data.offsets[oldest] + int(rows[oldest]), data.offsets[oldest + 1] - 1]
        ]
        rows[(line < born) & (born < end)] = 0
    return np.asarray(data.positions < rows[data.codes])


def _learn(model: Detector, past: Telemetry | None) -> str:
    if model.fitted or past is None:
        return f"Used the saved {name_of(model)}."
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
            f"No score for {counted(int(unscored.sum()), 'row')} of {listed(vms)}: empty, "
            "in maintenance, or in the warm-up after a start or a gap."
        )
    if scores.imputed:
        facts.append(f"Bridged {counted(scores.imputed, 'empty cell')} with what came before.")
    if learnt := int(model.inputs.seen(checked).sum()):
        facts.append(
            f"The model learnt from {learnt:,} of these rows, so an incident among them may pass "
            "for normal; --train-until leaves them out."
        )
    if unused := [name for name in checked.metrics if name not in model.inputs.metrics]:
        facts.append(f"The model does not know {listed(unused)}.")
    return facts
