"""Work in which no VM depends on another. It runs here, unless `parallel.spread` is in force."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import partial
from itertools import pairwise
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Spreader(Protocol):
    """Somewhere else to do the work."""

    def groups(self) -> int:
        """How many parts to cut a fleet into."""

    def call_all(self, calls: Iterable[Callable[[], T]]) -> list[T]:
        """The calls' results in order, with their warnings and errors as if they ran here."""


SPREADER: ContextVar[Spreader | None] = ContextVar("spreader", default=None)


def per_group(call_for: Callable[[slice], Callable[[], T]], vms: int) -> list[T]:
    """Cut this many VMs into groups, and run each group's call. In one process there is one group.

    A call is sent to its worker, so it should hold its own VMs' rows alone, and change nothing.
    """
    spreader = SPREADER.get()
    if spreader is None or not vms:
        return [call_for(slice(None))()]
    groups = min(spreader.groups(), vms)
    edges = [vms * group // groups for group in range(groups + 1)]
    return spreader.call_all(call_for(slice(*ends)) for ends in pairwise(edges))


def per_vm(work: Callable[..., T], *columns: Sequence[Any]) -> list[T]:
    """Do `map(work, *columns)`, on the workers of `parallel.spread` if that is in force.

    Parameters
    ----------
    work : callable
        It gets one VM's entry of each column, and should change nothing.
    *columns : sequence
        One entry per VM in each.

    Examples
    --------
    >>> from cloudvigil.core.per_vm import per_vm
    >>> per_vm(max, [[1, 5], [7, 2]])
    [5, 7]
    """
    groups = per_group(
        lambda vms: partial(_map, work, *(column[vms] for column in columns)), len(columns[0])
    )
    return [result for group in groups for result in group]


def _map(work: Callable[..., T], *columns: Sequence[Any]) -> list[T]:
    return list(map(work, *columns))
