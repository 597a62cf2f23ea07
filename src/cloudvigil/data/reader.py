"""Reading a telemetry file in long form."""

from pathlib import Path
from typing import Any

import pandas as pd

from cloudvigil.core.columns import ENTITY_NAMES, MISSING_MARKS, Columns, find_column, pack
from cloudvigil.core.errors import InputError
from cloudvigil.core.telemetry import Telemetry


def read(path: str | Path, **roles: Any) -> Telemetry:
    """Read a CSV (plain or gzipped) or Parquet file with one row per VM and time.

    `roles` (`entity`, `time`, `metrics`, `categories`, `annotations`) name the columns that
    cannot be told by their names. Rows come back grouped by VM and in time order.
    """
    path, columns = Path(path), Columns(**roles)
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        frame = pd.read_parquet(path) if path.suffix == ".parquet" else _read_csv(path, columns)
        data = pack(frame, columns)[0]
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{path}: {error}") from error
    if not len(data) or not data.metrics:
        raise InputError(f"{path}: expected comma-separated rows of entity, time and metrics")
    return data


def _read_csv(path: Path, columns: Columns) -> pd.DataFrame:
    names = list(pd.read_csv(path, nrows=0).columns)
    entity = columns.entity or find_column(names, ENTITY_NAMES, "entity")
    # `007` and `NA` are names, not a number and a gap.
    missing = {name: [""] if name == entity else MISSING_MARKS for name in names}
    text = dict.fromkeys(filter(None, [entity, *columns.categories]), str)
    return pd.read_csv(path, dtype=text, na_values=missing, keep_default_na=False, low_memory=False)
