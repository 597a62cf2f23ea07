"""The recordings that ship in the package: a real machine under the six fault scenarios."""

from pathlib import Path

import pandas as pd

from cloudvigil.core.errors import ConfigError, suggest
from cloudvigil.core.tables.telemetry import Telemetry

RECORDINGS = {
    name: Path(__file__).with_name("recordings") / f"{name}.parquet" for name in ("web", "batch")
}


def load_recordings(*names: str) -> Telemetry:
    """One VM for each workload named, "web" or "batch"; by default both.

    Memory and CPU are percentages, disk and network MB/s, at 100 samples a second. `label`,
    `severity` and `episode` say what was done; the rows between episodes have an empty label.
    """
    for name in names:
        if name not in RECORDINGS:
            raise ConfigError(f"unknown recording {name!r}; {suggest(name, RECORDINGS)}")
    frames = [pd.read_parquet(RECORDINGS[name]) for name in dict.fromkeys(names or RECORDINGS)]
    return Telemetry.from_frame(pd.concat(frames, ignore_index=True))
