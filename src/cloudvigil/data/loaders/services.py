"""NAB, cloud-monitoring, Yahoo S5 and Nezha: labelled series of online services."""

import json
from pathlib import Path

import pandas as pd

from cloudvigil.core.tables.labels import NORMAL
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.loaders import find


def load_nab(folder: Path, group: str) -> Telemetry:
    """The Numenta Anomaly Benchmark's series of `group`, each as a VM. Repeats are averaged."""
    windows = json.loads((folder / "labels" / "combined_windows.json").read_bytes())
    frames = []
    for name, path in find(folder / "data" / group, "*.csv").items():
        frame = pd.read_csv(path, parse_dates=["timestamp"]).assign(entity=name, label=0)
        for start, end in windows[f"{group}/{name}.csv"]:
            frame.loc[frame["timestamp"].between(start, end), "label"] = 1
        frames.append(frame)
    return Telemetry.from_frame(pd.concat(frames), repeats="merge")


def load_cloud_monitoring(folder: Path) -> Telemetry:
    """Microsoft's series, each as a VM. Repeats are averaged, and abnormal if any of them is."""
    frames = []
    for name, path in find(folder, "**/*.csv").items():
        table = pd.read_csv(path)
        time = pd.to_datetime(table["TimeStamp"], utc=True, format="ISO8601").rename("time")
        merged = table.groupby(time).agg(value=("Value", "mean"), label=("Label", "max"))
        frames.append(merged.reset_index().assign(entity=name))
    return Telemetry.from_frame(pd.concat(frames))


# A3 and A4 also have a file of all their series side by side, which these patterns leave out.
YAHOO_SERIES = {
    "A1": "A1Benchmark/real_*.csv",
    "A2": "A2Benchmark/synthetic_*.csv",
    "A3": "A3Benchmark/A3Benchmark-TS*.csv",
    "A4": "A4Benchmark/A4Benchmark-TS*.csv",
}
_YAHOO_NAMES = {"timestamps": "timestamp", "is_anomaly": "label", "anomaly": "label"}


def load_yahoo(folder: Path, benchmark: str) -> Telemetry:
    """Yahoo's hourly series, each as a VM. A3 and A4 add the annotation `changepoint`.

    Their trend, noise and seasonality columns are left out, as they give the anomalies away.
    """
    frames = []
    for name, path in find(folder, f"**/{YAHOO_SERIES[benchmark]}").items():
        frame = pd.read_csv(path).rename(columns=_YAHOO_NAMES)
        # A1 counts hours from 1, and the others give seconds since 1970.
        time = pd.to_datetime(frame["timestamp"], unit="h" if benchmark == "A1" else "s")
        marks = ["label", "changepoint"] if benchmark in ("A3", "A4") else ["label"]
        frames.append(frame[["value", *marks]].assign(entity=name, time=time))
    return Telemetry.from_frame(pd.concat(frames), annotations=marks)


# Nezha's fault lists give no end, so this length is our assumption.
FAULT_LENGTH = pd.Timedelta(minutes=3)


def load_nezha(folder: Path) -> Telemetry:
    """A microservice shop under injected faults: a series per service, since pods get renamed."""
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
