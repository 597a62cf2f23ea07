"""`export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A saved model.")],
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Write a neural detector as ONNX, with its scaling inside, to run without torch."""
    from cloudvigil.core.estimators.model import load
    from cloudvigil.export import to_onnx

    model = load(folder, device="cpu")
    difference = to_onnx(model, onnx, overwrite)
    typer.echo(
        f"Wrote {model.registered_as} to {onnx} ({onnx.stat().st_size / 1e6:.2f} MB). "
        f"On trial windows its scores are within {difference:.1g} of the model's."
    )
