"""Windows as the rows of a table, which is what trees read."""

import numpy as np

from cloudvigil.core.arrays import Floats, Ints

_LARGEST = 1e30  # squares and single precision both have room for it
_BLOCK_CELLS = 1 << 16


def window_moments(values: Floats, ends: Ints, window: int) -> tuple[Floats, Floats]:
    """The mean and the deviation of the `window` rows up to each of `ends`."""
    mean, deviation = np.empty((2, len(ends), values.shape[1]))
    back, size = np.arange(window)[:, None], _BLOCK_CELLS // (window * values.shape[1]) + 1
    for start in range(0, len(ends), size):
        block = slice(start, start + size)
        # Measured from the last row, a constant metric has a deviation of exactly zero.
        last = values[ends[block]]
        change = values[ends[block] - back] - last
        shift, square = change.sum(axis=0) / window, np.square(change).sum(axis=0) / window
        mean[block], deviation[block] = last + shift, np.sqrt(np.maximum(square - shift**2, 0))
    return mean, deviation


def window_table(values: Floats, ends: Ints, window: int) -> Floats:
    """The readings at each of `ends` and, unless `window` is 1, their means and deviations."""
    values = np.clip(values, -_LARGEST, _LARGEST)
    return np.hstack([values[ends], *(window_moments(values, ends, window) if window > 1 else ())])
