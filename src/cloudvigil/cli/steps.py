"""The steps that `fit`, `detect` and `forecast` share. Import it inside a command: it is heavy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import typer

from cloudvigil.cli.files import Files
from cloudvigil.cli.sources import read_source
from cloudvigil.core.errors import ConfigError, InputError, listed
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.estimators.inputs import Inputs
from cloudvigil.core.estimators.model import load
from cloudvigil.core.saving.devices import Device
from cloudvigil.core.saving.registry import model_class, model_names
from cloudvigil.core.tables.columns import DEFAULT_ENTITY
from cloudvigil.core.tables.steps import blank_rows, describe_step
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.yaml_file import read_yaml, with_overrides, within
from cloudvigil.data.overview import one_line
from cloudvigil.data.reading import Reading
from cloudvigil.data.reading.files import stem
from cloudvigil.data.reading.options import Notes
from cloudvigil.preprocessing import steps_by_vm, to_grid

RoleT = TypeVar("RoleT", bound=Estimator)


def claim_out(out: Path, names: Sequence[str], overwrite: bool) -> None:
    """Before any work, refuse an `--out` that already holds one of the files to be written."""
    if blocking := next((p for p in (out, *out.parents) if p.exists() and not p.is_dir()), None):
        raise InputError(f"{blocking} is a file; --out needs a folder")
    for name in () if overwrite else names:
        if (out / name).exists():
            raise InputError(f"{out / name} exists; choose another --out or pass --overwrite")


def choose_model(
    choice: str | None,
    config: Path | None,
    overrides: Sequence[str] | None,
    role: type[RoleT],
    default: str,
    device: Device | None,
) -> RoleT:
    """The saved model in the folder `choice`, or a new one of that name with these settings.

    Without `choice` the name is the config's `model`, or else `default`.
    """
    if choice and choice not in model_names() and (Path(choice).exists() or "/" in choice):
        if config or overrides:
            raise ConfigError(f"{choice} is already fitted, so --config and --set cannot change it")
        model = load(choice, device)
    else:
        settings = with_overrides(read_yaml(config) if config else {}, overrides or ())
        in_config = settings.pop("model", default)
        chosen = model_class(choice or str(in_config))
        with within(config or chosen.registered_as):
            model = chosen(**settings).clone_on(device)
    if not isinstance(model, role):
        raise ConfigError(f"{model.registered_as} is no {role.__name__.lower()}")
    return model


def read_for(model: Estimator, files: Files) -> Reading:
    """Read the files, bring their VMs to one sampling step, and say what was read.

    For a fitted model that is the model's step, and finer data are averaged to it.
    """
    inputs = model.inputs if model.fitted else None
    reading = read_source(files, inputs)
    data, notes = reading.data, reading.notes
    by_file = stem(Path(files.paths[0]))
    if inputs and data.entities == (DEFAULT_ENTITY,) and by_file in inputs.entities:
        data = replace(data, entities=(by_file,))
    if data.dated:
        data = _on_one_step(data, inputs, notes)
    typer.echo(f"Read {one_line(data)}.")
    for line in notes.lines():
        typer.echo(f"  {line}")
    for warning in notes.warnings:
        typer.echo(f"warning: {warning}", err=True)
    return Reading(data, notes)


def what_was_read(reading: Reading) -> str:
    """A report's first paragraph."""
    return f"Read {one_line(reading.data)}. " + "".join(f"{n}. " for n in reading.notes.lines())


def show(cells: pd.DataFrame) -> None:
    """Print a table of text, unless it is empty."""
    if not len(cells):
        return
    # A name must not be able to move the cursor.
    rows = [list(cells), *cells.replace(r"[\x00-\x1f\x7f]", "?", regex=True).to_numpy()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    typer.echo()
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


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
        notes.say(f"Readings were averaged to a step of {describe_step(step, True)}")
        data = to_grid(data, pd.Timedelta(step))
        data = data.take(~blank_rows(data.values))
    return data
