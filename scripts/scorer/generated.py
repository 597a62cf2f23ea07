"""Generated machines for the scorer's training: any step, 1 to 300 metrics, faults of many kinds.

The healthy rows hold hard negatives: nightly jobs, quiet weekends, bursts of work, wandering load,
heavy tails, and metrics that are sparse, rounded or constant.
"""

import numpy as np
from scipy.signal import lfilter

import cloudvigil as cv

STEPS = (5, 15, 60, 60, 300, 300, 300, 900, 3600)
FAULTS = ("step", "step", "spike", "ramp", "stuck", "noise", "bursts")
CHECKED_ROWS = 2500


def machine(seed):
    """One VM with the annotations `split` and `label`."""
    rng = np.random.default_rng([seed, 0xE71])
    step, metrics = rng.choice(STEPS), int(np.exp(np.log(301) * rng.random() ** 1.5))
    learnt = int(log_uniform(rng, 200, 6000))
    seconds = (rng.integers(10**6) + np.arange(learnt + CHECKED_ROWS)) * step
    loads = np.array([load(rng, seconds / 86_400) for _ in range(rng.integers(1, 4))])
    drivers = rng.integers(len(loads), size=metrics)
    roughness = rng.choice([0, 0.2, 0.6])
    noises = np.array([noise(rng, loads[driver], roughness) for driver in drivers]).T
    values = loads[drivers].T * (rng.random(metrics) < 0.7) + noises

    label = np.zeros(len(values))
    peaks = np.maximum(np.quantile(np.abs(noises), 0.999, axis=0), 0.01)
    for start in range(learnt + 50, len(values) - 300, 350):
        start += rng.integers(150)
        kind = rng.choice(FAULTS)
        rows = slice(
            start, start + int(log_uniform(rng, *((1, 4) if kind == "spike" else (4, 50))))
        )
        related = np.flatnonzero(drivers == rng.choice(drivers))
        count = 1 if rng.random() < 0.5 else rng.integers(len(related)) + 1
        size = log_uniform(rng, 1.5, 12) * (2 if kind == "spike" else 1)
        for metric in rng.choice(related, count, replace=False):
            change = size * peaks[metric] * rng.choice([-1, 1]) * rng.uniform(0.8, 1.2)
            values[rows, metric] = fault(rng, kind, values[rows, metric], change)
        label[rows] = 1

    return cv.Telemetry(
        entities=(f"generated-{seed}",),
        offsets=np.array([0, len(values)]),
        time=(seconds * 10**9).view("datetime64[ns]"),
        metrics=tuple(f"m{metric}" for metric in range(metrics)),
        values=np.ascontiguousarray(values),
        annotations={
            "split": np.where(np.arange(len(values)) < learnt, "train", "test").astype(object),
            "label": label,
        },
    )


def load(rng, days):
    """A demand of about 0 to 1."""
    wave = np.sin(2 * np.pi * (days + rng.random()))
    cycle = rng.choice([0 * wave, (1 + wave) / 2, np.maximum(wave, 0)])
    cycle *= np.where((days + 3) % 7 >= 5, rng.choice([1, 1, 0.7, 0.1]), 1)
    job = (days + rng.random()) % 1 < rng.uniform(0.01, 0.08)
    bursts = np.zeros(len(days))
    if rng.random() < 0.2:
        for start in rng.integers(len(days), size=len(days) // 80):
            bursts[start : start + rng.integers(1, 12)] = rng.uniform(0.02, 0.08)
    wandering = rng.choice([0, 0.02, 0.08]) * wander(rng, len(days), log_uniform(rng, 30, 400))
    return cycle + rng.choice([0, 0, 1]) * job + bursts + wandering


def noise(rng, load, roughness):
    """One metric's own part. `roughness` is the chance that it is not plain noise."""
    size, plain = log_uniform(rng, 0.02, 0.15), wander(rng, len(load), rng.choice([0.1, 0.1, 2]))
    if rng.random() >= roughness:
        return size * plain
    kinds = [
        rng.standard_t(4, len(load)),
        np.expm1(plain * rng.uniform(0.2, 0.7)),
        plain * (0.3 + np.abs(load)),
        rng.exponential(4, len(load)) * (rng.random(len(load)) < log_uniform(rng, 0.005, 0.1)),
        np.round(plain / 2),
        0 * plain,
    ]
    return size * kinds[rng.integers(len(kinds))]


def fault(rng, kind, values, change):
    """One metric's readings during a fault of this kind and size."""
    if kind == "stuck":
        return np.full(len(values), values.mean() + change)
    shapes = {
        "ramp": np.linspace(0.5, 1.5, len(values)),
        "noise": rng.normal(size=len(values)),
        "bursts": np.append(1, rng.random(len(values) - 1) < 0.5),
    }
    return values + change * shapes.get(kind, 1)


def wander(rng, rows, memory):
    """Noise of unit deviation that remembers about `memory` rows."""
    keep = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=rows))


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))
