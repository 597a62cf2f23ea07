"""Per-metric scaling."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, Self

import numpy as np

from cloudvigil.core.arrays import Bools, Floats
from cloudvigil.core.saving.storage import storable

Scaling = Literal["min-max", "z-score", "robust"]

_ERROR_CODES = [2.0**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
_ERROR_CODES += [10.0**digits - 1 for digits in range(3, 10)]
_MAD_PER_DEVIATION = NormalDist().inv_cdf(0.75)


@storable("scaler")
@dataclass(frozen=True, eq=False)
class Scaler:
    """Scales each metric as `(x - offset) / scale`, without clipping to the training range.

    Attributes
    ----------
    offset, scale : numpy.ndarray
        One value for each metric.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import Scaler
    >>> scaler = Scaler.fit(np.array([[10.0], [30.0]]), "min-max")
    >>> scaler.transform(np.array([[20.0], [50.0]]))
    array([[0.5],
           [2. ]])
    """

    offset: Floats
    scale: Floats

    @classmethod
    def fit(cls, values: Floats, kind: Scaling = "z-score") -> Self:
        """Learn the offsets and scales from training rows.

        Parameters
        ----------
        values : numpy.ndarray
            Rows by metrics, without empty cells.
        kind : {"z-score", "min-max", "robust"}
            The mean and deviation, the minimum and range, or the median and the median absolute
            deviation.
        """
        if kind == "min-max":
            offset = values.min(axis=0)
            scale = values.max(axis=0) - offset
        elif kind == "z-score":
            offset, scale = values.mean(axis=0), values.std(axis=0)
        else:
            offset = np.median(values, axis=0)
            scale = np.median(np.abs(values - offset), axis=0) / _MAD_PER_DEVIATION
            scale = np.where(scale > 0, scale, values.std(axis=0))
        return cls.of(offset, scale)

    @classmethod
    def of(cls, offset: Floats, scale: Floats) -> Self:
        """A constant metric is measured against its own size, so it stays watched in any unit."""
        size = np.abs(offset)
        varies = scale > 1e-9 * size  # below that, the spread is rounding error
        return cls(offset, np.where(varies, scale, np.where(size > 0, size, 1.0)))

    def transform(self, values: Floats) -> Floats:
        """From the user's units to scaled ones."""
        scaled = values - self.offset
        scaled /= self.scale
        return scaled

    def inverse(self, scaled: Floats) -> Floats:
        """From scaled units back to the user's."""
        return scaled * self.scale + self.offset


def glitches(values: Floats) -> Bools:
    """Find the rows with a reading, such as 65535, that would flatten all others when scaled.

    It lies 20,000 times as far from its metric's central 98 % of readings as those are apart, which
    real spikes seldom do. For a usual error code, such as 2^16 - 1 or -9999, 20 times is enough.

    Parameters
    ----------
    values : numpy.ndarray
        Rows by metrics, without empty cells.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import glitches
    >>> np.flatnonzero(glitches(np.append(np.arange(200.0) % 7, 65535)[:, None]))
    array([200])
    """
    low, high = np.quantile(values[:: 1 + len(values) // 5000], [0.01, 0.99], axis=0)
    widths = np.maximum(values - high, low - values) / np.where(high > low, high - low, np.inf)
    rows, columns = np.nonzero(widths > 20)
    wrong = np.isin(np.abs(values[rows, columns]), _ERROR_CODES) | (widths[rows, columns] > 20_000)
    return np.bincount(rows[wrong], minlength=len(values)) > 0
