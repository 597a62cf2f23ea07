"""Incidents, the ledger of what has been said about them, and the incident file."""

import hashlib
import json
import logging
import math
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import ANOMALY, NO_DATA, RECOVERED
from cloudvigil.alerting.harm import CRITICAL, INFO, SEVERITIES, WARNING
from cloudvigil.core.durations import iso
from cloudvigil.core.saving.storage import storable

NO_ANSWER = "no_answer"
KINDS = (ANOMALY, NO_DATA, NO_ANSWER)
ESCALATED, LEFT = "escalated", "left"
LINE_FORMAT_VERSION = 1

Scope: TypeAlias = Literal["vms", "fleet", "source"]

_DETAILS = (
    "score",
    "metric",
    "observed",
    "expected",
    "other_metrics",
    "fault",
    "severity",
    "group",
    "ended",
    "days_left",
    "harm",
)

log = logging.getLogger(__name__)


@storable("watch-takeover")
@dataclass(eq=False)
class Takeover:
    """What an open anomaly was at `since`, when the memory of the model that raised it was lost."""

    since: int
    details: dict[str, Any]
    harmful: bool = True
    """Whether its metric still was at the last reading."""


@storable("watch-incident")
@dataclass(eq=False)
class Incident:
    """An anomaly or a silence of one VM; without an `entity`, trouble with the source itself."""

    kind: str
    entity: str | None
    start: int
    end: int
    open: bool
    details: dict[str, Any] = field(default_factory=dict)
    """The latest of `score`, `metric` and the other columns of alerts.csv that have a value."""
    identity: dict[str, str] = field(default_factory=dict)
    """Its alert's labels: the id, the VM, the group, the metric and fault that were blamed when it
    opened, and the severity. Only the last can change."""
    announced: bool = False
    """Whether an Alertmanager has seen it firing under these labels."""
    dated: int | None = None
    """When the model says that it began, which an outage or a new model can move from `start`."""
    takeover: Takeover | None = None

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 has one anomaly at a time for each VM, and none outlives its model's memory."""
        return saved | {"dated": saved["start"], "takeover": None}

    @property
    def severity(self) -> str:
        """Losing one metric of the whole fleet is a warning, and losing them all is critical."""
        of_the_fleet = WARNING if "metric" in self.details else CRITICAL
        return str(self.details.get("severity", INFO if self.entity else of_the_fleet))

    @property
    def facts(self) -> dict[str, Any]:
        """The `details` as they are told. It has `ended` once it is over, and not before."""
        facts = self.details | {"severity": self.severity}
        facts["group"] = self.identity.get("group", self.identity["incident"])
        ended = facts.pop("ended", RECOVERED)
        return facts if self.open else facts | {"ended": ended}

    @property
    def scope(self) -> Scope:
        """What it is about."""
        return "source" if self.kind == NO_ANSWER else "fleet" if self.entity is None else "vms"

    @property
    def subject(self) -> str:
        """What it is about. Only anomalies, each in other metrics, can share a subject."""
        silent_metric = self.details.get("metric") if self.kind == NO_DATA else None
        return json.dumps([self.kind, self.entity, silent_metric])

    @property
    def summary(self) -> str:
        """One line for a person."""
        details, metric = self.details, self.details.get("metric")
        if self.kind == NO_ANSWER:
            return f"Nothing is being watched: {details['error']}"
        if self.kind == NO_DATA:
            return f"No {metric or 'data'} from {self.entity or 'any VM'}"
        if "days_left" in details:
            days = details["days_left"]
            state = f"runs out in {days:.2g} days" if days else "has run out"
            return f"{self.entity}: {metric} {state if self.open else 'was running out'}"
        if "observed" in details:
            usual = f", expected {details['expected']:.4g}" if "expected" in details else ""
            return f"{self.entity}: {metric} is {details['observed']:.4g}{usual}"
        return f"{self.entity}: {details.get('fault') or metric or 'abnormal readings'}"

    def shares_a_metric(self, other: "Incident") -> bool:
        """Whether both may be about the same thing. Some models name no metric."""
        named = [
            {one.details.get("metric"), *one.details.get("other_metrics", "").split(" + ")}
            - {None, ""}
            for one in (self, other)
        ]
        running_out = "days_left" in self.details or "days_left" in other.details
        return bool(named[0] & named[1]) or not (all(named) or running_out)

    def extend(self, later: "Incident") -> None:
        """Take on a later account of the same incident. Its score and severity never fall."""
        scores = [one.details["score"] for one in (self, later) if "score" in one.details]
        severity = max(self.severity, later.severity, key=SEVERITIES.index)
        if "days_left" in later.details:
            self.takeover = None
        if self.takeover:  # The new model may have first seen the harm as normal.
            self.end = max(later.end, self.end)
        else:
            self.end, self.details = max(later.end, self.start), later.details
        highest = {"severity": severity} | ({"score": max(scores)} if scores else {})
        self.details = self.details | highest
        self.dated = later.start

    def line(self, event: str) -> str:
        """Its entry in the incident file."""
        facts = {"event": event, "id": self.identity["incident"], "kind": self.kind}
        period = {"entity": self.entity, "start": iso(self.start), "end": iso(self.end)}
        rest = {
            "summary": self.summary,
            "labels": self.identity,
            "format_version": LINE_FORMAT_VERSION,
        }
        return json.dumps(facts | period | self.facts | rest) + "\n"


