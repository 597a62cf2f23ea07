"""The work behind `forecast`. Import it inside the command: it is heavy."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from cloudvigil.baselines.naive import LastValue, SeasonalNaive
from cloudvigil.cli import steps
from cloudvigil.core.arrays import Bools
from cloudvigil.core.errors import ConfigError, DataWarning, InputError, counted, listed, suggest
from cloudvigil.core.estimators.forecaster import Forecaster
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.csv_files import write_csv
from cloudvigil.data.overview import period
from cloudvigil.data.reading import Reading
from cloudvigil.metrics import series_scores
from cloudvigil.report import Report, outlook, write_report

OUTPUTS = ("forecast.csv", "capacity.csv", "report.html")

_PERCENT_LIMIT = 90.0
_PERCENT_NAME = re.compile(r"%|percent|pct|util|^(cpu|mem|memory|ram)([ _.-]?usage)?$", re.I)
_BACKTEST_ORIGINS, _LEAST_BACKTEST_ROWS = 12, 288
_MOST_SHOWN = 12


def with_horizon(model: Forecaster, horizon: int) -> Forecaster:
    """A model that forecasts at least `horizon` steps."""
    if not model.fitted:
        return model.clone(horizon=horizon)
    if horizon > model.horizon:
        raise ConfigError(
            f"the saved model forecasts {model.horizon} steps, not {horizon}; "
            f"fit it again with --set horizon={horizon}"
        )
    return model


def run(
    model: Forecaster, reading: Reading, horizon: int, asked: Sequence[str], out: Path
) -> Report:
    """Fit on all but the latest rows unless the model is fitted; backtest on those; forecast."""
    data = reading.data.select(metrics=model.inputs.metrics if model.fitted else None)
    limits, held = _limits(asked, data), _held_back(data, model)
    past, latest = data.take(~held), data.take(held)
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        facts = [_learn(model, past, latest)]
        forecast = model.forecast(data).first(horizon)
    notices = list(dict.fromkeys(str(warning.message) for warning in caught))
    table = forecast.to_frame()
    if table.empty:
        raise InputError("; ".join(notices))
    scores, note = _backtest(model, past, latest, horizon)
    crossings = forecast.crossings(limits)

    introduction = [steps.what_was_read(reading)]
    found = outlook.Findings(forecast, limits, crossings, scores, note)
    report = outlook.forecast_report(introduction + facts, reading.notes.warnings + notices, found)
    write_report(report, out / "report.html")
    write_csv(table, out / "forecast.csv")
    write_csv(crossings, out / "capacity.csv")

    for notice in notices:
        typer.echo(f"warning: {notice}", err=True)
    summary = [outlook.backtest_summary(found), outlook.limits_checked(limits)]
    typer.echo("\n".join([*facts, *summary, "", f"{report.title}."]))
    steps.show(outlook.crossing_cells(crossings[:_MOST_SHOWN]))
    if len(crossings) > _MOST_SHOWN:
        typer.echo(f"... and {len(crossings) - _MOST_SHOWN:,} more in capacity.csv")
    typer.echo(f"\nReport: {out / 'report.html'}")
    return report


def _limits(asked: Sequence[str], data: Telemetry) -> dict[str, float]:
    # A share from 0 to 1, or a count of bytes, can have the same name as a percentage.
    limits = {
        name: _PERCENT_LIMIT
        for name in filter(_PERCENT_NAME.search, data.metrics)
        if 1 < pd.Series(data[name]).quantile(0.99) <= 150
    }
    for text in asked:
        name, _, value = text.rpartition("=")
        limits[name] = pd.to_numeric(value.removesuffix("%"), errors="coerce")
        if not (name and np.isfinite(limits[name])):
            raise ConfigError(f"--limit takes METRIC=NUMBER, such as cpu=90, not {text!r}")
        if name not in data.metrics:
            raise ConfigError(f"--limit names no metric {name!r}; {suggest(name, data.metrics)}")
    return limits


def _held_back(data: Telemetry, model: Forecaster) -> Bools:
    """The rows to backtest on: up to a fifth of each VM's, if that holds a whole horizon."""
    wanted = max(_BACKTEST_ORIGINS * model.horizon, _LEAST_BACKTEST_ROWS)
    rows = np.minimum(data.lengths // 5, wanted)
    rows[(rows < model.horizon) | (data.lengths - rows < 2 * model.context)] = 0
    return np.asarray(data.positions >= (data.lengths - rows)[data.codes])


def _learn(model: Forecaster, past: Telemetry, latest: Telemetry) -> str:
    if model.fitted:
        return f"Used the saved {model.registered_as}."
    model.fit(past)
    rest = " but the backtest's; the forecast starts from those" if len(latest) else ""
    return f"Fitted {model.registered_as} on all rows{rest}."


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
            tests = {m.registered_as: m.backtest(latest, past, stride) for m in models}
    except InputError as error:
        return {}, f"No backtest: {error}."
    test = tests[model.registered_as]
    note = (
        f"{counted(len(test.mean), 'forecast')} of {counted(len(test.origins.entities), 'VM')}, "
        f"{period(latest)}, each made from earlier rows alone."
    )
    if seen := model.seen(latest):
        note += f" The model was trained on these rows of {listed(seen)}, which flatters it."
    return {name: series_scores(test.first(horizon)) for name, test in tests.items()}, note
