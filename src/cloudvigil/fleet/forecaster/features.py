"""What the network is shown: candidate forecasts, and the evidence for choosing among them.

Everything is relative to the series' own recent level and scale, so one network serves any unit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.inputs import Inputs
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.storage import storable
from cloudvigil.fleet.forecaster.past import PADDING, Past
from cloudvigil.fleet.forecaster.sheet import CHECKED_ROWS, Sheet
from cloudvigil.preprocessing import Scaler

# The rows compared, whether their level is taken out first, and the analogues kept.
_SHARED_SEARCHES = ((8, False, 16), (32, True, 12), (192, True, 8))
_OWN_SEARCHES = ((2, False, 16), (64, False, 12), (320, False, 8), (1536, True, 8))
_SHORT_CYCLES, _LONG_CYCLES = (8, 24), 14
_MINUTE, _HOUR, _DAY, _WEEK = (seconds * 10**9 for seconds in (60, 3600, 86_400, 604_800))


@dataclass(frozen=True, eq=False)
class Features:
    """Arrays with a row per case: one metric at one origin, metric after metric."""

    by_origin: Floats
    by_step: Floats
    """Cases by steps by features: the candidates first, all squashed by arcsinh."""
    candidates: int
    centre: Floats
    scale: Floats


@storable("forecast-view")
@dataclass(frozen=True, eq=False)
class View:
    """How a fleet's series are turned into features."""

    window: int
    short_cycle: float
    long_cycle: float
    """In steps: an hour and a day, unless the sampling is very fine or very coarse."""
    reads_clock: bool
    """Not with under a week of training, from which the time of day would only be memorised."""
    companions: Ints
    """For each metric, the other one that moves most like it."""

    @classmethod
    def learn(cls, fleet: list[Series], inputs: Inputs, window: int) -> Self:
        """The cycles suit the sampling step; the search for analogues finds any others."""
        step = inputs.duration
        cycles = (_MINUTE, _HOUR) if step < _MINUTE / 6 else (_HOUR, _DAY)
        short, long = (_DAY, _WEEK) if step > _HOUR / 2 else cycles
        likeness = sum(np.abs(_correlations(series.values[-PADDING:])) for series in fleet)
        companions = np.argmax(likeness - 2 * len(fleet) * np.eye(len(inputs.metrics)), axis=1)
        short, long = np.clip([short / step, long / step], 1, 8640).tolist()
        return cls(window, short, long, max(map(len, fleet)) >= 7 * long, companions)

    @property
    def reach(self) -> int:
        """The most rows that a case looks back on."""
        return max(PADDING, int((_LONG_CYCLES + 1) * self.long_cycle) + 4 * CHECKED_ROWS)

    def features(self, series: Series, origins: Ints, steps: Ints) -> Features:
        """`steps` has a row for each of `origins`, which ascend."""
        past, metrics = Past(series, origins, self.reach), len(self.companions)
        companion = (self.companions[:, None] * len(origins) + np.arange(len(origins))).ravel()
        sheet = Sheet(past, np.tile(steps, (metrics, 1)))

        sheet.add_autoregressions()
        shared = [sheet.search(*search) for search in _SHARED_SEARCHES]
        short = [past.cycle_lags(self.short_cycle, count) for count in _SHORT_CYCLES]
        long = past.cycle_lags(self.long_cycle, _LONG_CYCLES)
        for lags in (*shared, *short, long, long[:, :5]):
            sheet.add_analogues(lags)
        shared_candidates, shared_state = len(sheet.candidates), len(sheet.state)
        for lags in [sheet.search(*search) for search in _OWN_SEARCHES]:
            sheet.add_analogues(lags)
        for lags in shared[1:]:
            sheet.add_analogues(lags[companion])
        sheet.add_calendar(long, self.long_cycle)
        sheet.add_clock(self.long_cycle if self.reads_clock else None)
        sheet.add_levels(self.window)

        own = np.stack(sheet.state, axis=1, dtype=np.float32)
        by_origin = np.hstack([own, own[companion, :shared_state], own[companion, -self.window :]])
        values = [*sheet.candidates, sheet.usual_error(), *sheet.hints]
        by_step = np.arcsinh(np.stack(values, axis=-1, dtype=np.float32))
        by_step = np.concatenate([by_step, by_step[companion, :, :shared_candidates:3]], axis=-1)
        return Features(by_origin, by_step, len(sheet.candidates), past.centre, past.scale)


def _correlations(values: Floats) -> Floats:
    standardised = Scaler.fit(values).transform(values)
    return standardised.T @ standardised / len(values)
