"""SMD, ASD and JumpStarter: per server, an unlabelled training part and a labelled test part.

The files have no times, so each server's rows are dated from 1970-01-01 at the set's step.
Annotations: `split`, `label`, and `causes`, the metrics blamed for the row's incident.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.core.tables.telemetry import Telemetry, concat
from cloudvigil.data.loaders import find, one, unpickle_array


def load_smd(folder: Path) -> Telemetry:
    """The Server Machine Dataset: 38 metrics, a row a minute."""
    names = find(folder / "train", "machine-*.txt")
    return concat([_server(folder, name, _from_text(folder, name), 60, 0) for name in names])


def load_asd(folder: Path) -> Telemetry:
    """The Application Server Dataset: 19 metrics, a row every five minutes."""
    parts = {name: _from_text(folder, name) for name in find(folder / "train", "omi-*.txt")}
    for file in find(folder / "processed", "omi-*_train.pkl"):
        name = file.removesuffix("_train")
        paths = [folder / "processed" / f"{name}_{part}.pkl" for part in _PARTS]
        parts[name] = [unpickle_array(path.read_bytes()) for path in paths]
    # Unlike SMD's, its ranges of causes include their last row.
    return concat([_server(folder, name, arrays, 300, 1) for name, arrays in parts.items()])


def load_jumpstarter(folder: Path) -> Telemetry:
    """JumpStarter's Dataset2: 19 metrics in their own units, a row every five minutes."""
    folder /= "Dataset2"
    names = find(folder / "train", "service*.csv")
    return concat([_server(folder, n, _from_text(folder, n, "csv"), 300, 0) for n in names])


_PARTS = ("train", "test", "test_label")


def _from_text(folder: Path, name: str, ending: str = "txt") -> list[Array]:
    paths = [one(folder / part, f"{name}.{ending}") for part in _PARTS]
    return [pd.read_csv(path, header=None, engine="pyarrow").to_numpy(float) for path in paths]


def _server(folder: Path, name: str, parts: list[Array], seconds: int, past_end: int) -> Telemetry:
    train, test, labels = parts
    if len(labels) != len(test):
        raise ValueError(f"{name} has {len(test)} test rows but {len(labels)} labels")
    rows = len(train) + len(test)
    causes = np.full(rows, "", dtype=object)
    for path in find(folder / "interpretation_label", f"{name}.txt").values():
        for span, columns in pd.read_csv(path, sep=":", header=None, dtype=str).to_numpy():
            start, end = (len(train) + int(row) for row in span.split("-"))
            causes[start : end + past_end] = ",".join(f"m{int(n)}" for n in columns.split(","))
    return Telemetry(
        entities=(name,),
        offsets=np.array([0, rows]),
        time=(np.arange(rows) * seconds * 10**9).view("datetime64[ns]"),
        metrics=tuple(f"m{column + 1}" for column in range(train.shape[1])),
        values=np.ascontiguousarray(np.concatenate([train, test], dtype=float)),
        annotations={
            "split": np.repeat(np.array(["train", "test"], object), [len(train), len(test)]),
            "label": np.append(np.full(len(train), np.nan), labels),
            "causes": causes,
        },
    )
