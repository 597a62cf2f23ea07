"""ToN-IoT and CSE-CIC-IDS2018: records labelled by attack, in file order and without times."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cloudvigil.core.arrays import Array, Floats, offsets_of
from cloudvigil.core.tables.labels import NORMAL
from cloudvigil.core.tables.telemetry import Telemetry, concat
from cloudvigil.data.loaders import find, one

_NOT_FLOW_FEATURES = ("Label", "Timestamp", "Flow ID", "Src IP", "Src Port", "Dst IP")
_NOT_RECORD_FEATURES = ("ts", "PID", "label", "attack")
_IN_DOUBLE_PRECISION = 1_000_000
"""Up to this many flows are held in memory like any other telemetry."""


def load_ton_iot(folder: Path, kind: str) -> Telemetry:
    """The Linux `memory` or `disk` train/test file. `CMD` is a category; `PID` is left out."""
    return _records(kind, one(folder, f"Train_[Tt]est_[Ll]inux_{kind}.csv"))


def load_full_ton_iot(folder: Path, kind: str) -> Telemetry:
    """The processed files that the train/test one was drawn from, each as one entity."""
    return concat([_records(*file) for file in find(folder, f"[Ll]inux_{kind}*.csv").items()])


def _records(name: str, path: Path) -> Telemetry:
    kept = [name for name in pd.read_csv(path, nrows=0) if name not in _NOT_RECORD_FEATURES]
    types = dict.fromkeys(kept, pa.dictionary(pa.int32(), pa.string()))
    options = pyarrow.csv.ConvertOptions(column_types=types, include_columns=kept)
    table = pyarrow.csv.read_csv(path, convert_options=options).to_pandas()
    table = table[table["type"] != "type"]
    label, command = table.pop("type"), table.pop("CMD")
    columns = {column: _readings(table[column]) for column in table}
    frame = pd.DataFrame(columns | {"CMD": command, "entity": name}, index=table.index)
    labels = np.array(label.cat.categories, object)[label.cat.codes]
    return Telemetry.from_frame(frame).annotate(label=labels)


def _readings(column: pd.Series) -> Floats:
    """A cell that is no number is missing: "-", or text that slipped in from the next column."""
    # The makers dropped the unit from nearly every size, so it is dropped from the rest too.
    texts = pd.Series(column.cat.categories, dtype="str").str.replace(" |[KMG]$", "", regex=True)
    numbers = pd.to_numeric(texts, errors="coerce")
    return numbers.to_numpy(float)[column.cat.codes]


def load_ids2018(folder: Path) -> Telemetry:
    """Network flows, each file as one entity. Addresses and times are left out.

    All ten days are 10 GB in double precision, so a large set stays in single precision, in a
    temporary file that is mapped into memory.
    """
    files = find(folder, "*.csv")
    header = pd.read_csv(one(folder, "*.csv"), nrows=0).columns
    metrics = tuple(name for name in header if name not in _NOT_FLOW_FEATURES)
    labels: list[Array] = []
    counts = dict.fromkeys(files, 0)
    with TemporaryFile() as spool:
        for name, path in files.items():
            for block, block_labels in _flows(path, metrics):
                spool.write(block.data)
                labels.append(block_labels)
                counts[name] += len(block)
        if empty := [name for name, count in counts.items() if not count]:
            raise ValueError(f"{files[empty[0]].name} holds no flows")
        spool.flush()
        values = np.asarray(np.memmap(spool, np.float32, "c")).reshape(-1, len(metrics))
    return Telemetry(
        tuple(files),
        offsets_of(np.array(list(counts.values()))),
        np.concatenate([np.arange(count) for count in counts.values()]),
        metrics,
        values.astype(np.float64) if len(values) <= _IN_DOUBLE_PRECISION else values,
        annotations={"label": np.concatenate(labels)},
    )


def _flows(path: Path, metrics: Sequence[str]) -> Iterator[tuple[Floats, Array]]:
    """A few megabytes of readings at a time, and their labels."""
    types = dict.fromkeys(metrics, pa.float32()) | {"Label": pa.string()}
    # A header repeated mid-file reads as a row of missing values.
    options = pyarrow.csv.ConvertOptions(
        column_types=types,
        include_columns=list(types),
        null_values=["", *types],
        strings_can_be_null=True,
    )
    try:
        blocks = pyarrow.csv.ReadOptions(block_size=2**22)
        for batch in pyarrow.csv.open_csv(path, blocks, convert_options=options):
            flows = batch.filter(batch["Label"].is_valid())
            if len(flows):
                values = flows.select(list(metrics)).to_tensor(null_to_nan=True).to_numpy()
                label = flows["Label"].dictionary_encode()
                kinds = [NORMAL if k == "Benign" else k for k in label.dictionary.to_pylist()]
                finite = np.where(np.isfinite(values), values, np.float32(np.nan))
                yield finite, np.array(kinds, object)[label.indices]
    except pa.ArrowException as error:
        raise ValueError(f"{path.name}: {error!s:.200}") from None
