"""The Numenta Anomaly Benchmark: single-metric series with labelled windows."""

import json
from pathlib import Path

import pandas as pd

from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.loaders.files import find


def load_nab(folder: Path, group: str) -> Telemetry:
    """Each series of `group` as a VM with the metric `value`. Repeated stamps are averaged."""
    windows = json.loads((folder / "labels" / "combined_windows.json").read_bytes())
    frames = []
    for name, path in find(folder / "data" / group, "*.csv").items():
        frame = pd.read_csv(path, parse_dates=["timestamp"]).assign(entity=name, label=0)
        for start, end in windows[f"{group}/{name}.csv"]:
            frame.loc[frame["timestamp"].between(start, end), "label"] = 1
        frames.append(frame)
    return Telemetry.from_frame(pd.concat(frames), repeats="merge")
