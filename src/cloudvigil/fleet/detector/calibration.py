"""The level of unusualness at which a VM's score is 1, from its training rows and the budget."""

import math

import numpy as np

from cloudvigil.core.arrays import Floats

USUAL_BUDGET = 0.5
"""False alerts per VM and day."""

_TAIL = 0.3
"""On real servers, raising the level by a quarter about halves the alerts."""
_LEAST_BLOCKS = 5
_MOST_BLOCKS_A_DAY = 6
_OPENING_MARGIN = 1.4
_HIGHEST_OPENING_BAR = 1.4


def calibrate(scores: Floats, metrics: int, day: float, budget: float) -> tuple[float, float]:
    """One VM's level, and how many times higher its alerts' bar starts.

    Real training data hold incidents, which would leave a level at their own peaks too high. So
    it lies halfway, on a log scale, between an ordinary row and the typical daily peak. Plain
    noise stays below it, so that a quiet VM does not spend its budget on nothing.
    """
    peak = _typical_daily_peak(scores[~np.isnan(scores)], day)
    level = max(math.sqrt(peak), 1.3 + 1.5 / math.sqrt(metrics))
    strictness = (USUAL_BUDGET / budget) ** _TAIL
    opening_bar = min(_OPENING_MARGIN * peak / level, _HIGHEST_OPENING_BAR) * strictness
    return level * strictness, max(opening_bar, 1)


def _typical_daily_peak(scores: Floats, day: float) -> float:
    """The median over days; with few days, over shorter blocks and scaled up."""
    blocks = min(max(round(len(scores) / day), _LEAST_BLOCKS), len(scores))
    if not blocks:
        return 1.0
    peak = np.median([block.max() for block in np.array_split(scores, blocks)])
    return float(peak * min(blocks * day / len(scores), _MOST_BLOCKS_A_DAY) ** _TAIL)
