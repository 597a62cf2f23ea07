"""Which labelled windows a classifier validates on, and which it trains on in an epoch."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from torch import Tensor

from cloudvigil.core.arrays import Bools, Ints
from cloudvigil.nn.training import shuffled_batches
from cloudvigil.preprocessing import Windows, hold_out_groups, purge, smote, undersample

Balancing = Literal["undersample", "weights", "smote", "none"]

_BLOCK_WINDOWS = 8
_LEAST_PER_EPOCH = 1024


def episodes(codes: Ints, breaks: Bools, window: int) -> Ints:
    """Number the runs of one class. A new one starts at each break, and every eight windows."""
    rows = np.arange(len(codes))
    starts = breaks | (np.diff(codes, prepend=codes[0]) != 0)
    since_start = rows - np.maximum.accumulate(np.where(starts, rows, 0))
    return np.cumsum(since_start % (_BLOCK_WINDOWS * window) == 0) - 1


def validation_split(
    ends: Ints, codes: Ints, window: int, share: float, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Indices of the training and the validation windows, which have no row in common.

    Whole episodes are held out. If that left a class nothing to train on, nothing is held out.
    """
    everything = np.arange(len(ends))
    groups = episodes(codes, np.diff(ends, prepend=0) >= window, window)
    held = hold_out_groups(groups, share, rng, strata=codes)
    training = purge(held, window - 1, ends)
    if not share or set(codes[training]) != set(codes):
        return everything, everything[:0]
    return everything[training], everything[held]


def epoch_sample(codes: Ints, balancing: Balancing, stride: int, rng: np.random.Generator) -> Ints:
    """A fresh one in `stride` of the windows, or more where they are few."""
    pool = undersample(codes, rng) if balancing == "undersample" else np.arange(len(codes))
    return rng.permutation(pool)[: max(len(codes) // stride, _LEAST_PER_EPOCH)]


def with_synthetic(
    windows: Windows, codes: Ints, training: Ints, seed: int
) -> tuple[Windows, Ints, Ints]:
    """The same three, each followed by SMOTE's additions to the training windows."""
    made, made_codes = (a[len(training) :] for a in smote(windows[training], codes[training], seed))
    added = np.arange(len(made))
    values = np.concatenate([windows.values, made.reshape(-1, made.shape[2])])
    ends = np.append(windows.ends, len(windows.values) + (added + 1) * windows.length - 1)
    more = Windows(values, ends, windows.length)
    return more, np.append(codes, made_codes), np.append(training, len(codes) + added)


def drawn_batches(count: int, draws: int, size: int, rng: np.random.Generator) -> list[Ints]:
    """An epoch of a fixed cost: `draws` of `count` rows, with repeats only where they are few."""
    return shuffled_batches(np.resize(rng.permutation(count), draws), size, rng)


def sampled_loss(loss: Callable[[Ints], Tensor], rows: Ints, most: int) -> float:
    """A validation loss of a fixed cost: over at most `most` of `rows`, evenly spaced."""
    return loss(rows[:: len(rows) // most + 1]).item()
