"""Means with intervals, and paired comparisons."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cloudvigil.core.errors import InputError


@dataclass(frozen=True)
class Estimate:
    """A mean with its Student's t interval. It formats as "mean ± margin".

    Attributes
    ----------
    mean : float
        The mean of the values.
    margin : float
        Half of the interval's width, which is NaN for a single value.
    count : int
        The number of values.

    Examples
    --------
    >>> from cloudvigil.metrics import Estimate
    >>> f"{Estimate(mean=0.8132, margin=0.021, count=5):.2f}"
    '0.81 ± 0.02'
    """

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
    """How one set of paired results differs from another.

    Attributes
    ----------
    difference : Estimate
        The mean difference, with its 95 % interval.
    t_test_p, wilcoxon_p : float
        The two-sided p-values of the paired t-test and of Wilcoxon's signed-rank test.
    effect_size : float
        Cohen's d for pairs: the mean difference over the deviation of the differences.

    Examples
    --------
    >>> from cloudvigil.metrics import Comparison, compare
    >>> found: Comparison = compare([3, 5, 7], [2, 3, 4])
    >>> float(found.effect_size), found.wilcoxon_p
    (2.0, 0.25)
    """

    difference: Estimate
    t_test_p: float
    wilcoxon_p: float
    effect_size: float


def estimate(values: Any, confidence: float = 0.95) -> Estimate:
    """Compute a mean with its Student's t interval.

    Parameters
    ----------
    values : array-like
        One result for each seed, fold or machine. NaN is left out.
    confidence : float
        The interval's level.

    Examples
    --------
    >>> from cloudvigil.metrics import estimate
    >>> f"{estimate([0.81, 0.84, 0.80])}"
    '0.817 ± 0.052'
    """
    from scipy.special import stdtrit

    values = np.asarray(values, dtype=float)
    values = values[~np.isnan(values)]
    count = len(values)
    if count < 2:
        return Estimate(float(values[0]) if count else math.nan, math.nan, count)
    margin = stdtrit(count - 1, (1 + confidence) / 2) * values.std(ddof=1) / math.sqrt(count)
    return Estimate(float(values.mean()), float(margin), count)


def compare(first: Any, second: Any) -> Comparison:
    """Test whether one set of results differs from another, pair by pair.

    Parameters
    ----------
    first, second : array-like
        Results paired by position: the same seed, fold or machine. A pair with a NaN is left out.

    Returns
    -------
    Comparison
        `first` minus `second`.

    Examples
    --------
    >>> from cloudvigil.metrics import compare
    >>> f"{compare([0.81, 0.84, 0.80], [0.78, 0.80, 0.79]).difference:+.3f}"
    '+0.027 ± 0.038'
    """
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
