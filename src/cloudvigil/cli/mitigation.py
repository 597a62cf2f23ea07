"""`mitigation status` and `mitigation undo`."""

from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.core.errors import InputError

app = typer.Typer(no_args_is_help=True, help="See and lift the restrictions that `watch` has set.")

Place = Annotated[
    Path,
    typer.Argument(metavar="CONFIG|DIR", help="The watcher's config or `actions` folder."),
]


@app.command()
def status(place: Place) -> None:
    """List every change that stands, with the value that an undo would put back."""
    from cloudvigil.live.mitigation.journal import Journal

    lines = [
        f"{vm!r} (domain {restriction.domain!r}): {change}"
        for vm, restriction in Journal.read(_folder(place)).restricted.items()
        for change in restriction.changes
    ]
    typer.echo("\n".join(lines) or "No VM is restricted.")


@app.command()
def undo(
    place: Place,
    vms: Annotated[list[str] | None, typer.Argument(metavar="[VM]...", help="Or all.")] = None,
) -> None:
    """Put the old values back, whether or not the watcher is running."""
    from cloudvigil.live.mitigation.journal import Journal

    folder = _folder(place)
    if not (vms or Journal.read(folder).restricted):
        typer.echo("No VM is restricted.")
        return
    from cloudvigil.live.mitigation import changes

    events = changes.undo(folder, vms or ())
    typer.echo("\n".join(map(str, events)))
    if any(event.outcome == "failed" for event in events):
        raise typer.Exit(1)


def _folder(place: Path) -> Path:
    from cloudvigil.live.mitigation.journal import EVENTS, JOURNAL

    if not place.is_dir():
        from cloudvigil.live.config import WatchConfig

        return WatchConfig.read(place).actions
    # The wrong folder must not pass for one in which nothing is restricted.
    if not any((place / name).exists() for name in (JOURNAL, EVENTS)):
        raise InputError(f"{place} has no {JOURNAL}; give the watcher's config or `actions` folder")
    return place
