"""What `cloudvigil detect` shows: the events in words, and a page with their charts."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from importlib.resources import files
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import ANOMALY, NEW_NORMAL, NO_DATA
from cloudvigil.alerting.excerpts import Excerpts, tick
from cloudvigil.alerting.groups import COLUMNS
from cloudvigil.alerting.harm import CRITICAL, INFO, WARNING
from cloudvigil.core.errors import counted
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.report.blocks import Block, Chart, Table
from cloudvigil.report.html import render
from cloudvigil.report.incident_charts import COLOURS, TimeAxis, panel, timeline, with_prefix
from cloudvigil.report.tables import moment, number

Alert: TypeAlias = dict[Any, Any]
"""A row of the table of alerts."""

_MOST_AT_TOP, _MOST_EVENTS, _MOST_ALERTS = 6, 1000, 10_000
_PANELS_SHOWN, _MOST_PANELS_AN_EVENT, _MOST_PANELS = 6, 40, 240
_MOST_MEDIANS, _MOST_VMS_A_MEDIAN = 3, 200
_LEAST_ROWS_BEFORE, _DAYS_BEFORE_RUNNING_OUT = 72, 3


@dataclass(frozen=True, eq=False)
class ShownEvent:
    """A row of the table of groups, with its alerts: the origin's first, and then the worst."""

    alerts: list[Alert]
    step: int
    group: str
    start: Any
    end: Any
    severity: str
    vms: int
    origin: str
    metric: str

    @property
    def what(self) -> str:
        """What happened at the origin, at a VM that is worse off, and at the next to run out."""
        origin, *rest = self.alerts
        worse = rest[:1] if origin["severity"] != self.severity else []
        filling = [one for one in rest[len(worse) :] if one["open"] and one["days_left"] >= 0]
        soonest = sorted(filling, key=lambda one: one["days_left"])[:1]
        others = (f"{one['entity']}: {in_words(one)}" for one in worse + soonest)
        return "; ".join([in_words(origin), *others])

    @property
    def lasted(self) -> str:
        """Such as "3 h", or "3 h, open"."""
        state = ", open" if any(alert["open"] for alert in self.alerts) else ""
        return _length(self.start, self.end, self.step) + state


@dataclass(frozen=True)
class MetricPanel:
    """One chart of an event. One that is not `shown` appears when a filter asks for it."""

    title: str
    caption: str
    chart: str
    severity: str
    vm: str
    metric: str
    shown: bool


