"""Streams of batches that move between regimes, to train and test a controller on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.fine_tuning import Tuner
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.labels import UNLABELLED
from cloudvigil.dqn.reward import compression

BATCH_WINDOWS = 32

_SPELL_BATCHES = (30, 70)
_BURST_BATCHES = (4, 12)


@storable("dqn-examples")
@dataclass(frozen=True, eq=False)
class Examples:
    """Windows as a tuner sees them, each with its class code and its compression."""

    features: Floats
    codes: Ints
    compressions: Floats

    @classmethod
    def of(cls, tuner: Tuner, windows: Floats, codes: Ints) -> Self:
        """From standardised windows."""
        return cls(tuner.features(windows), codes, compression(windows))

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> Self:
        """One after another."""
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.features[rows], self.codes[rows], self.compressions[rows])


class Streams(Settings):
    """A kind of stream. Regime 0 is the familiar one, on which the classifier was trained."""

    course: Literal["spells", "three-phase", "steady"] = "spells"
    """Stable spells that end in a jump or a drift, to a new regime and back again; the paper's
    familiar, mixed and unfamiliar thirds; or the last regime throughout."""
    batches: int = Field(default=300, ge=3, le=100_000)
    wrong_label_bursts: float = Field(default=1.0, ge=0, le=10)
    """Bursts in 100 batches. In each, half to all of the labels name another class."""
    label_share: float = Field(default=1.0, ge=0, le=1)
    """The share of windows that ever get a label."""
    label_delay: int = Field(default=0, ge=0)
    """The batches that pass before a batch's labels arrive."""
    consecutive: bool = False
    """A batch is a run of neighbouring windows, as from one VM, and not a draw from a fleet."""

    def regimes(self, count: int, rng: np.random.Generator) -> Ints:
        """The regime of each window of each batch."""
        shape = (self.batches, 1 if self.consecutive else BATCH_WINDOWS)
        if self.course == "steady":
            return np.full(shape, count - 1)
        if self.course == "three-phase":
            unfamiliar = 3 * np.arange(self.batches)[:, None] // self.batches / 2
            return np.where(rng.random(shape) < unfamiliar, count - 1, 0)
        spells: list[Ints] = []
        before = now = 0
        while sum(map(len, spells)) < self.batches:
            length = rng.integers(*_SPELL_BATCHES, endpoint=True)
            arrived = np.arange(1, length + 1)[:, None] / rng.choice([1, length / 2])
            spells.append(np.where(rng.random((length, shape[1])) < arrived, now, before))
            before, now = now, 0 if now or count == 1 else int(rng.integers(1, count))
        return np.concatenate(spells)[: self.batches]

    def draw(self, sizes: Sequence[int], regimes: Ints, rng: np.random.Generator) -> Ints:
        """Each batch's windows, as rows of the regimes' examples joined together."""
        size, first = np.array(sizes)[regimes], np.cumsum([0, *sizes])[regimes]
        onward = np.arange(BATCH_WINDOWS) if self.consecutive else 0
        return first + (rng.integers(size) + onward) % size

    def reported(self, codes: Ints, classes: int, rng: np.random.Generator) -> Ints:
        """The labels that the controller is given for batches whose true ones are `codes`."""
        labels = codes.copy()
        bursts = round(self.wrong_label_bursts * self.batches / 100)
        for start in rng.integers(self.batches, size=bursts):
            burst = slice(start, start + rng.integers(*_BURST_BATCHES, endpoint=True))
            wrong = rng.random(codes[burst].shape) < rng.uniform(0.5, 1)
            labels[burst] = (codes[burst] + wrong * rng.integers(1, classes)) % classes
        return np.where(rng.random(codes.shape) < self.label_share, labels, UNLABELLED)
