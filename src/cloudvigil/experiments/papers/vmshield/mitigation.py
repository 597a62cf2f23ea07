"""Mitigation in a closed loop: a detector scores, a policy acts, and the telemetry answers."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.detector import Detector, DetectorStream, after_past
from cloudvigil.core.tables.labels import NORMAL
from cloudvigil.core.tables.telemetry import Telemetry, concat
from cloudvigil.data import inject_faults
from cloudvigil.experiments.general_protocols import without_annotations
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.vmshield import MitigationController, Response, VMShield, threat_of
from cloudvigil.vmshield.model import ShieldStream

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

CONSTANT = {"do-nothing": Response.NONE, "always-quarantine": Response.QUARANTINE}

# At this price of damage, quarantine is always the cheapest action.
_QUARANTINE: dict[str, Any] = {"damage": 1e6, "threshold_step": 0, "fleet_weight": 0, "cooldown": 0}
POLICIES: dict[str, dict[str, Any]] = {
    "controller": {},
    "printed": {
        "printed": ["preferences", "choice", "adaptation", "exploration"],
        "explore": True,
    },
    "fixed-threshold": _QUARANTINE | {"hold": 1, "longest_hold": 1},
    "fixed-threshold-held": _QUARANTINE,
}


@dataclass(frozen=True, eq=False)
class AttackedFleet:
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
            without_annotations(healthy.take(healthy.positions == 0)),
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


class Mitigation(Protocol):
    """Fit on the past, then let each policy face the same attacks in each world.

    The data are healthy telemetry; the attacks are injected here. Every second VM is spared them
    in the test period. Metrics are named `measure/world/policy`.
    """

    ticks: int = Field(default=200, ge=50)
    """The last rows of each VM, over which the loop runs."""
    attack_share: float = Field(default=0.2, gt=0, le=0.8)
    labels: bool = False
    """Give the training attacks' labels to every model, and not only to classifiers."""
    worlds: tuple[WorldName, ...] = Field(default=tuple(WORLDS), min_length=1)
    policies: dict[str, dict[str, Any]] = POLICIES
    """By name, changes to the settings of the model's `MitigationController`."""

    @field_validator("policies")
    @classmethod
    def _valid(cls, policies: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for settings in policies.values():
            MitigationController(**settings)
        return policies

    def run(self, data: Telemetry, model: Detector, seed: int) -> Outcome:
        if "label" in data.annotations:
            raise InputError("the closed loop injects its own attacks; give it data without faults")
        if len(data.entities) < 2 or data.lengths.min() < 2 * self.ticks:
            raise InputError(
                f"the closed loop needs two VMs or more, of {2 * self.ticks} rows each"
            )
        early = data.positions < data.lengths[data.codes] - self.ticks
        past, test = data.take(early), data.take(~early)
        train = inject_faults(past, ATTACKS, share=self.attack_share, seed=2 * seed)
        taught = self.labels or isinstance(model, Classifier)
        model.fit(without_annotations(train), train["label"] if taught else None)
        fleet = AttackedFleet.of(test, self._attacked(test, 2 * seed + 1), past)
        if (fleet.kind < 0).all():
            raise InputError("no attack fell in the test period; raise `ticks` or `attack_share`")
        stream = after_past(model.stream(), without_annotations(past))

        own = model.dmc if isinstance(model, VMShield) else MitigationController()
        metrics: dict[str, float] = {}
        raw: dict[str, Array] = {"severity": fleet.severity.astype(np.float32)}
        for world in self.worlds:
            taken = {name: np.full(fleet.kind.shape, act) for name, act in CONSTANT.items()}
            for name, settings in self.policies.items():
                controller = own.clone(**settings).clone(seed=seed)
                taken[name] = _closed_loop(fleet, world, _fork(stream), controller)
            for name, actions in taken.items():
                measures = fleet.measure(actions, world)
                metrics |= {f"{key}/{world}/{name}": float(v) for key, v in measures.items()}
                raw[f"actions/{world}/{name}"] = actions.astype(np.int8)
        return Outcome(metrics, raw=raw)

    def _attacked(self, test: Telemetry, seed: int) -> Telemetry:
        attacked = inject_faults(test, ATTACKS, share=self.attack_share, seed=seed)
        spared = inject_faults(test, ())
        pairs = zip(attacked.by_entity(), spared.by_entity(), strict=True)
        return concat([both[vm % 2][1] for vm, both in enumerate(pairs)])


def _fork(stream: DetectorStream) -> DetectorStream:
    fork = stream.model.stream()
    fork.state = deepcopy(stream.state)
    return fork


def _closed_loop(
    fleet: AttackedFleet, world: WorldName, stream: DetectorStream, controller: MitigationController
) -> Ints:
    """The action that each VM was under at each tick. A decision takes effect on the next."""
    actions = np.zeros((len(fleet.time) + 1, len(fleet.first_tick)), np.int64)
    for tick in range(len(fleet.time)):
        rows = fleet.rows(tick, actions[tick], world)
        if isinstance(stream, ShieldStream):
            threat, anomaly = stream.threats(rows)
        else:
            threat, anomaly = threat_of(stream.model, stream.update(rows)), None
        decided = controller.act(threat.values, anomaly)
        actions[tick + 1] = np.maximum(decided.action, decided.in_force)
    return actions[:-1]
