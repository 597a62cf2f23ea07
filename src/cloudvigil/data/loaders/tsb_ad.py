"""The files of the benchmark TSB-AD (Liu and Paparrizos, NeurIPS 2024), each as a VM.

A file has a column for each metric, then `Label`, and no times. Its name says how many of its
first rows are for training: 1,007 in `001_NAB_id_1_Facility_tr_1007_1st_2014.csv`.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import finite_or_nan, offsets_of
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.reading.options import MOST_CELLS


def load_tsb_ad(files: Mapping[str, Path]) -> Telemetry:
    """These files by name. If their columns differ, the metrics are `m1`, `m2`, ... by position."""
    training = [_training_rows(path) for path in files.values()]
    tables: list[pd.DataFrame] = []
    for path, rows in zip(files.values(), training, strict=True):
        tables.append(_table(path, rows))
        width = max(table.shape[1] for table in tables) - 1
        if sum(map(len, tables)) * width > MOST_CELLS:
            raise InputError(
                f"the series in {path.parent}, at the width of the widest, have more than the "
                f"limit of {MOST_CELLS:,} cells; make several data sets of them with `files`"
            )

    offsets = offsets_of(np.array([len(table) for table in tables]))
    values = np.full((offsets[-1], width), np.nan)
    for table, start in zip(tables, offsets, strict=False):
        values[start : start + len(table), : table.shape[1] - 1] = table.iloc[:, :-1]
    headers = {tuple(table.columns[:-1]) for table in tables}
    row = np.concatenate([np.arange(len(table)) for table in tables])
    is_test = row >= np.repeat(training, np.diff(offsets))
    return Telemetry(
        entities=tuple(files),
        offsets=offsets,
        time=row,
        metrics=headers.pop() if len(headers) == 1 else tuple(f"m{n + 1}" for n in range(width)),
        values=finite_or_nan(values),
        annotations={
            "split": np.array(["train", "test"], object)[is_test.astype(np.int8)],
            "label": np.concatenate([table["Label"] for table in tables]),
        },
    )


def _training_rows(path: Path) -> int:
    if found := re.search(r"_tr_(\d+)_", path.name):
        return int(found[1])
    raise InputError(f"{path} has no training length in its name, such as `_tr_1007_`")


def _table(path: Path, training_rows: int) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, dtype=float)
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if table.shape[1] < 2 or table.columns[-1] != "Label":
        raise InputError(f"{path} needs a column for each metric, and then the column `Label`")
    if not 0 < training_rows < len(table):
        raise InputError(
            f"{path} has {len(table):,} rows, so {training_rows:,} cannot be its training length"
        )
    return table
