"""Measures of forecasts. The last axis is the step, and steps without a reading are left out."""

from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.forecasts import STATISTICS, Backtest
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


def relative_error(error: float, baseline: float) -> float:
    """An error over a baseline's, clipped to `RATIO_LIMITS`; NaN if the baseline made none."""
    return float(np.clip(ratio(error, baseline), *RATIO_LIMITS))


def series_scores(backtest: Backtest) -> pd.DataFrame:
    """By `entity` and `metric`: the median's `mae`, the interval's `coverage`, and the mean's MSE
    and the median's MAE over the last value's, as `relative_mse` and `relative_mae`."""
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
    """Averages over series; geometric for the relative errors, so that no one series rules."""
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