@dataclass(frozen=True, eq=False)
class IncidentReport:
    """The tables of `alerts` and `groups`, both worst first, and the `excerpts` to draw."""

    alerts: pd.DataFrame
    groups: pd.DataFrame
    excerpts: Excerpts

    @cached_property
    def events(self) -> list[ShownEvent]:
        """The worst groups, each with its alerts."""
        groups = self.groups[:_MOST_EVENTS].fillna({"metric": ""}).to_dict("records")
        members: dict[str, list[Alert]] = {group["group"]: [] for group in groups}
        alerts = self.alerts[self.alerts["group"].isin(members)]
        for alert in alerts.fillna({"metric": "", "other_metrics": ""}).to_dict("records"):
            members[alert["group"]].append(alert)
        events = []
        for group in groups:
            own, origin = members[group["group"]], (group["origin"], group["metric"])
            own.insert(0, own.pop([(one["entity"], one["metric"]) for one in own].index(origin)))
            events.append(ShownEvent(own, self._checked.step, *(group[name] for name in COLUMNS)))
        return events

    @property
    def headline(self) -> str:
        """Such as "3 events need attention: 1 critical, 2 warnings"."""
        counts = Counter(self.groups["severity"])
        urgent = counts[CRITICAL] + counts[WARNING]
        if not urgent:
            return "Nothing needs attention"
        parts = {
            f"{counts[CRITICAL]:,} critical": CRITICAL,
            counted(counts[WARNING], WARNING): WARNING,
        }
        kinds = ", ".join(words for words, severity in parts.items() if counts[severity])
        return f"{counted(urgent, 'event')} need{'s' * (urgent == 1)} attention: {kinds}"

    @property
    def totals(self) -> str:
        """Such as "3 incidents on 2 VMs, and 1 gap in the data, in 2 events"."""
        vms = self.alerts["entity"][self.alerts["kind"] == ANOMALY]
        gaps = len(self.alerts) - len(vms)
        found = f"{counted(len(vms), 'incident')} on {counted(vms.nunique(), 'VM')}"
        parts = [found if len(vms) else "No incidents"]
        parts += [f"and {counted(gaps, 'gap')} in the data"] if gaps else []
        parts += [f"in {counted(len(self.groups), 'event')}"] if len(self.groups) else []
        return ", ".join(parts)

    def event_cells(self, most: int) -> pd.DataFrame:
        """The worst events, as a person reads them."""
        start = "Start (UTC)" if self.excerpts.inputs.dated else "Start"
        return pd.DataFrame(
            [
                (one.severity, moment(one.start), one.lasted, f"{one.vms:,}", one.origin, one.what)
                for one in self.events[:most]
            ],
            columns=["Severity", start, "Lasted", "VMs", "Origin", "What"],
        )

    def highlights(self) -> list[Block]:
        """The top of the page and its first chart, to go into another report."""
        key = "Alerts over time: red is critical, orange a warning and grey is for information."
        panels = islice((one for event in self.events for one in self._panels(event, 1)), 1)
        return [
            Table("events", "The worst events.", self.event_cells(_MOST_AT_TOP)),
            Chart(key, self._timeline().replace('width="100%"', 'width="1000"', 1)),
            *(Chart(f"{one.title}, {one.caption}.", one.chart) for one in panels),
        ]

    def page(self, notes: Sequence[str], warnings: Sequence[str]) -> str:
        """One HTML file that needs no other. `notes` say what was read, learnt from and checked."""
        sections, panels_left, alerts_left = [], _MOST_PANELS, _MOST_ALERTS
        for place, event in enumerate(self.events, 1):
            # Each of the later events keeps a chart and a row, however large the earlier ones are.
            later = len(self.events) - place
            most = min(max(panels_left - later, _PANELS_SHOWN), _MOST_PANELS_AN_EVENT, panels_left)
            panels, listed = list(self._panels(event, most)), event.alerts[: alerts_left - later]
            panels_left, alerts_left = panels_left - len(panels), alerts_left - len(listed)
            sections.append((event, panels, listed))
        script, checked = files(__package__).joinpath("filters.js").read_text(), self._checked
        metrics = {name for event in self.events for a in event.alerts for name in _metrics(a)}
        return render(
            "incidents.html",
            report=self,
            urgent=[one for one in self.events if one.severity != INFO],
            most_at_top=_MOST_AT_TOP,
            period=[
                moment(pd.Timestamp(t) if checked.dated else t)
                for t in (checked.first, checked.last)
            ],
            dated=checked.dated,
            timeline=self._timeline(),
            sections=sections,
            vms=sorted({alert["entity"] for _, _, listed in sections for alert in listed}),
            metrics=sorted(metrics & {*self.excerpts.inputs.metrics}),
            notes=notes,
            warnings=warnings,
            colours=COLOURS,
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
            moment=moment,
            number=number,
            in_words=in_words,
            length=lambda alert: _length(alert["start"], alert["end"], checked.step),
        )

    @cached_property
    def _checked(self) -> TimeAxis:
        ticks, inputs = self.excerpts.checked.ticks, self.excerpts.inputs
        return TimeAxis(int(ticks.min()), int(ticks.max()), inputs.step, inputs.dated)

    def _timeline(self) -> str:
        return timeline(self.alerts, self._checked, len(self.excerpts.data.entities))

    def _panels(self, event: ShownEvent, most: int) -> Iterator[MetricPanel]:
        """A large event opens with its VMs' median in each metric. Then comes each alert."""
        if not most:
            return
        axis, known = self._axis_around(event), self.excerpts.inputs.metrics
        wanted = [(alert, self.excerpts.metric_of(alert)) for alert in event.alerts]
        medians = list(islice(self._medians(wanted, axis), most - 1))
        yield from medians
        wanted += [(a, name) for a in event.alerts for name in _metrics(a)[1:] if name in known]
        for place, (alert, metric) in enumerate(wanted[: most - len(medians)], len(medians)):
            excerpt = self.excerpts.of(alert, metric, axis.first, axis.last)
            vm, severity = alert["entity"], alert["severity"]
            chart = panel(excerpt, axis, tick(alert["start"]), tick(alert["end"]), severity)
            words = "also abnormal" if metric in _metrics(alert)[1:] else in_words(alert)
            caption, shown = words.removeprefix(f"{metric} "), place < _PANELS_SHOWN
            yield MetricPanel(f"{vm}: {metric}", caption, chart, severity, vm, metric, shown)

    def _medians(self, wanted: list[tuple[Alert, str]], axis: TimeAxis) -> Iterator[MetricPanel]:
        for metric, count in Counter(metric for _, metric in wanted).most_common(_MOST_MEDIANS):
            if count <= _PANELS_SHOWN:
                return
            alerts = [alert for alert, name in wanted if name == metric]
            sample = alerts[:: -(-count // _MOST_VMS_A_MEDIAN)]
            excerpts = [self.excerpts.of(one, metric, axis.first, axis.last) for one in sample]
            start, end = (int(np.median([tick(a[at]) for a in sample])) for at in ("start", "end"))
            severity = alerts[count // 2]["severity"]
            chart = panel(self.excerpts.median(excerpts), axis, start, end, severity)
            caption = "their median" + f", from {len(sample)} of them" * (len(sample) < count)
            yield MetricPanel(
                f"{count:,} VMs: {metric}", caption, chart, severity, "", metric, True
            )

    def _axis_around(self, event: ShownEvent) -> TimeAxis:
        start, end, step = tick(event.start), tick(event.end), event.step
        before = max((end - start) // 2, _LEAST_ROWS_BEFORE * step)
        last = min(end + before // 2, max(self._checked.last, end))
        if self._checked.dated and any(alert["days_left"] >= 0 for alert in event.alerts):
            before = max(before, _DAYS_BEFORE_RUNNING_OUT * NANOSECONDS_PER_DAY)
        return TimeAxis(max(start - before, self._first_tick), last, step, self._checked.dated)

    @cached_property
    def _first_tick(self) -> int:
        return int(self.excerpts.data.ticks.min())


def in_words(alert: Alert) -> str:
    """Such as "cpu 100, expected 31.2", or "disk runs out in 2.5 days"."""
    metric, days = alert["metric"], alert["days_left"]
    if alert["kind"] == NO_DATA:
        return f"no {metric or 'data'}"
    if days >= 0 and not alert["open"]:
        return f"{metric} was running out"
    if days >= 0:
        left = _in_units(days * NANOSECONDS_PER_DAY)
        return f"{metric} runs out in {left}" if days else f"{metric} has run out"
    parts = [alert["fault"]] if pd.notna(alert["fault"]) else []
    if pd.notna(alert["observed"]):
        parts.append(f"{metric} {with_prefix(alert['observed'])}")
    if pd.notna(alert["expected"]):
        parts.append(f"expected {with_prefix(alert['expected'])}")
    words = ", ".join(parts or [f"score {number(alert['score'])}"])
    return f"{words} ({NEW_NORMAL})" if alert["ended"] == NEW_NORMAL else words


def _metrics(alert: Alert) -> list[str]:
    return [alert["metric"], *alert["other_metrics"].split(" + ")]


def _length(start: Any, end: Any, step: int) -> str:
    ticks = tick(end) - tick(start) + step
    return _in_units(ticks) if isinstance(start, pd.Timestamp) else counted(ticks, "row")


def _in_units(nanoseconds: float) -> str:
    seconds = nanoseconds / 1e9
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1 if seconds < 10 * size else None):,g} {unit}"
    return f"{seconds:.3g} s"
