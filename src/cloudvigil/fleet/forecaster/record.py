"""Each candidate's track record: its errors in the latest trials that have run their course.

It tells the network which candidate suits a series that is unlike any it was trained on.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.series import Series
from cloudvigil.fleet.forecaster.features import Features, View
from cloudvigil.fleet.forecaster.past import LEAST_ROWS

# The spacing is a prime, so that the trials fall on different parts of any usual cycle.
_TRIALS, _SPACING = 23, 13
_LATEST_TRIALS = 2
RECORD_ROWS = (_TRIALS + 1) * _SPACING
STEPS_PER_TRIAL = 8


@dataclass(frozen=True, eq=False)
class Trials:
    """Forecasts of one VM from earlier origins."""

    origins: Ints
    horizon: int
    errors: Floats
    """Metrics by origins by candidates: mean absolute errors, in the metrics' units."""

    @classmethod
    def of(cls, series: Series, origins: Ints, steps: Ints, found: Features, horizon: int) -> Self:
        """Judge the candidates in `found`."""
        rows = np.minimum(origins[:, None] + steps, len(series) - 1)
        truth = series.values[rows].transpose(2, 0, 1).reshape(len(found.centre), -1)
        offsets = (truth - found.centre[:, None]).astype(np.float32)[..., None]
        moves = np.sinh(found.by_step[..., : found.candidates])
        moves *= found.scale.astype(np.float32)[:, None, None]
        errors = np.abs(moves - offsets).mean(axis=1)
        return cls(origins, horizon, errors.reshape(-1, len(origins), found.candidates))

    @classmethod
    def before(cls, series: Series, origins: Ints, view: View, horizon: int) -> Self:
        """Run the trials that `origins` need. They fall at fixed times, so origins share them."""
        rows = (origins[:, None] - horizon - _SPACING * np.arange(_TRIALS)).ravel()
        rows = np.unique((rows - series.clock(rows) % _SPACING).clip(LEAST_ROWS - 1))
        steps = spread_steps(horizon, series.clock(rows)[:, None] % 3 / 3)
        return cls.of(series, rows, steps, view.features(series, rows, steps), horizon)

    def added_to(self, features: Features, origins: Ints) -> Features:
        """`by_origin` gains three logs: the least error, each candidate's over that, and each
        candidate's over a good one's in the latest trials alone."""
        wanted = origins[:, None] - self.horizon - _SPACING * np.arange(_TRIALS)
        chosen = np.searchsorted(self.origins, wanted, side="right") - 1
        # Where trials are sparse, older ones make up the number.
        chosen = np.minimum(chosen, chosen[:, :1] - np.arange(_TRIALS))
        scale = np.where(features.scale > 0, features.scale, np.inf)[:, None]

        def log_errors(trials: Ints) -> Floats:
            shares = (trials >= 0) / np.maximum((trials >= 0).sum(axis=1, keepdims=True), 1)
            errors = np.einsum("motc,ot->moc", self.errors[:, np.maximum(trials, 0)], shares)
            untried = np.tile(trials[:, :1] < 0, (len(errors), 1))
            return np.log(errors.reshape(len(scale), -1) / scale + untried + 0.05)

        whole, latest = log_errors(chosen), log_errors(chosen[:, :_LATEST_TRIALS])
        least = whole.min(axis=1, keepdims=True)
        record = [least, whole - least, latest - np.quantile(latest, 0.25, axis=1, keepdims=True)]
        by_origin = np.hstack([features.by_origin, *record], dtype=np.float32)
        return replace(features, by_origin=by_origin)


def spread_steps(horizon: int, offsets: Floats) -> Ints:
    """A few steps across the horizon for each row of `offsets`, which are from 0 to 1."""
    count = min(STEPS_PER_TRIAL, horizon)
    return 1 + (horizon * (np.arange(count) + offsets[:, :count]) / count).astype(np.int64)
