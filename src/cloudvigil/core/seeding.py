"""The global generators of Python and numpy, for other people's code that draws from them."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def global_states_kept() -> Iterator[None]:
    """Put both generators back as they were before the block."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed both generators for the block alone."""
    with global_states_kept():
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        yield
