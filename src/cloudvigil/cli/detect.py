"""`detect`."""

from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.cli.files import Files, takes_files
from cloudvigil.cli.options import (
    DeviceChoice,
    FleetJobs,
    ModelChoice,
    ModelConfig,
    Overrides,
    Overwrite,
    Scheduler,
)

_UNTIL_HELP = "Learn from the rows before this time, and check the rest. Default: the early part."


@takes_files
def detect(
    files: Files,
    out: Annotated[Path, typer.Option(help="For scores.csv, alerts.csv and report.html.")],
    train_until: Annotated[str | None, typer.Option(metavar="TIME", help=_UNTIL_HELP)] = None,
    model: ModelChoice = None,
    config: ModelConfig = None,
    overrides: Overrides = None,
    jobs: FleetJobs = None,
    scheduler: Scheduler = None,
    device: DeviceChoice = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the incidents in telemetry, with no labels and no tuning."""
    from cloudvigil.cli import detection, steps
    from cloudvigil.core.estimators.detector import Detector
    from cloudvigil.parallel import spread

    steps.claim_out(out, detection.OUTPUTS, overwrite)
    detector = steps.choose_model(model, config, overrides, Detector, "fleet-detector", device)  # type: ignore[type-abstract]
    with spread(jobs, scheduler):
        reading = steps.read_for(detector, files)
        early = detection.early_rows(reading.data, detector, train_until, files.timezone)
        detection.run(detector, reading, early, out)
