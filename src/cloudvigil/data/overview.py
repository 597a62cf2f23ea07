"""What some telemetry holds: in a line, in `data inspect`, and in that command's report."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Ints
from cloudvigil.core.errors import InputError, counted, listed
from cloudvigil.core.tables.columns import MOST_CLASSES, plain_name
from cloudvigil.core.tables.labels import NORMAL, UNLABELLED, Labels
from cloudvigil.core.tables.steps import describe_step
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading import Reading
from cloudvigil.preprocessing import find_gaps, sampling_step


def one_line(data: Telemetry) -> str:
    """How many VMs, metrics and rows, and over which period."""
    vms, metrics = counted(len(data.entities), "VM"), counted(len(data.metrics), "metric")
    step = f", every {describe_step(sampling_step(data), True)}" if data.dated else ""
    return f"{vms}, {metrics} and {counted(len(data), 'row')}: {period(data)}{step}"


def period(data: Telemetry) -> str:
    """From the first row to the last."""
    first, last = data.time.min(), data.time.max()
    if not data.dated:
        return f"undated rows {first:,} to {last:,}"
    return f"{pd.Timestamp(first):%Y-%m-%d %H:%M} to {pd.Timestamp(last):%Y-%m-%d %H:%M} UTC"


def overview(reading: Reading) -> str:
    """The VMs, the period, each column's role, each metric's range and what was repaired."""
    data, notes = reading.data, reading.notes
    table = pd.DataFrame(data.values, columns=list(data.metrics))
    ranges = table.agg(["min", "median", "max"]).T.assign(missing=table.isna().sum())
    facts = {
        "VMs": f"{len(data.entities)} ({listed(data.entities)})",
        "Rows": f"{len(data):,}",
        "Period": period(data),
        "Step": describe_step(sampling_step(data), data.dated),
        "Gaps": len(find_gaps(data)),
        "Text features": listed(data.categories),
        "Not features": listed(data.annotations),
    }
    lines = [f"{name + ':':15}{fact}" for name, fact in facts.items()]
    lines += [f"{'Note:':15}{line}" for line in notes.lines()]
    lines += [f"{'Warning:':15}{warning}" for warning in notes.warnings]
    return "\n".join([*lines, "", ranges.to_string(float_format="{:.6g}".format)])


_LABEL_NAME = re.compile("labels?|type|attack|class|target|fault|(is)?anomaly")
_SAMPLED_CELLS, _MOST_SAMPLED = 2_000_000, 200_000
_SAMPLED_OF_A_CLASS = 5000
_SLICES = 300


@dataclass(frozen=True, eq=False)
class Survey:
    """Counts and extremes are of all rows; quantiles and correlations are of a seeded sample."""

    data: Telemetry
    label_column: str | None
    labels: Labels

    @classmethod
    def of(cls, data: Telemetry, label_column: str | None = None) -> Self:
        """Without `label_column`, the most detailed column with a label's name is taken, if any."""
        if not data.metrics:
            raise InputError("the data have no numeric column to draw")
        usual = [name for name in data.annotations if _LABEL_NAME.fullmatch(plain_name(name))]
        names = [label_column] if label_column else usual
        parsed = {name: Labels.parse(data[name]) for name in names}
        usable = {n: one for n, one in parsed.items() if 1 < len(one.classes) <= MOST_CLASSES}
        if label_column and len(parsed[label_column].classes) > MOST_CLASSES:
            raise InputError(f"{label_column!r} has more than {MOST_CLASSES} values to draw")
        if not usable:
            return cls(data, None, Labels.unknown(len(data)))
        best = max(usable, key=lambda n: ((usable[n].codes == 0).any(), len(usable[n].classes)))
        return cls(data, best, usable[best])

    @property
    def has_faults(self) -> bool:
        """Whether the labels tell healthy rows from others, as opposed to only naming groups."""
        return NORMAL in self.class_counts

    @cached_property
    def class_counts(self) -> pd.Series:
        """The rows of each class that occurs."""
        classes = self.labels.classes
        counts = np.bincount(self.labels.codes - UNLABELLED, minlength=len(classes) + 1)[1:]
        return pd.Series(counts, classes)[counts > 0]

    @cached_property
    def sample(self) -> pd.DataFrame:
        """Readings, indexed by row."""
        most = min(_SAMPLED_CELLS // len(self.data.metrics), _MOST_SAMPLED)
        return self._sampled(np.arange(len(self.data)), max(most, 1000))

    @cached_property
    def by_class(self) -> dict[str, pd.DataFrame]:
        """A sample of each class, so that a rare one is drawn as well as a common one."""
        return {
            name: self._sampled(np.flatnonzero(self.labels.codes == code), _SAMPLED_OF_A_CLASS)
            for code, name in enumerate(self.labels.classes)
            if name in self.class_counts
        }

    @cached_property
    def ranked(self) -> list[str]:
        """The metrics that vary; with labels, those that best tell the classes apart come first."""
        values = self.data.values
        varying = self.sample.columns[np.fmax.reduce(values) > np.fmin.reduce(values)]
        if len(self.by_class) < 2:
            return list(varying)
        # The spread of the classes' mean ranks, as in the Kruskal-Wallis test.
        ranks = pd.concat(self.by_class)[varying].rank(pct=True)
        spread = ranks.groupby(level=0).mean().std()
        return list(spread.sort_values(ascending=False, kind="stable").index)

    def correlations(self, metrics: list[str]) -> pd.DataFrame:
        """Spearman's, which a heavy tail does not dominate."""
        return self.sample[metrics].rank().corr()

    def series(self, metric: str) -> pd.DataFrame:
        """By slice of time, over all VMs: `lowest`, `low` (5 %), `median`, `high` and `highest`."""
        slices, starts = self._slices
        by_slice = self.sample[metric].groupby(slices[self.sample.index])
        shares = {"low": 0.05, "median": 0.5, "high": 0.95}
        frame = pd.DataFrame({name: by_slice.quantile(share) for name, share in shares.items()})
        frame = frame.reindex(range(len(starts)))
        readings = self.data.values[:, self.data.metrics.index(metric)]
        extremes = pd.Series(readings).groupby(slices).agg(["min", "max"])
        return frame.assign(lowest=extremes["min"], highest=extremes["max"]).set_axis(starts)

    def counts(self) -> dict[str, pd.Series]:
        """Faulty rows, or without such labels all rows: by `day`, `hour` and `weekday`."""
        time = self.data.time[self.labels.faulty] if self.has_faults else self.data.time
        hours = time.astype("datetime64[h]").view(np.int64)
        first, last = (np.datetime64(t, "D") for t in (self.data.time.min(), self.data.time.max()))
        days = np.arange(first, last + 1)
        by_day = np.bincount(hours // 24 - first.astype(int), minlength=len(days))
        return {
            "day": pd.Series(by_day, days),
            "hour": pd.Series(np.bincount(hours % 24, minlength=24)),
            # 1970 began on a Thursday.
            "weekday": pd.Series(np.bincount((hours // 24 + 3) % 7, minlength=7)),
        }

    def daily_cycle(self, metric: str) -> pd.DataFrame:
        """The quartiles by hour of the day."""
        hours = pd.DatetimeIndex(self.data.time[self.sample.index]).hour
        return self.sample[metric].groupby(hours).quantile([0.25, 0.5, 0.75]).unstack()

    @cached_property
    def _slices(self) -> tuple[Ints, pd.Index]:
        """Each row's slice of time, and where the slices start."""
        ticks = self.data.ticks
        first, span = ticks.min(), np.ptp(ticks) + 1
        # No finer than half the rows, or jitter would leave some slices empty.
        count = int(np.clip(self.data.lengths.max() // 2, 1, _SLICES))
        width = -(-span // count)
        starts = (first + width * np.arange(count)).view(self.data.time.dtype)
        return (ticks - first) // width, pd.Index(starts)

    def _sampled(self, rows: Ints, most: int) -> pd.DataFrame:
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        return pd.DataFrame(self.data.values[rows], rows, list(self.data.metrics), dtype=float)
