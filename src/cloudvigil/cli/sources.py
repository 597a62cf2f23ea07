"""From `FILE...` to what was read: files, or a time range of Prometheus. It is heavy to import."""

import re
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from cloudvigil.cli.files import Files
from cloudvigil.core.errors import ConfigError, InputError, listed
from cloudvigil.core.estimators.inputs import Inputs
from cloudvigil.data.reading import Reading, ReadOptions, read_files
from cloudvigil.data.reading.times import Clock, parse_times
from cloudvigil.live.durations import DURATION, SECOND, seconds, ticks

if TYPE_CHECKING:
    from cloudvigil.live.prometheus.queries import Source

_USUAL_STEP, _USUAL_RANGE = 60 * SECOND, "7d"
_NAMED = re.compile(r"\s*([\w.%/ -]+?)\s*=(?![=~])(.+)", re.S)


def read_source(files: Files, inputs: Inputs | None = None) -> Reading:
    """`inputs` are those of a fitted model, which settle the queries and the step."""
    if not any("://" in path or path.endswith((".yaml", ".yml")) for path in files.paths):
        if files.server_options:
            raise ConfigError(f"{_flags(files.server_options)} needs a Prometheus address")
        return read_files(files.paths, ReadOptions(**files.options))
    if len(files.paths) > 1:
        raise ConfigError("give one Prometheus address or watch config, and no file beside it")
    if unused := files.options.keys() - {"entity", "metrics", "timezone"}:
        raise ConfigError(f"{_flags(unused)} is for files; Prometheus has only numeric series")
    return _read_prometheus(files, inputs)


def _read_prometheus(files: Files, inputs: Inputs | None) -> Reading:
    from cloudvigil.live.prometheus import Prometheus

    source = _source(files)
    step = inputs.step if inputs and inputs.dated else _USUAL_STEP
    step = ticks(seconds(files.step)) if files.step else step
    metrics = inputs.metrics if inputs else files.metrics
    with closing(Prometheus(source, step, metrics, settled=bool(inputs))) as prometheus:
        now = prometheus.now()
        end = min(_time(files.end, "--end", now, files.timezone), now) if files.end else now
        start = _time(files.start or _USUAL_RANGE, "--start", end, files.timezone)
        if start > end:
            raise InputError("--start is later than --end, or than Prometheus's clock")
        return prometheus.history(start, end)


def _source(files: Files) -> "Source":
    from cloudvigil.live.config import WatchConfig
    from cloudvigil.live.prometheus.queries import NODE_EXPORTER, SELECTOR, Source

    address = files.paths[0]
    settings: dict[str, Any] = (
        {"url": address} if "://" in address else dict(WatchConfig.read(Path(address)).prometheus)
    )
    queries, headers = dict(settings.get("queries", ())), dict(settings.get("headers", ()))
    for text in files.query or ():
        if not (match := _NAMED.fullmatch(text) or SELECTOR.fullmatch(text)):
            raise ConfigError(f"--query takes NAME=PROMQL, not {text!r:.60}")
        if match[1] in queries:
            raise ConfigError(f"two queries are named {match[1]!r}; write --query NAME=PROMQL")
        bare = None if text in NODE_EXPORTER else text
        queries[match[1]] = match[2] if match.re is _NAMED else bare
    for text in files.header or ():
        name, _, value = text.partition(":")
        headers[name.strip()] = value.strip()
    given = {k: v for k, v in files.server_options.items() if k in Source.model_fields}
    given |= {"vm_label": files.entity} if files.entity else {}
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


def _flags(names: Iterable[str]) -> str:
    return listed(f"--{name.replace('_', '-')}" for name in sorted(names))
