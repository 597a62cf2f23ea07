"""Writing results as CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cloudvigil.core.saving.files import write_atomically

_FORMULA_START = r"^([=+\-@\t\r])"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Replace `path` with `as_csv(frame)` in one step."""
    write_atomically(path, as_csv(frame))


def as_csv(frame: pd.DataFrame) -> memoryview:
    """The content of a CSV file. Times are ISO 8601 in UTC, and NaN is an empty cell.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    columns, quoted = [], False
    for _, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            columns.append(pa.array(column, from_pandas=True))
            continue
        codes, distinct = pd.factorize(column)
        texts = _iso(distinct) if column.dtype.kind == "M" else _as_text(distinct)
        quoted |= bool(texts.str.contains(r'[",;\t\r\n]').any())
        columns.append(pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), list(texts)))

    content = pa.BufferOutputStream()
    content.write(pd.DataFrame(columns=_as_text(frame.columns)).to_csv(index=False).encode())
    if len(frame):
        style = "needed" if quoted else "none"
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=style)
        pyarrow.csv.write_csv(pa.table(columns, list(map(str, frame.columns))), content, options)
    return memoryview(content.getvalue())


def _as_text(names: pd.Index) -> pd.Index:
    return names.astype("str").str.replace(_FORMULA_START, r"'\1", regex=True)


def _iso(times: pd.DatetimeIndex) -> pd.Index:
    stamps = times.to_numpy("datetime64[ns]")
    unit = next(u for u in ("s", "ms", "us", "ns") if (stamps.astype(f"M8[{u}]") == stamps).all())
    return pd.Index(np.datetime_as_string(stamps, unit, timezone="UTC"), dtype="str")  # type: ignore[call-overload]
