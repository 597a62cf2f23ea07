"""Means with intervals, paired comparisons, and the ranking of several models."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Bools, Floats
from cloudvigil.core.errors import InputError

_MOST_ENUMERATED = 13

UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Estimate:
    """A mean with its Student's t interval.

    It formats as "mean ± margin", or by its two ends where one of them is cut off by `within`.

    Attributes
    ----------
    mean : float
        The mean of the values.
    margin : float
        Half of the interval's width, which is NaN for a single value.
    count : int
        The number of values.
    within : tuple of float, optional
        The range of the measure, which the interval never leaves.

    Examples
    --------
    >>> from cloudvigil.metrics import Estimate
    >>> f"{Estimate(mean=0.98, margin=0.05, count=3, within=(0, 1)):.2f}"
    '0.98 (0.93 to 1.00)'
    >>> f"{Estimate(mean=0.8132, margin=0.021, count=5):.2f}"
    '0.81 ± 0.02'
    """

    mean: float
    margin: float
    count: int
    within: tuple[float, float] = UNBOUNDED

    @property
    def low(self) -> float:
        """The interval's lower end."""
        return float(np.maximum(self.mean - self.margin, self.within[0]))

    @property
    def high(self) -> float:
        """The interval's upper end."""
        return float(np.minimum(self.mean + self.margin, self.within[1]))

    def __format__(self, spec: str) -> str:
        if not self.count:
            return "n/a"
        spec = spec or ".3f"
        if self.low > self.mean - self.margin or self.high < self.mean + self.margin:
            return f"{self.mean:{spec}} ({self.low:{spec}} to {self.high:{spec}})"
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


@dataclass(frozen=True, eq=False)
class Ranking:
    """The order of several models, and all that a critical-difference diagram draws.

    Attributes
    ----------
    mean_ranks : pandas.Series
        Each model's mean rank, best first. The best rank is 1, and tied models share their ranks.
    friedman_statistic, friedman_p : float
        Friedman's chi-squared test of whether the models differ at all.
    pairwise_p : pandas.DataFrame
        Models by models: the two-sided p-values of Wilcoxon's signed-rank test, Holm-corrected.
    cliques : list of tuple of str
        The diagram's bars: the longest stretches of the ranking within which no two models differ
        significantly. One bar joins all the models unless Friedman's test is significant.
    count : int
        The data sets or machines that were ranked.

    Examples
    --------
    >>> from cloudvigil.metrics import Ranking, rank_models
    >>> ranking: Ranking = rank_models({"a": [0.9, 0.7, 0.8, 0.4], "b": [0.6, 0.5, 0.7, 0.5]})
    >>> ranking.mean_ranks.to_dict(), ranking.cliques
    ({'a': 1.25, 'b': 1.75}, [('a', 'b')])
    """

    mean_ranks: pd.Series
    friedman_statistic: float
    friedman_p: float
    pairwise_p: pd.DataFrame
    cliques: list[tuple[str, ...]]
    count: int


