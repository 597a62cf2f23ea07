"""The one loop that hands out work, whether the workers are local processes or a cluster."""

import traceback
from collections.abc import Callable, Iterable, Iterator, Set
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice
from time import perf_counter
from typing import Any, Protocol, Self

from cloudvigil.core.errors import CloudvigilError

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
IDLE_SECONDS = 60


@dataclass(frozen=True)
class Task:
    """A call that can be sent to another process."""

    work: Callable[..., Any]
    read: Callable[[], Any] | None = None
    """Reads this machine's files, and `work` gets what it returns. A cluster is sent that once for
    neighbouring tasks with the same `read`."""


@dataclass(frozen=True)
class Attempt:
    """What a task returned, or why it did not."""

    result: Any = None
    seconds: float = 0.0
    error: str = ""
    traceback: str = ""

    @classmethod
    def of(cls, task: Task) -> Self:
        """Do the task in this process."""
        started = perf_counter()
        try:
            result = task.work(task.read()) if task.read else task.work()
        except Exception as error:
            return cls.failure(error)
        return cls(result, perf_counter() - started)

    @classmethod
    def failure(cls, error: BaseException) -> Self:
        """`error` as text, since not every exception survives the trip to another process."""
        kind = "" if isinstance(error, CloudvigilError) else f"{type(error).__name__}: "
        message = " ".join(f"{kind}{error}".split()) or repr(error)
        return cls(error=message, traceback="".join(traceback.format_exception(error)))


class Workers(Protocol):
    """Each task gets a process to itself, with one thread, so their number changes no result."""

    def slots(self) -> int:
        """How many tasks can run at once just now; at least one."""

    def submit(self, task: Task) -> Future[Any]:
        """Start `task`."""

    def collect(self, futures: Set[Future[Any]]) -> dict[Future[Any], Attempt | None]:
        """Wait a little, and say how some of these tasks ended: None if a process died."""

    def abandon(self) -> None:
        """Give up the tasks that are still running."""


def attempt_all(tasks: Iterable[Task], workers: Workers) -> Iterator[tuple[int, Attempt]]:
    """Each task's position and its attempt, as it ends. One that kills its worker fails alone."""
    waiting: Iterable[tuple[int, Task]] = enumerate(tasks)
    # The dead may have been bystanders, or short of memory only because of their neighbours.
    for alone in (False, False, True):
        dead = []
        for number, task, attempt in _attempts(iter(waiting), workers, alone):
            if attempt:
                yield number, attempt
            else:
                dead.append((number, task))
        if not dead:
            return
        waiting = sorted(dead)
    for number, _ in waiting:
        yield number, Attempt(error="its process died, perhaps out of memory")


def _attempts(
    waiting: Iterator[tuple[int, Task]], workers: Workers, alone: bool
) -> Iterator[tuple[int, Task, Attempt | None]]:
    running: dict[Future[Any], tuple[int, Task]] = {}
    try:
        while True:
            # A dying worker can take every submitted task with it, so none is submitted early.
            slots = workers.slots()
            for number, task in islice(waiting, max((1 if alone else slots) - len(running), 0)):
                running[workers.submit(task)] = number, task
            if not running:
                return
            for future, attempt in workers.collect(running.keys()).items():
                yield *running.pop(future), attempt
    finally:
        if running:
            workers.abandon()
