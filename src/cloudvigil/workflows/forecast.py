"""`forecast`: fit, backtest on the latest rows, forecast, and say which VMs may reach a limit."""

import math
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cloudvigil.baselines.naive import LastValue, SeasonalNaive
from cloudvigil.core.arrays import Bools
from cloudvigil.core.durations import seconds
from cloudvigil.core.errors import ConfigError, DataWarning, InputError, counted, listed, suggest
from cloudvigil.core.estimators.forecaster import Forecaster
from cloudvigil.core.estimators.forecasts import Forecast
from cloudvigil.core.tables.display import ResultTable
from cloudvigil.core.tables.steps import sampling_step
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.overview import period
from cloudvigil.metrics import series_scores
from cloudvigil.report import Report, outlook
from cloudvigil.workflows.findings import Findings, noting_warnings, what_was_read
from cloudvigil.workflows.models import ModelChoice, choose_model, name_of, own_copy
from cloudvigil.workflows.sources import DataSource, read_for

DEFAULT_MODEL = "fleet-forecaster"

_PERCENT_LIMIT = 90.0
_PERCENT_NAME = re.compile(r"%|percent|pct|util|^(cpu|mem|memory|ram)([ _.-]?usage)?$", re.I)
_BACKTEST_ORIGINS, _LEAST_BACKTEST_ROWS = 12, 288
_MOST_SHOWN = 12


class Capacity(ResultTable):
    """The VMs that may reach a limit, the likeliest and soonest first."""


@dataclass(frozen=True, eq=False, repr=False)
class LoadOutlook(Findings):
    """What `forecast` found. It prints as the command's summary, and `save` writes its files.

    Attributes
    ----------
    model : Forecaster
        The fitted model.
    forecast : Forecast
        Each VM's next steps, with their intervals.
    capacity : Capacity
        The VMs that may reach a limit.
    """

    TABLES: ClassVar = ("forecast", "capacity")

    model: Forecaster
    forecast: Forecast
    capacity: Capacity
    _shown: outlook.ForecastFacts

    @cached_property
    def report(self) -> Report:
        facts = [" ".join(what_was_read(self._reading)), *self._facts]
        return outlook.forecast_report(facts, self._reading.notes.warnings, self._shown)

    def _summary(self) -> Iterator[str | pd.DataFrame]:
        yield outlook.backtest_summary(self._shown)
        yield outlook.limits_checked(self._shown.limits)
        yield f"\n{outlook.headline(self._shown)}."
        if len(self.capacity):
            yield outlook.crossing_cells(self.capacity[:_MOST_SHOWN].to_frame())
        if len(self.capacity) > _MOST_SHOWN:
            yield f"... and {len(self.capacity) - _MOST_SHOWN:,} more in capacity.csv"


def forecast(
    data: DataSource,
    horizon: int | str | timedelta | None = None,
    model: ModelChoice = None,
    limits: Mapping[str, float] | None = None,
    **options: Any,
) -> LoadOutlook:
    """Forecast each VM's load and say which may reach a limit, as `cloudvigil forecast` does.

    The model is fitted on all but the latest rows, and backtested on those beside two baselines.

    Parameters
    ----------
    data : path, list of paths, DataFrame, Telemetry or array
        Whatever the command reads, a Prometheus address included, or data already in memory.
    horizon : int, str or timedelta, optional
        A number of steps, or a duration such as "7d". The default is the model's own.
    model : Forecaster, str or path, optional
        A forecaster, its registered name, or the folder of a saved one. An unfitted model is
        cloned and fitted, and a fitted one is used as it is. The default is a `FleetForecaster`.
    limits : dict, optional
        Capacity limits by metric. Metrics that look like percentages have a limit of 90.
    **options
        The command's options for reading, such as `timezone="Europe/Berlin"` or `metrics=["cpu"]`.

    Returns
    -------
    LoadOutlook
        With `forecast`, `capacity`, `notes` and `save(folder)`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import cloudvigil as cv
    >>> time = pd.date_range("2025-01-06", periods=240, freq="h")
    >>> frame = pd.DataFrame({"time": time, "cpu": np.where(time.hour == 2, 99, 20)})
    >>> outlook = cv.forecast(frame, horizon="1d", model="seasonal-naive")
    >>> outlook.capacity[["time", "metric", "risk"]]
                           time metric    risk
    0 2025-01-16 02:00:00+00:00    cpu  likely
    """
    chosen = own_copy(choose_model(model, DEFAULT_MODEL), Forecaster, options.get("timezone"))
    reading = read_for(chosen, data, **options)
    rows = reading.data.select(metrics=chosen.inputs.metrics if chosen.fitted else None)
    steps = chosen.horizon if horizon is None else _steps(horizon, rows)
    forecaster = _with_horizon(chosen, steps)
    limits, held = _limits(limits or {}, rows), _held_back(rows, forecaster)
    past, latest = rows.take(~held), rows.take(held)

    with noting_warnings(reading):
        learnt = _learn(forecaster, past, latest)
        ahead = forecaster.forecast(rows).first(steps)
    if not len(ahead):
        raise InputError("; ".join(reading.notes.warnings))
    limits = {name: limit for name, limit in limits.items() if name in ahead.metrics}
    crossings = ahead.crossings(limits)
    shown = outlook.ForecastFacts(
        ahead, limits, crossings, *_backtest(forecaster, past, latest, steps)
    )
    return LoadOutlook(reading, [learnt], forecaster, ahead, Capacity(crossings), shown)


