"""The protocol for alerts: fit each machine on its past, then count as an operator would."""

from dataclasses import dataclass
from time import process_time

import numpy as np
import pandas as pd

from cloudvigil.alerting import Alerts, find_alerts
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.experiments.general_protocols import LABELS_USED, without_annotations
from cloudvigil.experiments.general_protocols.detection import SplitSeries
from cloudvigil.experiments.protocol import Outcome
from cloudvigil.metrics import EventCounts, event_counts, runs, vus_pr
from cloudvigil.metrics.pointwise import ratio
from cloudvigil.preprocessing import sampling_step

GRACE_ROWS = 10

# Defaults are chosen on the first, third, ... machine of each set, and confirmed on the others.
HALVES = {"": slice(None), "/tuning": slice(0, None, 2), "/confirming": slice(1, None, 2)}


@dataclass(frozen=True)
class _Machine:
    vus_pr: float
    events: EventCounts
    causes_named: list[bool]


class Alerting(SplitSeries):
    """VUS-PR is a mean over machines; alert metrics are pooled, and count alerts as reported."""

    def run(self, data: Telemetry, model: Detector, seed: int) -> Outcome:
        if "label" not in data.annotations or not data.dated:
            raise InputError("the alerts protocol needs dated data with a `label` column")
        machines, seconds = {}, 0.0
        for name, vm in data.by_entity():
            train, test = self._split(vm)
            started = process_time()
            past = without_annotations(train)
            assessment = self._fit(model, train).assess(without_annotations(test), past=past)
            alerts = find_alerts(model, assessment, past)
            seconds += process_time() - started
            truth, covering = Labels.parse(test["label"]).faulty, alerts.covering(test)
            machines[name] = _Machine(
                vus_pr(truth, assessment.score, self.buffer),
                event_counts(truth, covering >= 0, GRACE_ROWS),
                causes_named(test, alerts) if model.explains else [],
            )

        steps_per_day = NANOSECONDS_PER_DAY / sampling_step(data)
        metrics = {
            name + half: value
            for half, chosen in HALVES.items()
            for name, value in _pooled(list(machines.values())[chosen], steps_per_day).items()
        }
        units = {name: _pooled([machine], steps_per_day) for name, machine in machines.items()}
        metrics["per_vm_seconds"] = seconds / len(machines)
        metrics[LABELS_USED] = float(self._gives_labels(model))
        return Outcome(metrics, units)


def causes_named(test: Telemetry, alerts: Alerts) -> list[bool]:
    """For each caught incident with labelled causes, whether its first alert blames one of them."""
    if "causes" not in test.annotations:
        return []
    covering, blamed, named = alerts.covering(test), alerts.to_frame()["metric"], []
    for start, stop in zip(*runs(Labels.parse(test["label"]).faulty), strict=True):
        causes = set(",".join(set(test["causes"][start:stop])).split(",")) - {""}
        overlapping = covering[start : stop + GRACE_ROWS]
        if causes and (overlapping >= 0).any():
            named.append(blamed[overlapping[overlapping >= 0][0]] in causes)
    return named


def _pooled(machines: list[_Machine], steps_per_day: float) -> dict[str, float]:
    named = [hit for machine in machines for hit in machine.causes_named]
    return {
        "vus_pr": pd.Series([machine.vus_pr for machine in machines], dtype=np.float64).mean(),
        **sum((machine.events for machine in machines), EventCounts()).metrics(steps_per_day),
        "cause_named": ratio(sum(named), len(named)),
    }
