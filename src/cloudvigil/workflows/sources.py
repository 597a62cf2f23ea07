"""From whatever the user names as data to telemetry on one sampling step."""

import logging
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cloudvigil.core.durations import seconds, ticks
from cloudvigil.core.errors import ConfigError, DataWarning, InputError, listed
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.estimators.inputs import Inputs
from cloudvigil.core.tables.columns import DEFAULT_ENTITY, Columns
from cloudvigil.core.tables.meaning import meanings_of
from cloudvigil.core.tables.steps import blank_rows, describe_step, sampling_step
from cloudvigil.core.tables.telemetry import Data, Telemetry, pack
from cloudvigil.data.overview import overview
from cloudvigil.data.reading import Reading, ReadOptions, read_files
from cloudvigil.data.reading.files import stem
from cloudvigil.data.reading.options import Notes
from cloudvigil.preprocessing import steps_by_vm, to_grid
from cloudvigil.report import Report
from cloudvigil.workflows.findings import what_was_read

DataSource: TypeAlias = Data | str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_FOR_ALL = {"metrics", "timezone"}
_FOR_PROMETHEUS = {
    *("start", "end", "step", "query", "selector", "scrape_interval"),
    *("token_file", "password_file", "header", "ca_file"),
}

log = logging.getLogger("cloudvigil.workflows")


def read_source(source: DataSource, inputs: Inputs | None = None, **options: Any) -> Reading:
    """Read files, a table, or a range of Prometheus. `inputs` are those of a fitted model."""
    given = source if isinstance(source, list | tuple) else [source]
    paths = [os.fspath(path) for path in given if isinstance(path, str | os.PathLike)]
    if any("://" in path or path.endswith((".yaml", ".yml")) for path in paths):
        from cloudvigil.workflows.prometheus import read_prometheus

        if len(paths) > 1:
            raise ConfigError("give one Prometheus address or watch config, and no file beside it")
        unused = options.keys() - _FOR_PROMETHEUS - _FOR_ALL - {"entity"}
        _refuse(unused, "is for files; Prometheus has only numeric series")
        return read_prometheus(paths[0], inputs, **options)

    _refuse(options.keys() & _FOR_PROMETHEUS - {"step"}, "needs a Prometheus address")
    if step := options.pop("step", None):
        return _averaged(read_source(source, inputs, **options), step)
    settings = ReadOptions(**options)
    if paths or isinstance(source, pd.DataFrame):
        return read_files(paths or source, settings)
    _refuse(options.keys() - _FOR_ALL, "is for files and DataFrames")
    data = pack(source, Columns())[0]
    if not len(data):
        raise InputError("the data have no rows")
    return Reading(data.select(metrics=settings.metrics), Notes())


def read_for(model: Estimator, source: DataSource, **options: Any) -> Reading:
    """Read `source`, bring its VMs to one sampling step, and log what was read.

    For a fitted model that is the model's step, and finer data are averaged to it.
    """
    inputs = model.inputs if model.fitted else None
    reading = read_source(source, inputs, **options)
    data, by_file = reading.data, tuple(map(stem, reading.files[:1]))
    if inputs and data.entities == (DEFAULT_ENTITY,) and {*by_file} & {*inputs.entities}:
        data = replace(data, entities=by_file)
    if data.dated:
        data = _on_one_step(data, inputs, reading.notes)
    reading = replace(reading, data=data)
    log.info("\n  ".join(what_was_read(reading)))
    for warning in reading.notes.warnings:
        warnings.warn(warning, DataWarning, stacklevel=3)
    return reading


def describe(reading: Reading) -> str:
    """What `data inspect` prints: what was read, and what each metric is taken to mean."""
    meanings = pd.DataFrame({name: dict(own) for name, own in meanings_of(reading.data).items()}).T
    cells = meanings.map(lambda cell: f"{cell:.4g}" if isinstance(cell, float) else cell).fillna("")
    heading = "What each metric is taken to mean; `rule.meanings` in a config changes it."
    return f"{overview(reading)}\n\n{heading}\n{cells.to_string()}"


def explore(reading: Reading, labels: str | None = None) -> Report:
    """The page of `data inspect --report`, whose classes are in the column `labels`."""
    from cloudvigil.data.overview import Survey
    from cloudvigil.report.exploration import exploration_report

    introduction = [" ".join(what_was_read(reading))]
    return exploration_report(Survey.of(reading.data, labels), introduction, reading.notes.warnings)


def _refuse(options: Iterable[str], reason: str) -> None:
    if flags := sorted(f"--{name.replace('_', '-')}" for name in options):
        raise ConfigError(f"{listed(flags)} {reason}")


def _averaged(reading: Reading, step: str) -> Reading:
    data, wanted = reading.data, ticks(seconds(step))
    if not data.dated:
        raise ConfigError("--step needs dated rows")
    if wanted < 0.8 * (own := sampling_step(data)):
        raise ConfigError(f"--step {step} is finer than the data's {describe_step(own, True)}")
    return replace(reading, data=_on_step(data, wanted, reading.notes))


def _on_step(data: Telemetry, step: int, notes: Notes) -> Telemetry:
    notes.say(f"Readings were averaged to a step of {describe_step(step, True)}")
    data = to_grid(data, pd.Timedelta(step))
    return data.take(~blank_rows(data.values))


def _on_one_step(data: Telemetry, inputs: Inputs | None, notes: Notes) -> Telemetry:
    steps = steps_by_vm(data)
    if not steps.any() or (inputs and not inputs.dated):
        return data
    # The coarsest step that is more than a stray VM's.
    step = inputs.step if inputs else int(np.quantile(steps[steps > 0], 0.8, method="higher"))
    coarser = steps > 1.25 * step
    if coarser.all():
        return data  # The model refuses them, by name.
    if coarser.any():
        names = np.array(data.entities)
        notes.warnings.append(
            f"left out {listed(names[coarser])}: sampled less often than every "
            f"{describe_step(step, True)}"
        )
        data = data.select(list(names[~coarser]))
    if ((steps > 0) & (steps < 0.8 * step)).any():
        return _on_step(data, step, notes)
    return data
