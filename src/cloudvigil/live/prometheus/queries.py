"""What Prometheus is asked: the built-in node_exporter queries, and the user's own."""

import json
import re
from collections.abc import Sequence
from string import Template
from typing import Annotated

from pydantic import Field

from cloudvigil.core.durations import MILLISECOND, Duration, ticks
from cloudvigil.core.errors import ConfigError, listed
from cloudvigil.live.endpoint import Endpoint

_MATCHERS = r'(?:[^{}"]|"(?:[^"\\]|\\.)*")*'
SELECTOR = re.compile(
    rf'\s*(?:\{{\s*")?(?P<name>(?<=")[^"{{}}]+|[a-zA-Z_:][\w:.]*)'
    rf'(?:"\s*(?:,{_MATCHERS})?\}}|\s*\{{{_MATCHERS}\}})?\s*'
)
"""A plain selector: `up{job="a"}`, or with a name that must be quoted, `{"cpu.time", job="a"}`."""
PLAIN_LABEL = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
"""A label name that every version of Prometheus and Alertmanager takes, and takes unquoted."""
VM_LABEL = "instance"

# Beside a gap, `rate` spreads what it saw over its whole window, and so reads low. A core's modes
# add up to a second a second and suffer alike, so dividing by them gives the true rate.
_COVERED = 'clamp_max(sum by($vm)(rate(node_cpu_seconds_total{cpu="0",$only}[$window])), 1)'
_NETWORK = 'sum by($vm)(rate(node_network_%s_bytes_total{device!~"lo|veth.+",$only}[$window]))'
_ON_DISK = '{fstype!~"tmpfs|devtmpfs|ramfs|overlay|nfs.*|cifs|fuse[.].*",$only}'
NODE_EXPORTER = {
    "cpu_percent": (
        '100 * (1 - sum by($vm)(rate(node_cpu_seconds_total{mode=~"idle|iowait|steal",$only}'
        "[$window])) / sum by($vm)(rate(node_cpu_seconds_total{$only}[$window])))"
    ),
    "memory_percent": (
        "100 * max by($vm)"
        "(1 - node_memory_MemAvailable_bytes{$only} / node_memory_MemTotal_bytes{$only})"
    ),
    "disk_busy_percent": (
        f"100 * max by($vm)(rate(node_disk_io_time_seconds_total{{$only}}[$window])) / {_COVERED}"
    ),
    "received_bytes_per_second": f"{_NETWORK % 'receive'} / {_COVERED}",
    "sent_bytes_per_second": f"{_NETWORK % 'transmit'} / {_COVERED}",
    "filesystem_used_percent": (
        f"100 * max by($vm)(1 - node_filesystem_avail_bytes{_ON_DISK}"
        f" / node_filesystem_size_bytes{_ON_DISK} and node_filesystem_readonly{_ON_DISK} == 0)"
    ),
}
_HEARTBEAT = 'node_cpu_seconds_total{cpu="0",mode="idle",$only}'
_SCRAPES_IN_A_RATE = 5


def query_name(metric: str) -> str:
    """The query that a metric such as `disk{device=sda}` comes from."""
    return metric.partition("{")[0]


class Source(Endpoint):
    """A Prometheus server, and the queries that give each metric.

    This is the `prometheus` section of a watcher's config. Without `queries`, it reads CPU, memory,
    disks, filesystems and network from node_exporter's series.

    Examples
    --------
    >>> from cloudvigil.live.prometheus import Source
    >>> source = Source(url="http://me:secret@localhost:9090", queries={"load": "2 * node_load1"})
    >>> source.address
    'http://localhost:9090'
    >>> source.promql(step=60 * 10**9)
    {'load': '2 * node_load1'}
    """

    queries: dict[Annotated[str, Field(pattern=r"^[^{}]+$")], str | None] = Field(
        default_factory=dict
    )
    """PromQL by metric name. A built-in name needs none."""
    vm_label: str = Field(default=VM_LABEL, min_length=1)
    """The label that names the VM. It may hold dots, as OpenTelemetry's `host.name` does."""
    selector: str = ""
    """Label matchers for the built-in queries, such as `job="node"`."""
    scrape_interval: Duration = Field(default=60, ge=0.001)
    """Rates span five of these, and a sample older than two is missing; or a step, if longer."""

    def oldest_sample(self, step: int) -> float:
        """In seconds. Left alone, Prometheus repeats a last value for five minutes into a gap."""
        return max(2 * self.scrape_interval, step / 1e9)

    def promql(self, step: int, metrics: Sequence[str] | None = None) -> dict[str, str]:
        """The queries behind `metrics`. By default the user's own, or else all built-in ones."""
        names = dict.fromkeys(map(query_name, metrics or self.queries or NODE_EXPORTER))
        if missing := [
            name for name in names if not (self.queries.get(name) or name in NODE_EXPORTER)
        ]:
            raise ConfigError(
                f"no query gives {listed(missing)}; add one under that name. "
                f"Built in are {listed(NODE_EXPORTER)}"
            )
        window = max(ticks(_SCRAPES_IN_A_RATE * self.scrape_interval), step)
        plain = PLAIN_LABEL.fullmatch(self.vm_label)
        blanks = {
            "vm": self.vm_label if plain else json.dumps(self.vm_label, ensure_ascii=False),
            "only": self.selector.strip().removeprefix("{").removesuffix("}"),
            "window": f"{window // MILLISECOND}ms",
        }

        def fresh(selector: str) -> str:
            return f"(time() - timestamp({selector}) <= {self.oldest_sample(step)})"

        def query(name: str) -> str:
            if own := self.queries.get(name):
                return f"{own} and {fresh(own)}" if SELECTOR.fullmatch(own) else own
            built_in = f"({NODE_EXPORTER[name]}) and on($vm) {fresh(_HEARTBEAT)}"
            return Template(built_in).substitute(blanks)

        return {name: query(name) for name in names}
