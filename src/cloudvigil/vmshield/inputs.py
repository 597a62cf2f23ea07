"""Checking the plain arrays that a stage takes when it is used alone."""

from functools import partial
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError


def finite_array(
    what: str, given: Any, axes: int, each: tuple[int, ...] | None = None, dtype: type = float
) -> Floats:
    """`given` as floats with this many axes, and optionally entries of the shape `each`."""
    try:
        array: Floats = np.asarray(given, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} should be numbers: {error}") from None
    if array.ndim != axes:
        raise InputError(f"{what} should have {axes} axes, not the shape {array.shape}")
    if each is not None and array.shape[1:] != each:
        raise InputError(f"{what} were each of shape {each} in training, not {array.shape[1:]}")
    if not np.isfinite(array).all():
        raise InputError(f"{what} hold NaN or infinity; leave out rows that have no full window")
    return array


single_array = partial(finite_array, dtype=np.float32)
