"""Work on other processes, of this machine or of a Dask cluster, with the same results."""

from cloudvigil.parallel.fleets import spread
from cloudvigil.parallel.tasks import Attempt, Task, Workers, attempt_all
from cloudvigil.parallel.workers import open_workers

__all__ = ["Attempt", "Task", "Workers", "attempt_all", "open_workers", "spread"]
