"""`fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.cli.files import Files, takes_files
from cloudvigil.cli.options import (
    DeviceChoice,
    FleetJobs,
    ModelConfig,
    Overrides,
    Overwrite,
    Scheduler,
)


@takes_files
def fit(
    files: Files,
    out: Annotated[Path, typer.Option(help="The folder to save the model in.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Any registered model. Default: fleet-detector."),
    ] = None,
    labels: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="For models that learn from labels.")
    ] = None,
    config: ModelConfig = None,
    overrides: Overrides = None,
    jobs: FleetJobs = None,
    scheduler: Scheduler = None,
    device: DeviceChoice = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model on telemetry and save it, for `detect --model` or `forecast --model`."""
    from cloudvigil.cli import steps
    from cloudvigil.core.estimators.estimator import Estimator
    from cloudvigil.core.saving.storage import MANIFEST
    from cloudvigil.parallel import spread

    steps.claim_out(out, [MANIFEST], overwrite)
    estimator = steps.choose_model(model, config, overrides, Estimator, "fleet-detector", device)  # type: ignore[type-abstract]
    if labels:
        files = replace(files, annotations=[*(files.annotations or ()), labels])
    estimator = estimator.clone()
    with spread(jobs, scheduler):
        estimator.fit(steps.read_for(estimator, files).data, labels).save(out)
    typer.echo(f"Saved {estimator.registered_as} in {out}.")
