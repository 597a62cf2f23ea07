"""The usual strong baseline: one LightGBM for the fleet, on recent levels and periodic lags."""

import numpy as np
from pydantic import Field

from cloudvigil.boosting import BoostedTrees, Boosting
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.point_forecaster import PointForecaster
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.registry import register

_SPANS = (3, 12, 72, 288)
_PERIODS = (12, 288, 576, 864, 2016)
_STEPS_PER_ORIGIN = 6


@register("lightgbm-forecaster")
class BoostedForecaster(PointForecaster, Boosting):
    """One LightGBM model for the fleet, on recent levels and on periodic lags.

    It minimises absolute error. Its periods are an hour to a week of five-minute steps.

    References
    ----------
    Ke et al., "LightGBM: A Highly Efficient Gradient Boosting Decision Tree", NeurIPS 2017.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> cpu = np.tile([20.0, 40.0, 60.0, 40.0], 50)[:, None]
    >>> model = cv.create("lightgbm-forecaster", horizon=3, trees=50)
    >>> model.fit(cpu).forecast(cpu).mean.round(-1).ravel().tolist()
    [20.0, 40.0, 60.0]
    """

    window: int = Field(default=4, ge=1, le=1000)
    """The latest readings that the trees see one by one."""
    samples: int = Field(default=300_000, ge=100)
    """About the most targets to train on, drawn from the whole fleet."""

    _trees: BoostedTrees

    @property
    def reach(self) -> int:
        return super().reach + max(_PERIODS)

    def _learn(self, fleet: list[Series]) -> None:
        rng = np.random.default_rng(self.seed)
        share = self.samples / _STEPS_PER_ORIGIN / sum(series.readings.size for series in fleet)
        samples, targets = [], []
        for series in fleet:
            rows = np.flatnonzero(series.present[:-1])
            origins = rng.permutation(rows)[: int(np.ceil(share * len(rows)))]
            steps = rng.integers(self.horizon, size=(len(origins), _STEPS_PER_ORIGIN)) + 1
            features, centre, scale = self._features(series, origins, steps)
            target = (series.ahead(origins, steps) - centre) / np.where(scale > 0, scale, np.nan)
            samples.append(features[~np.isnan(target)])
            targets.append(target[~np.isnan(target)])
        # One sample of no change, so that a fleet of constants still has something to fit.
        samples.append(np.zeros((1, features.shape[-1]), np.float32))
        data = np.concatenate(samples), np.concatenate([*targets, [0.0]])
        self._trees = self._boost(*data, self.seed, {"objective": "l1"})

    def _predict(self, series: Series, origins: Ints) -> Floats:
        steps = np.tile(self.steps, (len(origins), 1))
        features, centre, scale = self._features(series, origins, steps)
        found = self._trees.predict(features.reshape(-1, features.shape[-1]))
        return centre + scale * found.reshape(features.shape[:-1])

    def _features(
        self, series: Series, origins: Ints, steps: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """Origins by steps by metrics by features, and the centre and scale that they are in."""
        last = origins[:, None]
        recent = series.values[np.maximum(last - np.arange(max(*_SPANS, self.window)), 0)]
        centre = np.median(recent[:, :12], axis=1, keepdims=True)
        scale = np.abs(recent - centre).mean(axis=1, keepdims=True)
        levels = [recent[:, [lag]] for lag in range(self.window)]
        levels += [recent[:, :span].mean(axis=1, keepdims=True) for span in _SPANS]
        for period in _PERIODS:
            rows = last + 1 - period + (steps - 1) % period
            levels.append(np.where(rows[..., None] < 0, np.nan, series.values[np.maximum(rows, 0)]))
        columns = [(level - centre) / np.where(scale > 0, scale, np.inf) for level in levels]
        features = np.stack(np.broadcast_arrays(*columns, steps[..., None]), -1, dtype=np.float32)
        return features, centre, scale
