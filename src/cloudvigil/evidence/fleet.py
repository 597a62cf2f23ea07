"""The evidence about a fleet, for any model to keep and to read its batches through."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import DataWarning, InputError, listed
from cloudvigil.core.estimators.inputs import Batch, Inputs
from cloudvigil.core.per_vm import per_vm
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.evidence.peers import NO_DOMAIN, Peers, divergences
from cloudvigil.evidence.rates import RATE
from cloudvigil.evidence.relations import Relations
from cloudvigil.evidence.residuals import Findings, Learnt, Memory, blank_memory, examine, learn
from cloudvigil.evidence.seasonal import LEVEL, start_at
from cloudvigil.evidence.state import Pace, Timeline, guess_rows_per_day, parts, records
from cloudvigil.evidence.trend import TREND

T = TypeVar("T")


@storable("evidence")
@dataclass(frozen=True, eq=False)
class FleetEvidence:
    """What is usual for each VM of a fleet, and the means to say how new rows differ from it.

    A model learns one in `_fit`, gives its `new_memory` from `_new_memory`, and calls `read` on
    each batch. Reading is causal, and goes on learning in the batch's memory.

    Attributes
    ----------
    inputs : Inputs
        The model's metrics, step and training VMs.
    rows_per_day : float
        For undated rows, the length of the daily cycle, if one was found.
    warm_up : int
        The readings that a metric needs before it gives evidence.
    timezone : str or None
        The zone of the daily and the weekly profile. None is UTC.
    memory : dict of array
        The state that each training VM starts with, and last that of any other VM.
    relations : Relations
        Each VM's regression and map.
    peers : Peers
        The detection domains.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> from cloudvigil.evidence import FleetEvidence
    >>> class LargestDeparture(cv.Detector):
    ...     _evidence: FleetEvidence
    ...
    ...     def _fit(self, batch, labels):
    ...         self._evidence = FleetEvidence.fit(batch, self.inputs)[0]
    ...
    ...     def _new_memory(self, entities):
    ...         return self._evidence.new_memory(entities)
    ...
    ...     def _score(self, batch):
    ...         parts = self._evidence.read(batch)
    ...         return np.concatenate([abs(found.departure).max(axis=1) for *_, found in parts])
    >>> noise = np.random.default_rng(0).normal(50, 1, 500)
    >>> LargestDeparture().fit(noise).score([50, 70]).values.round()
    array([ 0., 16.], dtype=float32)
    """

    inputs: Inputs
    rows_per_day: float
    warm_up: int
    timezone: str | None
    memory: Memory
    relations: Relations
    peers: Peers

    @classmethod
    def blank(cls, inputs: Inputs, rows_per_day: float, warm_up: int, timezone: str | None) -> Self:
        """Evidence that knows nothing yet of any VM."""
        shape = len(inputs.entities) + 1, len(inputs.metrics)
        memory = blank_memory(*shape, Pace.of(rows_per_day, warm_up, inputs.dated))
        records(memory["rates"], RATE)["origin"] = inputs.medians
        known = Relations.blank(*shape), Peers.none(*shape)
        return cls(inputs, rows_per_day, warm_up, timezone, memory, *known)

    @classmethod
    def fit(
        cls,
        batch: Batch,
        inputs: Inputs,
        warm_up: int = 60,
        timezone: str | None = None,
        seed: int = 0,
        summarise: Callable[[Learnt, float], T] | None = None,
    ) -> tuple[Self, dict[int, T | None]]:
        """Learn from the rows at `batch.ends`.

        `summarise` is given what each VM's rows showed, and the rows in a day. Its results come
        back too, by the VM's place.
        """
        by_vm = _learnable(batch, warm_up)
        day = NANOSECONDS_PER_DAY / inputs.duration
        if not inputs.dated:
            longest = batch.ends[max(by_vm.values(), key=lambda rows: rows.stop - rows.start)]
            day = guess_rows_per_day(batch.data.values[longest]) or day
        evidence = cls.blank(inputs, float(day), warm_up, timezone)
        values, timeline = evidence._rows(batch)
        fits = per_vm(
            partial(_learn_one, evidence.pace, seed, summarise, float(day)),
            [values[rows] for rows in by_vm.values()],
            [timeline.take(rows) for rows in by_vm.values()],
        )
        memory = evidence.memory
        for vm, (own, relations, _) in zip(by_vm, fits, strict=True):
            for name, array in own.items():
                memory[name][vm] = array[0]
            memory["place"][vm] = vm
            evidence.relations.gains[vm] = relations.gains[0]
            evidence.relations.weights[vm] = relations.weights[0]
        evidence.fill_in()

        rates, spreads = records(memory["rates"], RATE), records(memory["trends"], TREND)["spread"]
        gauges = rates["direction"] == 0
        peers = Peers.find(values, timeline, rates["origin"], spreads * gauges)
        return replace(evidence, peers=peers), {
            vm: fit[2] for vm, fit in zip(by_vm, fits, strict=True)
        }

    @property
    def pace(self) -> Pace:
        """The durations in rows."""
        return Pace.of(self.rows_per_day, self.warm_up, self.inputs.dated)

    @property
    def learnt(self) -> Bools:
        """Which places hold a VM that was learnt from."""
        return self.memory["place"] >= 0

    def fill_in(self) -> None:
        """Start the VMs that were not learnt from with what is typical of the others."""
        rates = records(self.memory["rates"], RATE)
        for known in (rates["direction"], rates["origin"], self.memory["usual"]):
            known[~self.learnt] = np.quantile(known[self.learnt], 0.5, axis=0, method="higher")

    def new_memory(self, entities: Sequence[str]) -> Memory:
        """The state that these VMs start a stream with."""
        places = self.inputs.places(entities)
        return {name: array[places] for name, array in self.memory.items()}

    def peer_groups(self, entities: Sequence[str]) -> Ints:
        """A number for each VM. Those whose evidence depends on one another share one."""
        places = self.inputs.places(entities)
        alone = np.isnan(self.peers.lines[..., 2]).all(axis=1)
        followed = np.isin(self.peers.domains, self.peers.domains[~alone])[places]
        return np.where(followed, self.peers.domains[places], -1 - np.arange(len(places)))

    def read(self, batch: Batch) -> Iterator[tuple[slice, Timeline, Findings]]:
        """The evidence about `batch.ends`, a part at a time, with that part's positions in them."""
        values, timeline = self._rows(batch)
        self._lend(values, timeline, batch.memory)
        against_peers = self._against_peers(batch)
        for rows in parts(*values.shape):
            part = timeline.take(rows)
            found = examine(values[rows], part, batch.memory, self.relations, self.pace)
            if against_peers is not None:
                residuals, peers_say = (array[rows] for array in against_peers)
                apart = divergences(residuals, part.vms, batch.memory["divergences"], self.pace)
                np.copyto(found.expected, peers_say, where=apart > 1)
                np.maximum(found.slow, apart, out=found.slow)
            yield rows, part, found

    def _rows(self, batch: Batch) -> tuple[Floats, Timeline]:
        rows = batch.ends
        steps = self._steps(batch.data.ticks[rows])
        days = (steps + 0.5) / self.rows_per_day
        if self.timezone and self.inputs.dated:
            utc = pd.DatetimeIndex(steps * self.inputs.step, tz="UTC")
            ahead = utc.tz_convert(self.timezone).tz_localize(None) - utc.tz_localize(None)
            days += ahead.to_numpy() / np.timedelta64(1, "D")
        values = batch.raw if len(rows) == len(batch.raw) else batch.raw[rows]
        return values, Timeline(batch.codes, steps, days, batch.depth[rows] == 0)

    def _steps(self, ticks: Ints) -> Ints:
        return (ticks + self.inputs.step // 2) // self.inputs.step

    def _against_peers(self, batch: Batch) -> tuple[Floats, Floats] | None:
        """For `batch.ends`, the residuals of the rows before them, and what their peers implied."""
        if (self.peers.domains == NO_DOMAIN).all():
            return None
        places = self.inputs.places(batch.data.entities)[batch.data.codes]
        residuals = self.peers.residuals(batch.raw, places, self._steps(batch.data.ticks))
        if residuals is None:
            return None
        residuals = residuals[batch.ends - 1]
        residuals[batch.depth[batch.ends] == 0] = np.nan
        units = (self.peers.lines[..., 2] * self.peers.spreads).astype(np.float32)
        return residuals, batch.raw[batch.ends - 1] - residuals * units[places[batch.ends]]

    def _lend(self, values: Floats, timeline: Timeline, memory: Memory) -> None:
        """Start each VM that has sent no row before from the baseline of a peer, if it has any."""
        levels = records(memory["levels"], LEVEL)
        unseen = np.flatnonzero(memory["place"] < 0)
        for vm in unseen[~levels["count"][unseen].any(axis=1)]:
            row = np.searchsorted(timeline.vms, vm)
            if vm in timeline.vms[row : row + 1] and (offer := self.peers.donor(values[row])):
                donor, level = offer
                for name, array in self.memory.items():
                    memory[name][vm] = array[donor]
                rates = records(memory["rates"], RATE)[vm]
                level = np.nan_to_num(level - rates["origin"]) * (rates["direction"] == 0)
                rates["step"] = 0
                start_at(level, timeline.take(slice(row, row + 1)), memory, self.pace)


def _learnable(batch: Batch, warm_up: int) -> dict[int, slice]:
    """For each VM that has enough of `batch.ends`, its positions in them."""
    counts = np.bincount(batch.codes, minlength=len(batch.data.entities))
    short = [
        f"{batch.data.entities[vm]!r} has {counts[vm]}" for vm in np.flatnonzero(counts < warm_up)
    ]
    problem = f"learning what is usual needs {warm_up} rows in a row, but {listed(short)}"
    if len(short) == len(counts):
        raise InputError(problem)
    if short:
        warnings.warn(f"{problem}; left to warm up when scored", DataWarning, stacklevel=5)
    spans = enumerate(zip(np.cumsum(counts).tolist(), counts.tolist(), strict=True))
    return {vm: slice(stop - count, stop) for vm, (stop, count) in spans if count >= warm_up}


def _learn_one(
    pace: Pace,
    seed: int,
    summarise: Callable[[Learnt, float], T] | None,
    rows_per_day: float,
    values: Floats,
    timeline: Timeline,
) -> tuple[Memory, Relations, T | None]:
    learnt = learn(values, timeline._replace(vms=np.zeros_like(timeline.vms)), pace, seed)
    return learnt.memory, learnt.relations, summarise(learnt, rows_per_day) if summarise else None
