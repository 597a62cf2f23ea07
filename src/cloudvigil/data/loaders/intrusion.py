"""ToN-IoT and CSE-CIC-IDS2018: records labelled by attack, in file order and without times."""

from pathlib import Path

import numpy as np
import pandas as pd

from cloudvigil.core.labels import NORMAL
from cloudvigil.core.telemetry import Telemetry, concat
from cloudvigil.data.loaders.files import find, one

_FLOW_IDENTIFIERS = ("Timestamp", "Flow ID", "Src IP", "Src Port", "Dst IP")


def load_ton_iot(folder: Path, kind: str) -> Telemetry:
    """The Linux `memory` or `disk` records. `CMD` is a category; `PID` is left out."""
    path = one(folder, f"Train_[Tt]est_[Ll]inux_{kind}.csv")
    table = pd.read_csv(path, na_values=["-"], low_memory=False)
    features = table.drop(columns=["ts", "PID", "label", "attack", "type"], errors="ignore")
    return Telemetry.from_frame(features.assign(entity=kind, label=table["type"]))


def load_ids2018(folder: Path) -> Telemetry:
    """Network flows, each file as one entity. Addresses and times are left out."""
    return concat([_flows(name, path) for name, path in find(folder, "*.csv").items()])


def _flows(name: str, path: Path) -> Telemetry:
    header = pd.read_csv(path, nrows=0).columns
    kept = [column for column in header if column not in _FLOW_IDENTIFIERS]
    # A header repeated mid-file reads as a row of missing values.
    repeated_header = {column: [column] for column in kept}
    table = pd.read_csv(path, usecols=kept, na_values=repeated_header).dropna(subset="Label")
    label = table.pop("Label").replace("Benign", NORMAL)
    return Telemetry.from_frame(table.astype(np.float64).assign(entity=name, label=label))
