"""Reading this machine's memory, CPU, disk and network."""

import time
from collections import deque

from cloudvigil.core.errors import CloudvigilError, ConfigError, suggest
from cloudvigil.recording.loads import MB

try:
    import psutil
except ImportError:
    raise CloudvigilError("recording needs psutil: pip install 'cloudvigil[record]'") from None

METRICS = ("memory", "cpu", "disk", "network")
# The kernel counts CPU time in hundredths of a second, too coarse for a shorter span.
_CPU_SPAN_SECONDS = 0.1


class Sampler:
    """Memory and CPU in percent; disk and network in MB/s since the previous sample."""

    def __init__(self, interval: float, interface: str | None) -> None:
        known = psutil.net_io_counters(pernic=True)
        if interface is not None and interface not in known:
            raise ConfigError(f"unknown interface {interface!r}; {suggest(interface, known)}")
        self._interface = interface
        self._cores = psutil.cpu_count() or 1
        self._past = deque([self._counters()], max(round(_CPU_SPAN_SECONDS / interval), 1))

    def sample(self) -> tuple[float, float, float, float]:
        """One reading of each of `METRICS`."""
        now, idle, disk, network = counters = self._counters()
        (long_ago, idle_before, _, _), (then, _, disk_before, network_before) = (
            self._past[0],
            self._past[-1],
        )
        self._past.append(counters)
        busy = 1 - (idle - idle_before) / (self._cores * (now - long_ago))
        return (
            _memory_percent(),
            100 * min(max(busy, 0), 1),
            (disk - disk_before) / MB / (now - then),
            (network - network_before) / MB / (now - then),
        )

    def _counters(self) -> tuple[float, float, int, int]:
        cpu, disk = psutil.cpu_times(), psutil.disk_io_counters()
        return (
            time.monotonic(),
            cpu.idle + getattr(cpu, "iowait", 0),
            disk.read_bytes + disk.write_bytes if disk else 0,
            sum(
                counts.bytes_sent + counts.bytes_recv
                for name, counts in psutil.net_io_counters(pernic=True).items()
                if self._interface in (None, name)
            ),
        )


def free_memory() -> int:
    """The bytes that programs could still take."""
    return psutil.virtual_memory().available


def _memory_percent() -> float:
    memory = psutil.virtual_memory()
    held = memory.total - memory.available
    if psutil.LINUX:
        # "Available" leaves out each core's own list of free pages, which hides a leak's first
        # hundreds of megabytes. The pages in use, less the file cache, are exact.
        held = memory.active + memory.inactive + memory.slab - memory.cached - memory.buffers
    return 100 * held / memory.total
