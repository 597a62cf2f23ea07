"""One VM's readings on an unbroken grid, which is how forecasters see the past."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.estimators.inputs import Batch

LEAST_DENSITY = 0.1
LARGEST_READING = 1e30
"""Anything larger is some exporter's stand-in for "no reading", and would overflow."""


@dataclass(frozen=True, eq=False)
class Series:
    """Steps by metrics. An origin is the row number of the last reading that a forecast sees."""

    entity: str
    readings: Floats
    """NaN where there was none."""
    fallback: Floats
    """Stands in for each metric until its first reading."""
    start: int
    """The time of the first row, in ticks."""
    step: int

    def __len__(self) -> int:
        return len(self.readings)

    @cached_property
    def latest(self) -> Ints:
        """For each cell, the row of the last reading at or before it; -1 if there is none."""
        rows = np.where(np.isnan(self.readings), -1, np.arange(len(self))[:, None])
        return np.maximum.accumulate(rows, axis=0)

    @cached_property
    def values(self) -> Floats:
        """The readings, filled forward. Gaps keep their length, so that cycles keep their phase."""
        carried = np.take_along_axis(self.readings, self.latest, axis=0)
        return np.where(self.latest < 0, self.fallback, carried)

    @property
    def present(self) -> Bools:
        """The rows that have a reading."""
        return np.asarray(~np.isnan(self.readings).all(axis=1))

    def ticks(self, rows: Ints) -> Ints:
        """The times of `rows`, which may lie beyond the end."""
        return self.start + rows * self.step

    def clock(self, rows: Ints) -> Ints:
        """The same times as whole steps, which are the same however much history there is."""
        return (self.ticks(rows) + self.step // 2) // self.step

    def until(self, stop: int) -> Self:
        """The rows before `stop`."""
        return replace(self, readings=self.readings[:stop])

    def last(self, rows: int) -> Self:
        """A copy of the latest `rows` rows."""
        first = max(0, len(self) - rows)
        start = self.start + first * self.step
        return replace(self, readings=self.readings[first:].copy(), start=start)

    def ahead(self, origins: Ints, steps: Ints) -> Floats:
        """What was read `steps` after each origin, as origins by steps by metrics; else NaN."""
        rows = origins[:, None] + steps
        inside = (rows < len(self))[..., None]
        return np.where(inside, self.readings[np.minimum(rows, len(self) - 1)], np.nan)


def series_of(batch: Batch, step: int, most_steps: int | None = None) -> list[Series]:
    """Each VM's grid, which ends on its last row and spans at most `most_steps`.

    It starts at the earliest row from which a tenth of the steps have a reading, so that a stray
    time cannot make it huge.
    """
    data, found = batch.data, []
    for entity, first, stop in zip(data.entities, data.offsets, data.offsets[1:], strict=False):
        ticks = data.ticks[first:stop]
        back = (ticks[-1] - ticks + step // 2) // step
        usable = np.arange(len(back), 0, -1) >= LEAST_DENSITY * (back + 1)
        kept = int((usable & (back < (most_steps or np.inf))).argmax())
        span = int(back[kept])
        readings = np.full((span + 1, len(data.metrics)), np.nan)
        readings[span - back[kept:]] = batch.raw[first + kept : stop]
        readings[np.abs(readings) > LARGEST_READING] = np.nan
        fallback = data.values[first + kept]
        fallback = np.where(np.abs(fallback) > LARGEST_READING, 0, fallback)
        found.append(Series(entity, readings, fallback, int(ticks[-1]) - span * step, step))
    return found
