"""Yahoo Webscope S5: hourly single-metric series, real in A1 and synthetic in A2 to A4."""

from pathlib import Path

import pandas as pd

from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.loaders.files import find

# A3 and A4 also have a file of all their series side by side, which these patterns leave out.
SERIES = {
    "A1": "A1Benchmark/real_*.csv",
    "A2": "A2Benchmark/synthetic_*.csv",
    "A3": "A3Benchmark/A3Benchmark-TS*.csv",
    "A4": "A4Benchmark/A4Benchmark-TS*.csv",
}
_NAMES = {"timestamps": "timestamp", "is_anomaly": "label", "anomaly": "label"}


def load_yahoo(folder: Path, benchmark: str) -> Telemetry:
    """Each series as a VM with the metric `value`. A3 and A4 add the annotation `changepoint`.

    Their trend, noise and seasonality columns are left out, as they give the anomalies away.
    """
    frames = []
    for name, path in find(folder, f"**/{SERIES[benchmark]}").items():
        frame = pd.read_csv(path).rename(columns=_NAMES)
        # A1 counts hours from 1, and the others give seconds since 1970.
        time = pd.to_datetime(frame["timestamp"], unit="h" if benchmark == "A1" else "s")
        marks = ["label", "changepoint"] if benchmark in ("A3", "A4") else ["label"]
        frames.append(frame[["value", *marks]].assign(entity=name, time=time))
    return Telemetry.from_frame(pd.concat(frames), annotations=marks)
