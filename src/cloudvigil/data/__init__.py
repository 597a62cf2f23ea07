"""Where telemetry comes from: files, public data sets and the simulator."""

from cloudvigil.data.catalogue import DATASETS, load_dataset, load_recordings
from cloudvigil.data.faults import FAULTS, inject_faults
from cloudvigil.data.reading import read
from cloudvigil.data.simulator import simulate

__all__ = [
    "DATASETS",
    "FAULTS",
    "inject_faults",
    "load_dataset",
    "load_recordings",
    "read",
    "simulate",
]
