"""Debouncing and merging: from rows above the threshold to episodes."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.scores import Assessment


class AlertRule(Settings):
    """When rows above a detector's threshold become an alert.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.alerting import AlertRule
    >>> model = cv.create("robust-z").fit([1, 2, 3, 2, 1, 2, 3])
    >>> load = [40, 40, 2, 2, 2, 40, 40]
    >>> len(model.alerts(load)), len(model.alerts(load, rule=AlertRule(quiet_rows=2)))
    (1, 2)
    """

    min_rows: int = Field(default=2, ge=1)
    """An alert needs this many rows above the threshold."""
    quiet_rows: int = Field(default=12, ge=0, le=100_000)
    """Up to this many steps below the threshold do not end it."""
    false_alerts_per_day: float | None = Field(default=0.5, gt=0)
    """A VM with more marginal alerts than this needs higher scores for a while. None: no limit."""


@storable("alert-episodes")
@dataclass(frozen=True, eq=False)
class Episodes:
    """Stretches of abnormal rows. A single row is one too, so merging is all that happens."""

    vm: Ints
    start: Ints
    end: Ints
    rows: Ints
    blame: Floats
    """By metric, the sum over the rows of its share of the score."""
    observed: Floats
    expected: Floats
    """By metric, at the row where the two differ most."""
    peak: Floats
    """The highest score."""
    fault: Ints
    """The likeliest class of fault at that score; 0 if the model knows none."""

    @classmethod
    def none(cls, metrics: int) -> Self:
        """No episode yet."""
        ints, table = np.empty(0, np.int64), np.empty((0, metrics))
        return cls(ints, ints, ints, ints, table, table, table, np.empty(0), ints)

    @classmethod
    def flagged(cls, found: Assessment, slots: Ints) -> Self:
        """Each row above the threshold as an episode of its own. `slots` are those of its VMs."""
        rows = np.flatnonzero(found.score > found.threshold)
        ticks, observed = found.rows.ticks[rows], found.rows.values[rows]
        peak, unknown = found.score[rows].astype(float), np.full(observed.shape, np.nan)
        blame = unknown if found.blame is None else found.blame[rows]
        return cls(
            slots[found.rows.codes[rows]],
            ticks,
            ticks,
            np.ones(len(rows), np.int64),
            np.nan_to_num(blame * np.abs(peak[:, None])),
            observed,
            unknown if found.expected is None else found.expected[rows],
            peak,
            (np.zeros(len(rows)) if found.fault is None else found.fault[rows]).astype(np.int64),
        )

    def __getitem__(self, chosen: Bools | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def merged_with(self, later: Self, longest_pause: float) -> Self:
        """Both sets, with each VM's episodes joined where they are at most this far apart."""
        both = type(self)(
            *(np.concatenate([getattr(self, f.name), getattr(later, f.name)]) for f in fields(self))
        )
        if not len(both.vm):
            return both
        both = both[np.argsort(both.vm, kind="stable")]
        apart = (both.vm[1:] != both.vm[:-1]) | (both.start[1:] - both.end[:-1] > longest_pause)
        begins = np.append(True, apart)
        first, episode = np.flatnonzero(begins), np.cumsum(begins) - 1

        def where_highest(values: Floats) -> Ints:
            is_highest = values == np.maximum.reduceat(values, first)[episode]
            rows = np.where(is_highest.T, np.arange(len(values)), len(values)).T
            return np.minimum.reduceat(rows, first)

        worst = where_highest(both.peak)
        furthest = where_highest(np.nan_to_num(abs(both.observed - np.nan_to_num(both.expected))))
        return type(self)(
            both.vm[first],
            both.start[first],
            np.maximum.reduceat(both.end, first),
            np.add.reduceat(both.rows, first),
            np.add.reduceat(both.blame, first),
            np.take_along_axis(both.observed, furthest, axis=0),
            np.take_along_axis(both.expected, furthest, axis=0),
            both.peak[worst],
            both.fault[worst],
        )
