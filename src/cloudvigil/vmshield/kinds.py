"""Naming an attack. The paper only tells attacks from healthy windows."""

from dataclasses import dataclass
from typing import Self

from cloudvigil.boosting import BoostedTrees, Boosting
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.saving.storage import storable

_BOOSTING = Boosting(trees=40, leaves=15, shrinkage=0.2)
_MOST_ROWS = 20_000


@storable("attack-kinds")
@dataclass(frozen=True, eq=False)
class Kinds:
    """A few trees that learn from the attacks alone."""

    trees: BoostedTrees

    @classmethod
    def fit(cls, table: Floats, codes: Ints, classes: int, text_columns: int, seed: int) -> Self:
        """`codes` count from normal, and the last `text_columns` of `table` are categories."""
        attacks = codes.nonzero()[0]
        attacks = attacks[:: len(attacks) // _MOST_ROWS + 1]
        text = list(range(table.shape[1] - text_columns, table.shape[1]))
        columns = table[attacks], codes[attacks] - 1
        return cls(_BOOSTING._boost_classes(*columns, classes - 1, seed, categorical_feature=text))

    def shares(self, table: Floats) -> Floats:
        """The probability of each kind, if the row is an attack."""
        return self.trees.probabilities(table)
