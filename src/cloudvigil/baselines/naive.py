"""The floor of every forecasting table: the last value, and the same time yesterday."""

import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.point_forecaster import PointForecaster
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.preprocessing import Windows


@register("last-value")
class LastValue(PointForecaster):
    """The mean of the last `window` readings, which by default is the last reading.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.arange(50.0)[:, None]
    >>> cv.create("last-value", horizon=2).fit(cpu).forecast(cpu).mean.ravel().tolist()
    [49.0, 49.0]
    """

    def _learn(self, fleet: list[Series]) -> None:
        """There is nothing to learn."""

    def _predict(self, series: Series, origins: Ints) -> Floats:
        level = Windows(series.values, origins, self.window)[:].mean(axis=1, keepdims=True)
        return level.repeat(self.horizon, axis=1)


@register("seasonal-naive")
class SeasonalNaive(PointForecaster):
    """The reading one `season` earlier, or the last value where the history is too short.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([20.0, 40.0, 60.0, 40.0], 50)[:, None]
    >>> model = cv.create("seasonal-naive", horizon=3, season=4)
    >>> model.fit(cpu).forecast(cpu).mean.round(-1).ravel().tolist()
    [20.0, 40.0, 60.0]
    """

    season: int | None = Field(default=None, ge=1, le=1_000_000)
    """The length of a cycle, in steps. By default it is a day, which needs dated rows."""

    _season: int

    @property
    def reach(self) -> int:
        return super().reach + self._season

    def _learn(self, fleet: list[Series]) -> None:
        if self.season is None and not self.inputs.dated:
            raise InputError("the rows have no dates, so give seasonal-naive a `season` in steps")
        self._season = self.season or max(1, round(NANOSECONDS_PER_DAY / self.inputs.step))

    def _predict(self, series: Series, origins: Ints) -> Floats:
        rows = origins[:, None] + 1 - self._season + (self.steps - 1) % self._season
        return series.values[np.where(rows < 0, origins[:, None], rows)]
