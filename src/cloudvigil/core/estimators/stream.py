"""Streaming: the one path from rows to answers. Batch scoring is a stream fed once."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Ints, ranges
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.storage import read_folder, storable, write_folder
from cloudvigil.core.tables.steps import blank_rows
from cloudvigil.core.tables.telemetry import Data, RowKeys, Telemetry, concat

EstimatorT = TypeVar("EstimatorT", bound=Estimator)
K = TypeVar("K")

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

    def forget(self, entities: Collection[str]) -> None:
        """Drop these VMs, so that they are new if they return."""
        gone = set(entities)
        kept = np.array([name not in gone for name in self.slots], bool)
        self.slots = {name: slot for slot, name in enumerate(compress(self.slots, kept))}
        self.latest, self.interval_counts = self.latest[kept], self.interval_counts[kept]
        self.memory = {name: array[kept] for name, array in self.memory.items()}
        if self.tail is not None:
            self.tail = self.tail.select([name for name in self.tail.entities if name not in gone])


class Stream(Generic[EstimatorT]):
    """Bounded, saveable state that advances all VMs at once. The model itself never changes.

    A model's `stream` method opens one. Feeding it rows in any number of pieces gives the same
    answers as feeding it all of them at once.

    Parameters
    ----------
    model : Detector, Classifier or Forecaster
        A fitted model.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> stream = cv.create("robust-z").fit([1, 2, 3, 2, 1, 2, 3]).stream()
    >>> stream.update([2, 3]).flagged
    array([False, False])
    >>> stream.save("state")
    >>> cv.Stream.load("state").update([40]).flagged
    array([ True])
    """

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
        """Feed `rows` to `hook` in one batch. It returns arrays with one entry per `batch.ends`.

        If this raises, the same rows can be fed again.
        """
        data, order = self._conform(rows)
        arrays, imputed = self._feed(data, lambda batch: dict(enumerate(hook(batch))))
        back = slice(None) if order is None else np.argsort(order)
        return Answers(data.keys[back], [array[back] for array in arrays.values()], imputed)

    def off_step(self, data: Telemetry) -> list[str]:
        """The VMs for which `advance` would refuse `data`, as sampled at another step."""
        joined, new, _ = self._after_tail(data)
        slots = self._slots_of(joined.entities)
        counts = self.state.interval_counts[slots] + self._inputs.count_intervals(joined, new)
        return list(compress(joined.entities, self._inputs.off_step(counts)))

    def _conform(self, rows: Data) -> tuple[Telemetry, Ints | None]:
        """`rows` packed in the model's columns, and checked to follow those already seen."""
        if self.model.inputs is not self._inputs:
            raise InputError("the model was fitted again after this stream began; open a new one")
        data, order = self._inputs.conform(rows)
        slots = self._slots_of(data.entities)
        return self._following_on(data, self.state.latest[slots]), order

    def _feed(
        self, data: Telemetry, hook: Callable[[Batch], dict[K, Array]], most_cells: float = np.inf
    ) -> tuple[dict[K, Array], int]:
        """The hook's arrays for each row of `data`, and the number of cells that were imputed.

        The hook gets all VMs together, a period of about `most_cells` readings at a time.
        """
        state, inputs = self.state, self._inputs
        blank = blank_rows(data.values)
        present = data.take(~blank) if blank.any() else data
        joined, new, resting = self._after_tail(present)
        slots = self._slots_of(joined.entities)
        counts = state.interval_counts[slots] + inputs.count_intervals(joined, new)
        inputs.refuse_other_steps(joined, counts)

        memory = {name: array[slots] for name, array in state.memory.items()}
        row_in_data, answers = np.zeros(len(joined), np.int64), dict[K, Array]()
        row_in_data[new] = np.flatnonzero(~blank)
        remembered = self.model.reach - 1 + inputs.longest_carry
        for part, vms, rows, own in _periods(joined, new, remembered, most_cells):
            batch = inputs.batch(part, self.model.context, own)
            batch.memory.update({name: array[vms] for name, array in memory.items()})
            outputs = hook(batch)
            for name, array in batch.memory.items():
                memory[name][vms] = array
            answered = row_in_data[rows][batch.ends]
            for key, output in outputs.items():
                if key not in answers:
                    shape, kind = (len(data), *output.shape[1:]), np.result_type(output, np.float32)
                    answers[key] = np.full(shape, np.nan, kind)
                answers[key][answered] = output

        for name, array in memory.items():
            state.memory[name][slots] = array
        state.interval_counts[slots] = counts
        state.latest[self._slots_of(data.entities)] = data.ticks[data.offsets[1:] - 1]
        tail = joined.last(remembered)
        state.tail = concat([tail, resting]) if resting else tail
        return answers, int(np.isnan(present.values).sum())

    def _after_tail(self, data: Telemetry) -> tuple[Telemetry, Bools, Telemetry | None]:
        """`data` behind its VMs' remembered rows; which rows are new; the other VMs' tails."""
        tail, resting = self.state.tail, None
        if tail is None:
            return data, np.ones(len(data), bool), None
        if tail.entities != data.entities:
            arriving = self._needed_for(data.entities, tail.entities)
            wanted = np.repeat([name in arriving for name in tail.entities], tail.lengths)
            tail, resting = tail.take(wanted.astype(bool)), tail.take(~wanted.astype(bool))
        # The empty lead keeps the VMs in the order of `data`.
        lead = replace(tail.last(0), entities=data.entities, offsets=np.zeros_like(data.offsets))
        joined = concat([lead, tail, data])
        first_new = np.full(len(joined.entities), np.iinfo(np.int64).max)
        first_new[: len(data.entities)] = data.ticks[data.offsets[:-1]]
        return joined, joined.ticks >= first_new[joined.codes], resting

    def _needed_for(self, arriving: tuple[str, ...], remembered: tuple[str, ...]) -> set[str]:
        """The VMs whose remembered rows the model reads, to answer for those `arriving`."""
        return set(arriving)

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


def _periods(
    data: Telemetry, new: Bools, remembered: int, most_cells: float
) -> Iterator[tuple[Telemetry, Ints | slice, Ints | slice, Bools]]:
    """`data` cut by time, each part with the rows that a stream would remember before it.

    Gives the part, its VMs and its rows as positions in `data`, and which of its rows are new.
    """
    everything, count = slice(None), int(data.values.size // most_cells) + 1
    if count == 1:
        yield data, everything, everything, new
        return
    times = np.sort(data.ticks[:: max(1, len(data) // (100 * count))])
    period = np.searchsorted(times[len(times) * np.arange(1, count) // count], data.ticks)
    sizes = np.bincount(data.codes * count + period, minlength=len(data.entities) * count)
    for number, stops in enumerate(np.cumsum(sizes).reshape(-1, count).T):
        starts = stops - sizes[number::count]
        vms = np.flatnonzero(starts < stops)
        rows = ranges(np.maximum(starts - remembered, data.offsets[:-1])[vms], stops[vms])
        own = new[rows] & (period[rows] == number)
        yield data.take(rows), everything if len(vms) == len(stops) else vms, rows, own
