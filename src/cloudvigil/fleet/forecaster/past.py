"""A VM's past laid out for quick look-ups, as seen from many origins at once."""

from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.series import Series

LEAST_ROWS = 12
PADDING = 3900
"""More than the furthest that anything but the calendar looks back."""

_LEVEL_ROWS = 13


class Past:
    """A case is one metric at one origin. Arrays have a row per case, metric after metric."""

    def __init__(self, series: Series, origins: Ints, reach: int) -> None:
        first = max(0, origins[0] + 1 - reach)
        values = series.values[first : origins[-1] + 1].T
        metrics, rows = values.shape
        padding = np.median(values[:, :LEAST_ROWS], axis=1, keepdims=True).repeat(PADDING, axis=1)
        self._length = PADDING + rows
        self.values: Floats = np.hstack([padding, values]).ravel()
        self.levels: Floats = median_filter(self.values, _LEVEL_ROWS, origin=_LEVEL_ROWS // 2)
        """The median of the latest values, at every row."""
        starts = np.arange(metrics)[:, None] * self._length + PADDING
        self.origins: Ints = (starts + origins - first).ravel()
        self.ages: Ints = np.tile(np.minimum(origins + 1, reach), metrics)
        """The rows of real history that each case has."""
        self.clock: Ints = np.tile(series.clock(origins), metrics)
        """The origin's time, in steps."""
        self.centre: Floats = self.levels[self.origins]

    def rows_back(self, span: int, stride: int = 1) -> Ints:
        """The latest rows, newest first. A shorter history is repeated."""
        back = np.arange(0, span, stride)
        return self.origins[:, None] - (
            back if self.ages.min() >= span else back % self.ages[:, None]
        )

    def cycle_lags(self, cycle: float, count: int) -> Ints:
        """The first `count` multiples of `cycle`. A shorter history repeats those that it has."""
        whole = np.maximum(self.ages // cycle, 1)[:, None]
        lags = np.rint((np.arange(count) % whole + 1) * cycle).astype(np.int64)
        return np.minimum(lags, self.ages[:, None])

    def rows_after(self, lags: Ints, steps: Ints) -> Ints:
        """Cases by steps by lags: the rows that followed `lags` ago, repeated if they run out."""
        lags, ahead = lags[:, None], steps[..., None] - 1
        if lags.min() <= ahead.max():
            ahead = ahead % lags
        return self.origins[:, None, None] + 1 - lags + ahead

    @cached_property
    def scale(self) -> Floats:
        """How much each case's series usually moves; 0 if it never has."""
        spread = np.abs(self.values[self.rows_back(48)] - self.centre[:, None]).mean(axis=1)
        # Summed within each metric, since another's may be larger by any factor.
        by_metric = self.values.reshape(-1, self._length)
        travelled = np.abs(np.diff(by_metric, prepend=by_metric[:, :1])).cumsum(axis=1).ravel()

        def pace(span: int) -> Floats:
            rows = np.minimum(span, self.ages - 1)
            return (travelled[self.origins] - travelled[self.origins - rows]) / rows

        return 0.3 * spread + 0.6 * pace(288) + 0.15 * pace(2016)
