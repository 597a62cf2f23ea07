"""Files and folders in, Telemetry out."""

import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from cloudvigil.core.errors import DataWarning, InputError, listed
from cloudvigil.core.tables.columns import DEFAULT_ENTITY, Columns, with_plain_columns
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading.delimited import read_delimited
from cloudvigil.data.reading.exports import NotAnExportError, read_export
from cloudvigil.data.reading.options import Notes, ReadOptions, refuse_oversized
from cloudvigil.data.reading.repeats import pack_merged
from cloudvigil.data.reading.shapes import Shaper
from cloudvigil.preprocessing import running_totals

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

MOST_JSON_BYTES = 1_000_000_000
_HEAD_BYTES = 1 << 24
_IN_FOLDERS = (".csv", ".tsv", ".parquet", ".json")
_JSON = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')


@dataclass(frozen=True)
class Reading:
    """What was read, and what the user should know about it."""

    data: Telemetry
    notes: Notes
    files: tuple[Path, ...] = ()


def read(paths: Paths | pd.DataFrame, **options: Any) -> Telemetry:
    """Read files or folders of CSV, TSV, Parquet, or Prometheus or CloudWatch JSON, in any shape.

    `options` are the fields of `ReadOptions`. Rows come back grouped by VM and in time order.
    """
    reading = read_files(paths, ReadOptions(**options))
    for warning in reading.notes.warnings:
        warnings.warn(warning, DataWarning, stacklevel=2)
    return reading.data


def read_files(paths: Paths | pd.DataFrame, options: ReadOptions) -> Reading:
    """Like `read`, with a record of what was assumed and repaired."""
    if isinstance(paths, pd.DataFrame):
        notes, table = Notes(), with_plain_columns(paths)
        if table.empty:
            raise InputError("the table has no rows of data")
        frame = Shaper(options, notes, DEFAULT_ENTITY, "value").tidy(table)
        return Reading(_joined([frame], options, notes), notes)
    given = [Path(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    files = list(dict.fromkeys(file for path in given for file in _files(path)))
    notes, frames = Notes(), []
    for file in files:
        # One file alone gets plain names, so that a model of train.csv applies to test.csv.
        names = (DEFAULT_ENTITY, "value") if given == [file] else (stem(file), stem(file))
        try:
            frames.append(Shaper(options, notes, *names).tidy(_table(file, notes)))
        except (ValueError, OSError, pa.ArrowException) as error:
            if file in given or not isinstance(error, NotAnExportError):
                raise InputError(f"{file}: {error}") from error
            notes.count("JSON files that are not telemetry, skipped", 1)
    pa.default_memory_pool().release_unused()
    try:
        return Reading(_joined(frames, options, notes), notes, tuple(files))
    except InputError as error:
        raise InputError(f"{listed(given)}: {error}") from None


def stem(file: Path) -> str:
    """The name of the VM in a file that names none."""
    return Path(file.name.removesuffix(".gz")).stem


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder")
    visible = [file for file in sorted(path.rglob("[!.~]*")) if file.is_file()]
    for endings in (_IN_FOLDERS, (".txt",)):
        if found := [f for f in visible if f.name.lower().removesuffix(".gz").endswith(endings)]:
            return found
    raise InputError(f"{path} holds no file that ends in {listed(_IN_FOLDERS)} or .txt")


def _table(file: Path, notes: Notes) -> pd.DataFrame:
    with file.open("rb") as raw:
        magic = raw.read(4)
    if magic == b"PAR1":
        metadata = pyarrow.parquet.read_metadata(file)
        refuse_oversized(metadata.num_rows, metadata.num_columns)
        if not metadata.num_rows:
            raise InputError("it has no rows of data")
        return with_plain_columns(pd.read_parquet(file))
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError("it is a workbook or a zip archive; save the sheet as CSV, or unpack it")

    def opened() -> pa.NativeFile:
        return pa.input_stream(file, compression="gzip" if magic[:2] == b"\x1f\x8b" else None)

    with opened() as stream:
        head = stream.read(_HEAD_BYTES)
    # Cut at a line end, which no character straddles.
    head = head if len(head) < _HEAD_BYTES else head[: head.rfind(b"\n") // 2 * 2] or head
    text = charset_normalizer.from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252")
    with opened() as stream:
        if not _JSON.match(str(text)):
            return read_delimited(stream, str(text), text.encoding.replace("_", "-"), notes)
        content = b"".join(stream.read(_HEAD_BYTES) for _ in range(MOST_JSON_BYTES // _HEAD_BYTES))
        if stream.read(1):
            raise InputError(f"it is larger than the limit for JSON, {MOST_JSON_BYTES:,} bytes")
    return read_export(content.decode(text.encoding).lstrip("\ufeff"), notes)


def _joined(frames: list[pd.DataFrame], options: ReadOptions, notes: Notes) -> Telemetry:
    if not frames:
        raise InputError("no telemetry was found")
    if len({"time" in frame and frame["time"].dtype.kind for frame in frames}) > 1:
        raise InputError("some of the files have dates and some have none")
    refuse_oversized(sum(map(len, frames)), len({name for frame in frames for name in frame}))
    frame = pd.concat(frames, ignore_index=True)
    frames.clear()
    empty = [name for name in frame.columns.drop("entity") if frame[name].isna().all()]
    if named := [name for name in empty if not name.startswith("Unnamed: ")]:
        notes.say(f"Columns without any reading, left out: {listed(named)}")
    time = "time" if "time" in frame else None
    columns = Columns(
        "entity", time, options.metrics, options.categories, options.annotations, repeats="merge"
    )
    kept = {*(options.metrics or ()), *options.categories, *options.annotations}
    frame = frame.drop(columns=[name for name in empty if name not in kept])
    data = pack_merged(frame, columns, options, notes)
    if not data.metrics:
        raise InputError(f"no column holds numeric readings; the columns are {listed(frame, 8)}")
    totals = np.any([running_totals(vm.values[:2000]) for _, vm in data.by_entity()], axis=0)
    if totals.any():
        notes.say(f"These look like running totals: {listed(np.array(data.metrics)[totals])}")
    return data
