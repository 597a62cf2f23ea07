"""Worker processes on this machine, and the choice between them and a cluster."""

import warnings
from collections.abc import Iterator, Set
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager

from loky import BrokenProcessPool, cpu_count, get_reusable_executor

from cloudvigil.core.errors import ConfigError
from cloudvigil.parallel.tasks import IDLE_SECONDS, ONE_THREAD, Attempt, Task, Workers

# loky replaces a worker that has grown, as one does by loading a data set. No job is lost.
warnings.filterwarnings("ignore", "A worker (was restarted|stopped) while some jobs")


@contextmanager
def open_workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    """This machine's cores, or the workers of a Dask `scheduler`; at most `jobs` of either."""
    if jobs is not None and jobs < 1:
        raise ConfigError(f"jobs should be at least 1, not {jobs}")
    if scheduler is None:
        yield Processes(jobs or cpu_count())
    else:
        from cloudvigil.parallel.cluster import connect

        with connect(scheduler, jobs) as cluster:
            yield cluster


class Processes:
    """They outlast a run by a minute, so that the next one finds them warm."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __str__(self) -> str:
        return f"{self.count} worker processes"

    def slots(self) -> int:
        return self.count

    def submit(self, task: Task) -> Future[Attempt]:
        self._pool = get_reusable_executor(self.count, timeout=IDLE_SECONDS, env=ONE_THREAD)
        return self._pool.submit(Attempt.of, task)

    def collect(self, futures: Set[Future[Attempt]]) -> dict[Future[Attempt], Attempt | None]:
        return {done: _outcome(done) for done in wait(futures, return_when=FIRST_COMPLETED).done}

    def abandon(self) -> None:
        self._pool.shutdown(kill_workers=True)


def _outcome(future: Future[Attempt]) -> Attempt | None:
    error = future.exception()
    if isinstance(error, BrokenProcessPool):
        return None
    return Attempt.failure(error) if error else future.result()
