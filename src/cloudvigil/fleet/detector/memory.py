"""What the detector remembers of each VM. Names and the order of fields are in the saved format."""

from typing import Any

import numpy as np

from cloudvigil.core.arrays import Array

NO_MAP = -1

_TRACK = (
    "count",  # readings so far
    "row",  # the latest one's time, in steps
    "is_counter",
    "total",  # a counter's latest reading
    # Scale
    "largest",
    "smallest",  # or 0, if that is less
    "centre",
    "spread",
    "trained_variance",  # of the misses
    "recent_variance",
    # Level
    "mean",  # follows every reading; habits are measured from it
    "level",  # the same, but an incident hardly moves it
    "latest",  # the same over the last minutes
    "scatter",  # the variance around `latest`
    "strain",  # rows for which the readings have been far from expected
    "shift",  # how far the latest such stretch has moved the level
    "calm",  # rows since it ended
    # Leaks
    "climb",  # the gain over the last days, beyond habit
    "pace",  # the gain that as long at the latest hours' rate would bring
    "leak",
    "hour_rows",
    "hour_sum",
    "last_hour",
    "usual_gain",  # what habit has added to the level in this hour
    # The part of the day in progress
    "slot",
    "slot_rows",
    "slot_sum",
    "slot_miss",
)
_HABIT = (
    "offset",  # from the moving mean
    "last_offset",
    "reach",  # the largest miss that is usual
    "last_reach",
    "days",
)
TRACK = np.dtype([(name, np.float64) for name in _TRACK])
"""One for each VM and metric."""
HABIT = np.dtype([(name, np.float32) for name in _HABIT])
"""One for each VM, part of the day and metric."""


def records(state: Array, fields: np.dtype[Any]) -> Array:
    """Saveable numbers as named fields, sharing their memory."""
    return state.view(fields)[..., 0]


def blank_memory(vms: int, metrics: int, window: int, slots: int) -> dict[str, Array]:
    """The memory of VMs that nothing is known about."""
    return {
        "tracks": np.zeros((vms, metrics, len(_TRACK))),
        "habits": np.zeros((vms, slots, metrics, len(_HABIT)), np.float32),
        "last_deviations": np.zeros((vms, metrics)),
        "map": np.full(vms, NO_MAP),
        "map_variances": np.zeros((vms, metrics)),
        "recent": np.zeros((vms, window)),
        "energies": np.zeros((vms, metrics)),
        "alert_level": np.zeros(vms),
    }
