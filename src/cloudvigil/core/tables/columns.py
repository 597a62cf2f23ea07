"""The roles in a DataFrame: which column is the VM, the time, a feature."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Ints, finite_or_nan, offsets_of
from cloudvigil.core.errors import InputError, listed, option, suggest
from cloudvigil.core.tables.times import as_times

DEFAULT_ENTITY = "vm"
MISSING_MARKS = (
    *("", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "null", "NULL", "Null", "None", "none"),
    *("NaN", "nan", "NA", "N/A", "n/a", "undefined", "No data", "\\N"),
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!"),
)

# Compared without case, spaces or punctuation. The first of each is the long form's own name.
ENTITY_NAMES = (
    "entity",
    *(
        thing + suffix
        for thing in ("vm", "host", "instance", "machine", "server", "node", "pod")
        for suffix in ("", "id", "name")
    ),
)
TIME_NAMES = tuple(
    name + suffix
    for name in ("time", "timestamp", "datetime", "date", "ts", "epoch", "unixtime")
    for suffix in ("", "utc", "ms")
)
_NEVER_FEATURES = re.compile(
    r"labels?|type|attack|class|target|(is)?anomaly|fault|episode|severity|split|causes|role"
    r"|id|pid|flowid|(src|dst|source|destination)?(ip|addr|address|ipaddress)|srcport|unnamed\d+"
)
_MISSING = frozenset(MISSING_MARKS)
_NUMBER_LIKE = re.compile(
    "[-+\N{MINUS SIGN}]?([.,]?[0-9][0-9.,' \xa0\u202f\u2019]*([eE][-+]?[0-9]+)?[^0-9:]{0,12}"
    "|[Ii]nf(inity)?)"
)


@dataclass(frozen=True)
class Columns:
    """Roles that the names do not settle. Once `metrics` is given, nothing else is a feature."""

    entity: str | None = None
    time: str | None = None
    metrics: Sequence[str] | None = None
    categories: Sequence[str] = ()
    annotations: Sequence[str] = ()
    repeats: Literal["refuse", "merge"] = "refuse"
    """Rows of one VM at one time: an error, or their mean."""


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column name without case, spaces, punctuation or a unit in brackets."""
    return re.sub(r"(?<=\w)\s*[(\[][^=]*[)\]]$|[\W_]", "", name).casefold()


def is_feature(name: str) -> bool:
    """False for the names of targets, identifiers, VMs and times."""
    plain = plain_name(name)
    return not _NEVER_FEATURES.fullmatch(plain) and plain not in ENTITY_NAMES + TIME_NAMES


def find_column(names: Sequence[str], usual: Sequence[str], role: str) -> str | None:
    """The one column that has a usual name for the VM or the time, if any."""
    found = [name for name in names if plain_name(name) in usual]
    found = [name for name in found if plain_name(name) == usual[0]] or found
    if len(found) > 1:
        raise InputError(f"each of {listed(found)} could be the {role}; choose with {option(role)}")
    return found[0] if found else None


def packed_fields(
    frame: pd.DataFrame, columns: Columns, annotated: bool
) -> tuple[dict[str, Any], Ints | None]:
    """The fields of a `Telemetry`, and the frame's row behind each of its rows."""
    frame = with_plain_columns(frame)
    names = frame.columns.tolist()
    chosen = [*(columns.metrics or ()), *columns.categories, *columns.annotations]
    for name in filter(None, [columns.entity, columns.time, *chosen]):
        if name not in names:
            raise InputError(f"the data have no column {name!r}; {suggest(name, names)}")
    free = [name for name in names if name not in chosen]
    entity = columns.entity or find_column(free, ENTITY_NAMES, "entity")
    time = columns.time or find_column(free, TIME_NAMES, "time")
    others = [name for name in names if name not in (entity, time)]
    metrics, categories = _features(frame, others, columns)

    codes, entities = _entity_codes(frame, entity)
    stamps = as_times(frame[time]) if time else _row_numbers(codes)
    readings = [column.to_numpy(np.float64, na_value=np.nan) for column in metrics.values()]
    values = finite_or_nan(np.array(readings).reshape(len(metrics), len(frame)).T)
    order = _packing_order(codes, stamps)
    if order is not None:
        codes, stamps, values = codes[order], stamps[order], values[order]

    repeated = np.append(False, (codes[1:] == codes[:-1]) & (stamps[1:] == stamps[:-1]))
    if repeated.any():
        if columns.repeats == "refuse":
            row = repeated.argmax()
            when = frame[time].iloc[row if order is None else order[row]]
            raise InputError(
                f"VM {entities[codes[row]]!r} has several rows at {when}; name the column that "
                "tells them apart with entity=, or average them with repeats='merge'"
            )
        values = pd.DataFrame(values).groupby(np.cumsum(~repeated)).mean().to_numpy()
        order = np.flatnonzero(~repeated) if order is None else order[~repeated]
        codes, stamps = codes[~repeated], stamps[~repeated]

    rows = slice(None) if order is None else order
    annotations = [name for name in others if name not in metrics and name not in categories]
    fields = {
        "entities": entities,
        "offsets": offsets_of(np.bincount(codes, minlength=len(entities))),
        "time": stamps,
        "metrics": tuple(metrics),
        "values": np.ascontiguousarray(values),
        "categories": {name: _as_text(frame[name])[rows] for name in categories},
        "annotations": {name: np.asarray(frame[name])[rows] for name in annotations if annotated},
    }
    return fields, order


