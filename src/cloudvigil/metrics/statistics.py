"""Means with intervals, and paired comparisons."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cloudvigil.core.errors import InputError
from cloudvigil.metrics.inputs import ratio


@dataclass(frozen=True)
class Estimate:
    """A mean and the half-width of its Student's t interval, which is NaN for a single value."""

    mean: float
    margin: float
    count: int

    @property
    def low(self) -> float:
        """The interval's lower end."""
        return self.mean - self.margin

    @property
    def high(self) -> float:
        """The interval's upper end."""
        return self.mean + self.margin

    def __format__(self, spec: str) -> str:
        if not self.count:
            return "n/a"
        spec = spec or ".3f"
        margin = "" if math.isnan(self.margin) else f" ± {self.margin:{spec.lstrip('+')}}"
        return f"{self.mean:{spec}}{margin}"


@dataclass(frozen=True)
class Comparison:
    """How one set of paired results differs from another. The p-values are two-sided."""

    difference: Estimate
    t_test_p: float
    wilcoxon_p: float
    effect_size: float
    """Cohen's d for pairs: the mean difference over the deviation of the differences."""


def estimate(values: Any, confidence: float = 0.95) -> Estimate:
    """The mean of the values that are not NaN, with its interval."""
    from scipy.special import stdtrit

    values = np.asarray(values, dtype=float)
    values = values[~np.isnan(values)]
    count = len(values)
    if count < 2:
        return Estimate(ratio(values.sum(), count), math.nan, count)
    margin = stdtrit(count - 1, (1 + confidence) / 2) * values.std(ddof=1) / math.sqrt(count)
    return Estimate(float(values.mean()), float(margin), count)


def compare(first: Any, second: Any) -> Comparison:
    """`first` minus `second`, paired by position: the same seed, fold or machine."""
    from scipy import stats

    if np.shape(first) != np.shape(second):
        raise InputError(f"cannot pair {np.size(first)} results with {np.size(second)}")
    differences = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    differences = differences[~np.isnan(differences)]
    difference = estimate(differences)
    if difference.count < 2:
        return Comparison(difference, math.nan, math.nan, math.nan)
    if not differences.any():
        return Comparison(difference, 1.0, 1.0, 0.0)
    deviation = differences.std(ddof=1)
    effect = difference.mean / deviation if deviation else math.copysign(math.inf, difference.mean)
    t_test_p = 2 * stats.t.sf(abs(effect) * math.sqrt(difference.count), difference.count - 1)
    return Comparison(
        difference, float(t_test_p), float(stats.wilcoxon(differences).pvalue), effect
    )
