"""The linear part: a vector autoregression (Eq 3-6) whose order minimises AIC (Eq 7)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.saving.storage import storable

_NEGLIGIBLE = 1e-10
_ROWS_PER_PARAMETER = 3


@storable("var")
@dataclass(frozen=True, eq=False)
class Var:
    """A vector autoregression (Eq 3-6): y_t = intercept + sum_k coefficients[k - 1] @ y_(t-k).

    Attributes
    ----------
    intercept : array
        One value for each column.
    coefficients : array
        One square matrix for each lag.
    dropped : tuple of int
        Columns that are constant or follow from earlier ones. They are forecast but not read.
    damped : bool
        Whether the fit was explosive, and had its roots pulled back to the unit circle.

    References
    ----------
    Ullah, Razak, Yogarayan and Sayeed, "Modified Neural Network Used for Host Utilization
    Predication in Cloud Computing Environment", Computers, Materials & Continua 82(3), 2025. DOI
    10.32604/cmc.2025.059355.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.forecasting import Var
    >>> halving = 0.5 ** np.arange(20.0)[:, None]
    >>> var = Var.fit(halving, max_order=1)
    >>> var.forecast(halving, origins=np.array([0]), horizon=2).round(3).ravel().tolist()
    [0.5, 0.25]
    """

    intercept: Floats
    coefficients: Floats
    dropped: tuple[int, ...] = ()
    damped: bool = False

    @classmethod
    def fit(cls, values: Floats, max_order: int = 12, intercept: bool = True) -> Self:
        """Least squares on standardised rows. Orders are compared on a common sample.

        Parameters
        ----------
        values : array
            Rows by columns.
        max_order : int
            AIC (Eq 7) chooses the order from 1 to this.
        intercept : bool
            Whether to fit one.
        """
        rows, columns = values.shape
        kept = _independent_columns(values)
        room = rows // (_ROWS_PER_PARAMETER * len(kept) + 1)
        order = _order_by_aic(values[:, kept], max(1, min(max_order, room)), intercept)
        design = _design(values[:, kept], order, intercept)
        solution = np.linalg.lstsq(design, values[order:], rcond=np.sqrt(_NEGLIGIBLE))[0]
        coefficients = np.zeros((order, columns, columns))
        coefficients[..., kept] = solution[1:].reshape(order, len(kept), columns).swapaxes(1, 2)
        dropped = tuple(column for column in range(columns) if column not in kept)

        offset, radius = solution[0], _spectral_radius(coefficients)
        if damped := radius > 1 + 1e-6:
            coefficients /= radius ** np.arange(1, order + 1)[:, None, None]
            centre = values.mean(axis=0) * intercept
            offset = centre - coefficients.sum(axis=0) @ centre
        if intercept:
            # A constant column repeats its last value, in case it moves after all.
            constant = np.flatnonzero(values.var(axis=0) <= _NEGLIGIBLE)
            offset[constant], coefficients[0, constant, constant] = 0, 1
        return cls(offset, coefficients, dropped, damped)

    @property
    def order(self) -> int:
        """The lags that it reads."""
        return len(self.coefficients)

    def forecast(self, values: Floats, origins: Ints, horizon: int) -> Floats:
        """Iterate from each origin. The result is origins by steps by metrics.

        Parameters
        ----------
        values : array
            Rows by columns.
        origins : array of int
            The last row that each forecast may read.
        horizon : int
            The steps to forecast.
        """
        order, columns = self.order, values.shape[1]
        path = np.empty((len(origins), order + horizon, columns))
        path[:, :order] = values[np.maximum(origins[:, None] + np.arange(1 - order, 1), 0)]
        weights = self.coefficients[::-1].swapaxes(1, 2).reshape(order * columns, columns)
        for step in range(horizon):
            lagged = path[:, step : step + order].reshape(len(origins), order * columns)
            path[:, order + step] = self.intercept + lagged @ weights
        return path[:, order:]

    def residuals(self, values: Floats, rows: Ints) -> Floats:
        """Eq 2: each of `rows`, an array of any shape, less its one-step forecast."""
        expected = self.forecast(values, rows.ravel() - 1, 1)
        return values[rows] - expected.reshape(*rows.shape, values.shape[1])


def _independent_columns(values: Floats) -> list[int]:
    remaining, kept = np.atleast_2d(np.cov(values.T)), []
    for column in range(len(remaining)):
        if (variance := remaining[column, column]) > _NEGLIGIBLE:
            kept.append(column)
            remaining = remaining - np.outer(remaining[column], remaining[column]) / variance
    return kept


def _design(values: Floats, order: int, intercept: bool) -> Floats:
    """For each row from `order` on: the intercept's column, then lags 1 to `order`."""
    lags = [values[order - lag : len(values) - lag] for lag in range(1, order + 1)]
    return np.hstack([np.full((len(values) - order, 1), float(intercept)), *lags])


def _order_by_aic(values: Floats, max_order: int, intercept: bool) -> int:
    design, targets = _design(values, max_order, intercept), values[max_order:]
    rows, columns = targets.shape
    gram, moments, total = design.T @ design, design.T @ targets, targets.T @ targets

    def aic(order: int) -> float:
        used = 1 + order * columns
        solution = np.linalg.lstsq(gram[:used, :used], moments[:used], rcond=_NEGLIGIBLE)[0]
        variances = np.linalg.eigvalsh((total - moments[:used].T @ solution) / rows)
        return float(np.log(np.maximum(variances, _NEGLIGIBLE)).sum() + 2 * used * columns / rows)

    return min(range(1, max_order + 1), key=aic)


def _spectral_radius(coefficients: Floats) -> float:
    order, columns, _ = coefficients.shape
    companion = np.eye(order * columns, k=-columns)
    companion[:columns] = np.hstack(list(coefficients))
    return float(np.abs(np.linalg.eigvals(companion)).max())