def with_plain_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Text column names, with an index of dates or VMs moved in among them."""
    if isinstance(frame.index, pd.DatetimeIndex) and "time" not in frame:
        frame = frame.rename_axis("time")
    keys = [
        name
        for name in frame.index.names
        if plain_name(str(name)) in ENTITY_NAMES + TIME_NAMES and name not in frame
    ]
    frame = frame.reset_index(keys) if keys else frame
    given = frame.columns.tolist()
    names = [str(name).strip() for name in given]
    if len(set(names)) < len(names):
        raise InputError(f"column {Counter(names).most_common(1)[0][0]!r} appears twice")
    return (frame if names == given else frame.set_axis(names, axis=1)).reset_index(drop=True)


def _features(
    frame: pd.DataFrame, names: list[str], columns: Columns
) -> tuple[dict[str, pd.Series], list[str]]:
    """Among `names`, the numeric features, parsed, and the names of the text ones."""
    categories = list(columns.categories)
    if columns.metrics is not None:
        return {name: _as_numbers(frame[name]) for name in columns.metrics}, categories
    metrics = {}
    for name in names:
        if name in (*categories, *columns.annotations):
            continue
        if not is_feature(name) or frame[name].dtype.kind in "Mm":
            continue
        if holds_numbers(frame[name]):
            metrics[name] = _as_numbers(frame[name])
        else:
            categories.append(name)
    return metrics, categories


def holds_numbers(column: pd.Series) -> bool:
    """Whether most of the column's first readings look like numbers, with or without a unit."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    # In plain Python, since pandas' overhead adds up over a table with a column per series.
    cells = (str(cell).strip() for cell in column.array.dropna()[:1000].tolist())
    given = [cell for cell in cells if cell not in _MISSING]
    return not given or sum(map(bool, map(_NUMBER_LIKE.fullmatch, given))) > len(given) / 2


def _as_numbers(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    numbers = pd.to_numeric(column, errors="coerce")
    unread = numbers.isna() & column.notna() & ~column.isin(MISSING_MARKS)
    if unread.any():
        row = int(unread.to_numpy().argmax())
        raise InputError(
            f"column {column.name!r}, data row {row + 1}: {column.iloc[row]!r} is not a number; "
            "if the column is text, list it in categories="
        )
    return numbers


def _as_text(column: pd.Series) -> Array:
    """Text, with "" for missing. A whole number reads the same if a gap made it a float."""
    codes, names = _factorized(column)
    return np.array([*names, ""], dtype=object)[codes]


def _factorized(column: pd.Series) -> tuple[Ints, list[str]]:
    codes, kinds = column.array.factorize()
    return codes, [
        f"{kind:.15g}" if isinstance(kind, float) else str(kind) for kind in kinds.tolist()
    ]


def _entity_codes(frame: pd.DataFrame, column: str | None) -> tuple[Ints, tuple[str, ...]]:
    if column is None:
        return np.zeros(len(frame), np.int64), (DEFAULT_ENTITY,) if len(frame) else ()
    codes, found = _factorized(frame[column])
    if (codes < 0).any():
        raise InputError(f"column {column!r} names no VM in data row {codes.argmin() + 1}")
    merged, names = pd.factorize(np.array(found, object))
    return merged[codes].astype(np.int64), tuple(names)


def _row_numbers(codes: Ints) -> Ints:
    return pd.Series(codes).groupby(codes).cumcount().to_numpy(np.int64)


def _packing_order(codes: Ints, stamps: Array) -> Ints | None:
    next_vm = codes[1:] > codes[:-1]
    later = (codes[1:] == codes[:-1]) & (stamps[1:] >= stamps[:-1])
    return None if (next_vm | later).all() else np.lexsort((stamps, codes))
