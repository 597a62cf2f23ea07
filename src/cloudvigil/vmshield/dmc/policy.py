"""The mitigation controller's settings, and its rules for choosing an action (Eq 63-69, 74-75)."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import entr

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.estimators.model import Model
from cloudvigil.vmshield.dmc.decisions import Reason, Response
from cloudvigil.vmshield.dmc.state import ACTIONS, ControllerState

Share = Annotated[float, Field(ge=0, le=1)]
PerAction = tuple[Share, Share, Share, Share]
"""For the check, throttle, sandbox and quarantine."""

PrintedRule = Literal["preferences", "choice", "adaptation", "exploration"]


class MitigationPolicy(Model):
    """Everything about `MitigationController` that needs no memory of its own."""

    threshold: Share = 0.5
    """tau of Eq 70. Only a VM's own threat above this opens an incident."""
    strictness: PerAction = (0.1, 0.4, 0.7, 1.0)
    """R of Eq 66, for the check, throttle, sandbox and quarantine."""
    overhead: PerAction = (0.1, 0.15, 0.3, 0.35)
    """U of Eq 66, for the check, throttle, sandbox and quarantine."""
    effectiveness: PerAction = (0.2, 0.5, 0.8, 1.0)
    """The share of the damage that each action is assumed to prevent."""
    strictness_weight: float = Field(default=0.5, ge=0)
    """alpha of Eq 66, the weight of strictness in an action's cost."""
    overhead_weight: float = Field(default=0.5, ge=0)
    """beta of Eq 66, the weight of overhead in an action's cost."""
    damage: float = Field(default=1.0, ge=0)
    """The cost of an attack left alone. Raise it for stricter actions."""
    fleet_weight: Share = 0.1
    """zeta of Eq 77: this share of the fleet's mean anomaly score is added to each threat."""
    cooldown: int = Field(default=5, ge=0, le=1_000_000)
    """g of Eq 76: the ticks before an action may run on the same VM again."""

    hold: int = Field(default=5, ge=1, le=1_000_000)
    """An incident ends after this many scores in a row within `threshold`."""
    longest_hold: int = Field(default=40, ge=1, le=1_000_000)
    """A restriction hides its attack, so each quick relapse doubles the hold, up to this."""
    forget_after: int = Field(default=10_000, ge=1)
    """The ticks after which an absent VM is forgotten, unless it is restricted."""

    recovery_gain: float = Field(default=1.0, ge=0)
    """delta of Eq 71: how much a fall in the anomaly score counts as recovery."""
    recovering_above: float = 0.2
    """theta of Eq 72: above this recovery, the rate decays."""
    stalled_below: float = 0.05
    """epsilon of Eq 73: below this recovery, the VM's threshold falls."""
    threshold_step: Share = 0.02
    """xi of Eq 73: how far the threshold falls in a tick."""
    least_threshold: Share = 0.3
    """The floor under a VM's threshold."""
    rate: Share = 0.1
    """eta of Eq 63: how fast the preference for a chosen action grows."""
    rate_decay: Share = 0.1
    """lambda of Eq 72: the share of the rate that is lost in a tick of recovery."""
    least_rate: Share = 0.01
    """The floor under a VM's rate."""

    explore: bool = False
    """Eq 74-75: try other actions on a VM that does not recover. Never on a real one."""
    history: int = Field(default=10, ge=1, le=1000)
    """Eq 74: the number of an incident's latest actions that are remembered."""
    low_entropy: float = Field(default=0.5, ge=0)
    """Eq 75: exploration is due once the entropy of those actions is below this."""

    printed: tuple[PrintedRule, ...] = ()
    """Rules to follow as the paper prints them: Eq 63, Eq 67-69, Eq 71-73 and Eq 75."""

    @model_validator(mode="after")
    def _printed_exploration_explores(self) -> Self:
        if "exploration" in self.printed and not self.explore:
            raise ValueError("the printed rule of exploration needs explore=True")
        return self

    @property
    def costs(self) -> Floats:
        """Eq 66: the cost of each action."""
        strictness, overhead = np.array(self.strictness), np.array(self.overhead)
        return self.strictness_weight * strictness + self.overhead_weight * overhead

    def choose(self, threat: Floats) -> Ints:
        """Eq 67-69: the action whose cost, with the damage that it lets through, is least.

        As printed, the threat scales every cost alike, and the cheapest action always wins.
        """
        threat = np.asarray(threat)[:, None]
        let_through = self.damage * (1 - np.array(self.effectiveness))
        printed = "choice" in self.printed
        expected = threat * self.costs if printed else self.costs + threat * let_through
        return Response.CHECK + expected.argmin(axis=1)

    def reinforce(self, preferences: Floats, step: Floats, chosen: Ints) -> Floats:
        """Eq 63-64, `step` being eta y. As printed every action gains, so the row goes uniform."""
        gains = np.arange(preferences.shape[1]) == (chosen - Response.CHECK)[:, None]
        gains |= "preferences" in self.printed
        raised = preferences + gains * step[:, None] * (1 - preferences)
        return raised / raised.sum(axis=1, keepdims=True)

    def _explored(self, vms: ControllerState, rng: np.random.Generator) -> tuple[Bools, Ints, Ints]:
        """Eq 74-75 and 65: which VMs are due another action, that action, and the reason."""
        uses = (vms.history[:, :, None] == Response.CHECK + np.arange(ACTIONS)).sum(axis=1)
        taken = uses.sum(axis=1)
        due = entr(uses / np.maximum(taken, 1)[:, None]).sum(axis=1) < self.low_entropy
        if "exploration" in self.printed:
            due, rank = due & (taken > 0), -np.array(self.overhead)
        else:
            due &= (taken == self.history) & (vms.recovery < self.stalled_below)
            rank = self.costs
        untried = np.where(uses == 0, rank, np.inf).argmin(axis=1)
        drawn = (rng.random((len(uses), 1)) > vms.preferences.cumsum(axis=1)[:, :-1]).sum(axis=1)
        all_tried = uses.all(axis=1)
        action = Response.CHECK + np.where(all_tried, drawn, untried)
        return due, action, np.where(all_tried, Reason.SAMPLED, Reason.UNTRIED)
