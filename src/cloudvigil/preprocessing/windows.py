"""Overlapping windows: as views for networks, and as the rows of a table for trees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cloudvigil.core.arrays import Array, Floats, Ints

_LARGEST = 1e30  # squares and single precision both have room for it
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Windows:
    """Overlapping windows that cost no memory until some are asked for.

    Indexing with a slice or an array copies only those windows, as windows by steps by metrics.

    Parameters
    ----------
    values : numpy.ndarray
        Rows by metrics.
    ends : numpy.ndarray
        The last row of each window. Each needs `length - 1` unbroken rows before it, as a batch's
        `ends` have, and as the rows where `run_depth(data) >= length - 1` have.
    length : int
        The rows in a window.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import Windows
    >>> windows = Windows(np.arange(5.0)[:, None], ends=np.array([2, 4]), length=3)
    >>> windows[:][:, :, 0]
    array([[0., 1., 2.],
           [2., 3., 4.]])
    """

    values: Array
    ends: Ints
    length: int

    def __post_init__(self) -> None:
        # A negative start would wrap around to the future.
        if len(self.ends) and self.ends.min() < self.length - 1:
            raise ValueError(f"row {self.ends.min()} cannot end a window of {self.length} rows")

    def __len__(self) -> int:
        return len(self.ends)

    @cached_property
    def view(self) -> Array:
        """Every window by its first row, sharing memory with `values`."""
        return np.moveaxis(sliding_window_view(self.values, self.length, axis=0), -1, 1)

    def __getitem__(self, chosen: slice | Ints) -> Array:
        """Windows by steps by metrics."""
        starts = self.ends[chosen] - (self.length - 1)
        if not len(starts):
            return np.empty((0, self.length, *self.values.shape[1:]), self.values.dtype)
        return self.view[starts]


def window_moments(values: Floats, ends: Ints, window: int) -> tuple[Floats, Floats]:
    """Compute each window's mean and standard deviation.

    Parameters
    ----------
    values : numpy.ndarray
        Rows by metrics.
    ends : numpy.ndarray
        The last row of each window, as for `Windows`.
    window : int
        The rows in a window.

    Returns
    -------
    mean, deviation : numpy.ndarray
        Each is windows by metrics.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import window_moments
    >>> window_moments(np.array([[1.0], [2.0], [6.0]]), np.array([2]), window=2)
    (array([[4.]]), array([[2.]]))
    """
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
    """Describe each window by one row of features, which is what trees read.

    Parameters
    ----------
    values : numpy.ndarray
        Rows by metrics.
    ends : numpy.ndarray
        The last row of each window, as for `Windows`.
    window : int
        The rows in a window.

    Returns
    -------
    numpy.ndarray
        The window's last readings and, unless `window` is 1, its means and then its deviations.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import window_table
    >>> window_table(np.array([[1.0], [2.0], [6.0]]), np.array([1, 2]), window=2)
    array([[2. , 1.5, 0.5],
           [6. , 4. , 2. ]])
    """
    values = np.clip(values, -_LARGEST, _LARGEST)
    return np.hstack([values[ends], *(window_moments(values, ends, window) if window > 1 else ())])
