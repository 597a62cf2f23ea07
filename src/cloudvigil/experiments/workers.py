"""Running jobs in worker processes, one thread each, so that `--jobs` cannot change a result."""

import traceback
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from loky import BrokenProcessPool, get_reusable_executor

from cloudvigil.core.errors import CloudvigilError
from cloudvigil.experiments.jobs import Job
from cloudvigil.experiments.protocol import Outcome

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}

# loky replaces a worker that has grown, as one does by loading a data set. No job is lost.
warnings.filterwarnings("ignore", "A worker (was restarted|stopped) while some jobs")


@dataclass(frozen=True)
class Attempt:
    """A job's outcome, or why there is none."""

    outcome: Outcome | None
    seconds: float = 0.0
    error: str = ""
    traceback: str = ""


def attempt_all(
    jobs: Sequence[Job], workers: int, data_dir: Path | None
) -> Iterator[tuple[Job, Attempt]]:
    """Each job as it ends. One that kills its worker fails alone."""
    waiting = deque(jobs)
    running: dict[Future[Attempt], Job] = {}
    suspects = []
    try:
        while waiting or running:
            # A dying worker takes every submitted job with it, so few are submitted at a time.
            while waiting and len(running) < workers:
                pool = get_reusable_executor(workers, timeout=60, env=_ONE_THREAD)
                job = waiting.popleft()
                running[pool.submit(_attempt, job, data_dir)] = job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                error = future.exception()
                if error is None:
                    yield job, future.result()
                elif not isinstance(error, BrokenProcessPool):
                    yield job, _failure(error)
                elif workers > 1:
                    suspects.append(job)
                else:
                    yield job, Attempt(None, error="its process died, perhaps out of memory")
    finally:
        if running:
            pool.shutdown(kill_workers=True)
    if suspects:
        yield from attempt_all(suspects, 1, data_dir)


def _attempt(job: Job, data_dir: Path | None) -> Attempt:
    started = perf_counter()
    try:
        return Attempt(job.run(data_dir), perf_counter() - started)
    except Exception as error:
        # Described here, since not every exception survives the trip to the parent.
        return _failure(error)


def _failure(error: BaseException) -> Attempt:
    kind = "" if isinstance(error, CloudvigilError) else f"{type(error).__name__}: "
    message = " ".join(f"{kind}{error}".split())
    return Attempt(None, error=message, traceback="".join(traceback.format_exception(error)))
