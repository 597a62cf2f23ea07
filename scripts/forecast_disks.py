"""How well `FleetForecaster` dates a full disk, beside Prometheus's `predict_linear`.

Each generated disk has 30 days of five-minute history and reaches 90 % from 2 to 25 days later.
The kinds are equally common, and are written apart from the pre-training series. The forecast is
30 days long, and a date beyond it, or none, counts as day 30. `predict_linear` is a least-squares
line through its look-back; the best look-back is chosen on these very disks.
"""

import argparse

import numpy as np
import pandas as pd

import cloudvigil as cv

DAY, DAYS, LIMIT = 288, 30, 90
KINDS = ("steady", "rotated", "recent", "purged", "weekdays", "bursty", "compound", "noisy")
LOOK_BACKS = {
    "1h": 12,
    "6h": 72,
    "1d": DAY,
    "3d": 3 * DAY,
    "7d": 7 * DAY,
    "14d": 14 * DAY,
    "30d": 30 * DAY,
}


def disk(kind, rng):
    """Both the history and what follows, in percent."""
    day = np.arange(2 * DAYS * DAY) / DAY
    clock, rate = day + rng.uniform(0, 7), rng.uniform(0.4, 1.5)
    if kind == "rotated":
        used = day + rng.uniform(2, 8) * (clock % 1)
    elif kind == "recent":
        used = rng.uniform(0, 0.2) * day + 2 * (day - DAYS + rng.uniform(1.5, 8)).clip(min=0)
    elif kind == "purged":
        used = day - rng.uniform(8, 20) * (day > DAYS - rng.uniform(1, 12))
    elif kind == "weekdays":
        office = (np.abs(clock % 1 - 0.55) < 0.2) & (clock % 7 < 5)
        used = np.cumsum(office) / office.mean() / DAY
    elif kind == "bursty":
        gap = rng.uniform(0.2, 1.5)
        used = np.cumsum((rng.random(len(day)) < 1 / gap / DAY) * rng.exponential(gap, len(day)))
    elif kind == "compound":
        used = np.exp((growth := rng.uniform(0.01, 0.04)) * (day - DAYS)) / growth
    elif kind == "noisy":
        used = day + rng.uniform(0.3, 2) * np.sin(2 * np.pi * clock) + rng.normal(0, 0.3, len(day))
    else:
        used = day
    used = rate * used + rng.normal(0, 0.05, len(day))
    used += LIMIT - used[: int((DAYS + rng.uniform(2, 25)) * DAY)][DAYS * DAY :].max()
    fits = used.min() > 0 and used[(DAYS - 1) * DAY : (DAYS + 2) * DAY].max() < LIMIT
    return used if fits else disk(kind, rng)


def days_until_full(paths):
    full = paths >= LIMIT - 1e-9
    return np.where(full.any(axis=1), (full.argmax(axis=1) + 1) / DAY, DAYS)


def predict_linear(pasts, rows):
    slope, now = np.polyfit(np.arange(1 - rows, 1), pasts[:, -rows:].T, 1)
    return now[:, None] + slope[:, None] * np.arange(1, DAYS * DAY + 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disks", type=int, default=20, help="Of each kind.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, kinds = np.random.default_rng(options.seed), np.repeat(KINDS, options.disks)
    pasts, futures = np.hsplit(np.array([disk(kind, rng) for kind in kinds]), 2)
    history = pd.DataFrame(
        {
            "entity": np.repeat([f"disk-{n:04}" for n in range(len(kinds))], DAYS * DAY),
            "time": np.tile(
                pd.date_range("2025-06-02", periods=DAYS * DAY, freq="5min"), len(kinds)
            ),
            "disk_used_percent": pasts.ravel(),
        }
    )
    found = cv.FleetForecaster(horizon=DAYS * DAY).fit(history).forecast(history)

    paths = {"ours": found.median[..., 0]}
    paths |= {name: predict_linear(pasts, rows) for name, rows in LOOK_BACKS.items()}
    truth = days_until_full(futures)
    errors = pd.DataFrame({n: np.abs(days_until_full(p) - truth) for n, p in paths.items()}, kinds)
    table = errors.groupby(level=0, sort=False).mean()
    table.loc["all"], table.loc["all, median"] = errors.mean(), errors.median()
    print(f"Absolute error of the date, in days\n{table.round(2)}")
    best = table.loc["all"].drop("ours").idxmin()
    ratio = table.loc["all", "ours"] / table.loc["all", best]
    earliest, latest = (days_until_full(end[..., 0]) for end in (found.upper, found.lower))
    print(f"The range holds {np.mean((earliest <= truth) & (truth <= latest)):.0%} of the dates.")
    print(f"{'met' if ratio <= 0.5 else 'MISSED':7}{ratio:.2f} of the error of the best, {best}")
    raise SystemExit(ratio > 0.5)
