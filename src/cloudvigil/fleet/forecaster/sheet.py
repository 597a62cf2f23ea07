"""The simple forecasts that the network mixes, and the measurements that go with each."""

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.fleet.forecaster.analogues import nearest_lags
from cloudvigil.fleet.forecaster.autoregression import autoregress
from cloudvigil.fleet.forecaster.past import Past

CHECKED_ROWS = 18

# The rows fitted, and the order.
_AUTOREGRESSIONS = ((96, 16), (480, 64), (2400, 300))
# The rows summarised, and the stride through them.
_SPANS = ((12, 1), (36, 1), (96, 1), (288, 1), (2016, 7))
_QUANTILES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])
_FLAT_QUANTILES = [1, 3, 5]
_COURSE_ROWS = np.array([4, 8, 12, 18, 24, 36, 48, 72, 96, 144])
_TREND_ROWS = (24, 288, 2016)
_LARGEST = 1e4


class Sheet:
    """Collects columns. Levels in them are in scales from the centre, so they have no unit."""

    def __init__(self, past: Past, steps: Ints) -> None:
        self.past, self.steps = past, steps
        self.candidates: list[Floats] = []
        """Forecasts, as cases by steps."""
        self.hints: list[Floats] = []
        """Other things known of each step."""
        self.state: list[Floats] = []
        """Things known of each case as a whole."""
        self._inverse = 1 / np.where(past.scale > 0, past.scale, np.inf)

    def add_autoregressions(self) -> None:
        """The linear forecasts, from quick to adapt to long of memory."""
        past, horizon = self.past, int(self.steps.max())
        for window, order in _AUTOREGRESSIONS:
            forecasts, unexplained = autoregress(
                past.values, past.origins, past.ages, past.clock, window, order, horizon
            )
            self.candidates.append(self._level(np.take_along_axis(forecasts, self.steps - 1, 1)))
            self.state.append(np.log(np.abs(unexplained) + 0.01))

    def search(self, window: int, without_level: bool, count: int) -> Ints:
        """The lags of the best analogues. How well they match goes into the state."""
        past = self.past
        values = past.values - past.levels if without_level else past.values
        lags, fits = nearest_lags(values.astype(np.float32), past.origins, past.ages, window, count)
        best, worst, usual = self._size(fits).T
        self.state += [2 * (best - usual), 2 * (worst - usual), usual]
        return lags

    def add_analogues(self, lags: Ints) -> None:
        """What followed `lags` ago, as it was and moved to today's level."""
        past = self.past
        lags = np.minimum(lags, past.ages[:, None])
        then = past.origins[:, None] - lags
        followed = self._level(past.values[past.rows_after(lags, self.steps)])
        moved = followed - self._level(past.levels[then])[:, None]
        ranked, count = np.sort(followed), lags.shape[1]
        self.candidates += [_middle(ranked), _mean(ranked), _middle(np.sort(moved))]
        self.hints += [ranked[..., count // 5], ranked[..., -1 - count // 5]]

        # How the same lags would have done on the latest rows.
        before = past.values[then[:, None] - np.arange(CHECKED_ROWS)[:, None]]
        errors = self._level(past.values[past.rows_back(CHECKED_ROWS)])
        errors -= _middle(np.sort(self._level(before)))
        self.state += [np.arcsinh(_mean(errors[:, :rows])) for rows in (1, 6, CHECKED_ROWS)]
        self.state.append(np.log(_mean(np.abs(errors)) + 0.02))

    def add_calendar(self, lags: Ints, cycle: float) -> None:
        """More on the long cycle, for jobs that are weekly or do not start on the dot."""
        past = self.past
        rows = past.rows_after(lags, self.steps)
        latest = past.origins[:, None, None]
        followed = self._level(past.values[rows])
        smooth = self._level(past.levels[np.minimum(rows + 6, latest)])
        self._add_profiles(lags, cycle, smooth)
        bumps = np.sort(followed - smooth)
        self.candidates += [_middle(bumps), _mean(bumps), followed[..., 0], followed[..., 6]]
        self.hints += [followed[..., 1], followed[..., 13], bumps[..., -1]]
        for shift in (-2, -1, 1, 2):
            nearby = past.values[np.minimum(rows[..., :7] + shift, latest)]
            self.hints.append(self._level(_mean(nearby)))

    def add_clock(self, cycle: float | None) -> None:
        """How far ahead each step is, and where in the cycle it falls."""
        self.hints += [np.log(self.steps) - 2, 2 / self.steps]
        if cycle:
            angle = 2 * np.pi * ((self.past.clock[:, None] + self.steps) / cycle % 1)
            self.hints += [wave(turns * angle) for turns in (1, 2) for wave in (np.sin, np.cos)]

    def add_levels(self, window: int) -> None:
        """Flat and straight-line forecasts, recent spreads, and last of all the latest values."""
        past, flat = self.past, []
        for span, stride in _SPANS:
            values = self._level(past.values[past.rows_back(span, stride)])
            ranks = np.rint(_QUANTILES * (values.shape[1] - 1)).astype(int)
            quantiles, mean = np.sort(values)[:, ranks], _mean(values)
            flat += [mean, *quantiles[:, _FLAT_QUANTILES].T]
            self.state += [*np.arcsinh(quantiles.T), np.arcsinh(mean)]
            self.state.append(np.log(_mean(np.abs(np.diff(values))) + 0.02))
            self.state.append(np.log(values.std(axis=1) + 0.02))
        latest = self._level(past.values[past.rows_back(max(window, 6))])
        flat = [latest[:, 0], _mean(latest[:, :3]), _mean(latest[:, :6]), *flat]
        self.candidates += [np.broadcast_to(level[:, None], self.steps.shape) for level in flat]
        for rows in (np.minimum(rows, past.ages - 1) for rows in _TREND_ROWS):
            slope = -self._level(past.levels[past.origins - rows]) / rows
            # The level is a median, which lags six rows behind.
            self.candidates.append(slope[:, None] * (self.steps + 6))
        course = past.levels[past.origins[:, None] - np.minimum(_COURSE_ROWS, past.ages[:, None])]
        self.state += [*np.arcsinh(self._level(course).T)]
        zero = self._level(np.zeros(len(latest)))
        self.state.append(np.arcsinh(zero).clip(-6, 6) / 2)
        self.state += [*np.arcsinh(latest[:, :window].T)]

    def usual_error(self) -> Floats:
        """How far the series has lately moved from its level in as many steps."""
        past = self.past
        rows = past.rows_back(160, 5)[:, None]
        earlier = np.maximum(
            rows - self.steps[..., None], (past.origins - past.ages)[:, None, None]
        )
        return _mean(np.abs(self._level(past.values[rows]) - self._level(past.levels[earlier])))

    def _add_profiles(self, lags: Ints, cycle: float, smooth: Floats) -> None:
        """The smooth course of earlier days, picked in several ways, and how well each has done."""
        past = self.past
        back = np.rint(np.linspace(0, cycle, 24, endpoint=False)).astype(np.int64)
        rows = past.origins[:, None] - np.minimum(back, past.ages[:, None])
        first = (past.origins - past.ages)[:, None, None]
        now = self._level(past.levels[rows])
        then = self._level(past.levels[np.maximum(rows[..., None] - lags[:, None], first)])

        unlike = np.abs(then - now[..., None])[:, :8].sum(axis=1)
        weekend = (
            _weekend(past.clock[:, None] - lags, cycle) != _weekend(past.clock, cycle)[:, None]
        )
        for days in (
            np.argsort(unlike, kind="stable")[:, :3],
            np.argsort(weekend, kind="stable")[:, :4],
            np.array([[0]]),
            np.array([[6, 13]]),
            np.arange(lags.shape[1])[None],
        ):
            ahead, behind = (_mean(np.take_along_axis(a, days[:, None], 2)) for a in (smooth, then))
            self.candidates += [ahead, ahead - behind[:, :1]]
            errors = now - behind
            self.state += [
                np.log(_mean(np.abs(e)) + 0.02) for e in (errors, errors[:, :4], np.diff(errors))
            ]
        self.state += [
            np.log(_mean(np.abs(np.diff(now))) + 0.02),
            1.0 * _weekend(past.clock, cycle),
        ]

    def _level(self, values: Floats) -> Floats:
        by_case = (-1,) + (1,) * (values.ndim - 1)
        scaled = (values - self.past.centre.reshape(by_case)).astype(np.float32)
        scaled *= self._inverse.astype(np.float32).reshape(by_case)
        return scaled.clip(-_LARGEST, _LARGEST, out=scaled)

    def _size(self, sizes: Floats) -> Floats:
        return np.log(sizes * self._inverse[:, None] + 0.02)


def _weekend(clock: Ints, day: float) -> Bools:
    """In UTC; the epoch began on a Thursday."""
    return np.asarray((clock // day + 3) % 7 >= 5)


def _middle(ranked: Floats) -> Floats:
    count = ranked.shape[-1]
    return (ranked[..., count // 2] + ranked[..., (count - 1) // 2]) / 2


def _mean(values: Floats) -> Floats:
    """Along the last axis. For short ones this is several times quicker than `mean`."""
    return np.einsum("...k->...", values) / values.shape[-1]
