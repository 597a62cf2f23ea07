"""Results that display, index and compare like tables."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.errors import counted

_MOST_ROWS = 10


class Tabular(ABC):
    """A result that is shown as one line about it, and then the two ends of its table."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result as a long table."""

    @abstractmethod
    def _headline(self) -> str:
        """What it holds, such as "2 VMs, 600 rows"."""

    def __repr__(self) -> str:
        title, frame = f"{type(self).__name__}({self._headline()})", self.to_frame()
        return f"{title}\n{frame.to_string(max_rows=_MOST_ROWS)}" if len(frame) else title

    def _repr_html_(self) -> str:
        title = escape(f"{type(self).__name__}: {self._headline()}")
        return f"<p>{title}</p>{self.to_frame().to_html(max_rows=_MOST_ROWS)}"

    def equals(self, other: object) -> bool:
        """Whether `other` is the same kind of result with the same table. NaN equals NaN."""
        return isinstance(other, type(self)) and self.to_frame().equals(other.to_frame())


@dataclass(frozen=True, eq=False, repr=False)
class ResultTable(Tabular):
    """A result that is a table. A slice or a mask gives fewer rows, and an integer gives one."""

    _frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self._frame)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer):
            return self._frame.iloc[key].copy()
        chosen = self._frame[key]
        if isinstance(chosen, pd.DataFrame) and chosen.columns.equals(self._frame.columns):
            return replace(self, _frame=chosen.reset_index(drop=True))
        return chosen

    def __eq__(self, other: object) -> bool:
        return self.equals(other)

    def to_frame(self) -> pd.DataFrame:
        """A copy of the table."""
        return self._frame.copy()

    def _headline(self) -> str:
        return counted(len(self), "row")