def _steps(horizon: int | str | timedelta, data: Telemetry) -> int:
    if str(horizon).isdigit():
        steps = int(str(horizon))
    elif step := data.dated and sampling_step(data):
        span = horizon.total_seconds() if isinstance(horizon, timedelta) else seconds(horizon)
        steps = math.ceil(span * 1e9 / step)
    else:
        raise ConfigError(f"without dated rows, the horizon is a number of steps, not {horizon!r}")
    if steps < 1:
        raise ConfigError(f"the horizon should be at least one step, not {horizon!r}")
    return steps


def _with_horizon(model: Forecaster, horizon: int) -> Forecaster:
    """A model that forecasts at least `horizon` steps."""
    if not model.fitted:
        return model.clone(horizon=horizon)
    if horizon > model.horizon:
        raise ConfigError(
            f"the saved model forecasts {model.horizon} steps, not {horizon}; "
            f"fit it again with --set horizon={horizon}"
        )
    return model


def _limits(asked: Mapping[str, float], data: Telemetry) -> dict[str, float]:
    for name in asked.keys() - set(data.metrics):
        raise ConfigError(f"--limit names no metric {name!r}; {suggest(name, data.metrics)}")
    # A share from 0 to 1, or a count of bytes, can have the same name as a percentage.
    return {
        name: _PERCENT_LIMIT
        for name in filter(_PERCENT_NAME.search, data.metrics)
        if 1 < pd.Series(data[name]).quantile(0.99) <= 150
    } | {name: float(limit) for name, limit in asked.items()}


def _held_back(data: Telemetry, model: Forecaster) -> Bools:
    """The rows to backtest on: up to a fifth of each VM's, if that holds a whole horizon."""
    wanted = max(_BACKTEST_ORIGINS * model.horizon, _LEAST_BACKTEST_ROWS)
    rows = np.minimum(data.lengths // 5, wanted)
    rows[(rows < model.horizon) | (data.lengths - rows < 2 * model.context)] = 0
    return np.asarray(data.positions >= (data.lengths - rows)[data.codes])


def _learn(model: Forecaster, past: Telemetry, latest: Telemetry) -> str:
    if model.fitted:
        return f"Used the saved {name_of(model)}."
    model.fit(past)
    rest = " but the backtest's; the forecast starts from those" if len(latest) else ""
    return f"Fitted {name_of(model)} on all rows{rest}."


def _backtest(
    model: Forecaster, past: Telemetry, latest: Telemetry, horizon: int
) -> tuple[dict[str, pd.DataFrame], str]:
    """Each series' scores for the model and the baselines, and a note on what was tested."""
    if not len(latest):
        return {}, f"No backtest: no VM has enough rows to spare {model.horizon} for one."
    shared = model.model_dump(include={"horizon", "coverage"})
    baselines = [LastValue(**shared)] + ([SeasonalNaive(**shared)] if past.dated else [])
    stride = max(model.horizon, int(latest.lengths.max()) // (2 * _BACKTEST_ORIGINS))
    try:
        # The forecast has already named the VMs that are too short.
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            models = [model, *(baseline.fit(past) for baseline in baselines)]
            tests = {name_of(m): m.backtest(latest, past, stride) for m in models}
    except InputError as error:
        return {}, f"No backtest: {error}."
    test = tests[name_of(model)]
    note = (
        f"{counted(len(test.mean), 'forecast')} of {counted(len(test.origins.entities), 'VM')}, "
        f"{period(latest)}, each made from earlier rows alone."
    )
    if seen := model.seen(latest):
        note += f" The model was trained on these rows of {listed(seen)}, which flatters it."
    return {name: series_scores(test.first(horizon)) for name, test in tests.items()}, note
