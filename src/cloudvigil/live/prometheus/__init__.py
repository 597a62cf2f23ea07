"""Reading telemetry from Prometheus, or from a server that has its query API."""

from cloudvigil.live.prometheus.client import Prometheus
from cloudvigil.live.prometheus.queries import Source

__all__ = ["Prometheus", "Source"]
