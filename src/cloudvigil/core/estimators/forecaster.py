"""The forecaster role: each VM's next `horizon` steps, as a mean, a median and an interval."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.errors import DataWarning, InputError, listed
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.estimators.forecasts import STATISTICS, Backtest, Forecast
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.estimators.series import Series, series_of
from cloudvigil.core.estimators.stream import Stream
from cloudvigil.core.per_vm import per_group
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.meaning import Meaning, meanings_from
from cloudvigil.core.tables.telemetry import Data, RowKeys, Telemetry, concat

if TYPE_CHECKING:
    from cloudvigil.core.estimators.as_sklearn import SklearnForecaster

MOST_STEPS = 10_000
_LEAST_PLOTTED_ROWS = 72


class Forecaster(Estimator):
    """The base of every model that forecasts each VM's next steps, with an interval.

    A subclass implements `_learn` and `_forecast`, and says how far back it can `reach`.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> model = cv.create("last-value", horizon=2).fit(range(20))
    >>> isinstance(model, cv.Forecaster)
    True
    >>> model.forecast(range(20))[["time", "median", "upper"]]
       time  median  upper
    0    20    19.0   20.0
    1    21    19.0   21.0
    """

    horizon: int = Field(default=24, ge=1, le=MOST_STEPS)
    """The steps to forecast."""
    coverage: float = Field(default=0.9, ge=0.5, le=0.99)
    """The share of readings that should fall inside the interval."""

    _floor: Floats
    _trained_until: Ints

    @property
    def steps(self) -> Ints:
        """1 to `horizon`."""
        return np.arange(1, self.horizon + 1)

    @property
    def tails(self) -> tuple[float, float]:
        """The quantile levels of the interval's ends."""
        return (1 - self.coverage) / 2, (1 + self.coverage) / 2

    @property
    def meanings(self) -> dict[str, Meaning]:
        """Each metric's bounds and bad side, as its name and the training data suggest."""
        return meanings_from(self.inputs.metrics, self.inputs.usual_levels, {})

    def seen(self, data: Telemetry) -> list[str]:
        """The VMs whose rows in `data` start before their training rows end."""
        ends = dict(zip(self.inputs.entities, self._trained_until, strict=True))
        starts = zip(data.entities, data.ticks[data.offsets[:-1]], strict=True)
        return [name for name, start in starts if name in ends and start <= ends[name]]

    def stream(self) -> "ForecastStream":
        """A fresh state to feed rows to as they arrive."""
        return ForecastStream(self)

    def forecast(self, history: Data) -> Forecast:
        """Forecast the steps that follow each VM's last reading.

        Parameters
        ----------
        history : DataFrame, Telemetry or array
            Each VM's readings so far. The VMs need not be those of the training data.

        Returns
        -------
        Forecast
        """
        return self.stream().update(history)

    def backtest(
        self, data: Data, past: Data, stride: int | None = None, steps: int | None = None
    ) -> Backtest:
        """Forecast `data` from the end of `past`, and then again and again further on.

        The model stays as it is, and each forecast sees only what precedes it.

        Parameters
        ----------
        data : DataFrame, Telemetry or array
            The rows to forecast.
        past : DataFrame, Telemetry or array
            The rows before them.
        stride : int, optional
            The rows from one forecast to the next. The default is `steps`.
        steps : int, optional
            How much of the horizon to test. The default is all of it.

        Returns
        -------
        Backtest
        """
        if steps is None:
            steps = self.horizon
        if not 1 <= steps <= self.horizon:
            raise InputError(f"steps should be from 1 to the horizon, {self.horizon}, not {steps}")
        if stride is not None and stride < 1:
            raise InputError(f"stride should be at least 1, not {stride}")
        before, after = self.inputs.conform(past)[0], self.inputs.conform(data)[0]
        ends = dict(zip(before.entities, before.ticks[before.offsets[1:] - 1], strict=True))
        for name, first in zip(after.entities, after.ticks[after.offsets[:-1]], strict=True):
            if name in ends and first <= ends[name]:
                raise InputError(f"VM {name!r}: the rows of `data` must follow those of `past`")

        fleet, origins = [], []
        for series in series_of(self.stream().read(concat([before, after])), self.inputs.step):
            start = round((ends.get(series.entity, series.start) - series.start) / series.step)
            rows = np.arange(start, len(series) - steps, stride or steps)
            rows = rows[rows >= 0]
            rows = rows[series.present[rows] & (np.cumsum(series.present)[rows] >= self.context)]
            if len(rows):
                fleet.append(series)
                origins.append(rows)
        if not fleet:
            raise InputError(
                f"nothing to backtest: a VM needs {self.context} rows and then {steps} more"
            )
        pairs = list(zip(fleet, origins, strict=True))
        return Backtest(
            **self._outlook(fleet, origins, steps),
            observed=np.concatenate(
                [series.ahead(rows, self.steps[:steps]) for series, rows in pairs]
            ),
            last=np.concatenate([series.values[rows] for series, rows in pairs]),
        )

    def as_sklearn(self) -> "SklearnForecaster":
        """Wrap this model for `GridSearchCV` with a `TimeSeriesSplit`, which backtests it."""
        from cloudvigil.core.estimators.as_sklearn import SklearnForecaster

        return SklearnForecaster(self)

    @abstractmethod
    def _learn(self, fleet: list[Series]) -> None:
        """Set the fitted state. Each series has at least `context` rows with readings."""

    @abstractmethod
    def _forecast(self, series: Series, origins: Ints) -> Floats:
        """`STATISTICS` by origins (ascending) by steps by metrics, each from rows up to its own."""

    def _forecast_fleet(self, fleet: Sequence[Series], origins: Sequence[Ints]) -> list[Floats]:
        """`_forecast` of each VM, for a model that is quicker with many at once."""
        return list(map(self._forecast, fleet, origins))

    def _fit(self, batch: Batch, labels: Labels) -> None:
        self._floor = np.where((batch.raw < 0).any(axis=0), -np.inf, 0.0)
        self._trained_until = batch.data.ticks[batch.data.offsets[1:] - 1]
        fleet = series_of(batch, self.inputs.step)
        usable = [series for series in fleet if series.present.sum() >= self.context]
        if not usable:
            raise InputError(self._too_short(fleet) + "; look for a stray time")
        self._learn(usable)

    def _outlook(
        self, fleet: Sequence[Series], origins: Sequence[Ints], steps: int
    ) -> dict[str, Any]:
        """The fields of an `Outlook`."""
        inputs, pairs = self.inputs, list(zip(fleet, origins, strict=True))
        nothing = np.empty((len(STATISTICS), 0, steps, len(inputs.metrics)))
        groups = per_group(
            lambda vms: partial(self._forecast_fleet, fleet[vms], origins[vms]), len(fleet)
        )
        by_vm = map(self._sound, fleet, origins, chain.from_iterable(groups))
        found = np.concatenate([nothing, *(part[:, :, :steps] for part in by_vm)], axis=1)
        ticks = np.array([tick for series, rows in pairs for tick in series.ticks(rows)], np.int64)
        keys = RowKeys(
            tuple(series.entity for series in fleet),
            np.repeat(np.arange(len(fleet)), [len(rows) for rows in origins]),
            ticks.view("datetime64[ns]") if inputs.dated else ticks,
        )
        step = fleet[0].step if fleet else inputs.step
        fields = {"origins": keys, "step": step, "metrics": inputs.metrics}
        return fields | {"coverage": self.coverage} | dict(zip(STATISTICS, found, strict=True))

    def _sound(self, series: Series, origins: Ints, found: Floats) -> Floats:
        """Forecasts with their bounds in order, above the floor, and not for silent metrics."""
        mean, median, lower, upper = found
        found = np.stack([mean, median, np.minimum(lower, median), np.maximum(upper, median)])
        negative = series.values < 0
        went_negative = negative.any(axis=0) & (negative.argmax(axis=0) <= origins[:, None])
        found = np.maximum(found, np.where(went_negative, -np.inf, self._floor)[:, None])
        latest = series.latest[origins]
        silent = (latest < 0) | (
            origins[:, None] - latest > max(self.horizon, self.inputs.longest_carry)
        )
        return np.where(silent[:, None], np.nan, found)

    def _too_short(self, fleet: Sequence[Series]) -> str:
        names = [f"{series.entity!r} has {series.present.sum()}" for series in fleet]
        return f"{type(self).__name__} needs {self.context} recent rows, but {listed(names)}"


