"""What the mitigation controller answers: an action for each VM, and why."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Floats, Ints


class Response(IntEnum):
    """The controller's actions, from the mildest to the strictest.

    A check is over at once, and the others are restrictions that stay in force.

    Parameters
    ----------
    value : int
        A code from `Decisions.action` or `Decisions.in_force`.

    Examples
    --------
    >>> from cloudvigil.vmshield import Response
    >>> str(Response(3)), Response.THROTTLE < Response.QUARANTINE
    ('sandbox', True)
    """

    NONE = 0
    CHECK = 1
    THROTTLE = 2
    SANDBOX = 3
    QUARANTINE = 4

    def __str__(self) -> str:
        return self.name.lower()


class Reason(IntEnum):
    """Why an action was taken, or none. As text it is a phrase for people to read.

    Parameters
    ----------
    value : int
        A code from `Decisions.reason`.

    Examples
    --------
    >>> from cloudvigil.vmshield import Reason
    >>> str(Reason.COOLDOWN)
    'the best action ran too recently'
    """

    HEALTHY = 0
    UNSCORED = 1
    LEAST_COST = 2
    UNTRIED = 3
    SAMPLED = 4
    COOLDOWN = 5
    COVERED = 6
    SUBSIDING = 7
    RECOVERED = 8

    def __str__(self) -> str:
        return _WORDS[self]


_WORDS = {
    Reason.HEALTHY: "the threat is within the threshold",
    Reason.UNSCORED: "no score, so nothing changes",
    Reason.LEAST_COST: "the action of least expected cost",
    Reason.UNTRIED: "the usual action is not working; trying another",
    Reason.SAMPLED: "every action was tried; drawn by preference",
    Reason.COOLDOWN: "the best action ran too recently",
    Reason.COVERED: "a stricter action is in force",
    Reason.SUBSIDING: "the threat has fallen; waiting for that to last",
    Reason.RECOVERED: "recovered; any restriction is lifted",
}


@dataclass(frozen=True, eq=False, repr=False)
class Decisions:
    """One tick's decisions. Each array has one entry for each VM.

    Attributes
    ----------
    entities : tuple of str
        The VMs' names.
    action : numpy.ndarray
        The `Response` to carry out now.
    in_force : numpy.ndarray
        The restriction that stands after this tick, or `Response.NONE`.
    reason : numpy.ndarray
        The `Reason` for the action, or for taking none.
    threat : numpy.ndarray
        The threat after Eq 77. NaN means that the VM had no score.
    threshold : numpy.ndarray
        The VM's own threshold, tau of Eq 70.

    Examples
    --------
    >>> from cloudvigil.vmshield import Decisions, MitigationController
    >>> decisions: Decisions = MitigationController().act({"web": 0.1, "db": 0.97})
    >>> decisions
    Decisions(2 VMs, 1 acted on, 1 restricted)
    """

    entities: tuple[str, ...]
    action: Ints
    in_force: Ints
    reason: Ints
    threat: Floats
    threshold: Floats

    def __len__(self) -> int:
        return len(self.entities)

    def __repr__(self) -> str:
        acting, restricted = np.count_nonzero(self.action), np.count_nonzero(self.in_force)
        return f"Decisions({len(self)} VMs, {acting} acted on, {restricted} restricted)"

    def to_frame(self) -> pd.DataFrame:
        """The columns `entity`, `threat`, `threshold`, `action`, `in_force` and `reason`."""
        return pd.DataFrame(
            {
                "entity": pd.Index(self.entities, dtype="str"),
                "threat": self.threat,
                "threshold": self.threshold,
                "action": _in_words(Response, self.action),
                "in_force": _in_words(Response, self.in_force),
                "reason": _in_words(Reason, self.reason),
            }
        )


def _in_words(kind: type[IntEnum], codes: Ints) -> Array:
    return np.array([str(member) for member in kind], object)[codes]
