"""Worker processes on this machine."""

import warnings
from collections.abc import Set
from concurrent.futures import FIRST_COMPLETED, Future, wait

from loky import BrokenProcessPool, get_reusable_executor

from cloudvigil.parallel.tasks import Attempt, Task

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
IDLE_SECONDS = 60

# loky replaces a worker that has grown, as one does by loading a data set. No job is lost.
warnings.filterwarnings("ignore", "A worker (was restarted|stopped) while some jobs")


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
