"""Splits that do not leak: by time, by block or by episode, never by shuffled row.

The `hold_out_*` functions return a mask of the held-out rows; `purge` then gives the rows that
can be trained on.
"""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.telemetry import Telemetry


def split_by_time(data: Telemetry, at: float | str | datetime) -> tuple[Telemetry, Telemetry]:
    """The rows before and from `at`: a time (UTC if zoneless), or a share of each VM's rows."""
    if isinstance(at, float):
        later = hold_out_latest(data.codes, 1 - at)
    else:
        time = pd.to_datetime(str(at), format="ISO8601", utc=True, errors="coerce")
        if pd.isna(time) or not data.dated:
            raise InputError(f"cannot split at {at!r}: give a share like 0.8, or an ISO 8601 time")
        later = data.time >= time.tz_convert(None).to_datetime64()
    if later.all() or not later.any():
        raise InputError(f"splitting at {at} leaves one side without rows")
    return data.take(~later), data.take(later)


def hold_out_latest(series: Array, share: float) -> Bools:
    """The last `share` of the rows of each series, such as each VM or each class."""
    return _progress(series) > 1 - share


def hold_out_blocks(series: Array, share: float, blocks: int = 5) -> Bools:
    """`share` of each series in evenly spaced blocks, so that both sides span its whole range."""
    codes = pd.factorize(series, use_na_sentinel=False)[0]
    # A short series gets fewer blocks, so that each still holds out a whole row.
    count = np.clip(np.floor(np.bincount(codes) * share), 1, blocks)[codes]
    return (_progress(codes) * count) % 1 > 1 - share


def hold_out_groups(
    groups: Array, share: float, rng: np.random.Generator, strata: Array | None = None
) -> Bools:
    """Whole groups, such as fault episodes: `share` of those in each stratum, such as each class.

    A stratum of two or more groups has at least one on each side.
    """
    codes = pd.factorize(groups, use_na_sentinel=False)[0]
    first_rows = np.unique(codes, return_index=True)[1]
    stratum = np.zeros(len(first_rows)) if strata is None else pd.factorize(strata[first_rows])[0]
    held = np.zeros(len(first_rows), bool)
    for kind in np.unique(stratum):
        members = rng.permutation(np.flatnonzero(stratum == kind))
        held[members[: min(max(1, round(share * len(members))), len(members) - 1)]] = True
    return np.asarray(held[codes])


def contiguous_folds(series: Array, folds: int, gap: int = 0) -> Iterator[tuple[Bools, Bools]]:
    """Training and test masks. Each series, such as each class, is cut into `folds` runs."""
    fold_of = (_progress(series) * folds).astype(int)
    for fold in range(folds):
        test = fold_of == fold
        yield purge(test, gap), test


def purge(held: Bools, gap: int, rows: Ints | None = None) -> Bools:
    """What lies more than `gap` rows from anything held out, so that no window is shared.

    `rows` are the row numbers of the entries of `held`, if they are not consecutive.
    """
    rows = np.arange(len(held)) if rows is None else rows
    taken = rows[held]
    return np.searchsorted(taken, rows - gap) == np.searchsorted(taken, rows + gap, side="right")


def _progress(series: Array) -> Floats:
    """How far through its series each row is, strictly between 0 and 1."""
    codes = pd.factorize(series, use_na_sentinel=False)[0]
    counts = np.bincount(codes)
    rank = np.empty(len(codes))
    rank[np.argsort(codes, kind="stable")] = np.arange(len(codes))
    return np.asarray((rank - (np.cumsum(counts) - counts)[codes] + 0.5) / counts[codes])
