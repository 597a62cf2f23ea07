"""Measure FleetDetector on each public set, with a scorer that was trained without that set.

python scripts/scorer/evaluate.py [SET ...] [--shipped] [--work runs/scorer]

With --shipped, the scorer is the one in the package, which has seen every set but NAB.
"""

import argparse
from pathlib import Path

import pandas as pd
import torch
import train

import cloudvigil as cv
from cloudvigil.alerting import find_alerts
from cloudvigil.core.tables.labels import Labels
from cloudvigil.data import load_dataset
from cloudvigil.metrics import EventCounts, event_counts, vus_pr
from cloudvigil.preprocessing import split_by_time

SETS = ("smd", "asd", "jumpstarter", "cloud-monitoring", "nab-cloudwatch", "nab-known-cause")
NAB_PROBATION = 0.15


def measures(detector, name):
    """One fit for each machine. VUS-PR is a mean over machines, and the alerts are pooled."""
    machines = sorted(load_dataset(name).by_entity(), key=lambda pair: pair[0].split("/")[-1])
    halves = {name: machines}
    if name == "cloud-monitoring":
        halves = {f"{name}, design half": machines[::2], f"{name}, other half": machines[1::2]}
    for part, own in halves.items():
        areas, counts, days = [], EventCounts(), 0
        for _, vm in own:
            past, test = split_by_time(vm, NAB_PROBATION) if "nab" in name else train.split(vm)
            model = detector.clone(warm_up=min(60, len(past))).fit(past)
            assessment, faulty = model.assess(test, past), Labels.parse(test["label"]).faulty
            alerts = find_alerts(model, assessment, past)
            counts += event_counts(faulty, alerts.covering(test) >= 0)
            days += len(test) / model.rows_per_day
            areas += [vus_pr(faulty, assessment.score)] if faulty.any() else []
        pooled = counts.metrics(counts.steps / days)
        yield {"set": part, "machines": len(own), "vus_pr": sum(areas) / len(areas), **pooled}


def detector_without(name, work):
    scorer = train.train(work, leave_out=[name])

    class Unseeing(cv.FleetDetector):
        def _pretrained(self):
            return scorer

    return Unseeing()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--shipped", action="store_true")
    parser.add_argument("--work", type=Path, default=Path("runs/scorer"))
    options, rows = parser.parse_args(), []
    torch.set_num_threads(1)
    for name in options.sets:
        retrain = name in train.SOURCES and not options.shipped
        rows += measures(
            detector_without(name, options.work) if retrain else cv.FleetDetector(), name
        )
    print(pd.DataFrame(rows).round(3).to_string(index=False))
