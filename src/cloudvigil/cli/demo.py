"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.cli.options import DeviceChoice, Jobs, Overwrite


def demo(
    out: Annotated[Path, typer.Option(help="Where the report goes.")] = Path("runs/demo"),
    jobs: Jobs = None,
    device: DeviceChoice = None,
    overwrite: Overwrite = False,
) -> None:
    """Run `detect`, `forecast` and all five methods on embedded data, into one report."""
    from cloudvigil.cli import steps, tour

    steps.claim_out(out, tour.OUTPUTS, overwrite)
    tour.run(out, jobs, device)