def estimate(
    values: Any, confidence: float = 0.95, within: tuple[float, float] = UNBOUNDED
) -> Estimate:
    """Compute a mean with its Student's t interval.

    Parameters
    ----------
    values : array-like
        One result for each seed, fold or machine. NaN is left out.
    confidence : float
        The interval's level.
    within : tuple of float, optional
        The range of the measure, such as 0 to 1 for a share. The interval is cut off there.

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
        return Estimate(float(values[0]) if count else math.nan, math.nan, count, within)
    margin = stdtrit(count - 1, (1 + confidence) / 2) * values.std(ddof=1) / math.sqrt(count)
    return Estimate(float(values.mean()), float(margin), count, within)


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
    return Comparison(difference, float(t_test_p), _wilcoxon_p(differences, 0), effect)


def rank_models(results: Any, higher_is_better: bool = True, alpha: float = 0.05) -> Ranking:
    """Rank models over many data sets or machines, and test which of them differ.

    Parameters
    ----------
    results : pandas.DataFrame or dict
        One column per model and one row per data set or machine, with seeds averaged beforehand.
        A NaN ranks last, so that a failure cannot help a model. A row of NaN alone is left out.
    higher_is_better : bool
        False for an error or a time.
    alpha : float
        The significance level at which the cliques are formed.

    Returns
    -------
    Ranking

    References
    ----------
    Demšar, "Statistical Comparisons of Classifiers over Multiple Data Sets", JMLR 7, 2006.

    Benavoli, Corani and Mangili, "Should We Really Use Post-Hoc Tests Based on Mean-Ranks?",
    JMLR 17, 2016.

    Examples
    --------
    >>> from cloudvigil.metrics import rank_models
    >>> ranking = rank_models({"a": range(20, 30), "b": [21, 27] * 5, "random": range(10)})
    >>> ranking.cliques
    [('a', 'b')]
    >>> round(float(ranking.pairwise_p.loc["a", "random"]), 4)
    0.0059
    """
    from scipy import stats

    table = (_comparable(results) * (1 if higher_is_better else -1)).fillna(-np.inf)
    count, models = table.shape
    ranks = table.rank(axis=1, ascending=False)
    mean_ranks = ranks.mean().sort_values(kind="stable")

    # Friedman's statistic, in the form that allows for ties and for two models.
    centred = ranks.to_numpy() - (models + 1) / 2
    spread = np.square(centred).sum()
    statistic = (models - 1) * np.square(centred.sum(axis=0)).sum() / spread if spread else 0.0
    friedman_p = float(stats.chi2.sf(statistic, models - 1))

    names = list(mean_ranks.index)
    pairwise = np.ones((models, models))
    pairs = combinations(table[names].to_numpy().T, 2)
    pairwise[np.triu_indices(models, 1)] = holm([_wilcoxon_p(*pair) for pair in pairs])
    pairwise = np.minimum(pairwise, pairwise.T)
    cliques = _cliques(names, (pairwise < alpha) & (friedman_p < alpha))
    pairwise_p = pd.DataFrame(pairwise, names, names)
    return Ranking(mean_ranks, float(statistic), friedman_p, pairwise_p, cliques, count)


def holm(p_values: Any) -> Floats:
    """Correct p-values for being tested together, by Holm's step-down method.

    Parameters
    ----------
    p_values : array-like
        One for each test. A NaN stays NaN and does not count as a test.

    References
    ----------
    Holm, "A Simple Sequentially Rejective Multiple Test Procedure", Scandinavian Journal of
    Statistics 6, 1979.

    Examples
    --------
    >>> from cloudvigil.metrics import holm
    >>> holm([0.01, 0.04, 0.03])
    array([0.03, 0.06, 0.06])
    """
    p_values = np.asarray(p_values, float)
    tested = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    stepped = np.maximum.accumulate(p_values[tested] * np.arange(len(tested), 0, -1))
    adjusted = p_values.copy()
    adjusted[tested] = np.minimum(stepped, 1)
    return adjusted


def _comparable(results: Any) -> pd.DataFrame:
    """The table of results as numbers, less the rows in which no model has any."""
    try:
        table = pd.DataFrame(results).astype(float).dropna(how="all")
    except (TypeError, ValueError) as error:
        raise InputError(f"ranking needs a table of numbers, a column per model: {error}") from None
    if not table.columns.is_unique:
        raise InputError(f"model {table.columns[table.columns.duplicated()][0]!r} comes twice")
    if table.empty or table.shape[1] < 2:
        raise InputError(
            f"ranking needs results of two or more models, not a table of shape {table.shape}"
        )
    return table


def _wilcoxon_p(first: Floats, second: Floats | float) -> float:
    """The two-sided p-value of the signed-rank test, which is 1 if no pair differs."""
    from scipy import stats

    differences = np.subtract(first, second, out=np.zeros(len(first)), where=first != second)
    if len(differences) > _MOST_ENUMERATED and differences.any():
        return float(stats.wilcoxon(differences).pvalue)
    # scipy enumerates the signs of so few too if there are ties, but takes 0.2 s for each test.
    differences = differences[differences != 0]
    ranks, sums = stats.rankdata(np.abs(differences)), np.zeros(1)
    for rank in ranks:
        sums = np.append(sums, sums + rank)
    observed = ranks[differences > 0].sum()
    return min(2 * float(np.mean(sums <= min(observed, ranks.sum() - observed))), 1.0)


def _cliques(names: list[str], differ: Bools) -> list[tuple[str, ...]]:
    """The longest stretches of two or more of the ranked `names` within which no pair differs."""
    cliques, covered = [], 0
    for start in range(len(names) - 1):
        stop = start + 1
        while stop < len(names) and not differ[start:stop, stop].any():
            stop += 1
        if stop > max(covered, start + 1):
            cliques.append(tuple(names[start:stop]))
            covered = stop
    return cliques
