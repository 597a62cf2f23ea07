"""One VM's readings on an unbroken grid, which is how forecasters see the past."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.tables.steps import blank_rows

LEAST_DENSITY = 0.1
LARGEST_READING = 1e30
"""Anything larger is some exporter's stand-in for "no reading", and would overflow."""
MONTH = 2_629_746 * 10**9
"""The mean month. A step that is a multiple of it stands for so many calendar months."""

_DAY = np.timedelta64(1, "D")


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
        if not np.isnan(self.readings).any():
            return self.readings
        carried = np.take_along_axis(self.readings, self.latest, axis=0)
        return np.where(self.latest < 0, self.fallback, carried)

    @cached_property
    def present(self) -> Bools:
        """The rows that have a reading."""
        return ~blank_rows(self.readings)

    def ticks(self, rows: Ints) -> Ints:
        """The times of `rows`, which may lie beyond the end."""
        return stepped(np.array(self.start), rows, self.step)

    def clock(self, rows: Ints) -> Ints:
        """The same times as whole steps, which are the same however much history there is."""
        return (self.start + self.step // 2) // self.step + rows

    def until(self, stop: int) -> Self:
        """The rows before `stop`."""
        return replace(self, readings=self.readings[:stop])

    def last(self, rows: int) -> Self:
        """A copy of the latest `rows` rows."""
        first = max(0, len(self) - rows)
        start = int(self.ticks(np.array(first)))
        return replace(self, readings=self.readings[first:].copy(), start=start)

    def ahead(self, origins: Ints, steps: Ints) -> Floats:
        """What was read `steps` after each origin, as origins by steps by metrics; else NaN."""
        rows = origins[:, None] + steps
        inside = (rows < len(self))[..., None]
        return np.where(inside, self.readings[np.minimum(rows, len(self) - 1)], np.nan)


def stepped(ticks: Ints, counts: Ints, step: int) -> Ints:
    """The times `counts` steps later. Months keep the day of the month, or stay on the last one."""
    if step % MONTH:
        return ticks + counts * step
    time = ticks.astype("datetime64[ns]")
    day, month = time.astype("datetime64[D]"), time.astype("datetime64[M]")
    wanted = month + counts * (step // MONTH)
    last_day = wanted + 1 - _DAY
    same_day = np.minimum(wanted + (day - month), last_day)
    moved = np.where(day == month + 1 - _DAY, last_day, same_day) + (time - day)
    return np.asarray(moved.astype(np.int64))


def grid_step(ticks: Ints, step: int) -> int:
    """`step`, or the number of calendar months that it stands for if `ticks` keep to those."""
    months = MONTH * round(step / MONTH)
    if not months or abs(step - months) > MONTH / 10:
        return step
    counts = np.rint((ticks - ticks[-1]) / months).astype(np.int64)
    slip = np.abs(stepped(ticks[-1:], counts, months) - ticks).max()
    return months if slip < MONTH / 10 and (np.diff(ticks) != step).any() else step


def series_of(batch: Batch, usual_step: int, most_steps: int | None = None) -> list[Series]:
    """Each VM's grid, which ends on its last row and spans at most `most_steps`.

    It starts at the earliest row from which a tenth of the steps have a reading, so that a stray
    time cannot make it huge.
    """
    data, found = batch.data, []
    for entity, first, stop in zip(data.entities, data.offsets, data.offsets[1:], strict=False):
        ticks = data.ticks[first:stop]
        step = grid_step(ticks, usual_step)
        back = (ticks[-1] - ticks + step // 2) // step
        usable = np.arange(len(back), 0, -1) >= LEAST_DENSITY * (back + 1)
        kept = int((usable & (back < (most_steps or np.inf))).argmax())
        span = int(back[kept])
        readings = np.full((span + 1, len(data.metrics)), np.nan)
        readings[span - back[kept:]] = batch.raw[first + kept : stop]
        readings[np.abs(readings) > LARGEST_READING] = np.nan
        fallback = data.values[first + kept]
        fallback = np.where(np.abs(fallback) > LARGEST_READING, 0, fallback)
        start = int(stepped(np.array(ticks[-1]), np.array(-span), step))
        found.append(Series(entity, readings, fallback, start, step))
    return found
