"""A fleet's past, laid out for quick look-ups from many origins at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.core.estimators.series import Series

LEAST_ROWS = 12
PADDING = 3900
"""More than the furthest that anything but the calendar looks back."""
LEVEL_ROWS = 13
LARGEST = 1e4
"""The furthest from its level that a value is taken to lie, in scales."""


@dataclass(frozen=True, eq=False)
class Past:
    """Every series end to end, each behind padding. A case is one series at one origin.

    Cases run by VM, then by metric, then by origin. Arrays from `origins` on have one entry each.
    """

    values: Floats
    levels: Floats
    """The median of the latest values, at every row."""
    origins: Ints
    """Positions in `values`."""
    rows: Ints
    """The same origins as rows of their own series."""
    ages: Ints
    """The rows of real history within reach."""
    clock: Ints
    """The origin's time, in steps."""
    companions: Ints
    """The case of the VM's most similar metric, at the same origin."""
    centre: Floats
    scale: Floats
    """How much the series usually moves; 0 if it never has."""

    @classmethod
    def of(
        cls,
        fleet: Sequence[Series],
        origins: Sequence[Ints],
        reach: int,
        companions: Ints,
        scale_cap: float,
    ) -> Self:
        """Lay out what the ascending `origins` of each VM can see."""
        tracks, parts, position, cases = [], [], 0, 0
        for series, rows in zip(fleet, origins, strict=True):
            first = max(0, rows[0] + 1 - reach)
            values = series.values[first : rows[-1] + 1].T
            metrics, length = len(values), PADDING + values.shape[1]
            track = np.empty((metrics, length))
            track[:, :PADDING] = np.sort(values[:, :LEAST_ROWS])[:, 5:7].mean(axis=1, keepdims=True)
            track[:, PADDING:] = values
            starts = position + length * np.arange(metrics)[:, None] + PADDING
            partners = cases + len(rows) * companions[:, None] + np.arange(len(rows))
            parts.append(
                np.broadcast_arrays(starts + rows - first, rows, series.clock(rows), partners)
            )
            tracks.append(track.ravel())
            position, cases = position + track.size, cases + metrics * len(rows)
        flat = np.concatenate(tracks)
        at, rows, clock, partners = (
            np.concatenate(part, axis=None) for part in zip(*parts, strict=True)
        )
        levels, ages = _running_median(flat), np.minimum(rows + 1, reach)
        scale = _scales(flat, levels, at, ages, scale_cap)
        return cls(flat, levels, at, rows, ages, clock, partners, levels[at], scale)

    def take(self, chosen: Bools) -> Self:
        """Only these cases, which include each one's companion."""
        names = ("origins", "rows", "ages", "clock", "centre", "scale")
        arrays: dict[str, Array] = {name: getattr(self, name)[chosen] for name in names}
        return replace(self, companions=(np.cumsum(chosen) - 1)[self.companions[chosen]], **arrays)

    @cached_property
    def inverse_scale(self) -> Floats:
        """0 for a series that has never moved."""
        return 1 / np.where(self.scale > 0, self.scale, np.inf)

    def scaled(self, values: Floats) -> Floats:
        """`values`, which have a row per case, in scales from the case's level."""
        by_case = (-1,) + (1,) * (values.ndim - 1)
        scaled = values - self.centre.reshape(by_case)
        scaled *= self.inverse_scale.reshape(by_case)
        return scaled.clip(-LARGEST, LARGEST, out=scaled).astype(np.float32)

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


def row_means(values: Floats) -> Floats:
    """Along the last axis. For short ones this is several times quicker than `mean`."""
    return np.einsum("...k->...", values) / values.shape[-1]


def middle(ranked: Floats) -> Floats:
    """The median of values that are sorted along the last axis."""
    count = ranked.shape[-1]
    return (ranked[..., count // 2] + ranked[..., (count - 1) // 2]) / 2


@compiled()
def _running_median(values: Floats) -> Floats:
    medians, ranked = np.empty(len(values)), np.empty(LEVEL_ROWS)
    for rank in range(LEVEL_ROWS):
        ranked[rank] = values[0]
    for row in range(len(values)):
        old, new = values[max(row - LEVEL_ROWS, 0)], values[row]
        if old != new:
            # Without branches, which noisy values would mispredict.
            below = -np.inf
            for rank in range(LEVEL_ROWS - 1):
                kept = ranked[rank] if ranked[rank] < old else ranked[rank + 1]
                ranked[rank], below = max(below, min(kept, new)), kept
            ranked[-1] = max(below, new)
        medians[row] = ranked[LEVEL_ROWS // 2]
    return medians


@compiled(fastmath={"reassoc"})
def _scales(values: Floats, levels: Floats, origins: Ints, ages: Ints, cap: float) -> Floats:
    """Recent spread and movement, but at most `cap` times a large one of the usual moves."""
    scales, largest = np.empty(len(origins)), np.empty(10)
    for case, origin in enumerate(origins):
        age, scale = ages[case], 0.0
        for back in range(48):
            scale += 0.3 / 48 * abs(values[origin - back % age] - levels[origin])
        for span, share in ((288, 0.6), (2016, 0.15)):
            latest, travelled = values[origin - min(span, age - 1) : origin + 1], 0.0
            for row in range(len(latest) - 1):
                travelled += abs(latest[row + 1] - latest[row])
            scale += share * travelled / (len(latest) - 1)
        largest[:] = 0
        for back in range(0, min(288, age - 3), 3):
            move = abs(values[origin - back] - values[origin - back - 3])
            if move > largest[-1]:
                for rank in range(len(largest)):
                    largest[rank], move = max(largest[rank], move), min(largest[rank], move)
        usual = largest[min(len(largest) - 1, 2 + age // 30)]
        scales[case] = min(scale, cap * usual) if usual > 0 else scale
    return scales
