"""From the scorer's logit to a score whose threshold is 1, and to each metric's share in it.

    score = exp((logit - bar) / 4), and steeper once it nears 2

The bar comes from the VM's training rows and the budget. Three rules then keep the promises that a
learned model cannot:

- A score passes 1 only while some metric departs, or did within the window. So an alert has a
  metric to name and ends soon after its incident, and neither noise nor a habit raises one.
- A plain departure that lasts three rows passes 1, whatever the logit.
- So does slow evidence, a leak or a drift away from the peers, in the rows after it is found.
"""

import math
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.evidence import FEATURES
from cloudvigil.evidence.residuals import Findings, Learnt
from cloudvigil.evidence.state import (
    TINY,
    Pace,
    Timeline,
    blank,
    clipped,
    fields,
    inlined,
    kernel,
    records,
)
from cloudvigil.fleet.detector.scorer import MonotoneScorer

USUAL_BUDGET = 0.5
"""False alerts per VM and day."""

BAR, OPENING_BAR, PLAIN, METRICS = range(4)
"""The places in a VM's calibration. Each metric has two limits: for one reading, and for drift."""
METRIC_STATE = fields(
    "energy",  # the latest squared departures, against the metric's limit, fading
    "size",  # of the last one
    "drift",  # their mean over about six rows
    "plain_rows",
    "slow_rows",  # for how much longer slow evidence raises the score
    "rearm_rows",  # for how much longer it is no news
    kind=np.float32,
)

_TEMPERATURE, _PLAIN_MARGIN = 4.0, 2.5
_LOGITS_PER_HALVING = 2.0
"""On real servers, a bar this much higher about halves the alerts."""
_LOWEST_BAR, _HIGHEST_BAR, _HIGHEST_OPENING_BAR = -2.0, -0.3, 1.2
_DEPARTURE, _DRIFT, _PLAIN_DEPARTURE = 5.5, 2.4, 8.0
"""In deviations. Gaussian noise reaches the first about once in 25 million readings."""
_PLAIN_ROWS, _EPISODE_ROWS = 3, 14
_REARM_HOURS, _SLOW_SCORE = 24, 1.25
_LEAST_BLOCKS = 5
_SURE_LOGIT = 3.0
_BROAD = FEATURES.index("hour range, fourth, now")


def calibrate(scorer: MonotoneScorer, budget: float, learnt: Learnt, day: float) -> Floats:
    """One VM's calibration.

    The bar is the logit at which its training rows would have spent half the budget, within limits,
    since they may hold real incidents. What the upper limit leaves raises its first alerts' bar.
    """
    sizes, ordinary = np.nan_to_num(np.abs(learnt.departure)), learnt.ordinary
    lasting = np.minimum(np.minimum(sizes[2:], sizes[1:-1]), sizes[:-2])[ordinary[2:]]
    usual = _typical_daily_peak(sizes[ordinary], day), _typical_daily_peak(lasting, day)
    calibration = calibration_for(-np.inf, *usual, budget)

    # With a logit that is always above the bar, the scores show where an alert could be.
    found = Findings(learnt.features, learnt.departure, np.zeros_like(sizes), np.empty((0, 0)))
    memory = blank_state(1, sizes.shape[1]) | {"place": np.zeros(1, np.int64)}
    high = np.full(len(sizes), calibration[BAR] + 1, np.float32)
    known = calibration[None], memory, _EPISODE_ROWS, learnt.pace
    possible = scores_and_shares(high, found, learnt.timeline, *known)[0] > 1
    logits, edges = scorer.logits(learnt.features), np.diff(possible, prepend=False).nonzero()[0]
    peaks = np.sort(np.maximum.reduceat(logits, edges)[::2])[::-1]
    allowed = math.ceil(USUAL_BUDGET / 2 * len(sizes) / day)
    return calibration_for(peaks[allowed] if allowed < len(peaks) else -np.inf, *usual, budget)


def calibration_for(logit: float, single: Floats, lasting: Floats, budget: float) -> Floats:
    """From the logit that spends half the usual budget, and each metric's typical daily peaks."""
    halvings = math.log2(USUAL_BUDGET / budget)
    bar = min(max(logit, _LOWEST_BAR), _HIGHEST_BAR)
    opening = min(math.exp(max(logit - bar, 0) / _TEMPERATURE), _HIGHEST_OPENING_BAR)
    plain = max(_PLAIN_DEPARTURE, 2 * lasting.max()) * 1.2 ** max(halvings, 0)
    limits = np.column_stack(
        [np.maximum(2.2 * single, _DEPARTURE), np.maximum(1.5 * lasting, _DRIFT)]
    )
    return np.array([bar + _LOGITS_PER_HALVING * halvings, opening, plain, *limits.ravel()])


