"""`FILE...` and the options for reading them, declared once for every command that takes them."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

_PATHS_HELP = "Telemetry files or folders; or a Prometheus address, or a config for `watch`."


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _server(metavar: str, text: str) -> Any:
    return _option(metavar, f"Prometheus: {text}")


@dataclass(frozen=True)
class Files:
    """The paths, the fields of `ReadOptions`, and from `start` on the options for Prometheus."""

    paths: Annotated[list[str], typer.Argument(metavar="FILE...", help=_PATHS_HELP)]
    entity: Annotated[str | None, _option("COLUMN", "The column or label that names the VM.")] = (
        None
    )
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

    start: Annotated[str | None, _server("TIME", "from; or this long before. Default: 7d.")] = None
    end: Annotated[str | None, _server("TIME", "until; or this long ago. Default: now.")] = None
    step: Annotated[str | None, _server("DURATION", "between rows. Default: 1m.")] = None
    query: Annotated[list[str] | None, _server("NAME=PROMQL", "a metric; repeatable.")] = None
    selector: Annotated[str | None, _server("MATCHERS", "for the built-in queries.")] = None
    scrape_interval: Annotated[str | None, _server("DURATION", "its own. Default: 1m.")] = None
    token_file: Annotated[Path | None, _server("FILE", "a bearer token.")] = None
    password_file: Annotated[Path | None, _server("FILE", "for the user in the address.")] = None
    header: Annotated[list[str] | None, _server("'NAME: VALUE'", "repeatable.")] = None
    ca_file: Annotated[Path | None, _server("FILE", "the certificates to trust.")] = None

    @property
    def options(self) -> dict[str, Any]:
        """The options for files that were given."""
        return self._given("entity", "repeats")

    @property
    def server_options(self) -> dict[str, Any]:
        """The options for Prometheus that were given."""
        return self._given("start", "ca_file")

    def _given(self, first: str, last: str) -> dict[str, Any]:
        names = list(vars(self))
        chosen = names[names.index(first) : names.index(last) + 1]
        return {name: value for name in chosen if (value := getattr(self, name))}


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
