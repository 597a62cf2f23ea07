"""Forecasters that give one value a step, and take their interval from their own past errors."""

from abc import abstractmethod

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.forecaster import Forecaster
from cloudvigil.core.estimators.series import Series

_ERROR_SPAN, _ERROR_ORIGINS, _LEAST_ERRORS = 2016, 200, 8


class PointForecaster(Forecaster):
    """Subclasses implement `_learn` and `_predict`, whose value is both mean and median."""

    @property
    def lags(self) -> int:
        """The rows that `_predict` needs."""
        return self.window

    @property
    def context(self) -> int:
        return self.lags + _LEAST_ERRORS

    @property
    def reach(self) -> int:
        return self.lags + self.horizon + _ERROR_SPAN

    @abstractmethod
    def _predict(self, series: Series, origins: Ints) -> Floats:
        """Origins by steps by metrics, each from rows up to its own."""

    def _forecast(self, series: Series, origins: Ints) -> Floats:
        point = self._predict(series, origins)
        below, above = self._error_quantiles(series.until(origins[0] + 1))
        return np.stack([point, point, point + below, point + above])

    def _error_quantiles(self, past: Series) -> Floats:
        """The interval's ends relative to the point, by step and metric, from the VM's own past."""
        rows = np.flatnonzero(past.present[:-1])
        rows = rows[rows >= max(self.lags - 1, len(past) - self.horizon - _ERROR_SPAN)]
        # Drawn at random, since even spacing could lock on to a cycle.
        rows = np.sort(np.random.default_rng(self.seed).permutation(rows)[:_ERROR_ORIGINS])
        errors = past.ahead(rows, self.steps) - self._predict(past, rows)
        counts = (~np.isnan(errors)).sum(axis=0)
        # These ranks hold a new error with the stated probability, however few there are.
        outer = np.maximum(np.rint(self.tails[0] * (counts + 1)).astype(int) - 1, 0)
        ends = np.take_along_axis(np.sort(errors, axis=0), np.stack([outer, counts - 1 - outer]), 0)
        # Steps beyond a short history take the furthest step that has enough errors.
        ends[:, counts < np.minimum(_LEAST_ERRORS, counts.max(axis=0))] = np.nan
        return np.stack([pd.DataFrame(end).ffill().bfill().fillna(0) for end in ends])
