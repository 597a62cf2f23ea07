"""What the stages share: checks of plain arrays, and networks that score in double precision."""

from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.core.errors import InputError
from cloudvigil.nn import Network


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


class DoublePrecisionNetwork(Network):
    """Trained in single precision, and turned into double by `for_scoring`.

    Single-precision outputs differ in their last digits with the size of the batch. Rounding
    (Eq 31) and trees would turn that into a visible difference between a stream and a batch.
    """

    def tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(np.array(values)).to(next(self.parameters()))

    def for_scoring(self) -> Self:
        """This network in double precision and in evaluation mode."""
        return self.double().eval()

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return super().from_saved(saved).for_scoring()
