"""The labelled windows that are kept from training, to say when to stop and where to alarm."""

from collections.abc import Callable

import numpy as np

from cloudvigil.contrastive.batches import FAULTY, HEALTHY
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.metrics import roc_auc
from cloudvigil.preprocessing import Windows

# Of each class. The threshold is set once, so it can afford more than each epoch can.
_EACH_EPOCH, _FOR_THRESHOLD = 256, 2048


class Validation:
    """A fixed sample of the `held` windows of each class, and the function that scores them."""

    def __init__(
        self,
        windows: Windows,
        codes: Ints,
        held: Ints,
        score: Callable[[Floats], Floats],
        rng: np.random.Generator,
    ) -> None:
        self.windows, self.score = windows, score
        self.classes = [rng.permutation(held[codes[held] == code]) for code in (HEALTHY, FAULTY)]

    def loss(self) -> float:
        """One minus the ROC-AUC."""
        healthy, faulty = self._scores(_EACH_EPOCH)
        truth = np.repeat([False, True], [len(healthy), len(faulty)])
        return 1 - roc_auc(truth, np.append(healthy, faulty))

    def threshold(self) -> float:
        """The one with the best F1, at the classes' natural shares."""
        return best_f1_threshold(*self._scores(_FOR_THRESHOLD), *map(len, self.classes))

    def _scores(self, most: int) -> tuple[Floats, Floats]:
        healthy, faulty = (self.score(self.windows[rows[:most]]) for rows in self.classes)
        return healthy, faulty


def best_f1_threshold(healthy: Floats, faulty: Floats, all_healthy: int, all_faulty: int) -> float:
    """From the scores of a sample of each class, and the sizes of the whole classes."""
    scores = np.unique(np.concatenate([[0], healthy, faulty]))
    cuts = (scores + np.append(scores[1:], scores[-1])) / 2
    false, hits = (
        total * (1 - np.searchsorted(np.sort(sample), cuts, side="right") / len(sample))
        for sample, total in ((healthy, all_healthy), (faulty, all_faulty))
    )
    return float(cuts[np.argmax(hits / (hits + false + all_faulty))])
