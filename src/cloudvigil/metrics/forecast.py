"""Measures of forecasts. The last axis is the step, and steps without a reading are left out."""

from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.forecasts import STATISTICS, Backtest
from cloudvigil.metrics.pointwise import ratio

RATIO_LIMITS = (0.01, 100.0)


def mse(truth: Any, forecast: Any) -> float:
    """Compute the mean squared error.

    Parameters
    ----------
    truth, forecast : array-like
        Readings and their forecasts, of one shape. NaN readings are left out.

    Examples
    --------
    >>> from cloudvigil.metrics import mse
    >>> mse([1, 2, float("nan")], [2, 5, 0])
    5.0
    """
    return _mean(_errors(truth, forecast) ** 2)


def mae(truth: Any, forecast: Any) -> float:
    """Compute the mean absolute error.

    Parameters
    ----------
    truth, forecast : array-like
        Readings and their forecasts, of one shape. NaN readings are left out.

    Examples
    --------
    >>> from cloudvigil.metrics import mae
    >>> mae([1, 2, float("nan")], [2, 5, 0])
    2.0
    """
    return _mean(np.abs(_errors(truth, forecast)))


def msse(truth: Any, forecast: Any, base: int = 1) -> float:
    """Compute the mean segment squared error, which judges mean loads.

    The steps are cut into segments of `base`, `base`, 2 `base`, 4 `base` and so on. Each squared
    error of a segment's mean counts by the segment's length.

    Parameters
    ----------
    truth, forecast : array-like
        Readings and their forecasts, of one shape. NaN readings are left out.
    base : int
        The steps in the first segment. The last axis must be this times a power of two long.

    References
    ----------
    Di, Kondo and Cirne, "Host Load Prediction in a Google Compute Cloud with a Bayesian Model",
    SC, 2012.

    Examples
    --------
    >>> from cloudvigil.metrics import msse
    >>> msse([1, 1, 0, 4], [1, 3, 2, 2])
    1.0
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
    """Compute the share of readings that lie inside their intervals.

    Parameters
    ----------
    truth : array-like
        The readings. NaN readings are left out.
    lower, upper : array-like
        The ends of each reading's interval, which count as inside.

    Examples
    --------
    >>> from cloudvigil.metrics import interval_coverage
    >>> interval_coverage([1, 2, 3, 9], lower=[0, 0, 0, 0], upper=[3, 3, 3, 3])
    0.75
    """
    above, below = _errors(truth, lower), _errors(truth, upper)
    return ratio(((above >= 0) & (below <= 0)).sum(), (~np.isnan(above)).sum())


def relative_error(error: float, baseline: float) -> float:
    """An error over a baseline's, clipped to `RATIO_LIMITS`; NaN if the baseline made none."""
    return float(np.clip(ratio(error, baseline), *RATIO_LIMITS))


def series_scores(backtest: Backtest) -> pd.DataFrame:
    """Score a backtest for each VM and metric.

    Parameters
    ----------
    backtest : Backtest
        What a forecaster's `backtest` returns.

    Returns
    -------
    pandas.DataFrame
        One row for each `entity` and `metric`. `relative_mse` is the mean's MSE and `relative_mae`
        the median's MAE, each over that of repeating the last value and clipped to 0.01-100.
        `coverage` is the interval's, and `mae` is the median's.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.preprocessing import split_by_time
    >>> from cloudvigil.metrics import series_scores
    >>> train, test = split_by_time(cv.simulate(vms=1, steps=200, faults=[]), 0.8)
    >>> backtest = cv.create("last-value", horizon=4).fit(train).backtest(test, past=train)
    >>> float(series_scores(backtest)["relative_mse"].max())
    1.0
    """
    scores = {}
    for code, entity in enumerate(backtest.origins.entities):
        rows = backtest.origins.codes == code
        for column, metric in enumerate(backtest.metrics):
            mean, median, lower, upper, read = (
                getattr(backtest, name)[rows, :, column] for name in (*STATISTICS, "observed")
            )
            truth = np.where(np.isnan(mean), np.nan, read)
            last = np.broadcast_to(backtest.last[rows, column, None], truth.shape)
            scores[entity, metric] = {
                "relative_mse": relative_error(mse(truth, mean), mse(truth, last)),
                "relative_mae": relative_error(mae(truth, median), mae(truth, last)),
                "coverage": interval_coverage(truth, lower, upper),
                "mae": mae(truth, median),
            }
    return pd.DataFrame(scores).T.rename_axis(["entity", "metric"])


def fleet_scores(scores: pd.DataFrame) -> pd.Series:
    """Average the scores of all series, geometrically for the relative errors.

    The geometric mean keeps any one series from ruling the result.

    Parameters
    ----------
    scores : pandas.DataFrame
        What `series_scores` returns.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil.metrics import fleet_scores
    >>> fleet_scores(pd.DataFrame({"relative_mse": [0.25, 4], "coverage": [0.8, 1]})).to_dict()
    {'relative_mse': 1.0, 'coverage': 0.9}
    """
    relative = scores.filter(like="relative_")
    return pd.concat([np.exp(np.log(relative).mean()), scores.drop(columns=list(relative)).mean()])


def _errors(truth: Any, forecast: Any) -> Floats:
    if np.shape(truth) != np.shape(forecast):
        raise InputError(
            f"got readings of shape {np.shape(truth)} for forecasts of shape {np.shape(forecast)}"
        )
    return np.asarray(truth, float) - np.asarray(forecast, float)


def _mean(values: Floats) -> float:
    return ratio(float(np.nansum(values)), (~np.isnan(values)).sum())
