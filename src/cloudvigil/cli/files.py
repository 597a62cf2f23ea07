"""`FILE...` and the options for reading them, declared once for every command that takes them."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@dataclass(frozen=True)
class Files:
    """The paths, and the fields of `ReadOptions` as the command line takes them."""

    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Telemetry files, or folders of them.")
    ]
    entity: Annotated[str | None, _option("COLUMN", "The column that names the VM.")] = None
    time: Annotated[str | None, _option("COLUMN", "The column that holds the time.")] = None
    metrics: Annotated[list[str] | None, _option("NAME", "Use only this metric; repeatable.")] = (
        None
    )
    categories: Annotated[list[str] | None, _option("COLUMN", "A text feature; repeatable.")] = None
    annotations: Annotated[list[str] | None, _option("COLUMN", "Not a feature; repeatable.")] = None
    timezone: Annotated[str | None, _option("ZONE", "Of zoneless times. Default: UTC.")] = None
    date_order: Annotated[str | None, _option("dmy|mdy", "For dates such as 01/02/2025.")] = None
    decimal: Annotated[str | None, _option("point|comma", "For numbers such as 1,234.")] = None
    columns: Annotated[str | None, _option("metrics|vms", "If there is no VM column.")] = None
    repeats: Annotated[str | None, _option("merge|refuse", "Rows of one VM and time.")] = None

    @property
    def options(self) -> dict[str, Any]:
        """Those that were given."""
        return {name: value for name, value in vars(self).items() if value and name != "paths"}


def takes_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command whose first parameter is `files: Files` the arguments that make one."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        files = Files(**{field.name: arguments.pop(field.name) for field in fields(Files)})
        command(files, **arguments)

    _, *own = inspect.signature(command).parameters.values()
    paths, *options = inspect.signature(Files).parameters.values()
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (paths, *own, *options)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
