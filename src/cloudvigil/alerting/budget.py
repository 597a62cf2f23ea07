"""Holding each VM to its budget of alerts, whatever its scores come to look like."""

import math
from dataclasses import dataclass, field

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.saving.storage import storable

RAISE = 0.2
"""Each charged alert lifts its VM's bar by about this share."""
PLAINLY_REAL = 2.0
"""An alert that peaks this many times above the bar is not charged."""


@storable("alert-budget")
@dataclass(eq=False)
class Budget:
    """A VM's bar is the threshold, raised by its recent marginal alerts. Time pays those off."""

    accounts: Floats = field(default_factory=lambda: np.empty((0, 3)))
    """By VM slot: its debt in alerts, the day it last passed the bar, and that alert's peak."""

    def open_accounts(self, bars: Floats) -> None:
        """Add the next VMs, whose bars start at these multiples of the threshold."""
        accounts = np.column_stack([np.log(bars) / RAISE, np.full((len(bars), 2), [np.nan, 0])])
        self.accounts = np.concatenate([self.accounts, accounts])

    def start_clocks(self, vms: Ints, days: Floats) -> None:
        """Debts are paid off from each VM's first row."""
        waiting = np.isnan(self.accounts[vms, 1])
        self.accounts[vms[waiting], 1] = days[waiting]

    def admit(
        self, vms: Ints, days: Floats, excess: Floats, per_day: float, longest_pause: float
    ) -> Bools:
        """Which rows pass the bar. `excess` is their score divided by the threshold."""
        accounts = {vm: self.accounts[vm].tolist() for vm in np.unique(vms).tolist()}
        passed = []
        for vm, day, score in zip(vms.tolist(), days.tolist(), excess.tolist(), strict=True):
            debt, last, peak = accounts[vm]
            if day - last > longest_pause:
                debt += 0 < peak < PLAINLY_REAL * math.exp(RAISE * debt)
                peak = 0
            debt = max(debt - (day - last) * per_day, 0)
            passed.append(score > math.exp(RAISE * debt))
            if passed[-1]:
                accounts[vm] = [debt, day, max(peak, score)]
        for vm, account in accounts.items():
            self.accounts[vm] = account
        return np.array(passed, bool)
