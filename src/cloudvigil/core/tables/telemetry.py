"""Telemetry: a long table outside, packed arrays with offsets inside."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd

from cloudvigil.core import plots
from cloudvigil.core.arrays import Array, Bools, Floats, Ints, finite_or_nan, offsets_of, ranges
from cloudvigil.core.errors import InputError, listed, suggest
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.columns import DEFAULT_ENTITY, Columns, packed_fields

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_SHOWN = 5


@dataclass(frozen=True, eq=False)
class RowKeys:
    """The VM and time of each row of a table."""

    entities: tuple[str, ...]
    codes: Ints
    time: Array

    def __getitem__(self, rows: Any) -> "RowKeys":
        return RowKeys(self.entities, self.codes[rows], self.time[rows])

    def to_frame(self) -> pd.DataFrame:
        """The columns `entity` and `time`; dates are in UTC."""
        time = pd.DatetimeIndex(self.time, tz="UTC") if self.time.dtype.kind == "M" else self.time
        entity = pd.Index(self.entities, dtype="str").take(self.codes)
        return pd.DataFrame({"entity": entity, "time": time})


@storable("telemetry")
@dataclass(frozen=True, eq=False, repr=False)
class Telemetry:
    """Readings of a fleet, VM after VM, each VM's rows in time order.

    `cloudvigil.read`, `cloudvigil.simulate` and `from_frame` make one, and every model takes one.

    Attributes
    ----------
    entities : tuple of str
        The VMs' names.
    offsets : ndarray
        Rows `offsets[i]:offsets[i + 1]` belong to `entities[i]`.
    time : ndarray
        `datetime64[ns]` in UTC, or row numbers where the source has no dates.
    metrics : tuple of str
        The names of the numeric features.
    values : ndarray
        Rows by metrics. A missing reading is NaN.
    categories : dict of ndarray
        Text features.
    annotations : dict of ndarray
        Labels and identifiers, which no model reads as features.

    Examples
    --------
    >>> import pandas as pd
    >>> import cloudvigil as cv
    >>> frame = pd.DataFrame({"host": ["a", "b", "a"], "cpu": [10, 80, 12]})
    >>> data = cv.Telemetry.from_frame(frame)
    >>> data
    Telemetry(2 VMs, 3 rows; metrics: cpu)
    >>> data.select(["a"])["cpu"]
    array([10., 12.])
    """

    entities: tuple[str, ...]
    offsets: Ints
    time: Array
    metrics: tuple[str, ...]
    values: Floats
    categories: dict[str, Array] = field(default_factory=dict)
    annotations: dict[str, Array] = field(default_factory=dict)

    @staticmethod
    def from_frame(frame: pd.DataFrame, **roles: Any) -> "Telemetry":
        """Pack a long table.

        Parameters
        ----------
        frame : DataFrame
            One row per VM and time.
        **roles
            What the columns' names do not settle: `entity`, `time`, `metrics`, `categories`,
            `annotations`, and `repeats="merge"` to average the rows of one VM at one time.
        """
        return pack(frame, Columns(**roles))[0]

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return (
            f"Telemetry({len(self.entities)} VMs, {len(self):,} rows; "
            f"metrics: {listed(self.metrics, 8)})"
        )

    def _repr_html_(self) -> str:
        first = self.take(np.arange(min(len(self), _ROWS_SHOWN)))
        return f"<p>{escape(repr(self))}</p>{first.to_frame().to_html()}"

    def __getitem__(self, column: str) -> Array:
        """A metric, category or annotation, one value per row."""
        columns = self._columns()
        if column not in columns:
            raise InputError(f"the data have no column {column!r}; {suggest(column, columns)}")
        return columns[column]

    @property
    def dated(self) -> bool:
        """Whether `time` holds dates, as opposed to row numbers."""
        return bool(self.time.dtype.kind == "M")

    @property
    def ticks(self) -> Ints:
        """`time` as integers: nanoseconds, or row numbers."""
        return self.time.view(np.int64)

    @property
    def lengths(self) -> Ints:
        """The number of rows of each VM."""
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def codes(self) -> Ints:
        """For each row, the index of its VM in `entities`."""
        return np.repeat(np.arange(len(self.entities)), self.lengths)

    @property
    def positions(self) -> Ints:
        """For each row, how many rows of its VM come before it."""
        return np.arange(len(self)) - self.offsets[self.codes]

    @property
    def keys(self) -> RowKeys:
        """The VM and time of each row."""
        return RowKeys(self.entities, self.codes, self.time)

    def take(self, rows: Bools | Ints) -> Self:
        """The rows that a mask or ascending indices pick. VMs left with none are dropped."""
        counts = np.bincount(self.codes[rows], minlength=len(self.entities))
        entities = tuple(self.entities[code] for code in np.flatnonzero(counts))
        return self._with_rows(rows, entities, counts[counts > 0])

    def last(self, rows: int) -> Self:
        """The latest `rows` rows of each VM."""
        counts = np.minimum(self.lengths, rows)
        kept = ranges(self.offsets[1:] - counts, self.offsets[1:])
        return self._with_rows(kept, self.entities, counts)

    def select(
        self, entities: Sequence[str] | None = None, metrics: Sequence[str] | None = None
    ) -> Self:
        """Only these VMs, and only these metrics in the order given."""
        data = self
        if metrics is not None and tuple(metrics) != self.metrics:
            columns = _indices(metrics, self.metrics, "metric")
            data = replace(self, metrics=tuple(metrics), values=self.values.take(columns, axis=1))
        if entities is not None:
            data = data.take(self.rows_of(sorted(set(_indices(entities, self.entities, "VM")))))
        return data

    def rows_of(self, vms: Ints | list[int]) -> Ints:
        """The row numbers of these VMs, which are positions in `entities`."""
        return ranges(self.offsets[:-1][vms], self.offsets[1:][vms])

    def by_entity(self) -> Iterator[tuple[str, Self]]:
        """Each VM's name and rows, without copying."""
        for name, start, stop in zip(self.entities, self.offsets, self.offsets[1:], strict=False):
            yield name, self._with_rows(slice(start, stop), (name,), np.array([stop - start]))

    def annotate(self, **columns: Array) -> Self:
        """The same readings with more annotations."""
        return replace(self, annotations=self.annotations | columns)

    def to_frame(self) -> pd.DataFrame:
        """The long table: `entity`, `time`, then every other column."""
        return pd.concat([self.keys.to_frame(), pd.DataFrame(self._columns())], axis=1)

    def plot(self, entities: Sequence[str] | None = None) -> "Figure":
        """One panel per metric, for these VMs or the first few."""
        shown = self.select(entities or self.entities[: plots.MOST_LINES])
        return plots.panels(shown.to_frame(), shown.metrics)

    def _columns(self) -> dict[str, Array]:
        return (
            dict(zip(self.metrics, self.values.T, strict=True)) | self.categories | self.annotations
        )

    def _with_rows(self, rows: Any, entities: tuple[str, ...], counts: Ints) -> Self:
        return replace(
            self,
            entities=entities,
            offsets=offsets_of(counts),
            time=self.time[rows],
            values=self.values[rows],
            categories={name: column[rows] for name, column in self.categories.items()},
            annotations={name: column[rows] for name, column in self.annotations.items()},
        )


