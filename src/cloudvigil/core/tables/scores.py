"""What detectors and classifiers return."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin

from cloudvigil.core import plots
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.errors import counted
from cloudvigil.core.tables.display import Tabular
from cloudvigil.core.tables.telemetry import RowKeys, Telemetry, concat

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class RowValues(Tabular, NDArrayOperatorsMixin):
    """One entry per input row, in input order. NaN means that there is no answer.

    Comparisons, arithmetic and numpy's functions work on `values` and give plain arrays. An
    integer index gives that row's entry, a slice or a mask gives those rows with their VMs and
    times, and a name gives that column of `to_frame`.
    """

    keys: RowKeys
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Any:
        return iter(self.values)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, str):
            return self.to_frame()[rows]
        if isinstance(rows, int | np.integer | tuple):
            return self.values[rows]
        return self._take(rows if isinstance(rows, slice) else np.asarray(rows))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, RowValues) for out in options.get("out", ())):
            return NotImplemented
        plain = (item.values if isinstance(item, RowValues) else item for item in inputs)
        return getattr(ufunc, method)(*plain, **options)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `values`."""
        return self.values.shape

    def min(self, *axis: Any, **options: Any) -> Any:
        """The lowest value among the rows that have one."""
        return np.nanmin(self.values, *axis, **options)

    def max(self, *axis: Any, **options: Any) -> Any:
        """The highest value among the rows that have one."""
        return np.nanmax(self.values, *axis, **options)

    def mean(self, *axis: Any, **options: Any) -> Any:
        """The mean of the rows that have a value."""
        return np.nanmean(self.values, *axis, **options)

    def _headline(self) -> str:
        vms = int(np.count_nonzero(np.bincount(self.keys.codes)))
        return f"{counted(vms, 'VM')}, {counted(len(self), 'row')}"

    def _take(self, rows: Any) -> Self:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        by_row = [name for name, value in own.items() if isinstance(value, np.ndarray | RowKeys)]
        return replace(self, **{name: own[name][rows] for name in by_row})


@dataclass(frozen=True, eq=False, repr=False)
class Scores(RowValues):
    """Anomaly scores: higher is worse, and NaN means "cannot score", never "healthy".

    They compare and slice like an array, and display like a table.

    Attributes
    ----------
    keys : RowKeys
        The VM and the time of each row.
    values : ndarray
        One score per input row, in input order.
    threshold : float
        Scores above this are abnormal.
    imputed : int
        How many empty cells were filled in from the past.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> scores = cv.create("robust-z").fit([1, 2, 3, 2, 1, 2, 3]).score([2, 40, 2])
    >>> scores > scores.threshold
    array([False,  True, False])
    >>> scores[scores.flagged]["time"].tolist()
    [1]
    """

    threshold: float
    imputed: int

    @property
    def flagged(self) -> Bools:
        """Rows that score above the threshold. Unscored rows are not among them."""
        return self.values > self.threshold

    def to_frame(self) -> pd.DataFrame:
        """The columns `entity`, `time` and `score`."""
        return self.keys.to_frame().assign(score=self.values)

    def plot(self, entities: Sequence[str] | None = None) -> "Figure":
        """Scores over time against the threshold, for these VMs or the worst few."""
        frame = self.keys.to_frame().assign(score=self.values)
        worst = frame.groupby("entity")["score"].max().nlargest(plots.MOST_LINES).index
        shown = frame[frame["entity"].isin(entities or worst)]
        return plots.panels(shown, ["score"], threshold=self.threshold)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Scores):
    """Scores, and for each row and metric its share of the score, its reading and its norm."""

    metrics: tuple[str, ...]
    shares: Floats
    observed: Floats
    expected: Floats

    def to_frame(self) -> pd.DataFrame:
        """The scores, with the metric most to blame: its share, observed and expected values."""
        blamed = np.nan_to_num(self.shares).argmax(axis=1)
        cells = np.arange(len(self)), blamed
        metric = pd.Series(np.array(self.metrics)[blamed]).where(~np.isnan(self.values))
        frame = super().to_frame()
        return frame.assign(
            metric=metric,
            share=self.shares[cells],
            observed=self.observed[cells],
            expected=self.expected[cells],
        )


@dataclass(frozen=True, eq=False, repr=False)
class Probabilities(RowValues):
    """One probability per row and class. They slice like an array and display like a table.

    Attributes
    ----------
    keys : RowKeys
        The VM and the time of each row.
    values : ndarray
        Rows by classes, in input order.
    classes : tuple of str
        The classes seen in training, "normal" first.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> load, labels = [10, 12, 90, 95] * 20, ["normal", "normal", "hog", "hog"] * 20
    >>> model = cv.create("random-forest-classifier", window=1, trees=5).fit(load, labels)
    >>> model.predict_proba([11, 93]).predicted.tolist()
    ['normal', 'hog']
    """

    classes: tuple[str, ...]

    @property
    def predicted(self) -> Array:
        """The likeliest class of each row; None where there is no answer."""
        names = np.array([*self.classes, None], dtype=object)
        return names[np.where(np.isnan(self.values[:, 0]), -1, self.values.argmax(axis=1))]

    def to_frame(self) -> pd.DataFrame:
        """The columns `entity` and `time`, then one per class."""
        probabilities = pd.DataFrame(self.values, columns=list(self.classes))
        return pd.concat([self.keys.to_frame(), probabilities], axis=1)

    def plot(self, entities: Sequence[str] | None = None) -> "Figure":
        """One panel per class, for these VMs or the first few."""
        frame = self.to_frame()
        shown = frame["entity"].isin(entities or self.keys.entities[: plots.MOST_LINES])
        return plots.panels(frame[shown], self.classes)


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """All that a detector says of some rows, which is what alerts are made from.

    Its arrays follow `rows`, VM after VM. `scores` gives them back in the order of the input.

    Attributes
    ----------
    rows : Telemetry
        The rows as the model read them, in its own metrics, before imputation.
    score : ndarray
        One per row.
    threshold : float
        Scores above this are abnormal.
    imputed : int
        How many empty cells were filled in from the past.
    blame : ndarray or None
        Rows by metrics: each metric's share of the score, if the model can attribute it.
    expected : ndarray or None
        Rows by metrics: what the model expected to read, in the metrics' own units.
    fault : ndarray or None
        For a classifier, the index among its `classes` of each abnormal row's likeliest fault.
    order : ndarray or None
        The input row behind each of `rows`, unless they are in the same order.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> found = cv.create("robust-z").fit([1, 2, 3, 2, 1, 2, 3]).assess([2, 40, 2])
    >>> int(found.score.argmax()), found.rows.values[1]
    (1, array([40.]))
    """

    rows: Telemetry
    score: Floats
    threshold: float
    imputed: int
    blame: Floats | None = None
    expected: Floats | None = None
    fault: Array | None = None
    order: Ints | None = None

    @classmethod
    def join(cls, parts: Sequence[Self], order: Ints | None) -> Self:
        """The assessments of different VMs as one, whose rows came from the input in `order`."""
        if len(parts) == 1:
            return replace(parts[0], order=order)
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("score", "blame", "expected", "fault")
            if getattr(parts[0], name) is not None
        }
        rows, imputed = concat([part.rows for part in parts]), sum(part.imputed for part in parts)
        return replace(parts[0], rows=rows, imputed=imputed, order=order, **arrays)

    @property
    def scores(self) -> Scores:
        """The scores, one per input row, in input order."""
        packed = Scores(self.rows.keys, self.score, self.threshold, self.imputed)
        return packed if self.order is None else packed[np.argsort(self.order)]