def _typical_daily_peak(values: Floats, day: float) -> Floats:
    """By column, the median over days or, with few days, over shorter blocks."""
    blocks = min(max(round(len(values) / day), _LEAST_BLOCKS), len(values))
    return np.median([block.max(axis=0) for block in np.array_split(values, blocks)], axis=0)


def blank_state(vms: int, metrics: int) -> dict[str, Array]:
    """What `scores_and_shares` remembers."""
    return {
        "supported": np.zeros(vms, np.int64),
        "marks": np.zeros(vms, np.float32),
        "metric_state": blank(METRIC_STATE, vms, metrics),
    }


def after_mark(marks: float, real: bool) -> float:
    """What is taken off a VM's logits once one more of its incidents is marked real or false."""
    return min(max(marks + (-0.5 if real else 1), -1.5), 4)


def scores_and_shares(
    logits: Floats,
    found: Findings,
    timeline: Timeline,
    calibrations: Floats,
    memory: dict[str, Array],
    window: int,
    pace: Pace,
) -> tuple[Floats, Floats]:
    """Each row's score, NaN if no metric gave evidence, and each metric's share in it."""
    scores, shares = np.full(len(logits), np.nan), np.zeros(found.departure.shape, np.float32)
    states = memory["supported"], records(memory["metric_state"], METRIC_STATE)
    known, logits = (calibrations, memory["place"]), logits - memory["marks"][timeline.vms]
    _follow(logits, found, timeline, *known, *states, window, pace, scores, shares)
    return scores, shares


@kernel
def _follow(
    logits: Floats,
    found: Findings,
    timeline: Timeline,
    calibrations: Floats,
    places: Ints,
    supported: Ints,
    states: Array,
    window: int,
    pace: Pace,
    scores: Floats,
    shares: Floats,
) -> None:
    features, departures, slows, _ = found
    for t in range(len(logits)):
        vm, kept = timeline.vms[t], not timeline.after_gap[t]
        place, present, votes, least, total = places[vm], False, 0, 0.0, 0.0
        plain = calibrations[place, PLAIN]
        for k in range(departures.shape[1]):
            departure, own = departures[t, k], states[vm, k]
            own.energy = kept * 0.7 * own.energy + TINY
            if not math.isnan(departure):
                present, first = True, METRICS + 2 * k
                own.energy += (departure / calibrations[place, first]) ** 2
                votes += _votes(
                    own, departure, calibrations[place, first], calibrations[place, first + 1]
                )
                own.plain_rows = own.plain_rows + 1 if abs(departure) > plain else 0
                if own.plain_rows >= _PLAIN_ROWS:
                    least = max(least, 1 + math.log(abs(departure) / plain) / 30)
                if _is_news(own, slows[t, k], pace):
                    own.energy += 2
                    least = max(least, _SLOW_SCORE)
            total += own.energy
        for k in range(departures.shape[1]):
            shares[t, k] = states[vm, k].energy / total
        if present:
            votes += logits[t] > _SURE_LOGIT
            # A long incident becomes the level, but stays outside the usual range of many metrics.
            goes_on = supported[vm] > 0 and features[t, _BROAD] > 0.2
            supported[vm] = window if votes > 1 or goes_on else kept * max(supported[vm] - 1, 0)
            margin = min(logits[t] - calibrations[place, BAR], 30)
            score = math.exp((margin + 1.5 * max(margin - _PLAIN_MARGIN, 0)) / _TEMPERATURE)
            if score > 0.9 and not supported[vm]:
                score = 1 - 0.09 / score  # below the threshold, and in the same order
            scores[t] = max(score, least)


@inlined
def _votes(own: Any, departure: float, single: float, drift: float) -> int:
    """2 if the metric departs, and 1 for a spike that needs another's, or a sure scorer."""
    size, before = abs(departure), own.size
    own.size = size
    own.drift += (clipped(departure, _DEPARTURE) - own.drift) / 6 + TINY
    # The drift of a leak that has been reported is part of that leak.
    drifts = min(size, abs(own.drift)) > drift and own.rearm_rows <= 0
    return (
        2 if drifts or size > single or min(size, before) > _DEPARTURE else int(size > _DEPARTURE)
    )


@inlined
def _is_news(own: Any, slow: float, pace: Pace) -> bool:
    """Whether slow evidence has just been found. It is again once it has been gone for a day."""
    if slow > 1 and own.rearm_rows <= 0:
        own.slow_rows = _EPISODE_ROWS
    goes_on = slow > (0.4 if own.rearm_rows > 0 else 1)
    own.rearm_rows = _REARM_HOURS * pace.hour if goes_on else max(own.rearm_rows - 1, 0)
    own.slow_rows = max(own.slow_rows - 1, 0)
    return goes_on and own.slow_rows > 0
