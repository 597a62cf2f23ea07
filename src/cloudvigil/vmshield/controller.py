"""The Dynamic Mitigation Controller (Eq 63-77): from each VM's threat to an action."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.scores import RowValues
from cloudvigil.vmshield.decisions import Action, Decisions, Reason
from cloudvigil.vmshield.policy import Policy
from cloudvigil.vmshield.standing import Standing
from cloudvigil.vmshield.threat import per_vm


@register("mitigation-controller")
class MitigationController(Policy):
    """Proposes actions, a tick at a time; it carries none out, and needs no fitting.

    `act` advances the controller's memory of each VM, `save` keeps that, and `clone` starts afresh.
    """

    _slots: dict[str, int] = {}  # noqa: RUF012 (pydantic copies it)
    _vms: Standing | None = None
    _tick: int = 0

    def act(
        self,
        threat: Mapping[str, float] | ArrayLike,
        anomaly: Mapping[str, float] | ArrayLike | None = None,
        entities: Sequence[str] | None = None,
    ) -> Decisions:
        """Decide for one tick. Give a dict or Series by VM, or arrays in the order of `entities`.

        `threat` (y) and the `anomaly` score (s, by default the threat) lie between 0 and 1. NaN
        means "no score": like a VM left out, it neither opens an incident nor helps to end one.
        """
        entities, own = per_vm("threat", threat, entities)
        scores = own if anomaly is None else per_vm("anomaly", anomaly, entities)[1]
        known, slots = self._admit(entities)
        vms = known[slots]
        vms.last_seen[:] = self._tick
        vms.since_action += 1
        vms.since_recovery += 1

        self._adapt(vms, scores)
        recovered = self._follow_incidents(vms, own)
        # Eq 77 hardens the response to an incident, but never opens one.
        fleet = scores[~np.isnan(scores)]
        raised = np.minimum(own + self.fleet_weight * fleet.sum() / max(len(fleet), 1), 1)
        acting = np.flatnonzero(vms.in_incident & (raised > vms.threshold))  # Eq 70

        action = np.zeros(len(own), np.int64)
        reason = np.select(
            [np.isnan(own), recovered, vms.in_incident],
            [Reason.UNSCORED, Reason.RECOVERED, Reason.SUBSIDING],
            Reason.HEALTHY,
        )
        threatened = vms[acting]
        action[acting], reason[acting] = self._respond(threatened, raised[acting])
        vms[acting] = threatened
        known[slots] = vms

        self._tick += 1
        gone = (known.last_seen < self._tick - self.forget_after) & (known.in_force == Action.NONE)
        if gone.any():
            self.forget(compress(self._slots, gone))
        return Decisions(entities, action, vms.in_force, reason, raised, vms.threshold)

    def replay(self, threat: RowValues, anomaly: ArrayLike | None = None) -> pd.DataFrame:
        """What a fresh controller would have decided at each row of `threat`, a tick to a time."""
        keys, values = threat.keys, np.asarray(threat)
        scores = values if anomaly is None else np.asarray(anomaly)
        if scores.shape != values.shape:
            raise InputError(f"{scores.size:,} anomaly scores for {values.size:,} threats")
        controller, names = self.clone(), np.array(keys.entities, object)
        order = np.argsort(keys.time, kind="stable")
        ticks = [
            controller.act(values[rows], scores[rows], names[keys.codes[rows]].tolist())
            for rows in np.split(order, np.flatnonzero(np.diff(keys.time[order])) + 1)
        ]
        back = np.argsort(order)
        fields = {
            name: np.concatenate([getattr(tick, name) for tick in ticks])[back]
            for name in ("action", "in_force", "reason", "threat", "threshold")
        }
        frame = Decisions(tuple(names[keys.codes]), **fields).to_frame()
        frame.insert(1, "time", keys.to_frame()["time"])
        return frame

    def forget(self, entities: Iterable[str]) -> None:
        """Drop all memory of these VMs, restrictions included. They start afresh if seen again."""
        dropped = set(entities)
        if self._vms is not None:
            kept = np.array([name not in dropped for name in self._slots], bool)
            self._slots = {name: slot for slot, name in enumerate(compress(self._slots, kept))}
            self._vms = self._vms[kept]

    def _admit(self, entities: tuple[str, ...]) -> tuple[Standing, Ints]:
        """The standing of every VM known, and where `entities` are in it."""
        slots = self._slots
        new = [name for name in entities if name not in slots]
        if new or self._vms is None:
            fresh = Standing.fresh(len(new), self.threshold, self.rate, self.history)
            self._vms = fresh if self._vms is None else self._vms + fresh
            slots |= {name: slot for slot, name in enumerate(new, len(slots))}
        return self._vms, np.array([slots[name] for name in entities], np.int64)

    def _adapt(self, vms: Standing, scores: Floats) -> None:
        """Eq 71-73. As printed they run outside incidents too, and nothing stops the decay."""
        printed = "adaptation" in self.printed
        fall = vms.anomaly - scores
        adapting = ~np.isnan(fall) & (vms.in_incident | printed)
        vms.anomaly = np.where(np.isnan(scores), vms.anomaly, scores)
        vms.recovery[adapting] += self.recovery_gain * fall[adapting]
        vms.rate[adapting & (vms.recovery > self.recovering_above)] *= 1 - self.rate_decay
        vms.threshold[adapting & (vms.recovery < self.stalled_below)] -= self.threshold_step
        if not printed:
            vms.rate = np.maximum(vms.rate, min(self.least_rate, self.rate))
            vms.threshold = np.maximum(vms.threshold, min(self.least_threshold, self.threshold))

    def _follow_incidents(self, vms: Standing, threat: Floats) -> Bools:
        """Open and end incidents, by the threshold before any decay. Returns which have ended."""
        printed = "adaptation" in self.printed
        bar = vms.threshold if printed else self.threshold
        above = threat > bar
        opened = above & ~vms.in_incident
        relapsed = vms.since_recovery[opened] <= vms.hold[opened]
        doubled = np.minimum(2 * vms.hold[opened], max(self.longest_hold, self.hold))
        vms.hold[opened] = np.where(relapsed, doubled, self.hold)
        vms.history[opened] = Action.NONE

        vms.calm = np.where(above, 0, vms.calm + (threat <= bar))
        recovered = vms.in_incident & (vms.calm >= vms.hold)
        vms.in_incident = (vms.in_incident | opened) & ~recovered
        vms.in_force[recovered], vms.since_recovery[recovered] = Action.NONE, 0
        if not printed:
            vms.recovery[opened], vms.threshold[recovered] = 0, self.threshold
        return recovered

    def _respond(self, vms: Standing, threat: Floats) -> tuple[Ints, Ints]:
        """The action for each VM above its threshold, and the reason."""
        action = self.choose(threat)
        vms.preferences = self.reinforce(vms.preferences, vms.rate * threat, action)
        # A threat falls because a restriction works, so an incident never steps down by itself.
        covered = (action > Action.CHECK) & (action < vms.in_force)
        reason = np.where(covered, Reason.COVERED, Reason.LEAST_COST)
        if self.explore:
            due, other, why = self._explored(vms, np.random.default_rng([self.seed, self._tick]))
            action, reason = np.where(due, other, action), np.where(due, why, reason)

        cells = np.arange(len(action)), action - Action.CHECK
        cooling = vms.since_action[cells] <= self.cooldown  # Eq 76
        reason[cooling & (reason != Reason.COVERED)] = Reason.COOLDOWN
        runs = (reason != Reason.COOLDOWN) & (reason != Reason.COVERED)
        vms.since_action[cells] *= ~runs
        vms.history[runs] = np.column_stack([vms.history[runs, 1:], action[runs]])
        vms.in_force = np.where(runs & (action > Action.CHECK), action, vms.in_force)
        return action * runs, reason
