"""Measures of alerts against incidents, as an operator counts them."""

from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from cloudvigil.core.arrays import Bools, Ints
from cloudvigil.metrics.inputs import ratio, with_truth


def runs(mask: Bools) -> tuple[Ints, Ints]:
    """The first row of each run of true values, and the row after its last."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


@dataclass(frozen=True)
class EventCounts:
    """Totals for one machine; add them to pool machines."""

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
    """Compare one machine's alerts, the runs of `firing`, with its incidents.

    An incident is a run of labelled rows and the `grace` rows after it. It is caught if any
    alert overlaps it. An alert that overlaps no incident is false.
    """
    truth, firing = with_truth(truth, firing)
    firing = firing.astype(bool)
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
