"""What the caller of `fit` asks of the training inside it, however deep that lies."""

import hashlib
import inspect
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil import __version__
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Telemetry

CHECKPOINTS = ".cloudvigil-checkpoints"

CURRENT_FIT: ContextVar["Fit | None"] = ContextVar("current_fit", default=None)
QUIET: ContextVar[bool] = ContextVar("quiet", default=False)


@dataclass(eq=False)
class Fit:
    """One call of `fit`. The models that it fits in turn belong to it."""

    model: Model
    data: Telemetry
    labels: Labels
    callback: Callable[[Any], object] | None
    folder: Path | None
    _networks: Iterator[int] = field(default_factory=count)

    def next_checkpoint(self) -> Path | None:
        """A folder for the next network. A fit trains its networks in the same order each time."""
        return self.folder and self.folder / CHECKPOINTS / str(next(self._networks))

    @cached_property
    def digest(self) -> str:
        """It changes with the data, the labels, the settings and the model's code."""
        data, labels = self.data, self.labels
        names = data.entities, data.metrics, tuple(data.categories), labels.classes
        described = __version__, _source(type(self.model)), self.model.model_dump_json(), names
        digest = hashlib.sha256(repr(described).encode())
        texts = map(pd.util.hash_array, data.categories.values())
        for array in (data.offsets, data.ticks, data.values, labels.codes, *texts):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @contextmanager
    def running(self) -> Iterator[None]:
        """The block that fits. Its checkpoints are removed once it has come to its end."""
        if not (self.callback or self.folder):
            yield
            return
        token = CURRENT_FIT.set(self)
        try:
            yield
        finally:
            CURRENT_FIT.reset(token)
        if self.folder:
            shutil.rmtree(self.folder / CHECKPOINTS, ignore_errors=True)


@contextmanager
def quiet() -> Iterator[None]:
    """A block in which training prints no progress."""
    token = QUIET.set(True)
    try:
        yield
    finally:
        QUIET.reset(token)


def _source(model: type[Model]) -> list[str]:
    """The files of a class and its bases; and its methods, since a notebook has no file."""
    found = [model.__qualname__]
    for base in model.__mro__[: model.__mro__.index(Model)]:
        methods = filter(inspect.isfunction, vars(base).values())
        for code in (inspect.getmodule(base), *methods):
            with suppress(OSError, TypeError):
                found.append(inspect.getsource(code))  # type: ignore[arg-type]
    return found
