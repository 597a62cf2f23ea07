"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.core.saving.devices import Device

DataDir = Annotated[
    Path | None,
    typer.Option(
        help="Where public data sets are. Default: $CLOUDVIGIL_DATA or ~/.cache/cloudvigil."
    ),
]
DeviceChoice = Annotated[
    Device | None, typer.Option(help="Where neural models run. Default: the model's own setting.")
]
Jobs = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Worker processes. Default: one per core.")
]
FleetJobs = Annotated[
    int | None,
    typer.Option(min=1, max=1024, help="Share the VMs among this many processes. Default: 1."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on a Dask cluster, such as tcp://host:8786."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; nest keys with dots."),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what another run left in --out.")
]
ModelConfig = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The model's settings, in YAML.")
]
ModelChoice = Annotated[
    str | None,
    typer.Option("--model", metavar="NAME|DIR", help="A registered name, or a saved model."),
]
