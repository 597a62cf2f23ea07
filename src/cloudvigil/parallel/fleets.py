"""Spreading a fleet's VMs over workers."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from cloudvigil.core.errors import CloudvigilError
from cloudvigil.core.per_vm import SPREADER
from cloudvigil.parallel.tasks import Task, Workers, attempt_all
from cloudvigil.parallel.workers import open_workers

# More groups even out VMs of different lengths, but each one is sent a copy of the model.
_GROUPS_PER_SLOT = 3

T = TypeVar("T")


@contextmanager
def spread(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Within this block, models do their per-VM work on several processes or on a Dask cluster.

    The results are those of one process. Workers take seconds to start, so it pays for slow models.

    Parameters
    ----------
    jobs : int, optional
        How many processes of this machine to use or, with `scheduler`, the most work under way at
        once. With neither, or with one job, the work stays in this process.
    scheduler : str, optional
        The address of a Dask scheduler, such as `tcp://head:8786`.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.parallel import spread
    >>> data = cv.simulate(vms=2, steps=100)
    >>> with spread(jobs=1):  # or as many as there are cores
    ...     forecast = cv.create("last-value", horizon=3).fit(data).forecast(data)
    >>> forecast.to_frame()["entity"].nunique()
    2
    """
    if scheduler is None and jobs in (None, 1):
        yield
        return
    with open_workers(jobs, scheduler) as workers:
        token = SPREADER.set(_OnWorkers(workers))
        try:
            yield
        finally:
            SPREADER.reset(token)


@dataclass(frozen=True)
class _OnWorkers:
    workers: Workers

    def groups(self) -> int:
        return _GROUPS_PER_SLOT * self.workers.slots()

    def call_all(self, calls: Iterable[Callable[[], T]]) -> list[T]:
        attempts = dict(
            attempt_all((Task(partial(_with_warnings, c)) for c in calls), self.workers)
        )
        results = []
        for _, attempt in sorted(attempts.items()):
            if attempt.error:
                raise CloudvigilError(f"a group of VMs failed: {attempt.error}")
            result, warned = attempt.result
            for warning in warned:
                warnings.warn(warning, stacklevel=2)
            if isinstance(result, CloudvigilError):
                raise result
            results.append(result)
        return results


def _with_warnings(call: Callable[[], Any]) -> tuple[Any, list[Warning | str]]:
    """The call's result or its refusal, and its warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = call()
        except CloudvigilError as error:
            result = error
    return result, [warning.message for warning in caught]
