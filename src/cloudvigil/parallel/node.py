"""What runs on a Dask worker: each of its threads hands its task to a process of its own.

Threads would share torch's seed, the numerical libraries' thread pools and any crash. Tasks and
results pass through as bytes, so the Dask worker itself never loads a numerical library.
"""

import multiprocessing
import os
import sys
import threading
import time
from functools import cache, partial
from multiprocessing.util import Finalize

import cloudpickle
from loky import BrokenProcessPool, ProcessPoolExecutor

from cloudvigil.core.errors import CloudvigilError
from cloudvigil.core.saving.versions import source_digest, versions
from cloudvigil.parallel.tasks import IDLE_SECONDS, ONE_THREAD, Attempt, Task

# Dask has glibc give memory back at once, which makes every large array a system call.
_USUAL_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}

_idle: list[ProcessPoolExecutor] = []


@cache
def software() -> dict[str, str]:
    """What must be the same on every machine. Builds may differ, such as torch's for CUDA."""
    found = {name: version.partition("+")[0] for name, version in versions().items()}
    found["python"] = ".".join(map(str, sys.version_info[:2]))
    found["cloudvigil"] += f" (source {source_digest()[:8]})"
    return found


def require_same(ours: dict[str, str], theirs: dict[str, str], who: str) -> None:
    """Results are filed under the code that asked for them, so no other code may compute them."""
    for name, version in ours.items():
        if theirs.get(name) != version:
            raise CloudvigilError(
                f"{who} has {name} {theirs.get(name)}, but this machine has {version}; "
                "install the same on both, and restart the cluster"
            )


def serve(expected: dict[str, str], work: bytes, *read: bytes) -> bytes | None:
    """The packed `Attempt`, or None if its process died."""
    try:
        process = _idle.pop()
    except IndexError:
        process = _new_process()
    try:
        attempt = process.submit(_attempt, expected, work, *read).result()
    except BrokenProcessPool:
        return None
    _idle.append(process)
    return attempt


def _new_process() -> ProcessPoolExecutor:
    # Dask's workers are daemons, which may have no children lest those outlive them. These do not.
    multiprocessing.current_process().daemon = False
    environment = ONE_THREAD | _USUAL_MALLOC
    process = ProcessPoolExecutor(
        1, timeout=IDLE_SECONDS, env=environment, initializer=_exit_with, initargs=[os.getpid()]
    )
    Finalize(None, process.shutdown, kwargs={"kill_workers": True}, exitpriority=100)
    return process


def _exit_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _attempt(expected: dict[str, str], work: bytes, *read: bytes) -> bytes:
    # Checked again for each task, since workers can join at any time.
    require_same(expected, software(), "a worker")
    try:
        task = Task(cloudpickle.loads(work), partial(cloudpickle.loads, *read) if read else None)
        return cloudpickle.dumps(Attempt.of(task))
    except Exception as error:
        return cloudpickle.dumps(Attempt.failure(error))
