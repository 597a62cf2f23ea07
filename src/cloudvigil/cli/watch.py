"""`watch`."""

from pathlib import Path
from typing import Annotated

import typer

from cloudvigil.cli.options import DeviceChoice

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

    from cloudvigil.core.errors import listed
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
