"""All the residuals together: learnt from one VM's training rows, then read row by row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Bools, Floats
from cloudvigil.evidence import pooling
from cloudvigil.evidence.ranges import RANGES, blank_hours, past_ranges
from cloudvigil.evidence.rates import RATE, directions, to_readings
from cloudvigil.evidence.recent import RECENT, recent_residuals
from cloudvigil.evidence.relations import Relations
from cloudvigil.evidence.seasonal import (
    LASTING_ROWS,
    LEVEL,
    LEVEL_HOURS,
    PEAK,
    Seasonal,
    blank_profile,
    habitual,
    seasonal_residuals,
)
from cloudvigil.evidence.state import Pace, Timeline, blank, parts, records
from cloudvigil.evidence.trend import TREND, trends

Memory = dict[str, Array]

_NOISE_SCALES = np.array([1, 1.1, 0.35, 0.9, 1, 1])
"""Those of the residuals of plain noise, in the order of `pooling.RESIDUALS`."""
_SAMPLE = 3000
_INCIDENT_Z = 12.0
_AFTERMATH_ROWS = 36


class Findings(NamedTuple):
    """The evidence about some rows. All but `features` are by row and metric."""

    features: Floats
    """By row, in the order of `FEATURES`, less what is usual for the VM."""
    departure: Floats
    """From the expected value, in deviations; NaN for a missing reading, and in a warm-up."""
    slow: Floats
    """The trend, or the divergence from the peers. From 1 it is abnormal."""
    expected: Floats
    """In the metric's own units."""


def blank_memory(vms: int, metrics: int, pace: Pace) -> Memory:
    """The memory of VMs that nothing is known about. Its names are part of the saved format."""
    return {
        "rates": blank(RATE, vms, metrics),
        "ranges": blank(RANGES, vms, metrics),
        "hours": blank_hours(vms, metrics),
        "levels": blank(LEVEL, vms, metrics),
        "profile": blank_profile(vms, metrics, pace),
        "peaks": blank(PEAK, vms, pace.slots, metrics),
        "recent": blank(RECENT, vms, metrics),
        "trends": blank(TREND, vms, metrics),
        "divergences": np.zeros((vms, metrics)),
        "place": np.full(vms, -1),
        "scaled": np.zeros((vms, metrics), np.float32),
        "variances": pooling.variances_for(np.tile(_NOISE_SCALES, (vms, metrics, 1))),
        "spans": pooling.blank_spans(vms),
        "usual": np.zeros((vms, len(pooling.FEATURES)), np.float32),
    }


def examine(
    values: Floats, timeline: Timeline, memory: Memory, relations: Relations, pace: Pace
) -> Findings:
    """The evidence about these rows, from which `memory` then learns."""
    readings, base, gain = to_readings(values, timeline, memory["rates"], pace)
    seasonal, excess = _against_own_past(readings, timeline, memory, pace)
    residuals = np.empty((*values.shape, len(pooling.RESIDUALS)), np.float32)
    recent_residuals(readings, seasonal, timeline, memory["recent"], residuals)
    relations.residuals(readings, timeline, memory["place"], memory["scaled"], residuals)
    pools = pooling.pooled(
        residuals, excess, timeline.vms, ~habitual(seasonal), memory["variances"], pace
    )
    features = pooling.over_time(pools, timeline, memory["spans"], memory["usual"])
    trend = trends(seasonal, timeline, memory["trends"], pace)
    return Findings(features, seasonal.departure, trend, base + gain * seasonal.expected)


def _against_own_past(
    readings: Floats, timeline: Timeline, memory: Memory, pace: Pace
) -> tuple[Seasonal, Floats]:
    excess, band = past_ranges(readings, timeline, memory["ranges"], memory["hours"], pace)
    return seasonal_residuals(readings, band, timeline, memory, pace), excess


@dataclass(frozen=True, eq=False)
class Learnt:
    """What one VM's training rows gave, as a fleet of one."""

    memory: Memory
    relations: Relations
    timeline: Timeline
    pace: Pace
    features: Floats
    """By training row."""
    departure: Floats
    ordinary: Bools
    """The rows that show what is usual: past the first hours, and clear of plain incidents."""


