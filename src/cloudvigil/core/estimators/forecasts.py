"""What forecasters return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from cloudvigil.core import plots
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import InputError, counted, suggest
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.tables.display import Tabular
from cloudvigil.core.tables.telemetry import RowKeys

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATISTICS = ("mean", "median", "lower", "upper")
_MOST_COLUMNS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Outlook(Tabular):
    """Arrays of origins by steps by metrics, in the metrics' own units.

    A metric that had gone silent by an origin is NaN there, and has no rows in `to_frame`.
    """

    origins: RowKeys
    """The VM of each forecast, and the time of the last reading that it saw."""
    step: int
    metrics: tuple[str, ...]
    coverage: float
    """The share of readings expected from `lower` to `upper`."""
    mean: Floats
    median: Floats
    lower: Floats
    upper: Floats

    def __len__(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.mean)))

    def __getitem__(self, key: Any) -> Any:
        """Columns or rows of `to_frame`."""
        return self.to_frame()[key]

    def __eq__(self, other: object) -> bool:
        return self.equals(other)

    def _headline(self) -> str:
        return ", ".join(map(counted, self.mean.shape, ("origin", "step", "metric")))

    def to_frame(self) -> pd.DataFrame:
        """The columns `entity`, `time`, `metric`, `mean`, `median`, `lower` and `upper`."""
        origin, metric, step = np.nonzero(~np.isnan(self.mean).swapaxes(1, 2))
        columns = {name: array[origin, step, metric] for name, array in self._columns().items()}
        return self._keys(origin, step, metric).assign(**columns)

    def first(self, steps: int) -> Self:
        """The same forecasts, cut short."""
        cut: dict[str, Any] = {name: array[:, :steps] for name, array in self._columns().items()}
        return replace(self, **cut)

    def _columns(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in STATISTICS}

    def _keys(self, origin: Ints, step: Ints, metric: Ints) -> pd.DataFrame:
        keys = self.origins
        time = (keys.time.view(np.int64)[origin] + (step + 1) * self.step).view(keys.time.dtype)
        frame = RowKeys(keys.entities, keys.codes[origin], time).to_frame()
        return frame.assign(metric=pd.Index(self.metrics, dtype="str").take(metric))


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Outlook):
    """Forecasts from past origins, beside what was then read."""

    observed: Floats
    """NaN where there was no reading."""
    last: Floats
    """Origins by metrics: the latest reading, which is the forecast to beat."""

    def _columns(self) -> dict[str, Floats]:
        return super()._columns() | {"observed": self.observed}


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Outlook):
    """One forecast for each VM, from its last reading."""

    recent: dict[str, Series]
    """The readings that lead up to it, for plots."""

    def crossings(self, limits: Mapping[str, float]) -> pd.DataFrame:
        """The VMs that may reach a metric's limit, the likeliest and soonest first.

        `risk` is "likely" if the median reaches the limit and "possible" if only the interval
        does; `time` is when that first happens. `peak` and `peak_upper` are their highest values.
        """
        for name in limits.keys() - set(self.metrics):
            raise InputError(f"there is a limit for {name!r}; {suggest(name, self.metrics)}")
        limit = np.array([limits.get(name, np.inf) for name in self.metrics])
        origin, metric = np.nonzero((self.upper >= limit).any(axis=1))
        median, upper = self.median[origin, :, metric], self.upper[origin, :, metric]
        likely = median.max(axis=1) >= limit[metric]
        step = (np.where(likely[:, None], median, upper) >= limit[metric, None]).argmax(axis=1)
        found = self._keys(origin, step, metric).assign(
            risk=np.where(likely, "likely", "possible"),
            limit=limit[metric],
            peak=median.max(axis=1),
            peak_upper=upper.max(axis=1),
        )
        return found.sort_values(["risk", "time"], kind="stable", ignore_index=True)

    def plot(
        self,
        entities: Sequence[str] | None = None,
        metrics: Sequence[str] | None = None,
        limits: Mapping[str, float] | None = None,
    ) -> "Figure":
        """A row of panels for each of these VMs or the first few, with a column for each metric."""
        entities = entities or self.origins.entities[: plots.MOST_LINES]
        metrics = metrics or self.metrics[:_MOST_COLUMNS]
        for wanted, known in ((entities, self.recent), (metrics, self.metrics)):
            for name in set(wanted) - set(known):
                raise InputError(f"there is no forecast for {name!r}; {suggest(name, known)}")
        if not entities:
            raise InputError("no VM has a forecast to plot")
        size = (max(3.4 * len(metrics), 8), 0.7 + 1.7 * len(entities))
        figure, axes = plots.new_figure(len(entities), len(metrics), size=size)
        for entity, panels in zip(entities, axes, strict=True):
            for metric, panel in zip(metrics, panels, strict=True):
                self._draw(panel, entity, metric, (limits or {}).get(metric))
        shown = {
            name: line
            for panel in axes.flat
            for line, name in zip(*panel.get_legend_handles_labels(), strict=True)
        }
        figure.legend(shown.values(), shown, loc="outside upper center", ncols=5, frameon=False)
        return figure

    def _draw(self, panel: Any, entity: str, metric: str, limit: float | None) -> None:
        past, column = self.recent[entity], self.metrics.index(metric)
        cells = self.origins.entities.index(entity), slice(None), column
        time = past.ticks(np.arange(len(past) + self.mean.shape[1])).view(self.origins.time.dtype)
        before, ahead = np.split(time, [len(past)])
        band = f"{100 * self.coverage:g} % interval"
        panel.plot(before, past.readings[:, column], "0.25", linewidth=0.8, label="readings")
        panel.fill_between(ahead, self.lower[cells], self.upper[cells], color="#BBDDF0", label=band)
        panel.plot(ahead, self.mean[cells], color="#009E73", linewidth=0.8, label="mean")
        panel.plot(ahead, self.median[cells], color="#0072B2", linewidth=1.3, label="median")
        panel.set_title(plots.literal(f"{entity}: {metric}"), fontsize=9)
        panel.tick_params(labelsize=8)
        if time.dtype.kind == "M":
            plots.concise_dates(panel, most_ticks=6)
            panel.xaxis.get_offset_text().set_fontsize(7)
        # A far-off limit would flatten the plot.
        if limit is not None and limit <= 1.25 * panel.get_ylim()[1]:
            panel.axhline(limit, color="#D55E00", linestyle="--", linewidth=0.8, label="limit")
