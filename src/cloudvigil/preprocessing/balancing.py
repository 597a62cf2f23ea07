"""Evening out class sizes. Apply these to training rows only."""

import numpy as np

from cloudvigil.core.arrays import Floats, Ints


def undersample(codes: Ints, rng: np.random.Generator) -> Ints:
    """Rows, in order, that give every class the size of the smallest."""
    members = _members(codes)
    size = min(map(len, members))
    return np.sort(np.concatenate([rng.choice(rows, size, replace=False) for rows in members]))


def oversample(codes: Ints, rng: np.random.Generator) -> Ints:
    """Rows, in order and with repeats, that give every class the size of the largest."""
    members = _members(codes)
    size = max(map(len, members))
    return np.sort(np.concatenate([np.resize(rng.permutation(rows), size) for rows in members]))


def class_weights(codes: Ints, classes: int) -> Floats:
    """Loss weights under which every class present counts equally and the mean row weighs 1."""
    counts = np.bincount(codes, minlength=classes)
    share = len(codes) / np.count_nonzero(counts)
    return np.divide(share, counts, out=np.zeros(classes), where=counts > 0)


def smote(features: Floats, codes: Ints, seed: int) -> tuple[Floats, Ints]:
    """Add synthetic rows until each class matches the largest. A class of one row is left alone."""
    from imblearn.over_sampling import SMOTE

    counts = np.bincount(codes)
    growing = np.flatnonzero((counts > 1) & (counts < counts.max()))
    if not len(growing):
        return features, codes
    sampler = SMOTE(
        sampling_strategy=dict.fromkeys(growing, counts.max()),
        k_neighbors=int(min(5, counts[growing].min() - 1)),
        random_state=seed,
    )
    flat, codes = sampler.fit_resample(features.reshape(len(features), -1), codes)
    return flat.reshape(-1, *features.shape[1:]), codes


def _members(codes: Ints) -> list[Ints]:
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]
