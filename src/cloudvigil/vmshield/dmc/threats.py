"""Threats, the controller's input: one number from 0 to 1 for each VM."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.tables.scores import Scores

# Probabilities summed in single precision can pass 1.
_ROUNDING = 1e-5


def threat_of(model: Detector, scores: Scores) -> Scores:
    """Turn any detector's scores into threats from 0 to 1, with its own threshold at 0.5.

    The threat's odds are the score over the threshold, or for a classifier the odds of the one over
    the odds of the other.

    Parameters
    ----------
    model : Detector
        The fitted detector or classifier, whose threshold must be above 0.
    scores : Scores
        What its `score` returned.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> from cloudvigil.vmshield import threat_of
    >>> detector = cv.create("robust-z").fit(np.arange(101.0)[:, None])
    >>> threat_of(detector, detector.score(np.array([[100.0], [200.0]]))).values.round(2)
    array([0.5 , 0.75])
    """
    values, bar = np.clip(scores.values.astype(float), 0, np.finfo(np.float32).max), model.threshold
    if isinstance(model, Classifier) and 0 < bar < 1:
        values = np.minimum(values, 1)
        threat = values * (1 - bar) / (values * (1 - bar) + (1 - values) * bar)
    elif bar > 0:
        threat = values / (values + bar)
    else:
        raise InputError(f"threats need a model whose threshold is above 0, not {bar:.3g}")
    return replace(scores, values=threat, threshold=0.5)


def per_vm(what: str, given: Any, entities: Sequence[str] | None) -> tuple[tuple[str, ...], Floats]:
    """The VMs' names, which by default are those of `given`, and a checked number for each."""
    if isinstance(given, Mapping | pd.Series):
        named = [str(name) for name in given.keys()]  # noqa: SIM118 (a Series iterates its values)
        by_name = dict(zip(_distinct(named), (value for _, value in given.items()), strict=True))
        entities = named if entities is None else entities
        given = [by_name.get(name, np.nan) for name in entities]
    try:
        values = np.asarray(given, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} should be numbers: {error}") from None
    names = _distinct(
        [str(name) for name in (range(values.size) if entities is None else entities)]
    )
    if values.shape != (len(names),):
        raise InputError(f"{what} should be one number for each VM, not of shape {values.shape}")
    if (outside := (values < 0) | (values > 1 + _ROUNDING)).any():
        raise InputError(
            f"the {what} of {names[outside.argmax()]!r} is {values[outside][0]:.3g}, but should be "
            "from 0 to 1; `threat_of` converts a detector's scores"
        )
    return names, np.minimum(values, 1)


def _distinct(names: list[str]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise InputError(f"VM {Counter(names).most_common(1)[0][0]!r} comes twice in one tick")
    return tuple(names)
