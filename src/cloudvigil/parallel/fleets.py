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
    """Within this block, models do their per-VM work on `jobs` processes or on a Dask cluster."""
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
        attempts = dict(attempt_all((Task(partial(_heard, c)) for c in calls), self.workers))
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


def _heard(call: Callable[[], Any]) -> tuple[Any, list[Warning | str]]:
    """The call's result or its refusal, and its warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = call()
        except CloudvigilError as error:
            result = error
    return result, [warning.message for warning in caught]
