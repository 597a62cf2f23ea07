"""The watcher's own health and its scores: in the log, and on a page for Prometheus to scrape."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from cloudvigil.core.errors import CloudvigilError, ConfigError

try:
    from prometheus_client import CollectorRegistry, Metric, ProcessCollector, start_http_server
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
except ImportError:
    raise CloudvigilError("watch needs prometheus-client: pip install 'cloudvigil[live]'") from None

PARTS = ("prometheus", "data", "disk", "alertmanager", "labels", "mitigation")
NUMBERS = {
    "threshold": "Scores above this are abnormal.",
    "last_step_timestamp_seconds": "The time of the last step that had data.",
    "last_poll_timestamp_seconds": "When the last poll ended, by the watcher's clock.",
    "poll_seconds": "How long the last poll took.",
    "unwritten_lines": "Lines that wait for the incident file.",
    "unsent_incidents": "Ended incidents that wait for an Alertmanager.",
    "dropped_incidents_total": "Ended incidents that no longer fitted in that queue.",
    "labelled_windows_total": "Windows that operators' labels have reached.",
    "refused_labels_total": "Lines of the labels file that were skipped.",
}
BANDS = {
    "reading": "The metric at the latest step.",
    "expected_low": "The low edge of its expected band.",
    "expected_high": "The high edge of its expected band.",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Status:
    """The watcher at one moment. It is replaced whole, so the page's threads need no lock."""

    problems: Mapping[str, str]
    """What is wrong, by part."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """By VM, at the latest step. Empty while that is unknown: an old score would look healthy."""
    open_incidents: Mapping[str, float] = field(default_factory=dict)
    open_by_severity: Mapping[str, float] = field(default_factory=dict)
    numbers: Mapping[str, float] = field(default_factory=dict)
    bands: Mapping[tuple[str, str], Sequence[float]] = field(default_factory=dict)
    """By VM and metric, a value for each of `BANDS`."""


class Health:
    """Holds the latest `status`, and serves it if given a `HOST:PORT` to listen on."""

    def __init__(self, listen: str | None) -> None:
        self.status = Status({"data": "no step is scored yet"})
        self.url, self._server = None, None
        if listen:
            registry = CollectorRegistry()
            registry.register(self)
            ProcessCollector(registry=registry)
            host, _, port = listen.rpartition(":")
            try:
                self._server, _ = start_http_server(int(port), host.strip("[]"), registry)
            except (OSError, OverflowError) as error:
                raise ConfigError(f"cannot listen on {listen}: {error}; change `listen`") from None
            self.url = f"http://{host}:{self._server.server_port}/metrics"

    def close(self) -> None:
        """Free the port."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()

    def show(self, status: Status) -> None:
        """Replace the status, and log each problem that comes or goes."""
        for part in sorted({*status.problems, *self.status.problems}):
            if part not in status.problems:
                log.info("%s: in order", part)
            elif status.problems[part] != self.status.problems.get(part):
                log.warning("%s: %s", part, status.problems[part])
        self.status = status

    def collect(self) -> Iterator[Metric]:
        """The page's content."""
        status = self.status
        healthy = float(not status.problems)
        yield GaugeMetricFamily("cloudvigil_healthy", "1 if the watcher has no problem.", healthy)
        problems = {part: float(part in status.problems) for part in (*PARTS, *status.problems)}
        yield _by("part", "problem", "1 while this part fails; the log says why.", problems)
        yield _by("kind", "open_incidents", "Incidents that last.", status.open_incidents)
        yield _by("vm", "score", "At the latest step. NaN while a VM warms up.", status.scores)
        yield _by("severity", "open_by_severity", "Incidents that last.", status.open_by_severity)
        for place, (name, meaning) in enumerate(BANDS.items()):
            gauge = GaugeMetricFamily(f"cloudvigil_{name}", meaning, labels=["vm", "metric"])
            for key, values in status.bands.items():
                gauge.add_metric(key, values[place])
            yield gauge
        for name, value in status.numbers.items():
            family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            yield family(f"cloudvigil_{name}", NUMBERS[name], value)


def _by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"cloudvigil_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
