"""Work on other processes, of this machine or of a Dask cluster, with the same results."""

from cloudvigil.parallel.fleets import spread

__all__ = ["spread"]
