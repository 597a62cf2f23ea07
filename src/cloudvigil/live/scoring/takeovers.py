"""Harmful incidents that outlive the memory of the model that raised them.

A model that starts in the middle of a harmful state may take it for normal. So the incident's own
expected value goes on judging its metric, until that is back.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cloudvigil.alerting.alerts import ANOMALY, NEW_NORMAL, RECOVERED
from cloudvigil.alerting.harm import SERIOUS, SEVERITIES, harm, scales_of, severities
from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.durations import SECOND, ticks
from cloudvigil.core.tables.meaning import Meaning
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.live.config import HISTORY_OF_A_STORE
from cloudvigil.live.incidents import Incident, Takeover


def take_over(incidents: Iterable[Incident], now: int, meanings: Mapping[str, Meaning]) -> None:
    """Mark those of the open `incidents` that may do harm, in a metric that is still read."""
    for one in incidents:
        if one.details.get("metric") not in meanings:
            one.takeover = None
        elif one.kind == ANOMALY and one.details.get("harm") != 0 and "expected" in one.details:
            one.takeover = one.takeover or Takeover(now, dict(one.details))


def follow(
    incident: Incident, rows: Telemetry, meaning: Meaning, inputs: Any, accept_after: float | None
) -> None:
    """Extend an incident that was taken over by those of its VM's `rows` that are still harmful."""
    assert incident.takeover and incident.entity
    takeover, then = incident.takeover, incident.takeover.details
    new = (rows.ticks > incident.end) & ~np.isnan(rows[then["metric"]])
    readings, times = rows[then["metric"]][new], rows.ticks[new]
    if not len(times):
        return
    if "days_left" in then:
        harms = SERIOUS * _not_cleared(readings, times, takeover, meaning)
        held = harms > 0
    else:
        scale, levels = scales_of([meaning])[0], inputs.usual_levels
        harms = np.array([harm(reading, then["expected"], scale) for reading in readings])
        cell = inputs.places([incident.entity])[0], inputs.metrics.index(then["metric"])
        usual = (levels.low[cell] <= readings) & (readings <= levels.high[cell])
        accepted = times - incident.start > (ticks(accept_after) if accept_after else np.inf)
        held = (harms >= SERIOUS) & ~usual & ~accepted & meaning.holds
    takeover.harmful = bool(held[-1])
    incident.end = int(times[held].max(initial=incident.end))

    minutes = incident.details.get("harm", 0) + harms[held].sum() * inputs.step / (60 * SECOND)
    severity = SEVERITIES[severities(np.array(minutes), harms[held].max(initial=0))]
    incident.details = incident.details | {
        "harm": float(minutes),
        "severity": max(incident.severity, severity, key=SEVERITIES.index),
        "ended": NEW_NORMAL if harms[-1] >= SERIOUS else RECOVERED,
    }


def _not_cleared(readings: Floats, times: Ints, takeover: Takeover, meaning: Meaning) -> Bools:
    """A store that is not about to be full is left to the new model once that has its history."""
    then = takeover.details
    freed = (then["observed"] - readings) * (-1 if meaning.worse == "low" else 1)
    undecided = (then["days_left"] <= 1) | (times < takeover.since + ticks(HISTORY_OF_A_STORE))
    return np.asarray((freed <= meaning.least_change) & undecided)
