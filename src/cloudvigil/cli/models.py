"""`detect`, `forecast`, `fit` and `export`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.cli.options import Files, ModelOptions, with_groups
from cloudvigil.core.errors import ConfigError
from cloudvigil.core.saving.files import claim

_UNTIL_HELP = "Learn from the rows before this time, and check the rest. Default: the early part."
_HORIZON_HELP = "Steps, or a duration such as 7d. Default: the model's, 24 steps for a new one."
_LIMIT_HELP = (
    "A capacity limit; repeatable. METRIC<X or METRIC>X says which side is bad. "
    "Default for percentages: 90, or 10 for those of what is free."
)
_GROUP_HELP = "Also total the VMs whose names match, such as web='web-*'; repeatable."


@with_groups
def detect(
    files: Files,
    chosen: ModelOptions,
    out: Annotated[
        Path, typer.Option(help="For groups.csv, alerts.csv, scores.csv and report.html.")
    ],
    train_until: Annotated[str | None, typer.Option(metavar="TIME", help=_UNTIL_HELP)] = None,
) -> None:
    """Find the incidents in telemetry, with no labels and no tuning."""
    from cloudvigil.workflows.detect import DEFAULT_MODEL, Incidents, detect

    with chosen.at_work(DEFAULT_MODEL, files, Incidents.files(out)) as (model, rule):
        found = detect(files.paths, train_until, model, rule, **files.options())
    typer.echo(f"{found}\n\nReport: {found.save(out, chosen.overwrite)}")


@with_groups
def forecast(
    files: Files,
    chosen: ModelOptions,
    out: Annotated[Path, typer.Option(help="For report.html and four CSV files.")],
    horizon: Annotated[str | None, typer.Option(metavar="N|DURATION", help=_HORIZON_HELP)] = None,
    limit: Annotated[list[str] | None, typer.Option(metavar="METRIC=X", help=_LIMIT_HELP)] = None,
    group: Annotated[list[str] | None, typer.Option(metavar="NAME=GLOB", help=_GROUP_HELP)] = None,
) -> None:
    """Forecast each VM's load, and say which VMs may reach a limit."""
    from cloudvigil.workflows.forecast import DEFAULT_MODEL, LoadOutlook, forecast

    limits = dict(map(_limit, limit or ()))
    groups: dict[str, list[str]] = {}
    for name, _, pattern in (text.partition("=") for text in group or ()):
        groups.setdefault(name, []).append(pattern or name)
    with chosen.at_work(DEFAULT_MODEL, files, LoadOutlook.files(out)) as (model, rule):
        meanings = rule.meanings if rule else None
        outlook = forecast(files.paths, horizon, model, limits, groups, meanings, **files.options())
    typer.echo(f"{outlook}\n\nReport: {outlook.save(out, chosen.overwrite)}")


@with_groups
def fit(
    files: Files,
    chosen: ModelOptions,
    out: Annotated[Path, typer.Option(help="The folder to save the model in.")],
    labels: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="For models that learn from labels.")
    ] = None,
) -> None:
    """Fit a model, by default fleet-detector, and save it for `detect` or `forecast`.

    If a neural model's training is interrupted, the same command goes on from its last epoch.
    """
    from cloudvigil.core.saving.storage import MANIFEST
    from cloudvigil.workflows.detect import DEFAULT_MODEL
    from cloudvigil.workflows.models import fit

    with chosen.at_work(DEFAULT_MODEL, files, [out / MANIFEST]) as (model, rule):
        fit(files.paths, model, labels, rule, out, **files.options(labels)).save(out)
    typer.echo(f"Saved {model.registered_as} in {out}.")


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A saved model.")],
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Write a neural detector as ONNX, with its scaling inside, to run without torch."""
    from cloudvigil.core.estimators.model import load
    from cloudvigil.core.saving.storage import saved_files
    from cloudvigil.export import to_onnx

    claim([onnx], saved_files(folder), overwrite=True)
    model = load(folder, device="cpu")
    difference = to_onnx(model, onnx, overwrite)
    typer.echo(
        f"Wrote {model.registered_as} to {onnx} ({onnx.stat().st_size / 1e6:.2f} MB). "
        f"On trial windows its scores are within {difference:.1g} of the model's."
    )


def _limit(text: str) -> tuple[str, str]:
    if not (parts := re.fullmatch(r"(.+?)((?:[<>]=?|=)[^<>=]+)", text)):
        raise ConfigError(f"--limit takes METRIC=NUMBER, such as cpu=90, not {text!r}")
    return parts[1], parts[2]
