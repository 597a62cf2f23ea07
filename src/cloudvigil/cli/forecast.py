"""`forecast`."""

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

_HORIZON_HELP = "Steps to forecast. Default: the model's, which is 24 for a new one."
_LIMIT_HELP = "A capacity limit; repeatable. Default: 90 for metrics that look like percentages."


@takes_files
def forecast(
    files: Files,
    out: Annotated[Path, typer.Option(help="For forecast.csv, capacity.csv and report.html.")],
    horizon: Annotated[int | None, typer.Option(metavar="N", min=1, help=_HORIZON_HELP)] = None,
    limit: Annotated[list[str] | None, typer.Option(metavar="METRIC=X", help=_LIMIT_HELP)] = None,
    model: ModelChoice = None,
    config: ModelConfig = None,
    overrides: Overrides = None,
    jobs: FleetJobs = None,
    scheduler: Scheduler = None,
    device: DeviceChoice = None,
    overwrite: Overwrite = False,
) -> None:
    """Forecast each VM's load, and say which VMs may reach a limit."""
    from cloudvigil.cli import forecasting, steps
    from cloudvigil.core.estimators.forecaster import Forecaster
    from cloudvigil.parallel import spread

    steps.claim_out(out, forecasting.OUTPUTS, overwrite)
    chosen = steps.choose_model(model, config, overrides, Forecaster, "fleet-forecaster", device)  # type: ignore[type-abstract]
    horizon = horizon or chosen.horizon
    forecaster = forecasting.with_horizon(chosen, horizon)
    with spread(jobs, scheduler):
        reading = steps.read_for(forecaster, files)
        forecasting.run(forecaster, reading, horizon, limit or [], out)
