"""A time range of Prometheus as the input of a command."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from cloudvigil.core.durations import DURATION, SECOND, seconds, ticks
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.core.estimators.inputs import Inputs
from cloudvigil.data.reading import Reading
from cloudvigil.data.reading.times import Clock, parse_times
from cloudvigil.live.config import WatchConfig
from cloudvigil.live.prometheus import Prometheus, Source
from cloudvigil.live.prometheus.queries import NODE_EXPORTER, SELECTOR

_USUAL_STEP, _USUAL_RANGE = 60 * SECOND, "7d"
_NAMED = re.compile(r"\s*([\w.%/ -]+?)\s*=(?![=~])(.+)", re.S)


def read_prometheus(
    address: str,
    inputs: Inputs | None,
    *,
    start: str = _USUAL_RANGE,
    end: str | None = None,
    step: str | None = None,
    metrics: Sequence[str] | None = None,
    timezone: str | None = None,
    **connection: Any,
) -> Reading:
    """Read from a URL or a watcher's config. A fitted model's `inputs` settle queries and step."""
    source, usual = _source(address, **connection), inputs and inputs.dated and inputs.step
    between_rows = ticks(seconds(step)) if step else usual or _USUAL_STEP
    wanted = inputs.metrics if inputs else metrics
    with closing(Prometheus(source, between_rows, wanted, settled=bool(inputs))) as prometheus:
        now = prometheus.now()
        last = min(_time(str(end), "--end", now, timezone), now) if end else now
        first = _time(str(start), "--start", last, timezone)
        if first > last:
            raise InputError("--start is later than --end, or than Prometheus's clock")
        return prometheus.history(first, last)


def _source(
    address: str,
    query: str | Sequence[str] = (),
    header: str | Sequence[str] = (),
    entity: str | None = None,
    **given: Any,
) -> Source:
    settings: dict[str, Any] = (
        {"url": address} if "://" in address else dict(WatchConfig.read(Path(address)).prometheus)
    )
    queries, headers = dict(settings.get("queries", ())), dict(settings.get("headers", ()))
    for text in [query] if isinstance(query, str) else query:
        if not (match := _NAMED.fullmatch(text) or SELECTOR.fullmatch(text)):
            raise ConfigError(f"--query takes NAME=PROMQL, not {text!r:.60}")
        if match[1] in queries:
            raise ConfigError(f"two queries are named {match[1]!r}; write --query NAME=PROMQL")
        bare = None if text in NODE_EXPORTER else text
        queries[match[1]] = match[2] if match.re is _NAMED else bare
    for text in [header] if isinstance(header, str) else header:
        name, _, value = text.partition(":")
        headers[name.strip()] = value.strip()
    given |= {"vm_label": entity} if entity else {}
    settings |= given | {"queries": queries, "headers": headers}
    return Source(**settings)


def _time(text: str, flag: str, later: int, zone: str | None) -> int:
    """A date, or a duration before `later`."""
    if DURATION.fullmatch(text):
        return max(later - ticks(seconds(text)), 0)
    number = re.fullmatch(r"\d{9,}(\.\d+)?", text)
    try:
        time = parse_times(pd.Series([float(text) if number else text], name=flag), Clock(zone))
    except InputError as error:
        raise InputError(
            f"{str(error).removeprefix('column ')}; or a duration such as 7d"
        ) from None
    return int(time.view("int64")[0])
