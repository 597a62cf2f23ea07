"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.cli import experiments
from cloudvigil.cli.options import Overwrite


def demo(
    out: Annotated[Path, typer.Option(help="Where the report goes.")] = Path("runs/demo"),
    overwrite: Overwrite = False,
) -> None:
    """Run a small study on embedded data and write its report."""
    experiments.run("smoke/som", out, overwrite=overwrite)
