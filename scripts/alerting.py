"""How many events would page on a real fleet, whether severe faults do, and whose origin is right.

python scripts/alerting.py [bitbrains] [nezha]
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import cloudvigil as cv
from cloudvigil.data import load_dataset
from cloudvigil.data.catalogue import data_directory

SEEDS = range(3)
FAULTS = {"cpu": ("CPU hog", (12, 48)), "memory": ("memory leak", (72, 288))}
"""By metric: the fault, and the least and most five-minute rows that it lasts."""


def events_a_day(name, data):
    found = cv.detect(data)
    times = found.scores.to_frame().groupby("entity")["time"]
    days = (times.max() - times.min()).median() / pd.Timedelta(days=1)
    counts = found.groups["severity"].value_counts()
    paged = counts.drop("info", errors="ignore").sum()
    print(
        f"{name}: {len(found.alerts) / days:.1f} alerts and {len(found.groups) / days:.1f} groups "
        f"a day, {paged / days:.2f} above info ({counts.to_dict()} in {days:.1f} days)"
    )
    return found


def inject(data, metric, rng):
    """One fault on each VM, in the last half of its rows: a step to 90-100 %, or a ramp to it."""
    values, column, faults = data.values.copy(), data.metrics.index(metric), []
    for vm, name in enumerate(data.entities):
        length = rng.integers(*FAULTS[metric][1])
        if data.lengths[vm] < 2016:
            continue
        start = data.offsets[vm] + rng.integers(data.lengths[vm] // 2, data.lengths[vm] - length)
        own = values[start : start + length, column]
        shape = np.linspace(0, 1, length) if metric == "memory" else 1
        own += shape * np.maximum(rng.uniform(90, 100) + rng.normal(0, 0.5, length) - own, 0)
        faults.append((name, *pd.to_datetime(data.time[[start, start + length - 1]], utc=True)))
    return replace(data, values=values), faults


def bitbrains():
    data = load_dataset("bitbrains")
    events_a_day("Bitbrains as its files are", cv.read(data_directory(None) / "bitbrains"))
    model = events_a_day("Bitbrains as four metrics", data).model
    for metric, (fault, _) in FAULTS.items():
        paged = []
        for seed in SEEDS:
            faulty, faults = inject(data, metric, np.random.default_rng(seed))
            alerts = cv.detect(faulty, model=model.clone()).alerts.to_frame()
            alerts = alerts[(alerts["kind"] == "anomaly") & (alerts["severity"] != "info")]
            paged += [
                (
                    (alerts["entity"] == vm) & (alerts["start"] <= end) & (alerts["end"] >= start)
                ).any()
                for vm, start, end in faults
            ]
        print(f"  {fault}: {sum(paged)} of {len(paged)} above info ({np.mean(paged):.0%})")


def nezha():
    """There is no clean lead-in, so each day's model learns from the other day, faults and all."""
    data, right = load_dataset("nezha"), []
    frame = data.to_frame()
    day = frame["time"].dt.date
    for checked in day.unique():
        model = cv.FleetDetector().fit(frame.loc[day != checked, ["entity", "time", *data.metrics]])
        rows = frame[day == checked]
        groups = cv.detect(rows[["entity", "time", *data.metrics]], model=model).groups.to_frame()
        learnt = frame[day != checked].groupby("entity")[list(data.metrics)]
        mean, deviation = (
            table.loc[rows["entity"]].to_numpy() for table in (learnt.mean(), learnt.std())
        )
        z = pd.Series(
            np.nanmax(
                abs(rows[list(data.metrics)] - mean) / np.where(deviation > 0, deviation, np.nan),
                axis=1,
            ),
            rows.index,
        )
        for _, fault in rows[rows["label"].str.contains("cpu|network")].groupby("episode"):
            first, last, culprit = fault["time"].min(), fault["time"].max(), fault["entity"].iloc[0]
            begun = groups[groups["start"].between(first - pd.Timedelta("1min"), last)]
            by_z = rows["entity"][z[rows["time"].between(first, last)].idxmax()]
            origin = begun["origin"].iloc[0] if len(begun) else None
            right.append(
                (fault["label"].iloc[0], len(begun) > 0, origin == culprit, by_z == culprit)
            )
    table = pd.DataFrame(
        right, columns=["fault", "a group begins", "origin right", "z-score right"]
    )
    print(table.assign(faults=1).groupby("fault").sum().to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore", cv.DataWarning)
    for part in (bitbrains, nezha):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