def incidents_in(alerts: pd.DataFrame, vm_label: str) -> list[Incident]:
    """From the table of an `Alerts`."""
    starts, ends = (
        alerts[at].to_numpy("M8[ns]").view(np.int64).tolist() for at in ("start", "end")
    )
    kinds, vms, lasting = (alerts[name].tolist() for name in ("kind", "entity", "open"))
    details = map(_given, zip(*(alerts[name].tolist() for name in _DETAILS), strict=True))
    labels = ({vm_label: vm} for vm in vms)
    return list(map(Incident, kinds, vms, starts, ends, lasting, details, labels))


def _given(cells: tuple[Any, ...]) -> dict[str, Any]:
    named = zip(_DETAILS, cells, strict=True)
    return {name: cell for name, cell in named if isinstance(cell, str) or math.isfinite(cell)}


@storable("watch-ledger")
@dataclass(eq=False)
class Ledger:
    """It is saved before the incident file is written, so a restart knows what is still owed."""

    reported: int | None = None
    """The last step whose incidents are in here. Reading it again reports nothing."""
    open: dict[str, Incident] = field(default_factory=dict)
    """By id."""
    unwritten: list[str] = field(default_factory=list)
    """Lines that may not be in the incident file yet."""
    unsent: list[Incident] = field(default_factory=list)
    """Incidents whose end no Alertmanager has heard of."""
    resolved: list[tuple[int, Incident]] = field(default_factory=list)
    """Incidents whose end one has heard of, each with the time until which it is repeated."""

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 has the open incidents by subject, and keeps none once its end is delivered."""
        by_id = {one.identity["incident"]: one for one in saved["open"].values()}
        return saved | {"open": by_id, "resolved": []}

    @property
    def undelivered(self) -> int:
        """How many openings and ends no Alertmanager has heard of."""
        return len(self.unsent) + sum(not incident.announced for incident in self.open.values())

    def record(
        self,
        scope: Scope,
        found: Sequence[Incident],
        continues: Callable[[Incident, int | None], bool] = lambda known, start: False,
    ) -> None:
        """Take in all that is open in `scope` and all that has just ended, in order of start.

        An incident goes on in the one that has the same start or, if an outage or a new model dates
        it otherwise, in one of the same metric. `continues` says whether one that seems over
        reaches to a later `start`, or to the present.
        """
        unmatched: dict[str, list[Incident]] = defaultdict(list)
        for known in self.open.values():
            if known.scope == scope:
                self._escalate(known)
                unmatched[known.subject].append(known)
        same = _with_the_same_start(found, unmatched)
        for incident in found:
            candidates = unmatched[incident.subject]
            match = same.get(incident) or _continued_by(incident, candidates, continues)
            if match:
                match.extend(incident)
                self._escalate(match)
            else:
                for known in [
                    one
                    for one in candidates
                    if one.end < incident.start and not continues(one, incident.start)
                ]:
                    candidates.remove(known)
                    self._resolve(known)
                match = self._open(incident)
            if not incident.open:
                candidates.append(match)
        for subject in sorted(unmatched):
            for known in unmatched[subject]:
                if not continues(known, None):
                    self._resolve(known)

    def _open(self, incident: Incident) -> Incident:
        name = f"{incident.subject}{incident.start}"
        while (name := hashlib.sha256(name.encode()).hexdigest()[:16]) in self.open:
            pass  # Two disks of one VM can begin to run out at the same step.
        labels = {"incident": name, "group": name, "severity": incident.severity}
        labels |= {k: v for k, v in incident.details.items() if k in ("metric", "fault", "group")}
        opened = replace(
            incident, open=True, dated=incident.start, identity=incident.identity | labels
        )
        self.open[name] = opened
        self._note("opened", opened)
        return opened

    def _escalate(self, known: Incident) -> None:
        """If its severity has risen, end its alert and begin one with the new label."""
        was = known.identity.get("severity", INFO)
        if known.severity == was:
            return
        # The old alert is ended even if it seems unannounced: a crash may have lost that mark.
        details = known.details | {"severity": was, "ended": ESCALATED}
        self.unsent.append(replace(known, open=False, announced=True, details=details))
        known.identity = known.identity | {
            name: known.facts[name] for name in ("group", "severity")
        }
        known.announced = False
        self._note(ESCALATED, known)

    def _resolve(self, incident: Incident) -> None:
        del self.open[incident.identity["incident"]]
        incident.open = False
        self.unsent.append(incident)
        self._note("resolved", incident)

    def _note(self, event: str, incident: Incident) -> None:
        self.unwritten.append(incident.line(event))
        log.info(
            "%s %s %s %r", event, incident.identity["incident"], incident.severity, incident.summary
        )


def _with_the_same_start(
    found: Sequence[Incident], unmatched: dict[str, list[Incident]]
) -> dict[Incident, Incident]:
    """Take out of `unmatched` those that the model dates like one of `found`."""
    same: dict[Incident, Incident] = {}
    for any_metric in (False, True):  # The metric breaks ties.
        for incident in (one for one in found if one not in same):
            candidates, metric = unmatched[incident.subject], incident.details.get("metric")
            for known in candidates:
                if known.dated == incident.start and (
                    any_metric or known.details.get("metric") == metric
                ):
                    same[incident] = known
                    candidates.remove(known)
                    break
    return same


def _continued_by(
    incident: Incident, candidates: list[Incident], continues: Callable[[Incident, int], bool]
) -> Incident | None:
    """Take out of `candidates` the one that `incident` is a later part of."""
    for known in candidates:
        reaches = incident.start <= known.end or continues(known, incident.start)
        if reaches and known.shares_a_metric(incident):
            candidates.remove(known)
            return known
    return None


def append_once(file: Path, lines: Sequence[str]) -> None:
    """Add those of `lines` that the file does not end with, and finish a half-written one."""
    wanted = [line.encode() for line in lines]
    # Opened anew each time, so that the file can be rotated.
    with file.open("a+b") as stream:
        stream.seek(max(stream.tell() - sum(map(len, wanted)) - 1, 0))
        *whole, cut = stream.read().split(b"\n")
        there = {line + b"\n" for line in whole}
        text = b"".join(line for line in wanted if line not in there)
        if text:
            stream.write(text[len(cut) :] if text.startswith(cut) else b"\n" + text)
            stream.flush()
            os.fsync(stream.fileno())
