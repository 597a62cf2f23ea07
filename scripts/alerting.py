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

SEEDS, JITTER = range(3), pd.Timedelta("20s")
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
        paged, routine = [], []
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
            usual = model.inputs.usual_levels.peak[:, data.metrics.index(metric)]
            routine += [usual[model.inputs.places([vm])[0]] > 90 for vm, *_ in faults]
        unusual = np.array(paged)[~np.array(routine)]
        print(
            f"  {fault}: {sum(paged)} of {len(paged)} above info; {unusual.sum()} of {len(unusual)}"
            " on the VMs that were above 90 % for under a hundredth of their training rows"
        )


def nezha():
    """There is no clean lead-in, so each day's model learns from the other day, faults and all."""
    data, right = load_dataset("nezha"), []
    frame, metrics = data.to_frame(), list(data.metrics)
    day, readings = frame["time"].dt.date, frame[["entity", "time", *metrics]]
    for checked in day.unique():
        learnt, rows = readings[day != checked], readings[day == checked]
        model, by_vm = cv.FleetDetector().fit(learnt), learnt.groupby("entity")[metrics]
        mean, deviation = (
            table.loc[rows["entity"]].values for table in (by_vm.mean(), by_vm.std())
        )
        z = (abs(rows[metrics] - mean) / np.where(deviation > 0, deviation, np.nan)).max(axis=1)
        unaided = model.alerts(rows).groups().to_frame()
        faulty = frame[(day == checked) & frame["label"].str.contains("cpu|network")]
        for _, fault in faulty.groupby("episode"):
            first, last = fault["time"].min() - JITTER, fault["time"].max() + JITTER
            during = rows["time"].between(first, last)
            told = model.alerts(rows[during], past=rows[rows["time"] < first]).groups()
            origins = {
                "z-score, told when": [rows["entity"][z[during].idxmax()]],
                "origin, told when": told["origin"],
                "origin, unaided": unaided["origin"][unaided["start"].between(first, last)],
            }
            culprit = [fault["entity"].iloc[0]]
            found = {how: list(names)[:1] == culprit for how, names in origins.items()}
            right.append({"fault": fault["label"].iloc[0], "faults": 1} | found)
    print(pd.DataFrame(right).groupby("fault").sum().to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore", cv.DataWarning)
    for part in (bitbrains, nezha):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
