"""`watch`, `mitigation status` and `mitigation undo`."""

from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.cli.options import DeviceChoice
from cloudvigil.core.errors import InputError, listed

mitigation = typer.Typer(
    no_args_is_help=True, help="See and lift the restrictions that `watch` has set."
)

Place = Annotated[
    Path,
    typer.Argument(metavar="CONFIG|DIR", help="The watcher's config or `actions` folder."),
]
_ONCE_HELP = "Score the steps that are due, then exit: with 1 if the watcher has a problem."


def watch(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="See configs/watch.yaml.")],
    once: Annotated[bool, typer.Option("--once", help=_ONCE_HELP)] = False,
    device: DeviceChoice = None,
) -> None:
    """Score each new step from Prometheus, and report incidents as they open and end."""
    import logging
    import signal
    import time
    from contextlib import ExitStack, closing

    from cloudvigil.core.tables.steps import describe_step
    from cloudvigil.live.config import WatchConfig
    from cloudvigil.live.watcher import Watcher

    log, handler = logging.getLogger("cloudvigil.live"), logging.StreamHandler()
    handler.formatter = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%FT%TZ")
    handler.formatter.converter = time.gmtime
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    with ExitStack() as undo:
        undo.callback(log.removeHandler, handler)
        settings = WatchConfig.read(config).model_copy(update={"device": device} if device else {})
        watcher = undo.enter_context(closing(Watcher(settings)))

        def stop(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # A second one ends it at once, which is safe.
            watcher.stop()

        for number in (signal.SIGINT, signal.SIGTERM):
            undo.callback(signal.signal, number, signal.signal(number, stop))
        source = watcher.prometheus
        log.info(
            "watching %s every %s from %s; incidents go to %s%s",
            listed(source.queries, 8),
            describe_step(source.step, True),
            source.connection.name,
            watcher.config.incidents,
            f", metrics are on {watcher.health.url}" if watcher.health.url else "",
        )
        if once:
            watcher.poll()
        else:
            watcher.run()
        if not watcher.save():
            log.error(watcher.problems["disk"])
    if watcher.problems["disk"] or (once and watcher.health.status.problems):
        raise typer.Exit(1)


@mitigation.command()
def status(place: Place) -> None:
    """List every change that stands, with the value that an undo would put back."""
    from cloudvigil.live.mitigation.journal import Journal

    lines = [
        f"{vm!r} (domain {restriction.domain!r}): {change}"
        for vm, restriction in Journal.read(_folder(place)).restricted.items()
        for change in restriction.changes
    ]
    typer.echo("\n".join(lines) or "No VM is restricted.")


@mitigation.command()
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
