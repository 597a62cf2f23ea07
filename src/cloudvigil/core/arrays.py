"""The array types used throughout, and the arithmetic of packed rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]


def offsets_of(counts: Ints) -> Ints:
    """Where each VM's rows start, then where the last VM's end."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def ranges(starts: Ints, stops: Ints) -> Ints:
    """The row numbers of each range, one range after another."""
    counts = stops - starts
    return np.repeat(stops - np.cumsum(counts), counts) + np.arange(counts.sum())


def finite_or_nan(values: Floats) -> Floats:
    """The values with infinities as NaN, without a copy if there are none."""
    finite = np.isfinite(values)
    return values if finite.all() else np.where(finite, values, np.nan)
