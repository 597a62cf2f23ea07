"""Measures of alerts against incidents, as an operator counts them."""

from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from cloudvigil.core.arrays import Bools, Ints
from cloudvigil.metrics.pointwise import ratio, with_flags


def runs(mask: Bools) -> tuple[Ints, Ints]:
    """Find the runs of true values.

    Parameters
    ----------
    mask : numpy.ndarray of bool
        One value per row.

    Returns
    -------
    starts, stops : numpy.ndarray
        The first row of each run, and the row after its last.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.metrics import runs
    >>> runs(np.array([False, True, True, False, True]))
    (array([1, 4]), array([3, 5]))
    """
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


@dataclass(frozen=True)
class EventCounts:
    """One machine's totals of incidents and alerts. Add them to pool machines.

    Attributes
    ----------
    incidents, caught : int
        All incidents, and those that an alert overlaps.
    delay_steps : int
        The rows from each caught incident's start to its first firing row, added up.
    false_alerts : int
        The alerts that overlap no incident.
    steps_firing_outside, steps : int
        The rows that fire outside incidents, and all rows.

    Examples
    --------
    >>> from cloudvigil.metrics import EventCounts
    >>> pooled = EventCounts(incidents=3, caught=3) + EventCounts(incidents=1, caught=0)
    >>> pooled.metrics(steps_per_day=288)["event_recall"]
    0.75
    """

    incidents: int = 0
    caught: int = 0
    delay_steps: int = 0
    false_alerts: int = 0
    steps_firing_outside: int = 0
    steps: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def metrics(self, steps_per_day: float) -> dict[str, float]:
        """Event recall, mean delay of the incidents caught, and the cost in false alerts."""
        return {
            "event_recall": ratio(self.caught, self.incidents),
            "delay_steps": ratio(self.delay_steps, self.caught),
            "false_alerts_per_day": ratio(self.false_alerts, self.steps / steps_per_day),
            "firing_outside": ratio(self.steps_firing_outside, self.steps),
        }


def event_counts(truth: Any, firing: Any, grace: int = 10) -> EventCounts:
    """Compare one machine's alerts with its incidents.

    An incident is caught if any alert overlaps it, and an alert that overlaps none is false.

    Parameters
    ----------
    truth : array-like
        One label per row, written as for `fit`. Rows without a label are left out.
    firing : array-like of bool
        The rows at which an alert is open. Each run of them is one alert.
    grace : int
        An incident is a run of abnormal rows and this many rows after it.

    Examples
    --------
    >>> from cloudvigil.metrics import event_counts
    >>> counts = event_counts([0, 1, 1, 0, 0, 0], [0, 0, 1, 0, 0, 1], grace=1)
    >>> counts.caught, counts.delay_steps, counts.false_alerts
    (1, 1, 1)
    """
    truth, firing = with_flags(truth, firing)
    starts, stops = runs(truth)
    excused = np.zeros(len(truth), bool)
    delays = []
    for start, stop in zip(starts, stops + grace, strict=True):
        excused[start:stop] = True
        if firing[start:stop].any():
            delays.append(int(firing[start:stop].argmax()))

    excused_so_far = np.append(0, np.cumsum(excused))
    alert_starts, alert_stops = runs(firing)
    return EventCounts(
        incidents=len(starts),
        caught=len(delays),
        delay_steps=sum(delays),
        false_alerts=int((excused_so_far[alert_stops] == excused_so_far[alert_starts]).sum()),
        steps_firing_outside=int((firing & ~excused).sum()),
        steps=len(truth),
    )
