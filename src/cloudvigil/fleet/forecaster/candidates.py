"""The simple forecasts that the networks mix, and the evidence for choosing among them.

Everything is in scales from the series' own recent level, so one network serves any unit.
"""

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.fleet.forecaster.analogues import Analogues
from cloudvigil.fleet.forecaster.autoregression import autoregress
from cloudvigil.fleet.forecaster.design import Calendar, Design
from cloudvigil.fleet.forecaster.past import LARGEST, LEVEL_ROWS, Past, middle, row_means
from cloudvigil.fleet.forecaster.trends import fit_trends, means_a_lag_apart

CHECKED_ROWS = 18

_PERCENTILES = np.array([0, 10, 25, 50, 75, 90, 100])
_LEVEL_DELAY = LEVEL_ROWS // 2
_MOST_GROWTH = 3.0


class Candidates:
    """Named columns for the cases of `past`, at each one's row of `steps`.

    A trial needs the forecasts alone, so the rest is worked out only `with_evidence`.
    """

    def __init__(
        self,
        past: Past,
        steps: Ints,
        analogues: dict[str, Analogues],
        design: Design,
        calendar: Calendar,
        with_evidence: bool,
    ) -> None:
        self.past, self.steps, self.with_evidence = past, steps, with_evidence
        self.forecasts: dict[str, Floats] = {}
        """Cases by steps, or by 1 if the forecast is flat."""
        self.by_step: dict[str, Floats] = {}
        """Other things known of each step."""
        self.by_origin: dict[str, Floats] = {}
        """Things known of each case as a whole."""

        lags = {name: found.lags for name, found in analogues.items()}
        lags |= {
            f"{name}.borrowed": lags[name][past.companions] for name in design.borrowed_searches
        }
        for name, (cycle, count) in design.cycles.items():
            lags[name] = past.cycle_lags(getattr(calendar, cycle), count)
        lags = {name: np.minimum(rows, past.ages[:, None]) for name, rows in lags.items()}

        for window, order in design.autoregressions:
            self._add_autoregression(window, order)
        for name, rows in lags.items():
            self._add_analogues(name, rows)
        for name, count in design.drifts.items():
            self._add_drift(name, lags[name][:, :count])
        self._add_calendar(lags["long_14"], calendar.long)
        self._add_levels(design)
        for span in design.trend_spans:
            self._add_trends(span)
        if with_evidence:
            self._add_matches(analogues)
            self._add_timing(calendar)
            self._add_history(design)

    def _add_autoregression(self, window: int, order: int) -> None:
        past = self.past
        forecasts, unexplained = autoregress(
            past.values, past.origins, past.ages, past.clock, self.steps, window, order
        )
        self.forecasts[f"ar_{order}"] = past.scaled(forecasts)
        self.by_origin[f"ar_{order}.unexplained"] = np.log(np.abs(unexplained) + 0.01)

    def _add_analogues(self, name: str, lags: Ints) -> None:
        """What followed `lags` ago, as it was and moved to today's level."""
        past, count = self.past, lags.shape[1]
        then = past.origins[:, None] - lags
        followed = past.scaled(past.values[past.rows_after(lags, self.steps)])
        moved = np.sort(followed - past.scaled(past.levels[then])[:, None])
        followed.sort()
        self.forecasts[f"{name}.median"] = middle(followed)
        self.forecasts[f"{name}.mean"] = row_means(followed)
        self.forecasts[f"{name}.moved"] = middle(moved)
        if not self.with_evidence:
            return
        self.by_step[f"{name}.low"] = followed[..., count // 5]
        self.by_step[f"{name}.high"] = followed[..., -1 - count // 5]
        # How the same lags would have done on the latest rows.
        before = past.values[then[:, None] - np.arange(CHECKED_ROWS)[:, None]]
        errors = past.scaled(past.values[past.rows_back(CHECKED_ROWS)])
        errors -= middle(np.sort(past.scaled(before)))
        for rows in (1, 6, CHECKED_ROWS):
            self.by_origin[f"{name}.bias_{rows}"] = np.arcsinh(row_means(errors[:, :rows]))
        self.by_origin[f"{name}.error"] = _log_size(errors)

    def _add_drift(self, name: str, lags: Ints) -> None:
        """The same, with the change over each lag added every time that it comes round."""
        past = self.past
        rows = past.rows_after(lags, self.steps)
        turns = (past.origins[:, None, None] + self.steps[..., None] - rows) // lags[:, None]
        followed = past.values[rows]
        history = past.values, past.origins, past.ages, lags
        now, then = means_a_lag_apart(*history, 3)[:, :, None]
        replayed = past.scaled(followed + turns * (now - then))
        now, then = means_a_lag_apart(*history, len(past.values))[:, :, None]
        drifted = past.scaled(followed + turns * (now - then))
        growth = np.divide(now, then, out=np.ones_like(now), where=(now > 0) & (then > 0))
        factors = np.exp((turns * np.log(growth)).clip(-_MOST_GROWTH, _MOST_GROWTH))
        self.forecasts |= {
            f"{name}.drifted": middle(np.sort(drifted)),
            f"{name}.drifted_first": drifted[..., 0],
            f"{name}.replayed": middle(np.sort(replayed)),
            f"{name}.grown": row_means(past.scaled(followed * factors)),
        }
        if self.with_evidence:
            self.by_step[f"{name}.drift_range"] = np.ptp(drifted, axis=-1)
            self.by_origin[f"{name}.lag"] = np.log(lags[:, 0]) / 2 - 2

    def _add_calendar(self, lags: Ints, cycle: float) -> None:
        """More on the long cycle, for jobs that are weekly or do not start on the dot."""
        past = self.past
        rows, latest = past.rows_after(lags, self.steps), past.origins[:, None, None]
        followed = past.scaled(past.values[rows])
        smooth = past.scaled(past.levels[np.minimum(rows + _LEVEL_DELAY, latest)])
        self._add_profiles(lags, cycle, smooth)
        bumps = np.sort(followed - smooth)
        self.forecasts |= {"bump.median": middle(bumps), "bump.mean": row_means(bumps)}
        self.forecasts |= {f"cycle_{back}": followed[..., back - 1] for back in (1, 7)}
        if not self.with_evidence:
            return
        self.by_step |= {f"cycle_{back}": followed[..., back - 1] for back in (2, 14)}
        self.by_step["bump.largest"] = bumps[..., -1]
        for shift in (-2, -1, 1, 2):
            nearby = past.values[np.minimum(rows[..., :7] + shift, latest)]
            self.by_step[f"cycle_shifted_{shift}"] = past.scaled(row_means(nearby))

    def _add_profiles(self, lags: Ints, cycle: float, smooth: Floats) -> None:
        """The smooth course of earlier days, picked in several ways, and how well each has done."""
        past = self.past
        back = np.rint(np.linspace(0, cycle, 24, endpoint=False)).astype(np.int64)
        back = back if self.with_evidence else back[:8]
        rows = past.origins[:, None] - np.minimum(back, past.ages[:, None])
        first = (past.origins - past.ages)[:, None, None]
        now = past.scaled(past.levels[rows])
        then = past.scaled(past.levels[np.maximum(rows[..., None] - lags[:, None], first)])

        unlike = np.abs(then - now[..., None])[:, :8].sum(axis=1)
        weekend = _weekend(past.clock, cycle)
        other_kind = _weekend(past.clock[:, None] - lags, cycle) != weekend[:, None]
        choices = {
            "similar": np.argsort(unlike, kind="stable")[:, :3],
            "same_kind": np.argsort(other_kind, kind="stable")[:, :4],
            "last": np.array([[0]]),
            "weekly": np.array([[6, 13]]),
            "all": np.arange(lags.shape[1])[None],
        }
        for name, days in choices.items():
            shares = np.zeros((*lags.shape, 1), np.float32)
            np.put_along_axis(shares[..., 0], days, 1 / days.shape[1], axis=1)
            ahead, behind = (smooth @ shares)[..., 0], (then @ shares)[..., 0]
            self.forecasts[f"profile_{name}"] = ahead
            self.forecasts[f"profile_{name}.moved"] = ahead - behind[:, :1]
            if self.with_evidence:
                errors = now - behind
                self.by_origin[f"profile_{name}.error"] = _log_size(errors)
                self.by_origin[f"profile_{name}.latest_error"] = _log_size(errors[:, :4])
                self.by_origin[f"profile_{name}.shape_error"] = _log_size(np.diff(errors))
        self.by_origin |= {"profile.movement": _log_size(np.diff(now)), "weekend": 1.0 * weekend}

    def _add_levels(self, design: Design) -> None:
        """Flat forecasts, plain slopes, and the spread of recent values."""
        past = self.past
        latest = past.scaled(past.values[past.rows_back(6)])
        self.forecasts |= {f"last_{n}": row_means(latest[:, :n])[:, None] for n in (1, 3, 6)}
        for span, stride in design.level_spans:
            values, name = past.scaled(past.values[past.rows_back(span, stride)]), f"span_{span}"
            ranks = np.rint(_PERCENTILES / 100 * (values.shape[1] - 1)).astype(int)
            summary = dict(
                zip((f"p{p}" for p in _PERCENTILES), np.sort(values).T[ranks], strict=True)
            )
            summary["mean"] = row_means(values)
            for part in ("mean", "p10", "p50", "p90"):
                self.forecasts[f"{name}.{part}"] = summary[part][:, None]
            if self.with_evidence:
                moves = -np.diff(values)
                self.by_origin |= {f"{name}.{k}": np.arcsinh(v) for k, v in summary.items()}
                self.by_origin[f"{name}.movement"] = _log_size(moves)
                self.by_origin[f"{name}.deviation"] = np.log(values.std(axis=1) + 0.02)
                self.by_origin[f"{name}.rising"] = 2 * np.sign(moves).mean(axis=1)
                self.by_origin[f"{name}.still"] = 2 * (moves == 0).mean(axis=1)
        for span in design.slope_spans:
            rows = np.minimum(span, past.ages - 1)
            slope = -past.scaled(past.levels[past.origins - rows]) / rows
            self.forecasts[f"slope_{span}"] = slope[:, None] * (self.steps + _LEVEL_DELAY)

    def _add_trends(self, span: int) -> None:
        past, name = self.past, f"trend_{span}"
        end, *fitted = fit_trends(past.values, past.origins, past.ages, span)
        slope, residual, median, steady, spread = fitted * past.inverse_scale
        recent = np.sort(past.scaled(past.values[past.rows_back(3)]))[:, 1]
        lines = {
            "line": (past.scaled(end), slope),
            "median": (recent + median, median),
            "steady": (recent + steady, steady),
        }
        for kind, (start, rate) in lines.items():
            line = start[:, None] + rate[:, None] * self.steps
            self.forecasts[f"{name}.{kind}"] = line.clip(-LARGEST, LARGEST)
        if self.with_evidence:
            rows = np.minimum(span, past.ages)
            self.by_origin |= {
                f"{name}.offset": np.arcsinh(past.scaled(end) - recent),
                f"{name}.residual": np.log(residual + 0.005) / 2,
                f"{name}.spread": np.log(spread + 0.005) / 2,
                f"{name}.clarity": np.arcsinh(slope * rows / (residual + 0.005)) / 2,
                f"{name}.steadiness": np.arcsinh(steady * rows / (spread + 0.005)) / 2,
            }

    def _add_matches(self, analogues: dict[str, Analogues]) -> None:
        """How well each search's analogues match, beside any other moment."""
        for name, found in analogues.items():
            best, worst, usual = np.log(found.distances.T * self.past.inverse_scale + 0.02)
            self.by_origin[f"{name}.best_match"] = 2 * (best - usual)
            self.by_origin[f"{name}.worst_match"] = 2 * (worst - usual)
            self.by_origin[f"{name}.usual_match"] = usual

    def _add_timing(self, calendar: Calendar) -> None:
        """How far ahead each step is, what that has meant lately, and where in the cycle it is."""
        past, steps = self.past, self.steps
        rows = past.rows_back(160, 5)[:, None]
        earlier = np.maximum(rows - steps[..., None], (past.origins - past.ages)[:, None, None])
        moves = past.scaled(past.values[rows]) - past.scaled(past.levels[earlier])
        self.by_step |= {
            "usual_move": row_means(np.abs(moves)),
            "distance": np.log(steps) - 2,
            "nearness": 2 / steps,
            "beyond_history": 4 * steps / past.ages[:, None],
        }
        angle = 2 * np.pi * ((past.clock[:, None] + steps) / calendar.long % 1)
        for turns in (1, 2):
            self.by_step[f"clock.sin_{turns}"] = calendar.reads_clock * np.sin(turns * angle)
            self.by_step[f"clock.cos_{turns}"] = calendar.reads_clock * np.cos(turns * angle)
        self.by_origin |= {
            "age": np.log(np.minimum(past.ages, 4000)) / 2 - 3,
            "long_cycles": np.log(np.minimum(past.ages / calendar.long, 14)) / 2,
            "long_cycle": np.full(len(steps), np.log(calendar.long) / 2 - 2),
            "short_cycle": np.full(len(steps), np.log(calendar.short) / 2 - 1),
        }

    def _add_history(self, design: Design) -> None:
        """The latest readings, earlier levels, and how far the series has ever turned back."""
        past = self.past
        latest = np.arcsinh(past.scaled(past.values[past.rows_back(design.window)]))
        self.by_origin |= {f"reading_{back}": column for back, column in enumerate(latest.T)}
        for back in design.earlier_levels:
            level = past.levels[past.origins - np.minimum(back, past.ages)]
            self.by_origin[f"level_{back}"] = np.arcsinh(past.scaled(level))
        self.by_origin["zero"] = np.arcsinh(past.scaled(np.zeros(len(latest)))).clip(-6, 6) / 2
        for span, stride in ((96, 1), (1536, 8)):
            lags = np.minimum(np.arange(span, -1, -stride), past.ages[:, None] - 1)
            values = past.scaled(past.values[past.origins[:, None] - lags])
            fall = np.maximum.accumulate(values, axis=1) - values
            rise = values - np.minimum.accumulate(values, axis=1)
            since_jump = np.abs(np.diff(values))[:, ::-1].argmax(axis=1)
            self.by_origin |= {
                f"course_{span}.largest_fall": np.arcsinh(fall.max(axis=1)),
                f"course_{span}.largest_rise": np.arcsinh(rise.max(axis=1)),
                f"course_{span}.since_jump": np.log1p(since_jump) - 3,
            }


def _log_size(values: Floats) -> Floats:
    return np.log(row_means(np.abs(values)) + 0.02)


def _weekend(clock: Ints, day: float) -> Bools:
    """In UTC; the epoch began on a Thursday."""
    return np.asarray((clock // day + 3) % 7 >= 5)
