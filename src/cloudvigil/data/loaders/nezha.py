"""Nezha: pods of a microservice shop under injected faults."""

import json
from pathlib import Path

import pandas as pd

from cloudvigil.core.tables.labels import NORMAL
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.loaders.files import find

# The fault lists give no end, so this length is our assumption.
FAULT_LENGTH = pd.Timedelta(minutes=3)


def load_nezha(folder: Path) -> Telemetry:
    """One series per service, since pods get renamed. Annotations: `label` and `episode`."""
    days = sorted(path.parent for path in folder.glob("2022-*/*fault_list.json"))
    pods = [path for day in days for path in find(day / "metric", "*-*-*_metric.csv").values()]
    table = pd.concat(map(pd.read_csv, pods), ignore_index=True)
    # `TimeStamp` is corrupt for one pod; `Time` is sound once its Go suffix is cut.
    time = pd.to_datetime(table.pop("Time").str[:19])
    service = table.pop("PodName").map(_service)
    table = table.drop(columns="TimeStamp").assign(
        entity=service, time=time, label=NORMAL, episode=-1
    )

    lists = [json.loads(next(day.glob("*fault_list.json")).read_bytes()) for day in days]
    faults = [fault for by_hour in lists for hour in by_hour.values() for fault in hour]
    for episode, fault in enumerate(faults):
        start = pd.Timestamp(fault["inject_time"])
        during = time.between(start, start + FAULT_LENGTH, inclusive="right")
        rows = during & (service == _service(fault["inject_pod"]))
        table.loc[rows, ["label", "episode"]] = fault["inject_type"], episode
    return Telemetry.from_frame(table, repeats="merge")


def _service(pod: str) -> str:
    return pod.rsplit("-", 2)[0]
