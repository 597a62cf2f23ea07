"""The workers of a Dask scheduler. They are sent their data, so they need no shared disk."""

import asyncio
import logging
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Set
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import cloudpickle

from cloudvigil.core.errors import CloudvigilError, ConfigError
from cloudvigil.parallel.node import require_same, serve, software
from cloudvigil.parallel.tasks import Attempt, Task

try:
    import distributed
except ImportError:
    raise CloudvigilError("a scheduler needs Dask: pip install 'cloudvigil[cluster]'") from None

SECONDS_TO_START = 10
SECONDS_WITHOUT_WORKERS = 120

# Data travel inside a task, and not by `scatter`, so that they outlive the workers that hold them.
warnings.filterwarnings("ignore", "Sending large graph")


@contextmanager
def connect(address: str, jobs: int | None) -> Iterator["Cluster"]:
    """The cluster, once it is known to have workers with this machine's software."""
    # Given no address, Dask would start a cluster of its own.
    if not re.fullmatch(r"(\w+://)?[^\s/]+:\d{1,5}", address):
        raise ConfigError(f"a scheduler's address looks like tcp://host:8786, not {address!r}")
    try:
        # In a thread, since a notebook's own event loop is already running.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _require_scheduler(address)).result()
        client = distributed.Client(address, timeout=SECONDS_TO_START, set_as_default=False)
    except Exception as error:
        cause = Attempt.failure(error).error
        raise CloudvigilError(f"cannot reach a Dask scheduler at {address}: {cause}") from None
    try:
        cluster = Cluster(client, address, jobs)
        cluster.check()
        yield cluster
    finally:
        # Closing a connection that is already lost makes Dask log its own tracebacks.
        with distributed.utils.silence_logging_cmgr(logging.CRITICAL):
            client.close()


async def _require_scheduler(address: str) -> None:
    """Dask's client waits for ever on a port that is open but is no scheduler's."""
    security = distributed.Security().get_connection_args("client")
    async with distributed.rpc(address, connection_args=security) as server:
        try:
            kind = (await asyncio.wait_for(server.identity(), SECONDS_TO_START))["type"]
        except TimeoutError:
            raise CloudvigilError(f"none answered within {SECONDS_TO_START:g} s") from None
    if kind != "Scheduler":
        raise CloudvigilError(f"that is a {kind.lower()}")


class Cluster:
    """Each thread of a Dask worker is a slot. Workers may come and go."""

    def __init__(self, client: distributed.Client, address: str, jobs: int | None) -> None:
        self.client, self.address, self.jobs = client, address, jobs
        self._threads: dict[str, int] = {}
        self._sent_to: dict[Future[Any], str] = {}
        self._shared: dict[Callable[[], Any], distributed.Future[bytes]] = {}

    def __str__(self) -> str:
        return f"{self.slots()} jobs at a time on a Dask cluster"

    def check(self) -> None:
        """Refuse a cluster without workers, or with other software than this machine's."""
        self._find_workers(SECONDS_TO_START)
        for worker, theirs in self.client.run(software, on_error="return").items():
            if isinstance(theirs, BaseException):
                raise CloudvigilError(
                    f"the worker at {worker} cannot run cloudvigil {software()['cloudvigil']} "
                    f"({Attempt.failure(theirs).error}); install the same version there"
                )
            require_same(software(), theirs, f"the worker at {worker}")

    def slots(self) -> int:
        self._find_workers(SECONDS_WITHOUT_WORKERS)
        slots = sum(self._threads.values())
        return min(slots, self.jobs or slots)

    def submit(self, task: Task) -> Future[Any]:
        try:
            work = cloudpickle.dumps(task.work)
            read = [self._share(task.read)] if task.read else []
        except Exception as error:
            failed: Future[bytes] = Future()
            failed.set_result(cloudpickle.dumps(Attempt.failure(error)))
            return failed
        # Left to itself, Dask would queue every task at the worker that holds their data.
        busy = Counter(self._sent_to.values())
        worker = min(self._threads, key=lambda name: busy[name] / self._threads[name])
        executor = self.client.get_executor(pure=False, workers=[worker])
        future = executor.submit(serve, software(), work, *read)
        self._sent_to[future] = worker
        return future

    def collect(self, futures: Set[Future[Any]]) -> dict[Future[Any], Attempt | None]:
        ended = {done: self._outcome(done) for done in wait(futures, 1, FIRST_COMPLETED).done}
        for future in futures - ended.keys():
            if self._sent_to[future] not in self._threads and future.cancel():
                ended[future] = None
        self._sent_to = {sent: to for sent, to in self._sent_to.items() if sent not in ended}
        return ended

    def abandon(self) -> None:
        """Closing the connection is what tells the scheduler."""

    def _outcome(self, future: Future[bytes | None]) -> Attempt | None:
        try:
            packed = future.result()
        except distributed.KilledWorker:
            return None
        except CancelledError:
            raise self._lost() from None
        except Exception as error:
            cause = Attempt.failure(error).error
            raise CloudvigilError(f"the cluster at {self.address} failed: {cause}") from error
        return cloudpickle.loads(packed) if packed else None

    def _share(self, read: Callable[[], Any]) -> "distributed.Future[bytes]":
        if read not in self._shared:
            self._shared = {read: self.client.submit(bytes, cloudpickle.dumps(read()), pure=False)}
        return self._shared[read]

    def _find_workers(self, seconds: float) -> None:
        try:
            self._threads = self.client.nthreads()
            if not self._threads:
                self.client.wait_for_workers(1, seconds)
                self._find_workers(seconds)
        except TimeoutError:
            raise CloudvigilError(
                f"the scheduler at {self.address} has had no workers for {seconds:g} s; "
                f"start some with `dask worker {self.address}`"
            ) from None
        except (OSError, AttributeError, RuntimeError):
            raise self._lost() from None

    def _lost(self) -> CloudvigilError:
        return CloudvigilError(f"lost the scheduler at {self.address}")
