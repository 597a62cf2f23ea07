"""Text features as codes for an embedding, or as one-hot columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.saving.storage import storable


@storable("category-encoder")
@dataclass(frozen=True, eq=False)
class CategoryEncoder:
    """Turns text columns into codes. Code 0 is "unknown": a value unseen in training, or none.

    Attributes
    ----------
    known : dict of str to list of str
        Each column's known values, in the order of their codes.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import CategoryEncoder
    >>> encoder = CategoryEncoder.fit({"protocol": np.array(["tcp", "udp", "tcp"])})
    >>> encoder.codes({"protocol": np.array(["udp", "icmp"])})
    array([[2],
           [0]])
    """

    known: dict[str, list[str]]

    @classmethod
    def fit(cls, columns: Mapping[str, Array], most: int = 64) -> Self:
        """Learn each column's values from training rows.

        Parameters
        ----------
        columns : mapping of str to numpy.ndarray
            The text columns by name, such as `Telemetry.categories`.
        most : int
            Only this many of a column's most frequent values are kept.
        """
        known = {}
        for name, column in columns.items():
            counts = pd.Series(column).value_counts().drop("", errors="ignore").sort_index()
            known[name] = sorted(counts.nlargest(most).index)
        return cls(known)

    @property
    def sizes(self) -> list[int]:
        """The number of codes of each column."""
        return [len(values) + 1 for values in self.known.values()]

    def codes(self, columns: Mapping[str, Array]) -> Ints:
        """Rows by columns."""
        found = [pd.Index(self.known[name]).get_indexer(columns[name]) for name in self.known]
        return np.stack(found, axis=1) + 1

    def beside(self, table: Floats, columns: Mapping[str, Array], rows: Ints | slice) -> Floats:
        """`table`, followed by the codes of these `rows` if there are any text columns."""
        return np.hstack([table, self.codes(columns)[rows]]) if self.known else table

    def one_hot(self, columns: Mapping[str, Array]) -> Floats:
        """Rows by `sum(sizes)`, with a single 1 for each column."""
        codes = self.codes(columns) + np.cumsum([0, *self.sizes[:-1]])
        encoded = np.zeros((len(codes), sum(self.sizes)), np.float32)
        np.put_along_axis(encoded, codes, 1, axis=1)
        return encoded
