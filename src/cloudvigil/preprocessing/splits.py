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
    """Cut every VM's rows into an earlier and a later part.

    Parameters
    ----------
    data : Telemetry
        The rows to split.
    at : float, str or datetime
        The share of each VM's rows that goes into the earlier part, or the time at which the later
        part starts. A time without a zone is in UTC.

    Returns
    -------
    earlier, later : Telemetry

    Examples
    --------
    >>> from cloudvigil import simulate
    >>> from cloudvigil.preprocessing import split_by_time
    >>> train, test = split_by_time(simulate(vms=2, steps=100, faults=[]), 0.8)
    >>> len(train), len(test)
    (160, 40)
    """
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
    """Mark the last rows of each series.

    Parameters
    ----------
    series : numpy.ndarray
        The series that each row belongs to, such as its VM or its class. Rows are in time order.
    share : float
        The share of each series to hold out.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import hold_out_latest
    >>> hold_out_latest(np.array(["a", "a", "a", "a", "b", "b"]), 0.5).astype(int)
    array([0, 0, 1, 1, 0, 1])
    """
    return _progress(series) > 1 - share


def hold_out_blocks(series: Array, share: float, blocks: int = 5) -> Bools:
    """Mark evenly spaced blocks of each series, so that both sides span its whole range.

    Parameters
    ----------
    series : numpy.ndarray
        The series that each row belongs to, such as its VM or its class. Rows are in time order.
    share : float
        The share of each series to hold out.
    blocks : int
        The most blocks in a series.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import hold_out_blocks
    >>> hold_out_blocks(np.zeros(10), 0.4, blocks=2).astype(int)
    array([0, 0, 0, 1, 1, 0, 0, 0, 1, 1])
    """
    codes = pd.factorize(series, use_na_sentinel=False)[0]
    # A short series gets fewer blocks, so that each still holds out a whole row.
    count = np.clip(np.floor(np.bincount(codes) * share), 1, blocks)[codes]
    return (_progress(codes) * count) % 1 > 1 - share


def hold_out_groups(
    groups: Array, share: float, rng: np.random.Generator, strata: Array | None = None
) -> Bools:
    """Mark whole groups of rows, such as fault episodes, chosen at random.

    Parameters
    ----------
    groups : numpy.ndarray
        The group that each row belongs to.
    share : float
        The share of the groups in each stratum to hold out. A stratum of two or more groups has at
        least one on each side.
    rng : numpy.random.Generator
        Chooses the groups.
    strata : numpy.ndarray, optional
        Each row's stratum, such as its class. By default all rows are in one.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import hold_out_groups
    >>> episodes = np.array([1, 1, 2, 2, 3, 3])
    >>> episodes[hold_out_groups(episodes, 0.3, np.random.default_rng(0))]
    array([3, 3])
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
    """Cut each series into consecutive runs, and test on each run in turn.

    Parameters
    ----------
    series : numpy.ndarray
        The series that each row belongs to, such as its VM or its class. Rows are in time order.
    folds : int
        The number of runs.
    gap : int
        Rows that lie this near to a test row are not trained on.

    Yields
    ------
    train, test : numpy.ndarray
        Masks of the rows.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import contiguous_folds
    >>> for train, test in contiguous_folds(np.zeros(6), folds=2, gap=1):
    ...     print(np.flatnonzero(train), np.flatnonzero(test))
    [4 5] [0 1 2]
    [0 1] [3 4 5]
    """
    fold_of = (_progress(series) * folds).astype(int)
    for fold in range(folds):
        test = fold_of == fold
        yield purge(test, gap), test


def purge(held: Bools, gap: int, rows: Ints | None = None) -> Bools:
    """Mark the rows that can be trained on without sharing a window with a held-out row.

    Parameters
    ----------
    held : numpy.ndarray
        A mask of the held-out rows.
    gap : int
        A row is kept if it lies more than this many rows from every held-out one.
    rows : numpy.ndarray, optional
        The row numbers of the entries of `held`, if they are not consecutive.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import purge
    >>> purge(np.arange(7) == 3, gap=1).astype(int)
    array([1, 1, 0, 0, 0, 1, 1])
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
