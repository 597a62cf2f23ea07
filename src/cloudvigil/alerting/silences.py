"""VMs, and single metrics of a VM, that stop reporting."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.steps import CARRY_LIMIT, LONGEST_INTERVAL_STEPS, blank_rows
from cloudvigil.core.tables.telemetry import Telemetry

NEVER = np.iinfo(np.int64).min
WHOLE_VM = -1

SILENCE = np.dtype([("vm", int), ("metric", int), ("start", int), ("end", int), ("open", bool)])


@storable("alert-silences")
@dataclass(eq=False)
class Silences:
    """By VM slot: when it was last heard from, and the same for each of its metrics."""

    heard: Ints
    metric_heard: Ints
    rows_missed: Ints
    """The VM's rows since the metric's last reading."""

    @classmethod
    def empty(cls, metrics: int) -> Self:
        """No VM has been heard yet."""
        return cls(np.empty(0, np.int64), *np.empty((2, 0, metrics), np.int64))

    def ended(
        self, data: Telemetry, slots: Ints, step: int, limits: Ints | int = CARRY_LIMIT
    ) -> Array:
        """Take note of `data`, whose VMs have these slots, and return the silences that it ends.

        A metric is silent once it has missed more rows than its `limits`, by slot and metric.
        """
        self._grow(slots.max(initial=-1) + 1 if isinstance(limits, int) else len(limits))
        limits = np.broadcast_to(limits, self.rows_missed.shape)
        rows = np.flatnonzero(~blank_rows(data.values))
        vms, ticks = slots[data.codes[rows]], data.ticks[rows]
        missing = np.isnan(data.values)[rows]
        before = _previous(ticks, vms, self.heard)
        gap = (before != NEVER) & (ticks > before + int(LONGEST_INTERVAL_STEPS * step))
        found = [_silences(vms[gap], WHOLE_VM, before[gap] + step, ticks[gap] - step, False)]
        self.heard[vms] = ticks

        counts = np.bincount(vms, minlength=len(self.heard))
        position = np.arange(len(vms)) - np.maximum.accumulate(
            np.where(np.diff(vms, prepend=-1) != 0, np.arange(len(vms)), 0)
        )
        for metric, absent in enumerate(missing.T):
            vm, at, row = vms[~absent], ticks[~absent], position[~absent]
            last_row = -1 - self.rows_missed[:, metric]
            before = _previous(at, vm, self.metric_heard[:, metric])
            missed = row - _previous(row, vm, last_row) - 1
            gap = (before != NEVER) & (missed > limits[vm, metric])
            found.append(_silences(vm[gap], metric, before[gap] + step, at[gap] - step, False))
            self.metric_heard[vm, metric], last_row[vm] = at, row
            self.rows_missed[:, metric] = counts - 1 - last_row
        return np.concatenate(found)

    def lasting(self, now: int, step: int, limits: Ints | int = CARRY_LIMIT) -> Array:
        """The silences that still go on at `now`."""
        late = (self.heard != NEVER) & (self.heard < now - int(LONGEST_INTERVAL_STEPS * step))
        vms, metrics = np.nonzero((self.metric_heard != NEVER) & (self.rows_missed > limits))
        return np.concatenate(
            [
                _silences(np.flatnonzero(late), WHOLE_VM, self.heard[late] + step, now, True),
                _silences(
                    vms, metrics, self.metric_heard[vms, metrics] + step, self.heard[vms], True
                ),
            ]
        )

    def keep(self, slots: Bools) -> None:
        """Drop the other VMs, whose slots the next ones move up into."""
        self._grow(len(slots))
        self.heard, self.metric_heard = self.heard[slots], self.metric_heard[slots]
        self.rows_missed = self.rows_missed[slots]

    def _grow(self, vms: int) -> None:
        if (more := vms - len(self.heard)) > 0:
            self.heard = np.append(self.heard, np.full(more, NEVER))
            below = ((0, more), (0, 0))
            self.metric_heard = np.pad(self.metric_heard, below, constant_values=NEVER)
            self.rows_missed = np.pad(self.rows_missed, below)


def _previous(values: Ints, vms: Ints, remembered: Ints) -> Ints:
    """Each row's predecessor in its VM, which for a VM's first row is the remembered one."""
    return np.where(np.diff(vms, prepend=-1) == 0, np.roll(values, 1), remembered[vms])


def _silences(vm: Ints, metric: Ints | int, start: Ints, end: Ints | int, is_open: bool) -> Array:
    silences = np.empty(len(vm), SILENCE)
    for name, column in zip(SILENCE.names or (), (vm, metric, start, end, is_open), strict=True):
        silences[name] = column
    return silences