class ForecastStream(Stream[Forecaster]):
    """Keeps each VM's latest rows, and forecasts as from its whole history."""

    def update(self, rows: Data) -> Forecast:
        """Advance by `rows`, of any VMs, and forecast those VMs."""
        model = self.model
        fleet = series_of(self.read(rows), model.inputs.step, model.reach)
        short = [series for series in fleet if series.present.sum() < model.context]
        if short:
            warnings.warn(f"no forecast: {model._too_short(short)}", DataWarning, stacklevel=3)
        fleet = [series for series in fleet if series not in short]
        outlook = model._outlook(
            fleet, [np.array([len(series) - 1]) for series in fleet], model.horizon
        )
        if silent := [
            f"{outlook['metrics'][metric]} of {fleet[vm].entity!r}"
            for vm, metric in np.argwhere(np.isnan(outlook["mean"][:, 0]))
        ]:
            message = f"no forecast for {listed(silent)}: no recent reading"
            warnings.warn(message, DataWarning, stacklevel=3)
        shown = max(3 * model.horizon, _LEAST_PLOTTED_ROWS)
        recent = {series.entity: series.last(shown) for series in fleet}
        return Forecast(**outlook, recent=recent, meanings=model.meanings)

    def read(self, rows: Data) -> Batch:
        """Advance by `rows` without forecasting; the batch has them behind the remembered ones."""
        batches = []

        def keep(batch: Batch) -> list[Array]:
            batches.append(batch)
            return []

        answers = self.advance(rows, keep)
        if blank := sorted(set(answers.keys.entities) - set(batches[0].data.entities)):
            message = f"no forecast for {listed(map(repr, blank))}: the rows have no readings"
            warnings.warn(message, DataWarning, stacklevel=4)
        return batches[0]
