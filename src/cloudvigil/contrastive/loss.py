"""The paper's objective. Its equations are unnumbered; docs/contrastive.md calls them C1 to C5."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cloudvigil.core.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Pairs:
    """Square masks over a batch: row i marks the samples that anchor i is compared with.

    Attributes
    ----------
    positives : array of bool
        The samples that each anchor is drawn towards.
    negatives : array of bool
        The samples that each anchor is pushed away from.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.contrastive import Pairs
    >>> Pairs.every(np.array([False, False, True])).negatives.astype(int).tolist()
    [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    """

    positives: Bools
    negatives: Bools

    @classmethod
    def every(cls, faulty: Bools) -> Self:
        """All others of the anchor's class, and all of the opposite class."""
        alike = faulty[:, None] == faulty
        return cls(alike & ~np.eye(len(faulty), dtype=bool), ~alike)

    @classmethod
    def draw(cls, faulty: Bools, positives: int, ratio: float, rng: np.random.Generator) -> Self:
        """Up to this many positives for each anchor, and `ratio` negatives for each of them."""
        candidates = cls.every(faulty)
        drawn = _some_of(candidates.positives, np.full(len(faulty), positives), rng)
        negatives = np.clip(np.round(ratio * drawn.sum(axis=1)), 1, len(faulty)).astype(int)
        return cls(drawn, _some_of(candidates.negatives, negatives, rng))


def contrastive_loss(embeddings: Tensor, pairs: Pairs, temperature: float) -> Tensor:
    """The contrastive loss C2, averaged over each anchor's positives and then over anchors.

    The denominator holds the positive and the anchor's negatives. Anchors that lack either are
    skipped, and if none remain the loss is 0.

    Parameters
    ----------
    embeddings : Tensor
        One vector for each sample (C1).
    pairs : Pairs
        Each anchor's positives and negatives.
    temperature : float
        Tau, by which the cosine similarities are divided.

    References
    ----------
    Cheng, "Enhancing Intelligent Anomaly Detection in Cloud Backend Systems through Contrastive
    Learning and Sensitivity Analysis", Journal of Computer Technology and Software 3(4), 2024.

    Examples
    --------
    >>> import numpy as np
    >>> import torch
    >>> from cloudvigil.contrastive import Pairs, contrastive_loss
    >>> faulty = np.array([False, False, True])
    >>> embeddings = torch.tensor([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    >>> contrastive_loss(embeddings, Pairs.every(faulty), temperature=1)  # log(1 + 1/e)
    tensor(0.3133)
    """
    usable = pairs.positives.any(axis=1) & pairs.negatives.any(axis=1)
    anchors, positives, negatives = (
        torch.from_numpy(mask).to(embeddings.device)
        for mask in (usable, pairs.positives[usable], pairs.negatives[usable])
    )
    directions = functional.normalize(embeddings, dim=1)
    similarity = directions[anchors] @ directions.T / temperature
    against = similarity.masked_fill(~negatives, -torch.inf).logsumexp(1, keepdim=True)
    by_pair = functional.softplus(against - similarity)
    by_anchor = (by_pair * positives).sum(1) / positives.sum(1)
    return by_anchor.sum() / max(len(by_anchor), 1)


def joint_loss(
    embeddings: Tensor,
    logits: Tensor,
    faulty: Bools,
    pairs: Pairs,
    temperature: float,
    weight: float,
) -> Tensor:
    """The paper's objective C5: a mix of the contrastive loss C2 and the cross-entropy C4.

    Parameters
    ----------
    embeddings : Tensor
        One vector for each sample (C1).
    logits : Tensor
        Each sample's log-odds of an anomaly (C3).
    faulty : array of bool
        Each sample's label.
    pairs : Pairs
        Each anchor's positives and negatives.
    temperature : float
        Tau, by which the cosine similarities are divided.
    weight : float
        Lambda, the contrastive loss's share.

    References
    ----------
    Cheng, "Enhancing Intelligent Anomaly Detection in Cloud Backend Systems through Contrastive
    Learning and Sensitivity Analysis", Journal of Computer Technology and Software 3(4), 2024.

    Examples
    --------
    >>> import numpy as np
    >>> import torch
    >>> from cloudvigil.contrastive import Pairs, joint_loss
    >>> faulty = np.array([False, False, True])
    >>> embeddings = torch.tensor([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    >>> joint_loss(embeddings, torch.zeros(3), faulty, Pairs.every(faulty), 1, weight=0.5)
    tensor(0.5032)
    """
    targets = torch.from_numpy(faulty).to(logits)
    classification = functional.binary_cross_entropy_with_logits(logits, targets)
    return weight * contrastive_loss(embeddings, pairs, temperature) + (1 - weight) * classification


def _some_of(candidates: Bools, counts: Ints, rng: np.random.Generator) -> Bools:
    """In each row, `counts` of the candidates at random, or all if there are fewer."""
    lots = np.where(candidates, rng.random(candidates.shape), np.inf)
    last = np.minimum(counts, len(lots))[:, None] - 1
    return candidates & (lots <= np.take_along_axis(np.sort(lots, axis=1), last, axis=1))
