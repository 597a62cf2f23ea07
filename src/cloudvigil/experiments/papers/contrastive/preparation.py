"""What the protocol does to the data: the split, hiding labels, and sampling jitter."""

from dataclasses import replace

import numpy as np

from cloudvigil.core.arrays import Bools, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.preprocessing import Scaler, hold_out_latest

SURROUNDINGS = 256
"""The healthy rows on either side of an incident that are labelled along with it."""


def later_rows(data: Telemetry, labels: Labels, train_share: float) -> Bools:
    """Each VM's rows from where `train_share` of its labelled ones have passed."""
    later = np.zeros(len(data), bool)
    later[labels.known] = hold_out_latest(data.codes[labels.known], 1 - train_share)
    if not later.any():
        raise InputError("too few rows have a label to split them by time")
    latest = np.maximum.accumulate(np.where(later, np.arange(len(data)), -1))
    return latest >= data.offsets[data.codes]


def standardised(data: Telemetry, training: Bools) -> Telemetry:
    """Each VM z-scored by its training rows, so that no baseline suffers from their scales."""
    values = np.empty_like(data.values)
    for start, stop in zip(data.offsets, data.offsets[1:], strict=False):
        own = data.values[start:stop]
        complete = own[training[start:stop] & ~np.isnan(own).any(axis=1)]
        values[start:stop] = Scaler.fit(complete).transform(own) if len(complete) else own
    return replace(data, values=values)


def incidents_of(data: Telemetry, faulty: Bools) -> Ints:
    """For each row, the number of the run of faulty rows that it is in, or -1."""
    starts = faulty & ((data.positions == 0) | ~np.roll(faulty, 1))
    return np.where(faulty, np.cumsum(starts) - 1, -1)


def labelled_rows(data: Telemetry, faulty: Bools, count: int, seed: int) -> Bools:
    """`count` of the fleet's incidents and their surroundings. A larger count keeps these."""
    incident, shown = incidents_of(data, faulty), np.zeros(len(data), bool)
    chosen = np.random.default_rng(seed).permutation(incident.max() + 1)[:count]
    for number in chosen:
        first, last = np.flatnonzero(incident == number)[[0, -1]]
        start, stop = data.offsets[data.codes[first] :][:2]
        shown[max(start, first - SURROUNDINGS) : min(stop, last + 1 + SURROUNDINGS)] = True
    return shown & (~faulty | np.isin(incident, chosen))


def jittered(data: Telemetry, jitter: float, rng: np.random.Generator) -> Telemetry:
    """Each row read again up to `jitter` sampling intervals early or late, by interpolation."""
    if not jitter:
        return data
    shift = rng.uniform(-jitter, jitter, len(data))
    towards = np.arange(len(data)) + np.sign(shift).astype(int)
    neighbours = data.values[
        towards.clip(data.offsets[data.codes], data.offsets[data.codes + 1] - 1)
    ]
    return replace(data, values=data.values + np.abs(shift)[:, None] * (neighbours - data.values))
