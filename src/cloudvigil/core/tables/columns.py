"""The roles in a DataFrame: which column is the VM, the time, a feature."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Floats, Ints, finite_or_nan, offsets_of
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
TARGET_NAME = re.compile(
    r"labels?|type|attack|class|target|(is)?anomaly|fault|episode|severity|split|causes|role"
)
_IDENTIFIER_NAME = re.compile(
    r"id|pid|flowid|(src|dst|source|destination)?(ip|addr|address|ipaddress)|srcport|unnamed\d+"
)
MOST_CLASSES = 30
_LEAST_DATE = 1e7
_SAMPLE = 1000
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
    reserved = TARGET_NAME.fullmatch(plain) or _IDENTIFIER_NAME.fullmatch(plain)
    return not reserved and plain not in ENTITY_NAMES + TIME_NAMES


def is_measurement(name: str, numbers: Floats, beside: Iterable[str] = ()) -> bool:
    """Whether a column that is named like a target or an identifier holds readings after all.

    Classes and identifiers are whole numbers, and identifiers count up or recur equally often.
    """
    plain, others = plain_name(name), set(map(plain_name, beside))
    if plain == "id" and {"us", "sy"} <= others:
        return True  # vmstat's idle time
    if plain == "severity" and others & {"label", "episode"}:
        return False  # of an injected fault
    numbers = numbers[np.isfinite(numbers)]
    rises, falls = (numbers[1:] > numbers[:-1]).sum(), (numbers[1:] < numbers[:-1]).sum()
    sample = numbers[:: len(numbers) // 100_003 + 1]
    distinct, counts = np.unique(sample, return_counts=True)
    if len(distinct) < 3:
        return False
    if plain in TIME_NAMES:
        return bool(distinct[-1] < _LEAST_DATE and min(rises, falls) > len(numbers) / 20)
    wanders = min(rises, falls) > 0.35 * (rises + falls)
    # Labels that were averaged over time have a few fractions too.
    if np.mean(sample % 1 != 0) > (0.5 if distinct[-1] <= 1 else 0.2):
        return bool(wanders or not plain.startswith("unnamed"))
    if plain == "id":
        is_percentage = distinct[0] >= 0 and distinct[-1] <= 100 and np.median(sample) > 10
        return bool(is_percentage and wanders and np.ptp(counts) > 1)
    many = len(distinct) > min(MOST_CLASSES, len(sample) / 2) and distinct[-1] > 2 * MOST_CLASSES
    return bool(plain in ("fault", "type") and many and rises + falls > len(numbers) / 2)


def find_entity(frame: pd.DataFrame, names: Sequence[str]) -> str | None:
    """The one of these columns that has a usual name for the VM, if any."""
    found = [name for name in names if plain_name(name) in ENTITY_NAMES]
    if len(found) > 1:
        found = [name for name in found if not is_measurement(name, _first_numbers(frame[name]))]
    return _the_one(found, "entity")


def find_time(frame: pd.DataFrame, names: Sequence[str]) -> str | None:
    """The one of these columns that has a usual name for the time. Dates go before durations."""
    found = [name for name in names if plain_name(name) in TIME_NAMES]
    if len(found) > 1:
        found = [name for name in found if not holds_small_numbers(frame[name])] or found
    return _the_one(found, "time")


def holds_small_numbers(column: pd.Series) -> bool:
    """Whether the column holds row numbers or durations, which are too small to be dates."""
    numeric = column.dtype.kind != "M" and holds_numbers(column)
    return numeric and bool((np.abs(_first_numbers(column)) < _LEAST_DATE).any())


def _first_numbers(column: pd.Series) -> Floats:
    numbers = pd.to_numeric(column.head(_SAMPLE).astype("str"), errors="coerce")
    return numbers.to_numpy(np.float64, na_value=np.nan)


def _the_one(found: list[str], role: str) -> str | None:
    found = [name for name in found if plain_name(name) == role] or found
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
    entity = columns.entity or find_entity(frame, free)
    time = columns.time or find_time(frame, free)
    others = [name for name in names if name not in (entity, time)]
    metrics, categories = _features(frame, others, columns)

    if entity:
        codes, entities = entity_codes(frame[entity])
    else:
        codes, entities = np.zeros(len(frame), np.int64), (DEFAULT_ENTITY,) if len(frame) else ()
    stamps = as_times(frame[time]) if time else row_numbers(codes)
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
        "categories": {name: as_text(frame[name])[rows] for name in categories},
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
        column = frame[name]
        if column.dtype.kind in "Mm":
            continue
        if not is_feature(name):
            numeric = column.dtype.kind in "iuf"
            if numeric and is_measurement(name, column.to_numpy(float, na_value=np.nan), names):
                metrics[name] = column
        elif holds_numbers(column):
            metrics[name] = _as_numbers(column)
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
    first = column.array[:_SAMPLE].dropna()
    first = first if len(first) else column.array.dropna()[:_SAMPLE]
    cells = (str(cell).strip() for cell in first.tolist())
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


def as_text(column: pd.Series) -> Array:
    """Text, with "" for missing. A whole number reads the same if a gap made it a float."""
    codes, names = _factorized(column)
    return np.array([*names, ""], dtype=object)[codes]


def _factorized(column: pd.Series) -> tuple[Ints, list[str]]:
    codes, kinds = column.array.factorize()
    return codes, [
        f"{kind:.15g}" if isinstance(kind, float) else str(kind) for kind in kinds.tolist()
    ]


def entity_codes(column: pd.Series) -> tuple[Ints, tuple[str, ...]]:
    """Each row's VM as an index into the VMs' names, which are in order of appearance."""
    codes, found = _factorized(column)
    if (codes < 0).any():
        raise InputError(f"column {column.name!r} names no VM in data row {codes.argmin() + 1}")
    merged, names = pd.factorize(np.array(found, object))
    return merged[codes].astype(np.int64), tuple(names)


def row_numbers(codes: Ints) -> Ints:
    """For each row, how many rows of its VM come before it."""
    return pd.Series(codes).groupby(codes).cumcount().to_numpy(np.int64)


def _packing_order(codes: Ints, stamps: Array) -> Ints | None:
    next_vm = codes[1:] > codes[:-1]
    later = (codes[1:] == codes[:-1]) & (stamps[1:] >= stamps[:-1])
    return None if (next_vm | later).all() else np.lexsort((stamps, codes))
