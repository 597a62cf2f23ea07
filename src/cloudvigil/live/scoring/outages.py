"""Silences of the whole fleet, which are one incident and not one for each VM."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cloudvigil.alerting.alerts import NO_DATA
from cloudvigil.alerting.rule import AlertRule
from cloudvigil.alerting.silences import Silences
from cloudvigil.core.arrays import Array, Bools, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.steps import CARRY_LIMIT, LONGEST_INTERVAL_STEPS
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.live.incidents import Incident

# VMs are scraped in turn, so they fall silent and return a few steps apart.
_STRAGGLING_STEPS = CARRY_LIMIT + 1


@storable("watch-outages")
@dataclass(eq=False)
class Outages:
    """The fleet as one VM, which has a reading wherever any VM has."""

    metrics: tuple[str, ...]
    step: int
    silences: Silences
    recent: list[Incident] = field(default_factory=list)
    """Those that last, and those that VMs may still be returning from."""

    @classmethod
    def since(cls, tick: int, metrics: tuple[str, ...], step: int) -> Self:
        """As if everything had been heard at `tick`, so that what never comes is missed too."""
        heard = np.full((1, len(metrics)), tick)
        return cls(metrics, step, Silences(np.array([tick]), heard, np.zeros_like(heard)))

    @property
    def heard(self) -> int:
        """The last step with any reading."""
        return int(self.silences.heard[0])

    @property
    def missing(self) -> list[str]:
        """The metrics that no VM had at that step."""
        missed = self.silences.rows_missed[0]
        return [metric for metric, rows in zip(self.metrics, missed, strict=True) if rows]

    def advance(self, data: Telemetry, now: int, remember: float) -> list[Incident]:
        """The outages that `data` ends and those that last at `now`. They stay `recent` a while."""
        long_ago = self.heard - remember - _STRAGGLING_STEPS * self.step
        self.recent = [one for one in self.recent if not one.open and one.end >= long_ago]
        times, steps = np.unique(data.time, return_inverse=True)
        present = np.full((len(times), len(self.metrics)), np.nan)
        rows, columns = np.nonzero(~np.isnan(data.values))
        present[steps[rows], columns] = 0
        fleet = Telemetry(("fleet",), np.array([0, len(times)]), times, self.metrics, present)
        found = self._incidents(self.silences.ended(fleet, np.zeros(1, np.int64), self.step))
        found += self._incidents(self.silences.lasting(now, self.step))
        self.recent += found
        return found

    @property
    def total(self) -> list[Incident]:
        """The recent ones in which there was no reading at all."""
        return [outage for outage in self.recent if not outage.details]

    def explain(self, incident: Incident) -> bool:
        """Whether a VM's incident is a silence that it merely shares with the fleet."""
        margin = _STRAGGLING_STEPS * self.step
        return incident.kind == NO_DATA and any(
            outage.details.get("metric") in (None, incident.details.get("metric"))
            and outage.start - margin <= incident.start
            and incident.end <= outage.end + margin
            for outage in self.recent
        )

    def _incidents(self, silences: Array) -> list[Incident]:
        named = [*({"metric": metric} for metric in self.metrics), {}]
        return [
            Incident(NO_DATA, None, start, end, is_open, named[metric])
            for _, metric, start, end, is_open in silences.tolist()
        ]


@dataclass(frozen=True, eq=False)
class FleetMaintenance:
    """The times at which all of the `vms` are in a maintenance window of the `rule`."""

    rule: AlertRule
    vms: Collection[str]
    step: int

    def covers(self, ticks: Ints) -> Bools:
        """Which of these times are such."""
        windows = self.rule.maintenance
        alike = {tuple(one.applies_to(vm) for one in windows): vm for vm in self.vms or [""]}
        return np.logical_and.reduce([self.rule.in_maintenance(vm, ticks) for vm in alike.values()])

    def unexcused(self, outages: list[Incident]) -> Iterator[Incident]:
        """An outage counts from its first missed step outside them, as a VM's silence does."""
        if not self.rule.maintenance:
            yield from outages
            return
        for outage in outages:
            missed = np.arange(outage.start, outage.end + 1, self.step)
            missed = missed[~self.covers(missed)]
            if len(missed) + 1 > LONGEST_INTERVAL_STEPS:
                yield replace(outage, start=int(missed[0]))
