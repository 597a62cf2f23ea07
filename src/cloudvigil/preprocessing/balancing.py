"""Evening out class sizes. Apply these to training rows only."""

import numpy as np

from cloudvigil.core.arrays import Floats, Ints


def undersample(codes: Ints, rng: np.random.Generator) -> Ints:
    """Choose rows so that every class has the size of the smallest.

    Parameters
    ----------
    codes : numpy.ndarray
        Each row's class, as a whole number from 0.
    rng : numpy.random.Generator
        Chooses the rows.

    Returns
    -------
    numpy.ndarray
        Row numbers, in order.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import undersample
    >>> codes = np.array([0, 0, 0, 0, 1, 1])
    >>> codes[undersample(codes, np.random.default_rng(0))]
    array([0, 0, 1, 1])
    """
    members = _members(codes)
    size = min(map(len, members))
    return np.sort(np.concatenate([rng.choice(rows, size, replace=False) for rows in members]))


def oversample(codes: Ints, rng: np.random.Generator) -> Ints:
    """Repeat rows so that every class has the size of the largest.

    Parameters
    ----------
    codes : numpy.ndarray
        Each row's class, as a whole number from 0.
    rng : numpy.random.Generator
        Chooses the rows that are repeated once more than the others.

    Returns
    -------
    numpy.ndarray
        Row numbers, in order.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import oversample
    >>> oversample(np.array([0, 0, 0, 1]), np.random.default_rng(0))
    array([0, 1, 2, 3, 3, 3])
    """
    members = _members(codes)
    size = max(map(len, members))
    return np.sort(np.concatenate([np.resize(rng.permutation(rows), size) for rows in members]))


def class_weights(codes: Ints, classes: int) -> Floats:
    """Weigh the classes in a loss so that each counts equally and the mean row weighs 1.

    Parameters
    ----------
    codes : numpy.ndarray
        Each row's class, as a whole number from 0.
    classes : int
        The number of classes. One that has no rows weighs 0.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import class_weights
    >>> class_weights(np.array([0, 0, 0, 0, 1]), classes=3)
    array([0.625, 2.5  , 0.   ])
    """
    counts = np.bincount(codes, minlength=classes)
    share = len(codes) / np.count_nonzero(counts)
    return np.divide(share, counts, out=np.zeros(classes), where=counts > 0)


def smote(features: Floats, codes: Ints, seed: int) -> tuple[Floats, Ints]:
    """Add synthetic rows, each between two neighbours, until every class matches the largest.

    A class of one row is left alone.

    Parameters
    ----------
    features : numpy.ndarray
        One row or one window for each of `codes`.
    codes : numpy.ndarray
        Each row's class, as a whole number from 0.
    seed : int
        The same seed gives the same rows.

    Returns
    -------
    features, codes : numpy.ndarray
        Those given, followed by the synthetic ones.

    References
    ----------
    Chawla, Bowyer, Hall and Kegelmeyer, "SMOTE: Synthetic Minority Over-sampling Technique",
    Journal of Artificial Intelligence Research 16, 2002.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.preprocessing import smote
    >>> features, codes = smote(np.arange(6.0)[:, None], np.array([0, 0, 0, 0, 1, 1]), seed=0)
    >>> codes
    array([0, 0, 0, 0, 1, 1, 1, 1])
    """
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
