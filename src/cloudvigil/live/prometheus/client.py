"""Reading a time range from Prometheus as Telemetry."""

import gc
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from time import sleep
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats, Ints, offsets_of
from cloudvigil.core.durations import MILLISECOND, SECOND, iso, ticks
from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.tables.columns import DEFAULT_ENTITY
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading import Reading
from cloudvigil.data.reading.options import Notes, refuse_oversized
from cloudvigil.data.reading.series import METRIC, Labels, name_series
from cloudvigil.live.endpoint import Connection, ServiceError
from cloudvigil.live.prometheus.queries import VM_LABEL, Source, query_name

MOST_STEPS = 2_000_000
READINGS_AT_ONCE = 1_000_000
# Prometheus refuses more than 11,000 steps. The first request shows how many series there are.
_FIRST_STEPS, _MOST_STEPS_AT_ONCE = 120, 10_000
_TOO_LARGE = re.compile(
    r"too many (samples|points)|maximum resolution|maxSamples|exceed.*limit|timed out|Time-?out",
    re.I,
)
_TOO_MANY_REQUESTS = 429
_TRANSIENT = (408, _TOO_MANY_REQUESTS, 500, 502, 503, 504)
# In seconds: the first wait before a retry, which then doubles, and the longest single wait.
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 120
_OWN_NAME = "__series__"

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Answer:
    """Series one after another; `steps` count from the start of the range."""

    series: list[Labels]
    lengths: Ints
    steps: Ints
    values: Floats


