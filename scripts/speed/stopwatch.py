"""One way to time work, for our side and the peers'."""

import ctypes
import re
import time
from pathlib import Path

_PATIENCE_SECONDS, _LONG_SECONDS = 1, 20


def seconds(work):
    """CPU seconds, the best of three. Slow work runs once."""
    times = []
    while len(times) < 3 and min(times, default=0) < _PATIENCE_SECONDS:
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def warm_seconds(work):
    """For work whose first run may import or compile for longer than the work itself takes."""
    first = seconds(work)
    return seconds(work) if _PATIENCE_SECONDS <= first < _LONG_SECONDS else first


def megabytes(field):
    """This process's resident memory: "VmRSS" is now, and "VmHWM" the peak."""
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(work):
    """The seconds of `work`, and how far it raised the resident memory at its peak."""
    # Memory that is free but still held would hide what the work needs.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    return {"seconds": seconds(work), "megabytes": megabytes("VmHWM") - before}
