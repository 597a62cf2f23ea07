"""What models return: one entry per input row, in input order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cloudvigil.core import plots
from cloudvigil.core.arrays import Array, Bools, Floats
from cloudvigil.core.tables.telemetry import RowKeys

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class RowValues:
    """Values by VM and time; `np.asarray` gives `values`. NaN means that there is no answer."""

    keys: RowKeys
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.keys.entities)} VMs, {len(self):,} rows)"


@dataclass(frozen=True, eq=False, repr=False)
class Scores(RowValues):
    """Anomaly scores: higher is worse, and NaN means "cannot score", never "healthy"."""

    threshold: float
    imputed: int
    """How many empty cells were filled in from the past."""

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
    """One probability per row and class, "normal" first."""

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