class Prometheus:
    """Reads time ranges from a Prometheus server, with every query on one grid of times.

    A range that is too large for the server is asked for in parts. Times are nanoseconds since
    1970, in UTC.

    Parameters
    ----------
    source : Source
        The server and its queries.
    step : int
        The time between rows, in nanoseconds. Rows fall on its multiples.
    metrics : sequence of str, optional
        Which queries to ask. By default the source's own, or else the built-in ones.
    settled : bool
        Whether `metrics` are a fitted model's. They are then the columns of every reading,
        whichever series happen to exist at the time.
    retries : int
        How often a request is repeated while the server is overloaded or restarting.

    Examples
    --------
    >>> from cloudvigil.live.prometheus import Prometheus, Source
    >>> prometheus = Prometheus(Source(url="http://localhost:9090"), step=60 * 10**9)
    >>> list(prometheus.queries)[:2]
    ['cpu_percent', 'memory_percent']
    >>> now = prometheus.now()  # doctest: +SKIP
    >>> last_hour = prometheus.history(now - 3600 * 10**9, now).data  # doctest: +SKIP
    >>> prometheus.close()
    """

    def __init__(
        self,
        source: Source,
        step: int,
        metrics: Sequence[str] | None = None,
        settled: bool = False,
        retries: int = 5,
    ) -> None:
        self.source, self.step = source, ticks(step / SECOND)
        if not self.step:
            raise InputError("Prometheus has no step shorter than a millisecond")
        self.queries = source.promql(self.step, metrics)
        self._chosen = bool(metrics or source.queries)
        self._known = tuple(metrics) if metrics and settled else None
        self._most_steps = dict.fromkeys(self.queries, _MOST_STEPS_AT_ONCE)
        self._retries, self._has_answered = retries, False
        self.connection = Connection("Prometheus", source)

    def close(self) -> None:
        """Hang up."""
        self.connection.close()

    def now(self) -> int:
        """The time by the server's clock, which is the one that its samples were stamped by."""
        answer = self._ask("query", {"query": "vector(time())"}, Notes())
        try:
            return ticks(float(answer[0]["value"][1]))
        except (LookupError, TypeError, ValueError):
            raise self._malformed() from None

    def floor(self, tick: int) -> int:
        """The last step at or before `tick`."""
        return tick - tick % self.step

    def history(self, start: int, end: int) -> Reading:
        """Read a range in which every query should match something.

        A query without readings is an error. A built-in one that nobody chose is left out instead.

        Parameters
        ----------
        start, end : int
            The first and the last time, each rounded down to a step.

        Returns
        -------
        Reading
            The telemetry, with the server's warnings in its notes.
        """
        reading = self.read(start, end)
        data, notes = reading.data, reading.notes
        found = [name for name in data.metrics if not np.isnan(data[name]).all()]
        empty = [name for name in self.queries if name not in map(query_name, found)]
        problem = f"nothing matches {listed(empty)} from {iso(start)} to {iso(end)}"
        if empty and (self._chosen or not found):
            raise InputError(f"{self.connection.name}: {problem}; check the query and the range")
        notes.warnings += [f"{problem}; left out"] if empty else []
        notes.say(f"From {self.connection.name}")
        return Reading(data if self._known else data.select(metrics=found), notes)

    def read(self, start: int, end: int) -> Reading:
        """The steps from `start` to `end`, both rounded down. It may well hold no row."""
        start = self.floor(start)
        steps, notes = (end - start) // self.step + 1, Notes()
        if steps > MOST_STEPS:
            raise InputError(f"{steps:,} steps are more than the limit of {MOST_STEPS:,}")
        answers: list[Answer] = []
        for name in self.queries:
            for answer in self._in_chunks(name, start, steps, notes):
                answers.append(answer)
                refuse_oversized(sum(len(answer.values) for answer in answers), 1)
        grid = range(start, start + steps * self.step, self.step)
        return Reading(_tabulate(answers, grid, self.source.vm_label, self._known, notes), notes)

    def _in_chunks(self, name: str, start: int, steps: int, notes: Notes) -> Iterator[Answer]:
        done, wanted = 0, _FIRST_STEPS
        while done < steps:
            count = min(wanted, self._most_steps[name], steps - done)
            form = {
                "query": self.queries[name],
                "start": f"{(start + done * self.step) / SECOND:.3f}",
                "end": f"{(start + (done + count - 1) * self.step) / SECOND:.3f}",
                "step": f"{self.step // MILLISECOND}ms",
                "lookback_delta": self.source.oldest_sample(self.step),
            }
            try:
                with _collector_paused():
                    result = self._ask("query_range", form, notes, divisible=count > 1)
                    answer = self._packed(name, result, start, notes)
                    del result  # Before the collector resumes and searches it.
            except ServiceError as error:
                if count == 1 or not _too_large(error):
                    raise ServiceError(f"the query for {name}: {error}", error.status) from None
                self._most_steps[name] = count // 2
                continue
            yield answer
            self._most_steps[name] = min(self._most_steps[name] + 1, _MOST_STEPS_AT_ONCE)
            done += count
            wanted = max(READINGS_AT_ONCE // len(answer.series), 1) if answer.series else 4 * count

    def _post(self, path: str, form: dict[str, Any], divisible: bool) -> Any:
        """The server's answer, after waiting out any failure that is likely to pass."""
        for retry in range(self._retries):
            try:
                return self.connection.post(path, data=form)
            except ServiceError as error:
                # A server that has never answered more likely has a mistyped address.
                transient = error.status in _TRANSIENT if error.status else self._has_answered
                wait = max(error.retry_after, _FIRST_WAIT * 2**retry)
                if not transient or wait > _LONGEST_WAIT or (divisible and _too_large(error)):
                    raise
                log.warning("%s; trying again in %.1f s", error, wait)
                sleep(wait)
        return self.connection.post(path, data=form)

    def _ask(self, path: str, form: dict[str, Any], notes: Notes, divisible: bool = False) -> Any:
        answer = self._post(f"/api/v1/{path}", form, divisible)
        self._has_answered = True
        try:
            body = answer.json()
            warned = [*(body.get("warnings") or ())]
            if body.get("isPartial"):  # VictoriaMetrics has this in place of a warning.
                warned.append("the answer is partial, since a storage node is unavailable")
            for text in warned:
                warning = f"Prometheus warned: {self.connection.shown(text)}"
                notes.warnings += [] if warning in notes.warnings else [warning]
            for text in body.get("infos") or ():
                notes.say(f"Prometheus noted: {self.connection.shown(text)}")
            return body["data"]["result"]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._malformed() from None

    def _packed(self, name: str, result: Any, start: int, notes: Notes) -> Answer:
        try:
            if any(one.get("histograms") for one in result):
                raise ServiceError(
                    "it gives native histograms, not numbers; wrap it in a function such as "
                    "histogram_quantile(0.95, ...) or histogram_count(...)"
                )
            series = [one["metric"] for one in result]
            for labels in series:
                labels[_OWN_NAME], labels[METRIC] = labels.get(METRIC, ""), name
            lengths = np.array([len(one["values"]) for one in result], np.int64)
            points = [point for one in result for point in one["values"]]
            times = np.array([point[0] for point in points], float)
            values = np.array([float(point[1]) for point in points])
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._malformed() from None
        places = np.rint((times - start / SECOND) * SECOND / self.step).astype(np.int32)
        notes.count("NaN or infinite values, read as missing", int((~np.isfinite(values)).sum()))
        return Answer(series, lengths, places, values)

    def _malformed(self) -> ServiceError:
        return ServiceError(f"the answer of {self.connection.name} is not that of its query API")


def _too_large(error: ServiceError) -> bool:
    """Whether a shorter range may succeed. Under a rate limit, more requests make it worse."""
    rate_limited = error.status == _TOO_MANY_REQUESTS or error.retry_after
    return not rate_limited and bool(_TOO_LARGE.search(str(error)))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """An answer's many small lists hold no cycles, and searching them for any doubles its cost."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _tabulate(
    answers: list[Answer], grid: range, vm_label: str, known: tuple[str, ...] | None, notes: Notes
) -> Telemetry:
    """A row for each VM and step that has a reading, the VMs in the order of their names.

    The columns are the `known` metrics, or else all that were found.
    """
    steps = len(grid)
    series = [labels for answer in answers for labels in answer.series]
    # Series without the usual label may well be of one machine, but a chosen one must exist.
    if series and vm_label != VM_LABEL and not any(vm_label in labels for labels in series):
        notes.warnings.append(f"no series has the label {vm_label!r}, so VMs may be merged")
    names = name_series(series, DEFAULT_ENTITY, "", vm_label, known)
    vms, entities = pd.factorize(np.array([vm for vm, _ in names], object), sort=True)
    metrics = known or tuple(dict.fromkeys(metric for _, metric in names))
    column_of = {metric: column for column, metric in enumerate(metrics)}
    columns = np.array([column_of.get(metric, -1) for _, metric in names], np.int32)
    if unknown := {metric for _, metric in names} - column_of.keys():
        notes.say(f"The model does not know {listed(sorted(unknown))}")

    lengths = np.concatenate([answer.lengths for answer in answers])
    values = np.concatenate([answer.values for answer in answers])
    at, columns = np.concatenate([a.steps for a in answers]), np.repeat(columns, lengths)
    used = np.isfinite(values) & (columns >= 0) & (at >= 0) & (at < steps)
    rows, places = pd.factorize((np.repeat(vms * steps, lengths) + at)[used], sort=True)
    refuse_oversized(len(places), len(metrics))
    table = np.full((len(places), len(metrics)), np.nan)
    cells, values = rows * len(metrics) + columns[used], values[used]
    table.flat[cells] = values
    if (clashing := cells[table.ravel()[cells] != values]).size:
        table.flat[clashing] = np.nan
        row, column = divmod(clashing[0], len(metrics))
        notes.warnings.append(
            f"several series give {metrics[column]} of {entities[places[row] // steps]!r}, so "
            "it is read as missing; aggregate them in the query, or fit again"
        )

    counts = np.bincount(places // steps, minlength=len(entities))
    time = (grid.start + places % steps * grid.step).view("datetime64[ns]")
    present = counts > 0
    return Telemetry(tuple(entities[present]), offsets_of(counts[present]), time, metrics, table)
