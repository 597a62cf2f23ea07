"""What forecasters return."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from cloudvigil.core import plots
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import ConfigError, InputError, counted, suggest
from cloudvigil.core.estimators.series import Series, stepped
from cloudvigil.core.tables.display import Tabular
from cloudvigil.core.tables.meaning import Meaning
from cloudvigil.core.tables.telemetry import RowKeys
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATISTICS = ("mean", "median", "lower", "upper")
COLOURS = {
    "readings": "#404040",
    "median": "#0072B2",
    "mean": "#009E73",
    "interval": "#BBDDF0",
    "limit": "#D55E00",
}
_MOST_COLUMNS = 4


class Limit(NamedTuple):
    """A value that a metric should stay under or, where `side` is -1, over."""

    value: float
    side: int

    @classmethod
    def of(cls, metric: str, given: "GivenLimit", meaning: Meaning) -> "Limit":
        """A number is on the metric's bad side; "<5" and ">5" say which."""
        if isinstance(given, Limit):
            return given
        text = str(given).strip()
        side = {"<": -1, ">": 1}.get(text[:1], -1 if meaning.worse == "low" else 1)
        with suppress(ValueError):
            if math.isfinite(value := float(text.lstrip("<>=").removesuffix("%"))):
                return cls(value, side)
        raise ConfigError(f"the limit of {metric!r} should be a number, not {given!r}")

    def is_near(self, low: float, high: float) -> bool:
        """Whether a plot from `low` to `high` can show it without being flattened."""
        return bool(low - abs(high) / 4 <= self.value <= high + abs(high) / 4)


GivenLimit = float | str | Limit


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

    @property
    def dated(self) -> bool:
        """Whether the times are dates, and not row numbers."""
        return bool(self.origins.time.dtype.kind == "M")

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

    def _ticks(self, origin: Ints, steps: Ints) -> Ints:
        return stepped(self.origins.time.view(np.int64)[origin], steps, self.step)

    def _keys(self, origin: Ints, step: Ints, metric: Ints) -> pd.DataFrame:
        keys = self.origins
        time = self._ticks(origin, step + 1).view(keys.time.dtype)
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
    meanings: dict[str, Meaning]

    def crossings(self, limits: Mapping[str, GivenLimit]) -> pd.DataFrame:
        """List the VMs that may reach a metric's limit, the likeliest and soonest first.

        Parameters
        ----------
        limits : dict
            A limit for each metric to check. It is a lower one for a metric whose name says that
            low is bad, such as free space. Text such as "<5" or ">90" settles the side.

        Returns
        -------
        pandas.DataFrame
            `risk` is "likely" if the median reaches the limit, and "possible" if only the
            interval does. `time` is when that first happens, `days_left` how long until then,
            and `days_left_low` and `days_left_high` the same for the interval's two ends.
            `peak` and `peak_upper` are the worst values of the median and of the interval.
        """
        known = self._limits(limits)
        limit, side = np.array([known.get(name, (np.inf, 1)) for name in self.metrics]).T
        reached = np.where(side > 0, self.upper >= limit, self.lower <= limit)
        origin, metric = np.nonzero(reached.any(axis=1))
        limit, side = limit[metric], side[metric]
        # With lower limits mirrored, the three paths run from the worst to the best.
        paths = [
            side[:, None] * a[origin, :, metric] for a in (self.upper, self.median, self.lower)
        ]
        ranked = np.sort(paths, axis=0)[::-1]
        beyond = ranked >= (side * limit)[:, None]
        steps, crosses = beyond.argmax(axis=2), beyond.any(axis=2)
        steps[1] = np.where(crosses[1], steps[1], steps[0])

        days = (
            self._ticks(origin, steps + 1) - self._ticks(origin, 0 * origin)
        ) / NANOSECONDS_PER_DAY
        days = days.round(4) if self.dated else days * np.nan
        found = self._keys(origin, steps[1], metric).assign(
            risk=np.where(crosses[1], "likely", "possible"),
            limit=limit,
            peak=side * ranked[1].max(axis=1),
            peak_upper=side * ranked[0].max(axis=1),
            days_left=days[1],
            days_left_low=days[0],
            days_left_high=np.where(crosses[2], days[2], np.nan),
        )
        return found.sort_values(["risk", "time"], kind="stable", ignore_index=True)

    def plot(
        self,
        entities: Sequence[str] | None = None,
        metrics: Sequence[str] | None = None,
        limits: Mapping[str, GivenLimit] | None = None,
    ) -> "Figure":
        """Draw the recent readings and the forecast, with a row of panels for each VM.

        Parameters
        ----------
        entities : list of str, optional
            The VMs. The default is the first five.
        metrics : list of str, optional
            One for each column of panels. The default is the first four.
        limits : dict, optional
            Limits to mark, as for `crossings`.
        """
        entities = entities or self.origins.entities[: plots.MOST_LINES]
        metrics = metrics or self.metrics[:_MOST_COLUMNS]
        for wanted, known in ((entities, self.recent), (metrics, self.metrics)):
            for name in set(wanted) - set(known):
                raise InputError(f"there is no forecast for {name!r}; {suggest(name, known)}")
        if not entities:
            raise InputError("no VM has a forecast to plot")
        size = (max(3.4 * len(metrics), 8), 0.7 + 1.7 * len(entities))
        figure, axes = plots.new_figure(len(entities), len(metrics), size=size)
        marked = self._limits(limits or {})
        for entity, panels in zip(entities, axes, strict=True):
            for metric, panel in zip(metrics, panels, strict=True):
                self._draw(panel, entity, metric, marked.get(metric))
        shown = {
            name: line
            for panel in axes.flat
            for line, name in zip(*panel.get_legend_handles_labels(), strict=True)
        }
        figure.legend(shown.values(), shown, loc="outside upper center", ncols=5, frameon=False)
        return figure

    def _limits(self, limits: Mapping[str, GivenLimit]) -> dict[str, Limit]:
        for name in limits.keys() - set(self.metrics):
            raise InputError(f"there is a limit for {name!r}; {suggest(name, self.metrics)}")
        return {name: Limit.of(name, given, self.meanings[name]) for name, given in limits.items()}

    def _draw(self, panel: Any, entity: str, metric: str, limit: Limit | None) -> None:
        past, column = self.recent[entity], self.metrics.index(metric)
        cells = self.origins.entities.index(entity), slice(None), column
        time = past.ticks(np.arange(len(past) + self.mean.shape[1])).view(self.origins.time.dtype)
        before, ahead = np.split(time, [len(past)])

        def style(name: str, width: float = 0.8) -> dict[str, Any]:
            return {"color": COLOURS[name], "linewidth": width, "label": name}

        band = style("interval") | {"label": f"{100 * self.coverage:g} % interval"}
        panel.plot(before, past.readings[:, column], **style("readings"))
        panel.fill_between(ahead, self.lower[cells], self.upper[cells], **band)
        panel.plot(ahead, self.mean[cells], **style("mean"))
        panel.plot(ahead, self.median[cells], **style("median", 1.3))
        panel.set_title(plots.literal(f"{entity}: {metric}"), fontsize=9)
        panel.tick_params(labelsize=8)
        if self.dated:
            plots.concise_dates(panel, most_ticks=6)
            panel.xaxis.get_offset_text().set_fontsize(7)
        if limit and limit.is_near(*panel.get_ylim()):
            panel.axhline(limit.value, linestyle="--", **style("limit"))
