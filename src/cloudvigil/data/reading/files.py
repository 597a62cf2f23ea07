"""Files, folders or a DataFrame in, Telemetry out."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from cloudvigil.core.errors import DataWarning, InputError, listed
from cloudvigil.core.tables.columns import with_plain_columns
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading.containers import read_file
from cloudvigil.data.reading.folders import files_in, named_by_paths
from cloudvigil.data.reading.folders import stem as stem
from cloudvigil.data.reading.formats import read_table
from cloudvigil.data.reading.joining import join
from cloudvigil.data.reading.options import Notes, NotTelemetryError, ReadOptions, refuse_oversized
from cloudvigil.data.reading.parts import Part

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


@dataclass(frozen=True)
class Reading:
    """What was read, and what the user should know about it.

    Attributes
    ----------
    data : Telemetry
        The readings, grouped by VM and in time order.
    notes : Notes
        `notes.lines()` says what was assumed or repaired, and `notes.warnings` what is missing.
    files : tuple of Path
        The files that were read.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil.data.reading import ReadOptions, read_files
    >>> table = pd.DataFrame({"time": ["2025-01-31 14:00"], "cpu": ["12.5%"]})
    >>> read_files(table, ReadOptions()).notes.lines()
    ['Times without a zone were read as UTC', 'cpu is in %']
    """

    data: Telemetry
    notes: Notes
    files: tuple[Path, ...] = ()


def read(paths: Paths | pd.DataFrame, **options: Any) -> Telemetry:
    """Read telemetry as people and monitoring tools save it.

    Tables may be CSV, TSV, Parquet or workbooks, in any shape and spelling. The output of
    Prometheus, CloudWatch, InfluxDB, perfmon, sadf, dstat, vmstat, Zabbix, Azure Monitor and
    `docker stats` is recognised by its header. Data that are left out raise a `DataWarning`.

    Parameters
    ----------
    paths : str, Path, a sequence of them, or DataFrame
        Files and folders. A DataFrame is treated as a file's table would be.
    **options : Any
        The fields of `ReadOptions`. An ambiguous file's error names the one that it needs.

    Returns
    -------
    Telemetry
        The rows, grouped by VM and in time order.

    Examples
    --------
    >>> from pathlib import Path
    >>> import cloudvigil as cv
    >>> _ = Path("export.csv").write_text("Host;Zeit;Memory\\n007;31.01.2025 14:00;1,5 KiB\\n")
    >>> cv.read("export.csv", timezone="Europe/Berlin").to_frame()
      entity                      time  Memory
    0    007 2025-01-31 13:00:00+00:00  1536.0
    """
    reading = read_files(paths, ReadOptions(**options))
    for warning in reading.notes.warnings:
        warnings.warn(warning, DataWarning, stacklevel=2)
    return reading.data


def read_files(paths: Paths | pd.DataFrame, options: ReadOptions) -> Reading:
    """Like `read`, with a record of what was assumed, repaired and left out.

    Parameters
    ----------
    paths : str, Path, a sequence of them, or DataFrame
        Files and folders, or a table.
    options : ReadOptions
        What the files leave ambiguous.

    Returns
    -------
    Reading
        The telemetry, the notes and the files.

    Examples
    --------
    >>> import pandas as pd
    >>> from cloudvigil.data.reading import ReadOptions, read_files
    >>> table = pd.DataFrame({"time": [1, 2], "web-01 cpu": [5, 6], "web-02 cpu": [7, 8]})
    >>> read_files(table, ReadOptions()).data.entities
    ('web-01', 'web-02')
    """
    notes = Notes()
    if isinstance(paths, pd.DataFrame):
        parts = {Path(): read_table(with_plain_columns(paths), options, notes)}
        return Reading(_fleet(parts, True, options, notes), notes)

    given = [Path(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    parts, files, others, cells = {}, [], [], 0
    for file in dict.fromkeys(file for path in given for file in files_in(path, notes)):
        with _errors_naming(file):
            try:
                found = read_file(file, options, notes)
            except NotTelemetryError as error:
                if file in given:
                    raise
                if file.suffix == ".json":
                    others.append(file.name)
                else:
                    notes.warnings.append(f"skipped {file}: {error}")
                continue
            cells += sum(len(part) * len(part.metrics) for own in found.values() for part in own)
            refuse_oversized(cells, 1)
        parts |= found
        files.append(file)
    if others:
        notes.say(f"JSON files that are not telemetry, skipped: {listed(others, 10)}")
    pa.default_memory_pool().release_unused()
    with _errors_naming(listed(given)):
        return Reading(
            _fleet(parts, given == list(parts) and len(given) == 1, options, notes),
            notes,
            tuple(files),
        )


def _fleet(
    by_path: dict[Path, list[Part]], alone: bool, options: ReadOptions, notes: Notes
) -> Telemetry:
    parts = named_by_paths(by_path, alone, notes)
    if not parts:
        raise InputError("no telemetry was found")
    series = [((*part.vms, *part.metrics), part.unfinished) for part in parts]
    if cut := {key for key, more in series if more} - {key for key, more in series if not more}:
        names = listed(sorted(" ".join(key) for key in cut))
        notes.warnings.append(f"the export is incomplete: a later page continues {names}")
    return join(parts, options, notes)


@contextmanager
def _errors_naming(source: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, pa.ArrowException) as error:
        raise InputError(f"{source}: {error}") from error
