"""What is trained on. Every batch is half healthy and half faulty, however rare faults are."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd

from cloudvigil.contrastive import synthetic
from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.tables.labels import UNLABELLED
from cloudvigil.preprocessing import Windows

HEALTHY, FAULTY = 0, 1

PAST_FAULT_SHARE, BLIP_SHARE = 0.1, 0.15
"""Of a batch's healthy half."""
MOST_REAL_SHARE, HALFWAY_INCIDENTS = 0.8, 5
"""Labelled faults fill up to this share of the other half, and half that at so many incidents."""
_SUSPECT_ROWS, _CHUNK = 4, 4096

Batches = Iterator[tuple[Floats, Bools]]
"""Without end: z-scored windows, and which of them are faulty."""


def balanced_batches(windows: Windows, codes: Ints, size: int, rng: np.random.Generator) -> Batches:
    """Equally many windows labelled healthy and faulty, repeated as needed."""
    classes = [np.flatnonzero(codes == code) for code in (HEALTHY, FAULTY)]
    while True:
        rows = np.concatenate([rng.choice(members, size // 2) for members in classes])
        yield windows[rows], codes[rows] == FAULTY


def self_supervised_batches(
    windows: Windows, codes: Ints, size: int, pretraining_steps: int, rng: np.random.Generator
) -> Batches:
    """Augmented windows, whose faults are at first all synthetic.

    After pretraining, labelled faults take their place: the more incidents, the more of it.
    """
    usual, real = (np.flatnonzero(codes == code) for code in (HEALTHY, FAULTY))
    incident = np.cumsum(np.diff(windows.ends[real], prepend=-2) > 1) - 1
    lengths = np.bincount(incident)
    real_share = MOST_REAL_SHARE * len(lengths) / (len(lengths) + HALFWAY_INCIDENTS)
    # A long incident has more to teach than a short one, but not in proportion.
    chances = lengths[incident] ** -0.5 / np.sqrt(lengths).sum()

    half = size // 2
    recovered, blips = int(PAST_FAULT_SHARE * half), int(BLIP_SHARE * half)
    for step in count():
        labelled = round(real_share * half) if step >= pretraining_steps else 0
        rows = rng.choice(usual, 2 * half - labelled)
        if labelled:
            rows = np.append(rows, rng.choice(real, labelled, p=chances))
        drawn = windows[rows]
        synthetic.augment(drawn, rng)
        synthetic.add_past_faults(drawn[:recovered], rng)
        # In a window of a few rows, a blip could not be told from a fault.
        if windows.length >= synthetic.SHORTEST_FAULT:
            synthetic.add_blips(drawn[recovered : recovered + blips], rng)
        synthetic.add_faults(drawn[half : len(rows) - labelled], rng)
        yield drawn, np.arange(len(rows)) >= half


def presume_healthy(windows: Windows, codes: Ints, contamination: float) -> Ints:
    """`codes`, with unlabelled windows healthy, apart from the share furthest from their VM's norm.

    A fault that recurs unlabelled would otherwise be learnt as healthy. The network cannot be the
    judge of that, since it would only confirm what it had learnt.
    """
    unlabelled = codes == UNLABELLED
    if not unlabelled.any():
        return codes
    last_rows = replace(windows, length=1)
    parts = (last_rows[start : start + _CHUNK] for start in range(0, len(windows), _CHUNK))
    power = np.concatenate([np.square(part).mean(axis=(1, 2)) for part in parts])
    power = pd.Series(power).ewm(span=_SUSPECT_ROWS).mean().to_numpy()
    typical = power <= np.quantile(power[unlabelled], 1 - contamination)
    return np.where(unlabelled & typical, HEALTHY, codes)
