"""A fleet under attack whose telemetry follows the actions taken on it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.labels import NORMAL
from cloudvigil.core.tables.telemetry import Telemetry

ATTACKS = ("flood", "privilege_escalation", "lateral_movement", "resource_exhaustion")

WorldName = Literal["assumed", "weak", "by-attack"]

# The share of an attack that each action really stops: none, check, throttle, sandbox, quarantine.
# All are our inventions. Only the first world is the one that the controller believes in.
WORLDS: dict[WorldName, dict[str, tuple[float, ...]]] = {
    "assumed": dict.fromkeys(ATTACKS, (0, 0.2, 0.5, 0.8, 1)),
    "weak": dict.fromkeys(ATTACKS, (0, 0, 0.2, 0.4, 0.7)),
    "by-attack": {
        "flood": (0, 0, 0.3, 0.9, 1),
        "privilege_escalation": (0, 0, 0.1, 0.1, 0.5),
        "lateral_movement": (0, 0, 0, 0.5, 1),
        "resource_exhaustion": (0, 0, 0.7, 0.7, 0.7),
    },
}
SERVICE_LOST = np.array([0, 0.05, 0.3, 0.6, 1])
"""The share of a VM's own work that each action stops."""
CONTAINED = 0.5
"""An attack is contained once this share of it is stopped."""


@dataclass(frozen=True, eq=False)
class Siege:
    """The test period, had nobody acted. Arrays are by tick and VM, then by metric."""

    first_tick: Telemetry
    time: Array
    work: Floats
    """What the VM's own work adds to `idle`."""
    idle: Floats
    attack: Floats
    """What the attack adds to both."""
    kind: Ints
    """An index into `ATTACKS`, or -1."""
    severity: Floats
    episode: Ints

    @classmethod
    def of(cls, healthy: Telemetry, attacked: Telemetry, past: Telemetry) -> Self:
        """From the same rows without and with attacks. `past` shows how low each VM idles."""
        if len(set(healthy.lengths)) > 1:
            raise InputError("the closed loop needs the same number of rows from every VM")

        def by_tick(column: Array) -> Array:
            return column.reshape(len(healthy.entities), -1, *column.shape[1:]).swapaxes(0, 1)

        lows = np.array([np.nanquantile(vm.values, 0.05, axis=0) for _, vm in past.by_entity()])
        readings = by_tick(healthy.values)
        # Memory is not given back when work stops.
        idle = np.where(np.array(healthy.metrics) == "memory", readings, np.minimum(readings, lows))
        return cls(
            replace(healthy.take(healthy.positions == 0), annotations={}),
            by_tick(healthy.time),
            readings - idle,
            idle,
            by_tick(attacked.values) - readings,
            by_tick(pd.Index([NORMAL, *ATTACKS]).get_indexer(attacked["label"]) - 1),
            by_tick(attacked["severity"]),
            by_tick(attacked["episode"]),
        )

    def rows(self, tick: int, actions: Ints, world: WorldName) -> Telemetry:
        """What the VMs report at `tick`, under the actions decided on the tick before."""
        work = self.work[tick] * (1 - SERVICE_LOST[actions])[:, None]
        attack = self.attack[tick] * (1 - _stopped(world, self.kind[tick], actions))[:, None]
        values = self.idle[tick] + work + attack
        return replace(self.first_tick, time=self.time[tick], values=values)

    def measure(self, actions: Ints, world: WorldName) -> dict[str, float]:
        """What the actions, by tick and VM, prevented and cost. Damage is severity over time."""
        under_attack, lost = self.kind >= 0, SERVICE_LOST[actions]
        stopped = _stopped(world, self.kind, actions)
        held = pd.Series(stopped[under_attack] >= CONTAINED).groupby(self.episode[under_attack])
        return {
            "damage_prevented": np.average(stopped, weights=self.severity),
            "contained": held.any().mean(),
            # An attack that is never contained counts in full.
            "ticks_to_contain": held.apply(lambda ticks: (~ticks.cummax()).sum()).mean(),
            "disruption": lost[~under_attack].mean(),
            "bystander_disruption": lost[:, ~under_attack.any(axis=0)].mean(),
            "disruption_under_attack": lost[under_attack].mean(),
        }


def _stopped(world: WorldName, kind: Ints, actions: Ints) -> Floats:
    return np.array([WORLDS[world][attack] for attack in ATTACKS])[kind, actions] * (kind >= 0)
