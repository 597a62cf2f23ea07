"""What a fitted model expects of its data, and the batches that its hooks receive."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.columns import Columns
from cloudvigil.core.tables.levels import HOURS, Levels
from cloudvigil.core.tables.steps import (
    ASSUMED_STEP,
    CARRY_LIMIT,
    carry_forward,
    carry_limits,
    describe_step,
    intervals,
    run_depth,
    sampling_step,
)
from cloudvigil.core.tables.telemetry import Data, Telemetry, pack
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY

_MEDIAN_SAMPLE = 255


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows as a model sees them: its own metrics in its own order, with nothing missing.

    `ends` are row numbers in `data`, and `values` has only those rows. So the window of `n` rows
    that ends at `ends[i]` is `data.values[ends[i] - n + 1 : ends[i] + 1]`, and its last row is
    `values[i]`.
    """

    data: Telemetry
    """In a stream, each VM's remembered rows and then its new ones."""
    raw: Floats
    """`data.values` before imputation."""
    depth: Ints
    """For each row, the unbroken rows before it."""
    new: Bools
    """Rows that the model has not been shown before."""
    ends: Ints
    """The rows to answer for: new ones that end a full window."""
    memory: dict[str, Array] = field(default_factory=dict)
    """The model's stream state, one entry per VM of `data`. Changes to it are kept."""

    @property
    def values(self) -> Floats:
        """The readings at `ends`."""
        values = self.data.values
        return values if len(self.ends) == len(values) else values[self.ends]

    @property
    def codes(self) -> Ints:
        """The VM of each of `ends`, as an index into `data.entities`."""
        return self.data.codes[self.ends]

    def keep(self, chosen: Bools | Ints) -> Self:
        """The same rows, answering only for the chosen ones of `ends`."""
        return replace(self, ends=self.ends[chosen])


