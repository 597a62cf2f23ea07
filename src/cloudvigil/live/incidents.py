"""Incidents, the ledger of what has been said about them, and the incident file."""

import hashlib
import json
import logging
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import ANOMALY, NO_DATA
from cloudvigil.core.durations import iso
from cloudvigil.core.saving.storage import storable

NO_ANSWER = "no_answer"
KINDS = (ANOMALY, NO_DATA, NO_ANSWER)
LINE_FORMAT_VERSION = 1

Scope: TypeAlias = Literal["vms", "fleet", "source"]

_DETAILS = ("score", "metric", "observed", "expected", "other_metrics", "fault")

log = logging.getLogger(__name__)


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
    """Its id, and the metric and fault that were blamed when it opened. These never change."""
    announced: bool = False
    """Whether an Alertmanager has seen it firing."""

    @property
    def scope(self) -> Scope:
        """What it is about."""
        return "source" if self.kind == NO_ANSWER else "fleet" if self.entity is None else "vms"

    @property
    def subject(self) -> str:
        """Only one incident with the same subject is open at a time."""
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
        if "observed" in details:
            usual = f", expected {details['expected']:.4g}" if "expected" in details else ""
            return f"{self.entity}: {metric} is {details['observed']:.4g}{usual}"
        return f"{self.entity}: {details.get('fault') or metric or 'abnormal readings'}"

    def extend(self, later: "Incident") -> None:
        """Take on a later account of the same incident. The score stays the highest so far."""
        scores = [one.details["score"] for one in (self, later) if "score" in one.details]
        self.end = max(later.end, self.start)
        self.details = later.details | ({"score": max(scores)} if scores else {})

    def line(self, event: str) -> str:
        """Its entry in the incident file."""
        facts = {"event": event, "id": self.identity["incident"], "kind": self.kind}
        period = {"entity": self.entity, "start": iso(self.start), "end": iso(self.end)}
        rest = {"summary": self.summary, "format_version": LINE_FORMAT_VERSION}
        return json.dumps(facts | period | self.details | rest) + "\n"


def incidents_in(alerts: pd.DataFrame) -> list[Incident]:
    """From the table of an `Alerts`."""
    starts, ends = (
        alerts[at].to_numpy("M8[ns]").view(np.int64).tolist() for at in ("start", "end")
    )
    kinds, vms, lasting = (alerts[name].tolist() for name in ("kind", "entity", "open"))
    details = zip(*(alerts[name].tolist() for name in _DETAILS), strict=True)
    return list(map(Incident, kinds, vms, starts, ends, lasting, map(_given, details)))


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
    unwritten: list[str] = field(default_factory=list)
    """Lines that may not be in the incident file yet."""
    unsent: list[Incident] = field(default_factory=list)
    """Incidents whose end no Alertmanager has heard of."""
    resolved: list[tuple[int, Incident]] = field(default_factory=list)
    """Incidents whose end one has heard of, each with the time until which it is repeated."""

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 keeps no incident once its end is delivered."""
        return saved | {"resolved": []}

    @property
    def undelivered(self) -> int:
        """How many openings and ends no Alertmanager has heard of."""
        return len(self.unsent) + sum(not incident.announced for incident in self.open.values())

    def record(
        self,
        scope: Scope,
        found: Iterable[Incident],
        continues: Callable[[Incident, int | None], bool] = lambda known, start: False,
    ) -> None:
        """Take in all that is open in `scope` and all that has just ended, in order of start.

        Incidents are matched by subject, so one goes on even if a new model dates it otherwise.
        `continues` says whether one that seems over reaches to a later `start`, or to the present.
        """
        over = {subject for subject, known in self.open.items() if known.scope == scope}
        for incident in found:
            subject = incident.subject
            known = self.open.get(subject)
            if known and (incident.start <= known.end or continues(known, incident.start)):
                known.extend(incident)
            else:
                if known:
                    self._resolve(subject)
                self._open(subject, incident)
            (over.discard if incident.open else over.add)(subject)
        for subject in sorted(over):
            if not continues(self.open[subject], None):
                self._resolve(subject)

    def _open(self, subject: str, incident: Incident) -> None:
        digest = hashlib.sha256(f"{subject}{incident.start}".encode()).hexdigest()
        blamed = {key: text for key, text in incident.details.items() if key in ("metric", "fault")}
        opened = replace(incident, open=True, identity={"incident": digest[:16], **blamed})
        self.open[subject] = opened
        self._note("opened", opened)

    def _resolve(self, subject: str) -> None:
        incident = self.open.pop(subject)
        incident.open = False
        self.unsent.append(incident)
        self._note("resolved", incident)

    def _note(self, event: str, incident: Incident) -> None:
        self.unwritten.append(incident.line(event))
        log.info("%s %s %r", event, incident.identity["incident"], incident.summary)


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