Data: TypeAlias = Telemetry | pd.DataFrame | Array


def pack(data: Data, columns: Columns, annotated: bool = True) -> tuple[Telemetry, Ints | None]:
    """`data` as Telemetry, and the input row behind each packed row (None if they agree).

    Unless `annotated`, a table's other columns are not read, which saves a stream time.
    """
    if isinstance(data, Telemetry):
        return data, None
    if isinstance(data, pd.Series | pd.DataFrame):
        frame = data.to_frame() if isinstance(data, pd.Series) else data
        fields, order = packed_fields(frame, columns, annotated)
        return Telemetry(**fields), order
    return _from_array(data), None


def _from_array(data: Any) -> Telemetry:
    """One series, rows by metrics, or cases by rows by metrics, where each case is a VM."""
    try:
        values = np.asarray(data, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"expected Telemetry, a DataFrame or an array of numbers, not {type(data).__name__}"
            "; read a file with cloudvigil.read"
        ) from None
    if not 1 <= values.ndim <= 3:
        raise InputError(
            "expected an array of shape (time,), (time, metrics) or (cases, time, metrics), "
            f"not {values.shape}"
        )
    entities = tuple(map(str, range(len(values)))) if values.ndim == 3 else (DEFAULT_ENTITY,)
    values = values[:, None] if values.ndim == 1 else values
    rows, width = values.shape[-2:]
    entities = entities if rows else ()
    return Telemetry(
        entities,
        rows * np.arange(len(entities) + 1),
        np.tile(np.arange(rows), len(entities)),
        tuple(map(str, range(width))),
        finite_or_nan(values.reshape(len(entities) * rows, width)),
    )


def concat(parts: Sequence[Telemetry]) -> Telemetry:
    """Join parts with the same columns. A VM in several parts keeps their rows in that order."""
    first = parts[0]
    entities = tuple(dict.fromkeys(name for part in parts for name in part.entities))
    code_of = {name: code for code, name in enumerate(entities)}
    codes = np.concatenate(
        [np.repeat(np.array([code_of[name] for name in p.entities], int), p.lengths) for p in parts]
    )
    in_order = bool((codes[1:] >= codes[:-1]).all())
    order = slice(None) if in_order else np.argsort(codes, kind="stable")

    def join(columns: list[Array]) -> Array:
        return np.concatenate(columns)[order]

    return Telemetry(
        entities,
        offsets_of(np.bincount(codes, minlength=len(entities))),
        join([part.time for part in parts]),
        first.metrics,
        join([part.select(metrics=first.metrics).values for part in parts]),
        {name: join([part.categories[name] for part in parts]) for name in first.categories},
        {name: join([part.annotations[name] for part in parts]) for name in first.annotations},
    )


def _indices(wanted: Sequence[str], known: Sequence[str], what: str) -> list[int]:
    index_of = {name: index for index, name in enumerate(known)}
    missing = [name for name in wanted if name not in index_of]
    if missing:
        names = listed(map(repr, missing))
        raise InputError(f"the data have no {what} {names}; they have {listed(known, 12)}")
    return [index_of[name] for name in wanted]
