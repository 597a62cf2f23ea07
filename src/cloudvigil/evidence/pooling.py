"""From the residuals of any number of metrics to a fixed list of features for each row.

1. Each residual is divided by two scales of its own past. The plain one is robust. The sided one
   is kept apart for rises and for falls, and soon gets used to what recurs.
2. Each is pooled over the metrics: the largest, the fourth largest, and the breadth, which adds up
   all that exceeds 1.5 deviations. None is a mean, so quiet metrics dilute nothing.
3. The logarithm of each is given as it is, as a mean over 12 rows, and as two fading peaks.
"""

import math
from itertools import product

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.evidence import ranges, recent, relations
from cloudvigil.evidence.state import LARGEST_Z, TINY, Pace, Timeline, kernel

RESIDUALS = (*recent.NAMES, *relations.NAMES)
CHANNELS = (*RESIDUALS, *(f"sided {name}" for name in RESIDUALS), *ranges.NAMES)
POOLS = ("largest", "fourth", "breadth")
SPANS = ("now", "mean", "short peak", "long peak")
FEATURES = tuple(f"{name}, {pool}, {span}" for span, pool, name in product(SPANS, POOLS, CHANNELS))

PLAIN, RISES, FALLS, LEAST = range(4)
"""The variances that are kept of each metric's residuals."""
_SCALED, _CHANNELS, _POOLED = len(RESIDUALS), len(CHANNELS), len(POOLS) * len(CHANNELS)
_LANES = 16
"""The channels, rounded up to fill a vector register."""

f32 = np.float32


def variances_for(scales: Floats) -> Array:
    """The state for residuals that start with these scales, given by VM, metric and residual."""
    shares = np.array([1, 1, 1, 1 / 16], f32)[:, None]
    return shares * np.maximum(scales**2, 1e-12).astype(f32).reshape(len(scales), 1, -1)


def pooled(
    residuals: Floats, excess: Floats, vms: Ints, teaching: Bools, variances: Array, pace: Pace
) -> Floats:
    """Steps 1 and 2, as logarithms: by row, then by pool and channel.

    The scales learn from the rows that are `teaching`.
    """
    found = np.empty((len(residuals), _POOLED), f32)
    flat = residuals.reshape(len(residuals), variances.shape[2])
    _pool(flat, excess, vms, variances, teaching * f32(1 / (72 * pace.hour)), found)
    return np.log1p(found, out=found)


@kernel
def _pool(
    residuals: Floats, excess: Floats, vms: Ints, variances: Array, rates: Floats, found: Floats
) -> None:
    cells, zero, most = residuals.shape[1], f32(0), f32(LARGEST_Z)
    plain, sided = np.empty(cells, f32), np.empty(cells, f32)
    lanes, top = np.zeros((excess.shape[1], _LANES), f32), np.empty(5 * _LANES, f32)
    for t in range(len(residuals)):
        own, rate = variances[vms[t]], rates[t]
        for cell in range(cells):
            residual, least = residuals[t, cell], own[LEAST, cell]
            known, rose = not math.isnan(residual), residual > 0
            square, pull = (residual * residual, rate) if known else (zero, zero)
            variance, rises, falls = own[PLAIN, cell], own[RISES, cell], own[FALLS, cell]
            scale, side = max(variance, least), max(rises if rose else falls, least)
            plain[cell], sided[cell] = math.sqrt(square / scale), math.sqrt(square / side)
            own[PLAIN, cell] = variance + pull * (min(square, f32(16) * scale) - variance)
            taught, pull = min(square, f32(100) * side), pull + pull
            own[RISES, cell] = rises + (pull * (taught - rises) if rose else zero)
            own[FALLS, cell] = falls + (pull * (taught - falls) if residual < 0 else zero)

        for k in range(len(lanes)):
            for c in range(_SCALED):
                lanes[k, c], lanes[k, _SCALED + c] = plain[k * _SCALED + c], sided[k * _SCALED + c]
            for c in range(_CHANNELS - 2 * _SCALED):
                lanes[k, 2 * _SCALED + c] = excess[t, k, c]
        for c in range(len(top)):
            top[c] = 0
        for k in range(len(lanes)):
            for c in range(_LANES):
                z = min(lanes[k, c], most)
                top[4 * _LANES + c] += min(max(z - f32(1.5), zero), f32(6))
                for rank in range(4):
                    held = top[rank * _LANES + c]
                    top[rank * _LANES + c], z = max(held, z), min(held, z)
        for c in range(_CHANNELS):
            found[t, c], found[t, _CHANNELS + c] = top[c], top[3 * _LANES + c]
            found[t, 2 * _CHANNELS + c] = top[4 * _LANES + c]


def blank_spans(vms: int) -> Array:
    """By VM, span after the first, and pooled channel: its latest value."""
    return np.zeros((vms, len(SPANS) - 1, _POOLED), f32)


def usual_features(features: Floats) -> Floats:
    """What is taken off a VM's features: most of their 99th percentiles in its ordinary rows.

    The peak of a typical stretch of rows caps them, since one glitch lingers for many rows.
    """
    peaks = [part.max(axis=0) for part in np.array_split(features, min(5, len(features)))]
    percentiles = np.sort(features.T)[:, int(0.99 * (len(features) - 1))]
    return 0.8 * np.minimum(percentiles, np.median(peaks, axis=0))


def over_time(pools: Floats, timeline: Timeline, state: Array, usual: Floats) -> Floats:
    """Step 3, less each VM's `usual` features. A gap empties the means and the peaks."""
    found = np.empty((len(pools), len(FEATURES)), f32)
    _smooth(pools, timeline, state, usual, found)
    return found


@kernel
def _smooth(pools: Floats, timeline: Timeline, state: Array, usual: Floats, found: Floats) -> None:
    for t in range(len(pools)):
        vm, kept = timeline.vms[t], f32(0 if timeline.after_gap[t] else 1)
        for c in range(_POOLED):
            found[t, c] = pools[t, c] - usual[vm, c]
        for span, rate in enumerate((f32(1 / 12), f32(1 / 6), f32(1 / 24))):
            first, peak = (span + 1) * _POOLED, f32(span > 0)
            for c in range(_POOLED):
                now, before = pools[t, c], kept * state[vm, span, c] + f32(TINY)
                state[vm, span, c] = after = max(before + rate * (now - before), peak * now)
                found[t, first + c] = after - usual[vm, first + c]