def learn(values: Floats, timeline: Timeline, pace: Pace, seed: int) -> Learnt:
    """Learn from one VM's rows, which may well hold incidents and glitches.

    The first pass learns the daily profile. The second, which expects it, shows the incidents, and
    what the residuals and the features are like without them.
    """
    memory = blank_memory(1, values.shape[1], pace)
    readings = _centred(values, timeline, memory["rates"], pace)
    levels, trend = records(memory["levels"], LEVEL)[0], records(memory["trends"], TREND)[0]
    rounding = 1e-13 * np.abs(np.nan_to_num(values[len(values) // 2]))
    levels["least_deviation"] = np.maximum(_usual_size(_changes(readings, 1)) / 6, rounding)
    enough = np.count_nonzero(~np.isnan(readings), axis=0) >= 10
    lag = min(round(LEVEL_HOURS * pace.hour / 2), len(readings) // 4)
    levels["swing"] = levels["variance"] = _usual_size(_changes(readings, lag)) ** 2 / 2
    residuals = np.empty((*values.shape, len(pooling.RESIDUALS)), np.float32)
    excess, departure = [], np.empty(values.shape, np.float32)
    teaching, spans = np.empty(len(values), bool), parts(*values.shape)
    for second in (False, True):
        levels["count"], levels["step"] = enough * pace.warm_up, timeline.steps[0]
        for rows in spans:
            own = readings[rows], timeline.take(rows)
            seasonal, beyond = _against_own_past(*own, memory, pace)
            if second:
                recent_residuals(own[0], seasonal, own[1], memory["recent"], residuals[rows])
                departure[rows], teaching[rows] = seasonal.departure, ~habitual(seasonal)
                excess.append(beyond)

    z = residuals[..., 0]
    incidents = _in_runs((z > _INCIDENT_Z) | (z < -_INCIDENT_Z), LASTING_ROWS)
    troubled = np.convolve(incidents.any(axis=1), np.ones(_AFTERMATH_ROWS))[: len(values)] > 0
    ordinary = ~troubled if troubled.mean() < 0.7 else np.ones(len(values), bool)
    ordinary[: min(round(24 * pace.hour), len(values) // 5)] = False
    sample = np.flatnonzero(ordinary)[:: 1 + int(ordinary.sum()) // _SAMPLE]

    trend["spread"], trend["count"] = _usual_size(readings[sample]), np.where(enough, np.inf, 0)
    relations = Relations.fit(readings[sample], trend["spread"], seed)
    memory["place"][0] = 0
    relations.residuals(readings, timeline, memory["place"], memory["scaled"], residuals)
    scales = _usual_size(residuals[sample].reshape(len(sample), -1)).reshape(
        1, *residuals.shape[1:]
    )
    scales[..., :-2] = np.maximum(scales[..., :-2], _NOISE_SCALES[:-2] / 4)
    scales[..., -2:] = np.maximum(scales[..., -2:], 0.02)
    memory["variances"] = pooling.variances_for(scales)
    pools = [
        pooling.pooled(
            residuals[rows], beyond, timeline.vms[rows], teaching[rows], memory["variances"], pace
        )
        for rows, beyond in zip(spans, excess, strict=True)
    ]
    features = pooling.over_time(np.vstack(pools), timeline, memory["spans"], memory["usual"])
    memory["usual"][0] = pooling.usual_features(features[sample])
    features -= memory["usual"]
    return Learnt(memory, relations, timeline, pace, features, departure, ordinary)


def _centred(values: Floats, timeline: Timeline, state: Array, pace: Pace) -> Floats:
    """Find each metric's direction and origin, and give its readings."""
    rates = records(state, RATE)[0]
    rates["direction"] = directions(values)
    plain = values
    if rates["direction"].any():
        plain = to_readings(values, timeline, state.copy(), pace._replace(hour=0.0))[0]
    ordered = np.sort(plain[:: 1 + len(plain) // _SAMPLE if np.isfinite(plain[:9]).all() else 1].T)
    known, metrics = np.count_nonzero(~np.isnan(ordered), axis=1), np.arange(len(ordered))
    middle = ordered[metrics, (known - 1) // 2] / 2 + ordered[metrics, known // 2] / 2
    rates["origin"] = np.nan_to_num(middle)
    spans = parts(*values.shape)
    return np.vstack([to_readings(values[at], timeline.take(at), state, pace)[0] for at in spans])


def _changes(readings: Floats, lag: int) -> Floats:
    """Each reading less the latest one that is at least `lag` rows older."""
    held = pd.DataFrame(readings).ffill().to_numpy() if np.isnan(readings).any() else readings
    return readings[lag:] - held[:-lag]


def _usual_size(residuals: Floats) -> Floats:
    """Each column's root mean square, after capping it at the peak of a typical stretch of rows.

    What happens in most stretches is the metric's noise, however spiky. What is rarer is not.
    """
    sizes = np.abs(residuals)
    starts = np.linspace(0, len(sizes), min(7, len(sizes)), endpoint=False).astype(int)
    peaks = np.sort(np.nan_to_num(np.fmax.reduceat(sizes, starts)), axis=0)
    typical, missing = peaks[len(peaks) // 2], np.isnan(sizes)
    np.fmin(sizes, np.where(typical > 0, 1.5 * typical, peaks[-min(3, len(peaks))]), out=sizes)
    sizes[missing] = 0
    count = np.maximum(len(sizes) - missing.sum(axis=0), 1)
    return np.sqrt(np.einsum("ij,ij->j", sizes, sizes) / count)


def _in_runs(marked: Bools, rows: int) -> Bools:
    """The marked cells that lie in a run of at least this many rows."""
    ends = marked.copy()
    for back in range(1, rows):
        ends[back:] &= marked[:-back]
    ends[: rows - 1] = False
    inside = ends.copy()
    for back in range(1, rows):
        inside[:-back] |= ends[back:]
    return inside
