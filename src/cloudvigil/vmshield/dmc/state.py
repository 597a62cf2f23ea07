"""What the mitigation controller remembers of each VM."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.saving.storage import storable

ACTIONS = 4
LONG_AGO = 2**40


@storable("mitigation-standing")
@dataclass(eq=False)
class ControllerState:
    """One entry for each VM. Times count the VM's own ticks, apart from `last_seen`."""

    threshold: Floats
    """tau of Eq 70."""
    rate: Floats
    """eta of Eq 63."""
    preferences: Floats
    """P of Eq 63."""
    recovery: Floats
    """gamma of Eq 71."""
    anomaly: Floats
    """The latest anomaly score."""
    history: Ints
    """H of Eq 74: the incident's latest actions, newest last."""
    since_action: Ints
    """t - t_last(a) of Eq 76."""
    in_incident: Bools
    in_force: Ints
    below_threshold: Ints
    """The scores within the threshold since the last one above it."""
    hold: Ints
    """How many of those end the incident."""
    since_recovery: Ints
    last_seen: Ints

    @classmethod
    def fresh(cls, vms: int, threshold: float, rate: float, history: int) -> Self:
        """VMs that have no past."""
        return cls(
            threshold=np.full(vms, threshold),
            rate=np.full(vms, rate),
            preferences=np.full((vms, ACTIONS), 1 / ACTIONS),
            recovery=np.zeros(vms),
            anomaly=np.full(vms, np.nan),
            history=np.zeros((vms, history), np.int64),
            since_action=np.full((vms, ACTIONS), LONG_AGO),
            in_incident=np.zeros(vms, bool),
            in_force=np.zeros(vms, np.int64),
            below_threshold=np.zeros(vms, np.int64),
            hold=np.zeros(vms, np.int64),
            since_recovery=np.full(vms, LONG_AGO),
            last_seen=np.zeros(vms, np.int64),
        )

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 called `below_threshold` `calm`."""
        return {"below_threshold" if name == "calm" else name: a for name, a in saved.items()}

    def __getitem__(self, vms: Ints | Bools) -> Self:
        return type(self)(**{name: array[vms] for name, array in vars(self).items()})

    def __setitem__(self, vms: Ints, other: Self) -> None:
        for name, array in vars(self).items():
            array[vms] = getattr(other, name)

    def __add__(self, other: Self) -> Self:
        joined = {name: np.concatenate([a, getattr(other, name)]) for name, a in vars(self).items()}
        return type(self)(**joined)
