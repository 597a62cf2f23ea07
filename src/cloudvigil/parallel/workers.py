"""From `--jobs` and `--scheduler` to workers."""

from collections.abc import Iterator
from contextlib import contextmanager

from loky import cpu_count

from cloudvigil.core.errors import ConfigError
from cloudvigil.parallel.processes import Processes
from cloudvigil.parallel.tasks import Workers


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
