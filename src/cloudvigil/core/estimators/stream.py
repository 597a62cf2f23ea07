"""Streaming: the one path from rows to answers. Batch scoring is a stream fed once."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.storage import read_folder, storable, write_folder
from cloudvigil.core.tables.steps import CARRY_LIMIT, blank_rows
from cloudvigil.core.tables.telemetry import Data, RowKeys, Telemetry, concat

EstimatorT = TypeVar("EstimatorT", bound=Estimator)

_NEVER = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class Answers:
    """A hook's output, one entry per input row in input order; NaN where there is no answer."""

    keys: RowKeys
    arrays: list[Array]
    imputed: int


@storable("stream-state")
@dataclass(eq=False)
class StreamState:
    """Everything a stream remembers. Arrays have one entry per VM, at the VM's slot."""

    slots: dict[str, int] = field(default_factory=dict)
    tail: Telemetry | None = None
    latest: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    interval_counts: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))
    memory: dict[str, Array] = field(default_factory=dict)

    def quiet_since(self, tick: int) -> list[str]:
        """The VMs that have sent no row after `tick`."""
        return list(compress(self.slots, self.latest <= tick))

    def forget(self, entities: Collection[str]) -> Bools:
        """Drop these VMs, so that they are new if they return. Gives the slots that were kept."""
        gone = set(entities)
        kept = np.array([name not in gone for name in self.slots], bool)
        self.slots = {name: slot for slot, name in enumerate(compress(self.slots, kept))}
        self.latest, self.interval_counts = self.latest[kept], self.interval_counts[kept]
        self.memory = {name: array[kept] for name, array in self.memory.items()}
        if self.tail is not None:
            self.tail = self.tail.select([name for name in self.tail.entities if name not in gone])
        return kept


class Stream(Generic[EstimatorT]):
    """Bounded, saveable state that advances all VMs at once. The model itself never changes."""

    def __init__(self, model: EstimatorT) -> None:
        self.model = model
        self.state = StreamState()
        self._inputs = model.inputs

    def save(self, folder: str | Path) -> None:
        """Write the state and its model to `folder`, for `Stream.load`."""
        write_folder(folder, "stream", {"model": self.model, "state": self.state})

    @staticmethod
    def load(folder: str | Path) -> Any:
        """The stream that `save` wrote, ready for the next rows."""
        saved = read_folder(folder, "stream")
        stream = saved["model"].stream()
        stream.resume(saved["state"])
        return stream

    def resume(self, state: StreamState) -> None:
        """Go on from the saved `state` of a stream of the same model."""
        state.memory = self.model._migrate_memory(state.memory, tuple(state.slots))
        self.state = state

    def advance(self, rows: Data, hook: Callable[[Batch], list[Array]]) -> Answers:
        """Feed `rows` to `hook`, which returns arrays with one entry per `batch.ends`.

        If this raises, the same rows can be fed again.
        """
        if self.model.inputs is not self._inputs:
            raise InputError("the model was fitted again after this stream began; open a new one")
        data, order = self._inputs.conform(rows)
        slots = self._slots_of(data.entities)
        data = self._following_on(data, self.state.latest[slots])
        blank = blank_rows(data.values)
        present = data.take(~blank) if blank.any() else data

        batch, outputs = self._run(present, hook)
        self.state.latest[slots] = data.ticks[data.offsets[1:] - 1]

        answered = np.flatnonzero(~blank)[np.cumsum(batch.new)[batch.ends] - 1]
        keys = data.keys
        if order is not None:
            answered, unpacked = order[answered], np.argsort(order)
            keys = RowKeys(keys.entities, keys.codes[unpacked], keys.time[unpacked])
        imputed = 0 if batch.raw is batch.data.values else int(np.isnan(present.values).sum())
        return Answers(keys, [_spread(output, answered, len(data)) for output in outputs], imputed)

    def off_step(self, data: Telemetry) -> list[str]:
        """The VMs for which `advance` would refuse `data`, as sampled at another step."""
        joined, new, _ = self._after_tail(data)
        slots = self._slots_of(joined.entities)
        counts = self.state.interval_counts[slots] + self._inputs.count_intervals(joined, new)
        return list(compress(joined.entities, self._inputs.off_step(counts)))

    def _run(
        self, data: Telemetry, hook: Callable[[Batch], list[Array]]
    ) -> tuple[Batch, list[Array]]:
        state = self.state
        joined, new, resting = self._after_tail(data)
        slots = self._slots_of(joined.entities)
        counts = state.interval_counts[slots] + self._inputs.count_intervals(joined, new)
        self._inputs.refuse_other_steps(joined, counts)

        batch = self._inputs.batch(joined, self.model.context, new)
        batch.memory.update({name: array[slots] for name, array in state.memory.items()})
        outputs = hook(batch)

        for name, array in batch.memory.items():
            state.memory[name][slots] = array
        state.interval_counts[slots] = counts
        tail = joined.last(self.model.reach - 1 + CARRY_LIMIT)
        state.tail = concat([tail, resting]) if resting else tail
        return batch, outputs

    def _after_tail(self, data: Telemetry) -> tuple[Telemetry, Bools, Telemetry | None]:
        """`data` behind its VMs' remembered rows; which rows are new; the other VMs' tails."""
        tail, resting = self.state.tail, None
        if tail is None:
            return data, np.ones(len(data), bool), None
        if tail.entities != data.entities:
            arriving = set(data.entities)
            wanted = np.repeat([name in arriving for name in tail.entities], tail.lengths)
            tail, resting = tail.take(wanted.astype(bool)), tail.take(~wanted.astype(bool))
        # The empty lead keeps the VMs in the order of `data`.
        lead = replace(tail.last(0), entities=data.entities, offsets=np.zeros_like(data.offsets))
        joined = concat([lead, tail, data])
        return joined, joined.ticks >= data.ticks[data.offsets[:-1]][joined.codes], resting

    def _slots_of(self, entities: tuple[str, ...]) -> Ints:
        state = self.state
        unseen = tuple(name for name in entities if name not in state.slots)
        if unseen or not state.slots:
            for name, fresh in self.model._new_memory(unseen).items():
                state.memory[name] = np.concatenate([state.memory.get(name, fresh[:0]), fresh])
            state.latest = np.append(state.latest, np.full(len(unseen), _NEVER))
            counts = np.zeros((len(unseen), 2), np.int64)
            state.interval_counts = np.concatenate([state.interval_counts, counts])
            state.slots |= {name: slot for slot, name in enumerate(unseen, len(state.slots))}
        return np.array([state.slots[name] for name in entities], dtype=np.int64)

    def _following_on(self, data: Telemetry, latest: Ints) -> Telemetry:
        """Check that each VM's rows come after its last; undated rows from 0 are numbered on."""
        first = data.ticks[data.offsets[:-1]]
        behind = first <= latest
        if not data.dated and behind.any():
            restarted = behind & (first == 0)
            shift = np.where(restarted, latest + self._inputs.step, 0)
            data, behind = replace(data, time=data.time + shift[data.codes]), behind & ~restarted
        if behind.any():
            code = behind.argmax()
            raise InputError(
                f"VM {data.entities[code]!r}: the row at {data.time[data.offsets[code]]} is not "
                "later than the rows already seen; a stream only moves forward"
            )
        return data


def _spread(output: Array, rows: Ints, length: int) -> Array:
    spread = np.full((length, *output.shape[1:]), np.nan, np.result_type(output, np.float32))
    spread[rows] = output
    return spread
