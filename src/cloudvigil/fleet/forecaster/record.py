"""Each candidate's track record: its errors in trial forecasts from the series' recent past.

It tells the networks which candidate suits a series that is unlike any they were trained on.
"""

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.compiled import compiled
from cloudvigil.core.estimators.series import Series
from cloudvigil.fleet.forecaster.design import Design
from cloudvigil.fleet.forecaster.past import LARGEST, LEAST_ROWS, Past

_STEPS_PER_TRIAL, _NEAR_STEPS, _LATEST_TRIALS = 8, 3, 2
_RECORDS = ("all", "latest", "near", "far", "squared")


def trial_rows(series: Series, origins: Ints, design: Design, horizon: int) -> Ints:
    """The rows that `origins` need trials from. They fall at fixed times, so origins share them."""
    rows = (origins[:, None] - _trial_ages(design, horizon)).ravel()
    return np.unique((rows - series.clock(rows) % design.trial_spacing).clip(LEAST_ROWS - 1))


def trial_steps(trials: Past, design: Design, horizon: int) -> Ints:
    """The few steps that each trial forecasts."""
    furthest = min(horizon, design.trial_steps or horizon)
    offsets = trials.clock[:, None] % 3 / 3
    return spread_steps(furthest, offsets, min(_STEPS_PER_TRIAL, furthest), design.trial_skew)


def spread_steps(horizon: int, offsets: Floats, count: int, skew: float = 1) -> Ints:
    """A step in each of `count` parts of the horizon, for each row of `offsets` from 0 to 1."""
    places = (np.arange(count) + offsets) ** skew
    return 1 + (horizon * places / count**skew).astype(np.int64)


def track_records(
    cases: Past, trials: Past, steps: Ints, forecasts: Floats, design: Design, horizon: int
) -> tuple[Floats, Floats]:
    """The log of each case's least error, and cases by records by candidates of log error ratios.

    `forecasts` are the trials', as candidates by trials by `steps`.
    """
    ages = _trial_ages(design, horizon)
    chosen = np.searchsorted(trials.origins, cases.origins[:, None] - ages, side="right") - 1
    chosen[cases.rows[:, None] - ages < LEAST_ROWS - 1] = -1
    due = trials.origins[:, None] + steps
    truth = (trials.values[np.minimum(due, len(trials.values) - 1)].T - trials.centre).T
    errors = _mean_errors(
        np.ascontiguousarray(forecasts.transpose(1, 2, 0)),
        trials.scale,
        truth,
        due,
        cases.origins,
        cases.inverse_scale,
        chosen,
    )
    errors = np.log(errors + np.float32(0.05))
    least = errors.min(axis=2, keepdims=True)
    # One lucky candidate would make all the others look far off in the few latest trials.
    rank, share = divmod((errors.shape[2] - 1) / 4, 1)
    ranked = np.sort(errors[:, _RECORDS.index("latest")])[:, int(rank) :]
    least[:, _RECORDS.index("latest"), 0] = (1 - share) * ranked[:, 0] + share * ranked[:, 1]
    return least[:, 0, 0], (errors - least)[:, [_RECORDS.index(name) for name in design.records]]


def _trial_ages(design: Design, horizon: int) -> Ints:
    return (design.trial_delay or horizon) + design.trial_spacing * np.arange(design.trials)


@compiled(fastmath=True)
def _mean_errors(
    forecasts: Floats,
    scales: Floats,
    truth: Floats,
    due: Ints,
    origins: Ints,
    inverse_scales: Floats,
    chosen: Ints,
) -> Floats:
    """Cases by `_RECORDS` by candidates, over the steps that had been read by the case's origin."""
    count = forecasts.shape[2]
    found, counts = np.zeros((len(origins), 5, count), np.float32), np.empty(5)
    for case, origin in enumerate(origins):
        counts[:] = 0
        for rank, trial in enumerate(chosen[case]):
            for step in range(due.shape[1] if trial >= 0 else 0):
                if due[trial, step] > origin:
                    break
                factor = np.float32(min(scales[trial] * inverse_scales[case], LARGEST))
                read = np.float32(min(max(truth[trial, step] * inverse_scales[case], -1e8), 1e8))
                part, latest = 2 + (step >= _NEAR_STEPS), np.float32(rank < _LATEST_TRIALS)
                tried, recent, own, squared = (
                    forecasts[trial, step],
                    found[case, 1],
                    found[case, part],
                    found[case, 4],
                )
                for candidate in range(count):
                    error = abs(tried[candidate] * factor - read)
                    recent[candidate] += latest * error
                    own[candidate] += error
                    squared[candidate] += error * error
                counts[1] += latest
                counts[part] += 1
        counts[0] = counts[4] = counts[2] + counts[3]
        for candidate in range(count):
            found[case, 0, candidate] = found[case, 2, candidate] + found[case, 3, candidate]
        for record in range(5):
            errors = found[case, record]
            for candidate in range(count):
                errors[candidate] = errors[candidate] / counts[record] if counts[record] else 1
        for candidate in range(count):
            found[case, 4, candidate] = np.sqrt(found[case, 4, candidate])
    return found
