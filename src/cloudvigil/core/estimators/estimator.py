"""Models that learn from telemetry: `fit` validates, and a small hook holds the method."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import DataWarning, InputError, NotFittedError, listed
from cloudvigil.core.estimators.fitting import Fit
from cloudvigil.core.estimators.inputs import Batch, Inputs
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.tables.columns import Columns, is_feature
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.steps import blank_rows
from cloudvigil.core.tables.telemetry import Data, Telemetry, pack
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY


class Estimator(Model):
    """A model of telemetry. Subclasses implement `_fit`, and the hook of their role."""

    reads_categories: ClassVar[bool] = False
    needs_labels: ClassVar[bool] = False

    window: int = Field(default=1, ge=1, le=100_000)
    """The rows behind each answer. 1 means single rows: no smoothing and no sequence context."""

    _inputs: Inputs | None = None

    @property
    def context(self) -> int:
        """The unbroken rows needed for one answer."""
        return self.window

    @property
    def fitted(self) -> bool:
        """Whether `fit` has run."""
        return self._inputs is not None

    @property
    def reach(self) -> int:
        """The most rows that one answer draws on, which is what a stream keeps of each VM."""
        return self.context

    @property
    def rows_per_day(self) -> float:
        """How many rows make a day. Undated rows are taken to be a minute apart."""
        return NANOSECONDS_PER_DAY / self.inputs.duration

    @property
    def inputs(self) -> Inputs:
        """The metrics and the sampling step that the model was fitted on."""
        return self.require_fitted()

    def require_fitted(self) -> Inputs:
        """Raise `NotFittedError` unless `fit` has run."""
        if self._inputs is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted; call fit first")
        return self._inputs

    def fit(
        self,
        data: Data,
        labels: Any = None,
        *,
        callback: Callable[[Any], object] | None = None,
        checkpoint: str | Path | None = None,
    ) -> Self:
        """Learn from scratch. If this raises, the model is as it was before.

        Parameters
        ----------
        data : Telemetry, DataFrame or array
            A DataFrame is in long form. An array has the shape (time,), (time, metrics) or
            (cases, time, metrics), where each case is a VM.
        labels : array or str, optional
            One per row of `data`, or the name of the column that holds them. "normal", 0 and
            False are healthy, and a missing label is unlabelled. Cases may also have one each.
        callback : callable, optional
            A neural model calls it after each epoch, with a `cloudvigil.nn.Epoch`.
        checkpoint : str or Path, optional
            A folder in which a neural model keeps its last epoch until it is fitted. If the call
            is interrupted, the same call goes on from there, to the same result.

        Returns
        -------
        The model itself.
        """
        packed, parsed = _labelled(data, labels)
        if packed.categories and not self.reads_categories:
            message = f"{type(self).__name__} ignores the text columns {listed(packed.categories)}"
            warnings.warn(message, DataWarning, stacklevel=2)
            packed = replace(packed, categories={})
        packed, parsed = _without_blanks(packed, parsed)
        unread = np.isnan(packed.values[0])
        unread[unread] = np.isnan(packed.values[:, unread]).all(axis=0)
        if unread.any():
            names = np.array(packed.metrics)
            message = f"no readings of {listed(names[unread])} to learn from; left out"
            warnings.warn(message, DataWarning, stacklevel=2)
            packed = packed.select(metrics=names[~unread].tolist())

        fresh = self.clone()
        fresh._inputs = Inputs.learn(packed)
        batch = fresh._training_batch(packed)
        with Fit(
            fresh, packed, parsed, callback, Path(checkpoint) if checkpoint else None
        ).running():
            fresh._fit(batch, parsed)
            fresh._calibrate(replace(batch, memory=fresh._new_memory(packed.entities)), parsed)
        self.__pydantic_private__ = fresh.__pydantic_private__
        return self

    @abstractmethod
    def _fit(self, batch: Batch, labels: Labels) -> None:
        """Set the fitted state. `labels` are those of `batch.data`; `batch.memory` is empty."""

    def _calibrate(self, batch: Batch, labels: Labels) -> None:
        """Runs after `_fit`, for what a role adds to every model."""

    def _new_memory(self, entities: tuple[str, ...]) -> dict[str, Array]:
        """The stream state of VMs seen for the first time, one entry per VM in each array."""
        return {}

    def _migrate_memory(
        self, memory: dict[str, Array], entities: tuple[str, ...]
    ) -> dict[str, Array]:
        """A saved stream's `memory` of these VMs in today's form, if a release has changed that."""
        return memory

    def _further_training(self, data: Data, labels: Any) -> tuple[Batch, Labels]:
        """The start of a `partial_fit`: `data` in the columns already learnt, with fresh memory."""
        packed, parsed = _without_blanks(*_labelled(data, labels, self.inputs))
        batch = self._training_batch(self.inputs.conform(packed)[0])
        return replace(batch, memory=self._new_memory(packed.entities)), parsed

    def _training_batch(self, data: Telemetry) -> Batch:
        batch = self.inputs.batch(data, self.context)
        self.inputs.refuse_other_steps(data, self.inputs.count_intervals(data, batch.new))
        longest = np.maximum.reduceat(batch.depth, data.offsets[:-1]) + 1
        short = [
            f"{data.entities[code]!r} has {longest[code]}"
            for code in np.flatnonzero(longest < self.context)
        ]
        problem = f"{type(self).__name__} needs {self.context} rows in a row, but {listed(short)}"
        if not len(batch.ends):
            raise InputError(problem)
        if short:
            warnings.warn(f"{problem}; left out of training", DataWarning, stacklevel=4)
        return batch


def _labelled(data: Data, labels: Any, inputs: Inputs | None = None) -> tuple[Telemetry, Labels]:
    """Pack data and labels in the same order, keeping the label column out of the features."""
    column = labels if isinstance(labels, str) else getattr(labels, "name", None)
    is_column = isinstance(data, pd.DataFrame) and column in data.columns
    columns = Columns(annotations=[str(column)] if is_column else ())
    if inputs:
        columns = replace(columns, metrics=inputs.metrics, categories=inputs.categories)
    packed, order = pack(data, columns)
    if labels is None:
        return packed, Labels.unknown(len(packed))

    if isinstance(labels, str):
        parsed = Labels.parse(packed[labels])
    elif not isinstance(data, Telemetry | pd.DataFrame) and np.ndim(data) == 3:
        one_each = np.shape(labels) == (len(packed.entities),)
        parsed = Labels.parse(np.ravel(labels))[packed.codes if one_each else slice(None)]
    else:
        parsed = Labels.parse(labels)
    if len(parsed) != len(packed):
        raise InputError(f"got {len(parsed):,} labels for {len(packed):,} rows; give one per row")
    if _derived_from_a_reading(data, labels):
        message = f"the labels are named {column!r}, so that column is no feature"
        warnings.warn(f"{message}; to keep it, pass labels.to_numpy()", DataWarning, stacklevel=3)
    if order is not None and not isinstance(labels, str):
        parsed = parsed[order]
    packed = packed.select(metrics=[name for name in packed.metrics if name != column])
    categories = {name: text for name, text in packed.categories.items() if name != column}
    return replace(packed, categories=categories), parsed


def _derived_from_a_reading(data: Data, labels: Any) -> bool:
    """As `frame["cpu"] > 90` is. The column may as well be a target, so it cannot simply stay."""
    if not (isinstance(data, pd.DataFrame) and isinstance(labels, pd.Series)):
        return False
    named = labels.name in data.columns and is_feature(str(labels.name))
    return bool(named and data[labels.name].nunique() > labels.nunique())


def _without_blanks(data: Telemetry, labels: Labels) -> tuple[Telemetry, Labels]:
    if not data.metrics:
        raise InputError("the data have no numeric column to learn from")
    blank = blank_rows(data.values)
    if blank.all():
        raise InputError("the data have no readings to learn from")
    return (data.take(~blank), labels[~blank]) if blank.any() else (data, labels)
