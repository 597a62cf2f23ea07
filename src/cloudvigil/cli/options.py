"""Options that several commands share, each declared once."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from cloudvigil.core.saving.devices import Device
from cloudvigil.core.saving.files import claim

DataDir = Annotated[
    Path | None,
    typer.Option(
        help="Where public data sets are. Default: $CLOUDVIGIL_DATA or ~/.cache/cloudvigil."
    ),
]
DeviceChoice = Annotated[
    Device | None, typer.Option(help="Where neural models run. Default: the model's own setting.")
]
Imports = Annotated[
    list[Path] | None,
    typer.Option("--import", metavar="FILE.py", help="Load your own models; repeatable."),
]
Jobs = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Worker processes. Default: one per core.")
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

_PATHS_HELP = "Telemetry files or folders; or a Prometheus address, or a config for `watch`."
_STEP_HELP = "Between rows; a file's readings are averaged to it. Default for Prometheus: 1m."


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _server(metavar: str, text: str) -> Any:
    return _option(metavar, f"Prometheus: {text}")


@dataclass(frozen=True)
class Files:
    """The data of a command, and how to read them."""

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
    date_order: Annotated[str | None, _option("dmy|mdy|ymd", "For dates such as 01/02/2025.")] = (
        None
    )
    decimal: Annotated[str | None, _option("point|comma", "For numbers such as 1,234.")] = None
    columns: Annotated[str | None, _option("metrics|vms", "If there is no VM column.")] = None
    repeats: Annotated[str | None, _option("merge|refuse", "Rows of one VM and time.")] = None

    start: Annotated[str | None, _server("TIME", "from; or this long before. Default: 7d.")] = None
    end: Annotated[str | None, _server("TIME", "until; or this long ago. Default: now.")] = None
    step: Annotated[str | None, _option("DURATION", _STEP_HELP)] = None
    query: Annotated[list[str] | None, _server("NAME=PROMQL", "a metric; repeatable.")] = None
    selector: Annotated[str | None, _server("MATCHERS", "for the built-in queries.")] = None
    scrape_interval: Annotated[str | None, _server("DURATION", "its own. Default: 1m.")] = None
    token_file: Annotated[Path | None, _server("FILE", "a bearer token.")] = None
    password_file: Annotated[Path | None, _server("FILE", "for the user in the address.")] = None
    header: Annotated[list[str] | None, _server("'NAME: VALUE'", "repeatable.")] = None
    ca_file: Annotated[Path | None, _server("FILE", "the certificates to trust.")] = None

    def options(self, labels: str | None = None) -> dict[str, Any]:
        """The options that were given. The column of `labels` is no feature."""
        given = {name: value for name, value in vars(self).items() if value and name != "paths"}
        return given | ({"annotations": [*(self.annotations or ()), labels]} if labels else {})


@dataclass(frozen=True)
class ModelOptions:
    """The model of a command, where it runs, and whether earlier output may be replaced."""

    model: Annotated[str | None, _option("NAME|DIR", "A registered name, or a saved model.")] = None
    config: Annotated[Path | None, _option("FILE", "The model's settings and `rule`, in YAML.")] = (
        None
    )
    overrides: Overrides = None
    imports: Imports = None
    jobs: Annotated[
        int | None,
        typer.Option(min=1, max=1024, help="Share the VMs among this many processes. Default: 1."),
    ] = None
    scheduler: Scheduler = None
    device: DeviceChoice = None
    overwrite: Overwrite = False

    @contextmanager
    def at_work(self, default: str, files: Files, outputs: list[Path]) -> Iterator[Any]:
        """The chosen model and rule, with the workers running, if `outputs` may be written."""
        from cloudvigil.core.plugins import import_files
        from cloudvigil.core.saving.storage import saved_files
        from cloudvigil.parallel import spread
        from cloudvigil.workflows.models import choose_model, read_config

        saved = saved_files(Path(self.model)) if self.model else ()
        inputs = [*map(Path, files.paths), *filter(None, [self.config]), *saved]
        inputs += self.imports or ()
        claim(outputs, inputs, self.overwrite)
        import_files(self.imports or ())
        settings, rule = read_config(self.config, self.overrides or ())
        model = choose_model(self.model, default, settings, self.device)
        with spread(self.jobs, self.scheduler):
            yield model, rule


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Spell out each of a command's dataclass parameters as the options that are its fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {k: p.annotation for k, p in own.items() if is_dataclass(p.annotation)}

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    # The help lists the command's own options first, and those for reading last.
    shared = [
        p for g in reversed(groups.values()) for p in inspect.signature(g).parameters.values()
    ]
    listed = [
        p.replace(kind=p.KEYWORD_ONLY) for p in (*own.values(), *shared) if p.name not in groups
    ]
    run.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in listed}
    return run
