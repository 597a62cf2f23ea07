"""`forecast`: fit, backtest on the latest rows, forecast, and say which VMs may reach a limit."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cloudvigil.baselines.naive import LastValue, SeasonalNaive
from cloudvigil.core.arrays import Bools, offsets_of
from cloudvigil.core.durations import seconds
from cloudvigil.core.errors import ConfigError, DataWarning, InputError, counted, listed
from cloudvigil.core.estimators.forecaster import MOST_STEPS, Forecaster
from cloudvigil.core.estimators.forecasts import Forecast, GivenLimit, Limit
from cloudvigil.core.tables.display import ResultTable
from cloudvigil.core.tables.meaning import Meaning, meanings_of
from cloudvigil.core.tables.steps import describe_step, round_multiples, sampling_step
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.overview import period
from cloudvigil.metrics import series_scores
from cloudvigil.preprocessing import find_gaps
from cloudvigil.report import Report, outlook
from cloudvigil.report.tables import moment
from cloudvigil.workflows import planning
from cloudvigil.workflows.findings import CommandResult, noting_warnings, what_was_read
from cloudvigil.workflows.models import ModelChoice, choose_model, name_of, own_copy
from cloudvigil.workflows.sources import DataSource, read_for

DEFAULT_MODEL = "fleet-forecaster"

_BACKTEST_ORIGINS, _LEAST_BACKTEST_ROWS = 12, 288
_MOST_SHOWN = 12


class Capacity(ResultTable):
    """The VMs that may reach a limit, the likeliest and soonest first."""


@dataclass(frozen=True, eq=False, repr=False)
class LoadOutlook(CommandResult):
    """What `forecast` found. It prints as the command's summary, and `save` writes its files.

    Attributes
    ----------
    model : Forecaster
        The fitted model.
    forecast : Forecast
        Each VM's next steps, with their intervals.
    capacity : Capacity
        The VMs that may reach a limit.
    totals : ResultTable
        The forecast of each metric's sum over the fleet, and over each group.
    unused : ResultTable
        The VMs whose peak leaves most of their capacity unused.
    """

    TABLES: ClassVar = ("forecast", "capacity", "totals", "unused")

    model: Forecaster
    forecast: Forecast
    capacity: Capacity
    totals: ResultTable
    unused: ResultTable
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
            yield outlook.crossing_cells(self._shown, _MOST_SHOWN)
        if len(self.capacity) > _MOST_SHOWN:
            yield f"... and {len(self.capacity) - _MOST_SHOWN:,} more in capacity.csv"
        if len(self.unused):
            yield f"\n{outlook.unused_summary(self._shown)}"


def forecast(
    data: DataSource,
    horizon: int | str | timedelta | None = None,
    model: ModelChoice = None,
    limits: Mapping[str, GivenLimit] | None = None,
    groups: Mapping[str, str | Sequence[str]] | None = None,
    meanings: Mapping[str, Meaning] | None = None,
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
        Capacity limits by metric. Percentages have a limit of 90, or of 10 if they measure what is
        free or idle. Text such as "<5" or ">90" says which side of a limit is bad.
    groups : dict, optional
        Groups of VMs to total, each by its VMs' names or by patterns such as "web-*".
    meanings : dict of Meaning, optional
        By metric, the bounds and the bad side, where its name does not tell them.
    **options : optional
        The command's options for reading, such as `timezone="Europe/Berlin"` or `metrics=["cpu"]`.

    Returns
    -------
    LoadOutlook
        With `forecast`, `capacity`, `totals`, `unused`, `notes` and `save(folder)`.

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
    meant = meanings_of(rows, meanings)
    known, facts = planning.limits_for(meant, limits or {}), []
    members = planning.members_of(groups or {}, rows.entities)
    if steps > MOST_STEPS and not chosen.fitted and not str(horizon).isdigit():
        step = sampling_step(rows)
        size = round_multiples(step, math.ceil(steps / MOST_STEPS))[-1]
        rows, steps = _coarser(rows, size * step, known), math.ceil(steps / size)
        facts.append(
            f"For so long a horizon, a row stands for {describe_step(size * step, True)}: the "
            "worst reading in that time for a metric with a limit, and the mean for any other."
        )
    forecaster = _with_horizon(chosen, steps)
    held = _held_back(rows, forecaster, steps)
    past, latest = rows.take(~held), rows.take(held)

    with noting_warnings(reading):
        facts += [_learn(forecaster, past, latest), *_gaps(rows)]
        ahead = forecaster.forecast(rows).first(steps)
    if not len(ahead):
        raise InputError("; ".join(reading.notes.warnings))
    known = {name: limit for name, limit in known.items() if name in ahead.metrics}
    # The forecast has already named the VMs that are too short.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        fleet = planning.histories(forecaster, rows, ahead)
        totals, counts = planning.totals(forecaster, fleet, ahead, members)
        backtest = _backtest(forecaster, past, latest, steps)
    crossings, unused = ahead.crossings(known), planning.unused(fleet, ahead, known, meant)
    shown = outlook.ForecastFacts(ahead, known, crossings, totals, unused, *backtest)
    summed = (
        totals.to_frame().rename(columns={"entity": "group"}).join(counts, on=["group", "metric"])
    )
    tables = Capacity(crossings), ResultTable(summed), ResultTable(unused)
    return LoadOutlook(reading, facts, forecaster, ahead, *tables, shown)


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


def _coarser(data: Telemetry, step: int, limits: Mapping[str, Limit]) -> Telemetry:
    """A row for each `step`, up to each VM's last reading, that keeps the peaks that matter."""
    last = data.ticks[data.offsets[1:] - 1]
    # The margin keeps a reading that is a little early in its own block.
    blocks = (last[data.codes] - data.ticks + sampling_step(data) // 2) // step
    sides = {name: "max" if limit.side > 0 else "min" for name, limit in limits.items()}
    grouped = pd.DataFrame(data.values, columns=data.metrics).groupby([data.codes, -blocks])
    table = grouped.agg({name: sides.get(name, "mean") for name in data.metrics})
    codes, back = (table.index.get_level_values(level).to_numpy() for level in (0, 1))
    time = (last[codes] + back * step).view(data.time.dtype)
    offsets = offsets_of(np.bincount(codes, minlength=len(last)))
    return Telemetry(data.entities, offsets, time, data.metrics, table.to_numpy(float).copy("C"))


def _held_back(data: Telemetry, model: Forecaster, horizon: int) -> Bools:
    """The rows to backtest on: up to a fifth of each VM's, if that leaves the model enough."""
    wanted = max(_BACKTEST_ORIGINS * horizon, _LEAST_BACKTEST_ROWS)
    rows = np.minimum(data.lengths // 5, data.lengths - model.context).clip(0, wanted)
    return np.asarray(data.positions >= (data.lengths - rows)[data.codes])


def _gaps(data: Telemetry) -> Iterator[str]:
    if len(gaps := find_gaps(data)):
        longest = gaps.loc[(gaps["end"] - gaps["start"]).idxmax()]
        yield (
            f"The history has {counted(len(gaps), 'gap')}, in {listed(gaps['entity'].unique())}, "
            f"filled with the reading before. The longest is that of {longest['entity']}, from "
            f"{moment(longest['start'])} to {moment(longest['end'])}."
        )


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
        return (
            {},
            f"No backtest: no VM has more than the {model.context} rows that the model needs.",
        )
    rows = int(np.median(latest.lengths))
    steps = horizon if horizon <= rows else max(1, rows // 2)
    stride = max(steps, int(latest.lengths.max()) // (2 * _BACKTEST_ORIGINS))
    try:
        tests = {name_of(model): model.backtest(latest, past, stride, steps)}
    except InputError as error:
        return {}, f"No backtest: {error}."
    for kind in (LastValue, SeasonalNaive):
        # Undated or very few rows do not suit every baseline.
        with suppress(InputError):
            baseline = kind(horizon=steps, coverage=model.coverage).fit(past)
            tests.setdefault(name_of(baseline), baseline.backtest(latest, past, stride))
    test = tests[name_of(model)]
    note = (
        f"{counted(len(test.mean), 'forecast')} of {counted(len(test.origins.entities), 'VM')}, "
        f"{period(latest)}, each made from earlier rows alone."
    )
    if steps < horizon:
        note += (
            f" The history allows a test of only {outlook.distance(test)}, not the whole horizon."
        )
    if seen := model.seen(latest):
        note += f" The model was trained on these rows of {listed(seen)}, which flatters it."
    return {name: series_scores(test) for name, test in tests.items()}, note