@storable("inputs")
@dataclass(frozen=True, eq=False)
class Inputs:
    """The columns and the sampling step seen in training."""

    metrics: tuple[str, ...]
    categories: tuple[str, ...]
    dated: bool
    step: int
    """In nanoseconds if `dated`, otherwise in ticks."""
    entities: tuple[str, ...]
    medians: Floats
    """A row per training VM, then one for all others: they stand in for long-missing readings."""
    slow_limits: Ints | None = None
    """The `carry_limits`, laid out like `medians`. None if every metric comes with every row."""
    levels: Levels | None = None
    """Format 1 has none; `usual_levels` stands in."""

    @classmethod
    def learn(cls, data: Telemetry) -> Self:
        """Take the expectations from training data."""
        step = sampling_step(data) or 1
        limits = carry_limits(data)
        slow = np.vstack([limits, limits.max(axis=0)]) if limits.max() > CARRY_LIMIT else None
        columns = data.metrics, tuple(data.categories)
        inputs = cls(*columns, data.dated, step, data.entities, _medians(data), slow)
        return replace(inputs, levels=Levels.of(data, inputs.day))

    @property
    def day(self) -> float:
        """The length of a day in ticks."""
        return NANOSECONDS_PER_DAY / self.duration * self.step

    @cached_property
    def usual_levels(self) -> Levels:
        """Where each training VM's metrics lay, and last where any other VM's may."""
        return self.levels or Levels.flat(self.medians)

    @property
    def longest_carry(self) -> int:
        """The most rows that any reading is carried forward."""
        return CARRY_LIMIT if self.slow_limits is None else int(self.slow_limits.max())

    def carry_limits(self, entities: Sequence[str]) -> Ints:
        """These VMs by metrics: how many rows a reading stands for before its metric is silent."""
        if self.slow_limits is None:
            return np.broadcast_to(CARRY_LIMIT, (len(entities), len(self.metrics)))
        return self.slow_limits[self.places(entities)]

    def hours(self, ticks: Ints) -> Ints:
        """Each time's hour of the day, as `usual_levels.daily` is laid out."""
        return (ticks / (self.day / HOURS)).astype(np.int64) % HOURS

    def seen(self, data: Telemetry) -> Bools:
        """The dated rows of `data` that lie within their VM's training rows."""
        first, last = self.usual_levels.period[self.places(data.entities)].T
        return (first[data.codes] <= data.ticks) & (data.ticks <= last[data.codes]) & self.dated

    def places(self, entities: Sequence[str]) -> Ints:
        """Each VM's position among the training VMs, or -1."""
        return np.array([self._places.get(name, -1) for name in entities], np.int64)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.entities)}

    @property
    def duration(self) -> int:
        """The nanoseconds from one row to the next, which for undated rows are assumed."""
        return self.step if self.dated else ASSUMED_STEP

    def conform(self, data: Data) -> tuple[Telemetry, Ints | None]:
        """Pack `data` with exactly the training columns, matched by name."""
        columns = Columns(metrics=self.metrics, categories=self.categories)
        packed, order = pack(data, columns, annotated=False)
        packed = packed.select(metrics=self.metrics)
        if not len(packed):
            packed = replace(packed, time=np.empty(0, "datetime64[ns]" if self.dated else np.int64))
        if packed.dated != self.dated:
            had, has = ("with", "no") if self.dated else ("without", "such")
            raise InputError(
                f"the model was fitted on data {had} dates, but these have {has} dates"
            )
        if tuple(packed.categories) == self.categories and not packed.annotations:
            return packed, order
        categories = {name: packed[name] for name in self.categories}
        return replace(packed, categories=categories, annotations={}), order

    def batch(self, data: Telemetry, context: int, new: Bools | None = None) -> Batch:
        """Impute `data` from its own past and find the rows that end `context` unbroken ones."""
        depth = run_depth(data, self.step)
        raw = data.values
        if np.isnan(raw).any():
            known, slow = self.places(data.entities), self.slow_limits
            limits = CARRY_LIMIT if slow is None else slow[known[data.codes]]
            filled = carry_forward(raw, depth, limits)
            rows, columns = np.nonzero(np.isnan(filled))
            filled[rows, columns] = self.medians[known[data.codes[rows]], columns]
            data = replace(data, values=filled)
        new = np.ones(len(data), bool) if new is None else new
        return Batch(data, raw, depth, new, np.flatnonzero(new & (depth >= context - 1)))

    def count_intervals(self, data: Telemetry, new: Bools) -> Ints:
        """Per VM, the intervals that lead to a new row, and those of them that are one step."""
        since = intervals(data)
        counted = new & (since > 0)
        on_step = counted & (np.abs(since - self.step) <= self.step / 4)
        return np.stack(
            [np.add.reduceat(rows, data.offsets[:-1]) for rows in (counted, on_step)], 1
        )

    def off_step(self, counts: Ints) -> Bools:
        """Which VMs `count_intervals` shows to be sampled at another step."""
        total, on_step = counts.T
        # Plain row numbers have no step to get wrong.
        return (total >= 5) & (on_step < 0.05 * total) & (self.dated or self.step > 1)

    def refuse_other_steps(self, data: Telemetry, counts: Ints) -> None:
        """Refuse the VMs that are `off_step`."""
        if (wrong := self.off_step(counts)).any():
            name = data.entities[wrong.argmax()]
            found = describe_step(sampling_step(data.select([name])), self.dated)
            raise InputError(
                f"VM {name!r} is sampled every {found}, but the model works at "
                f"{describe_step(self.step, self.dated)}; resample with "
                "cloudvigil.preprocessing.to_grid"
            )


def _medians(data: Telemetry) -> Floats:
    if np.isnan(data.values).any():
        by_vm = pd.DataFrame(data.values).groupby(data.codes).median()
    else:
        spaced = np.linspace(data.offsets[:-1], data.offsets[1:] - 1, _MEDIAN_SAMPLE, axis=1)
        by_vm = pd.DataFrame(np.median(data.values[spaced.astype(int)], axis=1))
    overall = by_vm.median()
    return np.vstack([by_vm.fillna(overall), overall])
