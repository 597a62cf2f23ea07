"""Changes to z-scored windows (batch, steps, metrics), made in place: harmless ones, and faults.

Sizes are in the VM's own deviations, so nothing here depends on what a metric measures.
"""

import numpy as np

from cloudvigil.core.arrays import Floats, Ints

GAIN, DRIFT = 0.4, 0.4
"""The typical change that is harmless: in the logarithm of a metric's gain, and in its level."""
FAULT_SIZES = (1.0, 10.0)
SHORTEST_FAULT, LONGEST_FAULT_WINDOWS = 4, 6
LEAST_METRIC_SHARE = 0.15
"""A fault touches from this share of the metrics to all of them."""
RECOVERY_ROWS = 8
"""A window is healthy again this long after a fault."""
RISING_SHARE, AMPLIFYING_SHARE = 0.75, 0.3


def augment(windows: Floats, rng: np.random.Generator) -> None:
    """Give each metric another gain and level, as drift or another VM would."""
    count, _, metrics = windows.shape
    gain, level = rng.standard_normal((2, count, 1, metrics), np.float32)
    windows *= np.exp(GAIN * gain)
    windows += 2 * DRIFT * level * rng.random((count, 1, 1), np.float32)


def add_faults(windows: Floats, rng: np.random.Generator) -> None:
    """A fault in each window, which is still going on at its last row."""
    _add_episodes(windows, np.zeros(len(windows), int), rng)


def add_past_faults(windows: Floats, rng: np.random.Generator) -> None:
    """A fault that has ended, so that the score learns to fall on recovery."""
    steps = max(windows.shape[1], RECOVERY_ROWS)
    _add_episodes(windows, _log_uniform(RECOVERY_ROWS, steps, len(windows), rng).astype(int), rng)


def add_blips(windows: Floats, rng: np.random.Generator) -> None:
    """One odd reading of one metric in the last row, which is no incident yet."""
    count, _, metrics = windows.shape
    sizes = _log_uniform(*FAULT_SIZES, count, rng) * _signs(count, rng)
    windows[np.arange(count), -1, rng.integers(metrics, size=count)] += sizes


def _add_episodes(windows: Floats, rows_since: Ints, rng: np.random.Generator) -> None:
    """Some metrics of each window step, ramp, turn noisy, or swing further than they did."""
    count, steps, metrics = windows.shape
    affected = _log_uniform(max(LEAST_METRIC_SHARE * metrics, 1), metrics + 1, count, rng).astype(
        int
    )
    window, metric = np.nonzero(rng.random((count, metrics)).argsort(axis=1) < affected[:, None])

    lengths = _log_uniform(SHORTEST_FAULT, LONGEST_FAULT_WINDOWS * steps + 1, count, rng)
    age = (np.arange(steps)[::-1] - rows_since[:, None]).astype(np.float32)
    progress = 1 - age / lengths[:, None]
    during = (age >= 0) & (progress > 0)
    ramp, bursts, rough_step, _ = rng.integers(4, size=(count, 1)) == np.arange(4)[:, None, None]
    steady = np.select([ramp, bursts], [progress, 0.3], 1)
    noisiness = np.select([bursts, rough_step], [1, 0.2], 0).astype(np.float32)
    noise = np.abs(rng.standard_normal((len(window), steps), np.float32))
    course = (steady[window] + noisiness[window] * noise) * _signs(len(window), rng)[:, None]

    readings = windows[window, :, metric]
    amplifying = (rng.random((count, 1)) < AMPLIFYING_SHARE)[window, 0]
    course[amplifying] = readings[amplifying]
    sizes = _log_uniform(*FAULT_SIZES, count, rng)[window]
    sizes *= _log_uniform(0.5, 1.5, len(window), rng)
    windows[window, :, metric] = readings + during[window] * sizes[:, None] * course


def _signs(count: int, rng: np.random.Generator) -> Floats:
    return np.where(rng.random(count) < RISING_SHARE, 1, -1).astype(np.float32)


def _log_uniform(low: float, high: float, count: int, rng: np.random.Generator) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), count)).astype(np.float32)
