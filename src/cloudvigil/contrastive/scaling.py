"""Each VM is z-scored by its own statistics: from training or, if new, from its first rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.estimators.series import LARGEST_READING
from cloudvigil.nn.scorer import MAX_Z_SCORE
from cloudvigil.preprocessing import Scaler, Windows

SETTLED = 2880
"""The rows after which a new VM's statistics stop changing."""

_TRUSTED_ROWS, _MOST_DEVIATIONS = 16, 10


@dataclass(frozen=True, eq=False)
class ScaledWindows(Windows):
    """Windows of raw `values`, each scaled by its own row of `scaler` when it is asked for."""

    scaler: Scaler
    scaler_rows: Ints

    def __getitem__(self, chosen: slice | Ints) -> Array:
        rows = self.scaler_rows[chosen, None]
        own = Scaler(self.scaler.offset[rows], self.scaler.scale[rows])
        scaled = own.transform(super().__getitem__(chosen))
        return scaled.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=scaled).astype(np.float32)

    def keep(self, chosen: Ints) -> Self:
        """Only these windows."""
        return replace(self, ends=self.ends[chosen], scaler_rows=self.scaler_rows[chosen])


def learn_scales(batch: Batch, faulty: Bools) -> Scaler:
    """A row of statistics for each VM, leaving out its faulty rows unless it has no others."""
    data, scalers = batch.data, []
    for start, stop in zip(data.offsets, data.offsets[1:], strict=False):
        values, bad = data.values[start:stop], faulty[start:stop]
        scalers.append(Scaler.fit(_winsorised(values if bad.all() else values[~bad])))
    return Scaler(np.array([s.offset for s in scalers]), np.array([s.scale for s in scalers]))


def starting_memory(scales: Scaler, places: Ints) -> dict[str, Array]:
    """The statistics of the VMs at these rows of `scales`; -1 is a new VM, which has none yet."""
    known = places >= 0
    return {
        "rows": np.where(known, SETTLED, 0),
        "mean": np.where(known[:, None], scales.offset[places], 0),
        "variance": np.where(known[:, None], scales.scale[places] ** 2, 0),
    }


def scaled_windows(batch: Batch, window: int, memory: dict[str, Array]) -> ScaledWindows:
    """The batch's windows, each scaled by what was known of its VM at its last row."""
    data = batch.data
    arriving = np.bincount(data.codes[batch.new], minlength=len(data.entities))
    first, due = data.offsets[1:] - arriving, np.minimum(arriving, SETTLED - memory["rows"])
    # Rows that move a VM's statistics get their own; all others use the VM's latest.
    scaler_rows, means, variances, taken = data.codes + due.sum(), [], [], 0
    for step in range(due.max(initial=0)):
        vms = np.flatnonzero(due > step)
        _absorb(memory, vms, data.values[first[vms] + step])
        scaler_rows[first[vms] + step] = taken + np.arange(len(vms))
        taken += len(vms)
        means.append(memory["mean"][vms])
        variances.append(memory["variance"][vms])
    means.append(memory["mean"])
    variances.append(memory["variance"])
    scaler = Scaler.of(np.vstack(means), np.sqrt(np.vstack(variances)))
    return ScaledWindows(data.values, batch.ends, window, scaler, scaler_rows[batch.ends])


def _absorb(memory: dict[str, Array], vms: Ints, readings: Floats) -> None:
    """Welford's update, with each step limited so that one wild reading cannot blind a metric."""
    rows, variance = memory["rows"][vms, None] + 1, memory["variance"][vms]
    limited = (rows > _TRUSTED_ROWS) & (variance > 0)
    limit = np.where(limited, _MOST_DEVIATIONS * np.sqrt(variance), LARGEST_READING)
    change = np.clip(readings - memory["mean"][vms], -limit, limit)
    memory["mean"][vms] += change / rows
    memory["variance"][vms] = (variance + change**2 / rows) * (1 - 1 / rows)
    memory["rows"][vms] += 1


def _winsorised(values: Floats) -> Floats:
    """`values`, with the odd reading that is far beyond all others, such as 2^32, pulled in."""
    sample = np.sort(values[:: len(values) // 2000 + 1], axis=0)
    few = -(-len(sample) // 500) if len(sample) > _TRUSTED_ROWS else 0
    low, high = sample[few], sample[-1 - few]
    margin = np.where(high > low, _MOST_DEVIATIONS * (high - low), LARGEST_READING)
    return values.clip(low - margin, high + margin)
