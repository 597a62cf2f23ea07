"""Measures of forecasts. The last axis is the step, and steps without a reading are left out."""

import math
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError
from cloudvigil.metrics.inputs import ratio

RATIO_LIMITS = (0.01, 100.0)


def mse(truth: Any, forecast: Any) -> float:
    """The mean squared error."""
    return _mean(_errors(truth, forecast) ** 2)


def mae(truth: Any, forecast: Any) -> float:
    """The mean absolute error."""
    return _mean(np.abs(_errors(truth, forecast)))


def msse(truth: Any, forecast: Any, base: int = 1) -> float:
    """The mean segment squared error of Di, Kondo and Cirne (2012), which judges mean loads.

    The steps are cut into segments of `base`, `base`, 2 `base`, 4 `base` and so on. Each squared
    error of a segment's mean counts by the segment's length.
    """
    errors = _errors(truth, forecast)
    steps = errors.shape[-1]
    ends = base * 2 ** np.arange((steps // base).bit_length())
    if steps not in ends:
        raise InputError(f"MSSE needs {base} times a power of two steps, not {steps}")
    starts = np.append(0, ends[:-1])
    sums = np.add.reduceat(np.nan_to_num(errors), starts, axis=-1)
    counts = np.add.reduceat(~np.isnan(errors), starts, axis=-1, dtype=int)
    return ratio((sums**2 / np.maximum(counts, 1)).sum(), counts.sum())


def interval_coverage(truth: Any, lower: Any, upper: Any) -> float:
    """The share of readings from `lower` to `upper`, both included."""
    above, below = _errors(truth, lower), _errors(truth, upper)
    return ratio(((above >= 0) & (below <= 0)).sum(), (~np.isnan(above)).sum())


def relative_errors(errors: Any, baseline_errors: Any) -> Floats:
    """Each series' error over a baseline's, within `RATIO_LIMITS`; NaN if the baseline has none."""
    baseline = np.asarray(baseline_errors, float)
    return np.clip(errors / np.where(baseline > 0, baseline, np.nan), *RATIO_LIMITS)


def geometric_mean(values: Any) -> float:
    """Of the values that are not NaN. It is how ratios are averaged over series."""
    return math.exp(_mean(np.log(np.asarray(values, float))))


def _errors(truth: Any, forecast: Any) -> Floats:
    if np.shape(truth) != np.shape(forecast):
        raise InputError(
            f"got readings of shape {np.shape(truth)} for forecasts of shape {np.shape(forecast)}"
        )
    return np.asarray(truth, float) - np.asarray(forecast, float)


def _mean(values: Floats) -> float:
    return ratio(np.nansum(values), (~np.isnan(values)).sum())
