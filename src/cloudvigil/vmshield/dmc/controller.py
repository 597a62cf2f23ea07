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
from cloudvigil.vmshield.dmc.decisions import Decisions, Reason, Response
from cloudvigil.vmshield.dmc.policy import MitigationPolicy
from cloudvigil.vmshield.dmc.state import ControllerState
from cloudvigil.vmshield.dmc.threats import per_vm


@register("mitigation-controller")
class MitigationController(MitigationPolicy):
    """The Dynamic Mitigation Controller: proposes an action for each VM at each tick (Eq 63-77).

    It carries none out, needs no fitting, and works with any detector through `threat_of`. `act`
    advances its memory of each VM, `save` keeps that memory, and `clone` starts afresh.

    References
    ----------
    "Adaptive and scalable protection framework for virtual machines leveraging deep learning and
    dynamic defense", Scientific Reports, 2025. DOI 10.1038/s41598-025-26221-8.

    Examples
    --------
    >>> from cloudvigil.vmshield import MitigationController
    >>> decisions = MitigationController().act({"web": 0.1, "db": 0.62, "batch": 0.97})
    >>> decisions.to_frame()["action"].tolist()
    ['none', 'throttle', 'quarantine']
    """

    _slots: dict[str, int] = {}  # noqa: RUF012 (pydantic copies it)
    _vms: ControllerState | None = None
    _tick: int = 0

    def act(
        self,
        threat: Mapping[str, float] | ArrayLike,
        anomaly: Mapping[str, float] | ArrayLike | None = None,
        entities: Sequence[str] | None = None,
    ) -> Decisions:
        """Decide for one tick.

        Parameters
        ----------
        threat : dict, pandas.Series or array-like
            The paper's y, from 0 to 1 for each VM. NaN means "no score": like a VM left out, it
            neither opens an incident nor helps to end one.
        anomaly : dict, pandas.Series or array-like, optional
            The paper's anomaly score s, from 0 to 1. By default it is the threat.
        entities : sequence of str, optional
            The VMs' names, in the order of the arrays. A dict or Series brings its own.
        """
        entities, own = per_vm("threat", threat, entities)
        scores = own if anomaly is None else per_vm("anomaly", anomaly, entities)[1]
        known, slots = self._state_of(entities)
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
        gone = (known.last_seen < self._tick - self.forget_after) & (
            known.in_force == Response.NONE
        )
        if gone.any():
            self.forget(compress(self._slots, gone))
        return Decisions(entities, action, vms.in_force, reason, raised, vms.threshold)

    def replay(self, threat: RowValues, anomaly: ArrayLike | None = None) -> pd.DataFrame:
        """Give what a fresh controller would have decided, taking each time as one tick.

        Parameters
        ----------
        threat : Scores
            The threat at each row, from `threat_of`.
        anomaly : array-like, optional
            The anomaly score at each row. By default it is the threat.

        Returns
        -------
        pandas.DataFrame
            One row for each of `threat`: its `time`, and the columns of `Decisions.to_frame`.
        """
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

    def _state_of(self, entities: tuple[str, ...]) -> tuple[ControllerState, Ints]:
        """The state of every VM known, and where `entities` are in it."""
        slots = self._slots
        new = [name for name in entities if name not in slots]
        if new or self._vms is None:
            fresh = ControllerState.fresh(len(new), self.threshold, self.rate, self.history)
            self._vms = fresh if self._vms is None else self._vms + fresh
            slots |= {name: slot for slot, name in enumerate(new, len(slots))}
        return self._vms, np.array([slots[name] for name in entities], np.int64)

    def _adapt(self, vms: ControllerState, scores: Floats) -> None:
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

    def _follow_incidents(self, vms: ControllerState, threat: Floats) -> Bools:
        """Open and end incidents, by the threshold before any decay. Returns which have ended."""
        printed = "adaptation" in self.printed
        bar = vms.threshold if printed else self.threshold
        above = threat > bar
        opened = above & ~vms.in_incident
        relapsed = vms.since_recovery[opened] <= vms.hold[opened]
        doubled = np.minimum(2 * vms.hold[opened], max(self.longest_hold, self.hold))
        vms.hold[opened] = np.where(relapsed, doubled, self.hold)
        vms.history[opened] = Response.NONE

        vms.below_threshold = np.where(above, 0, vms.below_threshold + (threat <= bar))
        recovered = vms.in_incident & (vms.below_threshold >= vms.hold)
        vms.in_incident = (vms.in_incident | opened) & ~recovered
        vms.in_force[recovered], vms.since_recovery[recovered] = Response.NONE, 0
        if not printed:
            vms.recovery[opened], vms.threshold[recovered] = 0, self.threshold
        return recovered

    def _respond(self, vms: ControllerState, threat: Floats) -> tuple[Ints, Ints]:
        """The action for each VM above its threshold, and the reason."""
        action = self.choose(threat)
        vms.preferences = self.reinforce(vms.preferences, vms.rate * threat, action)
        # A threat falls because a restriction works, so an incident never steps down by itself.
        covered = (action > Response.CHECK) & (action < vms.in_force)
        reason = np.where(covered, Reason.COVERED, Reason.LEAST_COST)
        if self.explore:
            due, other, why = self._explored(vms, np.random.default_rng([self.seed, self._tick]))
            action, reason = np.where(due, other, action), np.where(due, why, reason)

        cells = np.arange(len(action)), action - Response.CHECK
        cooling = vms.since_action[cells] <= self.cooldown  # Eq 76
        reason[cooling & (reason != Reason.COVERED)] = Reason.COOLDOWN
        runs = (reason != Reason.COOLDOWN) & (reason != Reason.COVERED)
        vms.since_action[cells] *= ~runs
        vms.history[runs] = np.column_stack([vms.history[runs, 1:], action[runs]])
        vms.in_force = np.where(runs & (action > Response.CHECK), action, vms.in_force)
        return action * runs, reason
