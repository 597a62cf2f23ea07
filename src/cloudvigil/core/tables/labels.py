"""Labels as users write them, turned into class codes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Bools, Ints
from cloudvigil.core.errors import InputError, listed

NORMAL = "normal"
UNLABELLED = -1

_HEALTHY = {NORMAL, "0", "false"}


@dataclass(frozen=True, eq=False)
class Labels:
    """One code per row: an index into `classes`, whose first is "normal", or -1 for unlabelled."""

    classes: tuple[str, ...]
    codes: Ints

    @classmethod
    def parse(cls, labels: Any) -> Self:
        """Read text or numbers: "normal", 0 and False are healthy; missing is unlabelled."""
        if np.ndim(labels) != 1:
            raise InputError(f"labels must be one per row, not of shape {np.shape(labels)}")
        found_codes, found = pd.factorize(pd.Series(labels))
        names = [_class_name(label) for label in found]
        classes = (NORMAL, *sorted(set(names) - {NORMAL, ""}))
        lookup = [classes.index(name) if name else UNLABELLED for name in names]
        return cls(classes, np.array([*lookup, UNLABELLED], dtype=np.int64)[found_codes])

    @classmethod
    def unknown(cls, rows: int) -> Self:
        """No row is labelled."""
        return cls((NORMAL,), np.full(rows, UNLABELLED))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        return replace(self, codes=self.codes[rows])

    def codes_among(self, classes: tuple[str, ...]) -> Ints:
        """The codes as indices into a fitted model's classes, which must include all of these."""
        if new := [name for name in self.classes if name not in classes]:
            raise InputError(
                f"the model knows {listed(classes, 12)}, not {listed(new)}; fit it again"
            )
        return np.array([*map(classes.index, self.classes), UNLABELLED])[self.codes]

    @property
    def faulty(self) -> Bools:
        """Rows labelled with any class but normal."""
        return self.codes > 0

    @property
    def known(self) -> Bools:
        """Rows that have a label."""
        return self.codes != UNLABELLED


def _class_name(label: object) -> str:
    name = f"{label:.15g}" if isinstance(label, float) else str(label).strip()
    return NORMAL if name.casefold() in _HEALTHY else name
