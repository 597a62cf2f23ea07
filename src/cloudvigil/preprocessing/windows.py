"""Overlapping windows that cost no memory until some are asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cloudvigil.core.arrays import Array, Ints


@dataclass(frozen=True, eq=False)
class Windows:
    """The `length` rows of `values` up to each of `ends`. Indexing copies only those windows.

    `ends` are rows with `length - 1` unbroken rows before them: a batch's `ends`, or the rows
    where `run_depth(data) >= length - 1`.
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
