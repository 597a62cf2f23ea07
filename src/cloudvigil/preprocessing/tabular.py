"""Windows as the rows of a table, which is what trees read."""

import numpy as np

from cloudvigil.core.arrays import Floats, Ints

_LARGEST = 1e30  # squares and single precision both have room for it


def window_moments(values: Floats, ends: Ints, window: int) -> tuple[Floats, Floats]:
    """The mean and the deviation of the `window` rows up to each of `ends`.

    They are summed row by row, so their last digits do not depend on what else is in the batch.
    """
    last = values[ends]
    total, squares = np.zeros_like(last), np.zeros_like(last)
    for back in range(1, window):
        change = values[ends - back] - last
        total += change
        squares += change * change
    shift = total / window
    return last + shift, np.sqrt(np.maximum(squares / window - shift * shift, 0))


def window_table(values: Floats, ends: Ints, window: int) -> Floats:
    """The readings at each of `ends` and, unless `window` is 1, their means and deviations."""
    values = np.clip(values, -_LARGEST, _LARGEST)
    return np.hstack([values[ends], *(window_moments(values, ends, window) if window > 1 else ())])
