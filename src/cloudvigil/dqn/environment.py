"""The paper's decision process (Eq 8-9) as a Gymnasium environment, and its streams of batches."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import gymnasium
import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.fine_tuning import Tuner
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.labels import UNLABELLED
from cloudvigil.dqn.transfer import (
    BATCH_WINDOWS,
    STATE_SIZES,
    Action,
    BatchOutcome,
    Control,
    Examples,
    TransferModule,
)

_SPELL_BATCHES = (30, 70)
_BURST_BATCHES = (4, 12)
_SHIFTS = 4


class Streams(Settings):
    """A kind of stream. Regime 0 is the familiar one, on which the classifier was trained.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.dqn import Streams
    >>> regimes = Streams(course="three-phase", batches=3).regimes(2, np.random.default_rng(0))
    >>> regimes.sum(axis=1).tolist()  # the unfamiliar windows in each batch of 32
    [0, 19, 32]
    """

    course: Literal["spells", "three-phase", "steady"] = "spells"
    """Stable spells that end in a jump or a drift, to a new regime and back again; the paper's
    familiar, mixed and unfamiliar thirds; or the last regime throughout."""
    batches: int = Field(default=300, ge=3, le=100_000)
    """The length of a stream, in batches of 32 windows."""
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


class AdaptationEnv(gymnasium.Env[Floats, Any]):
    """An episode is one new stream, begun with the pre-trained weights and an empty cache.

    A step applies an `Action` and then classifies the next batch. The action counts as "keep"
    unless labels have just arrived and a trigger has fired. The state shows the labels as they
    were reported, late or wrong; the reward and `info` use the true ones.

    Parameters
    ----------
    tuner : Tuner
        The weights to adapt, from a fitted classifier's `tuner` method.
    regimes : sequence of Examples
        Each regime's examples, the familiar regime's first.
    streams : Streams, optional
        How streams move between the regimes, and how their labels arrive.
    control : Control, optional
        The triggers, the state, and what the actions do and cost.
    held_out : sequence of Examples, optional
        Other examples of the same regimes, which the classifier is never fine-tuned on. The
        reward and `info` then come from these.
    anchors : Examples, optional
        Training windows, which stand in for classes that the cache lacks.

    References
    ----------
    Chen, Xu and Gou, "IaaS Cloud Adaptive Anomaly Detection Based on the DQN Algorithm", Journal of
    Web Engineering 25(4), 2026. DOI 10.13052/jwe1540-9589.2543.

    Examples
    --------
    >>> import numpy as np
    >>> import cloudvigil as cv
    >>> from cloudvigil.dqn import Action, AdaptationEnv, Examples
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = cv.create("linear-classifier", window=1, epochs=10).fit(cpu, labels)
    >>> tuner = model.tuner(layers=1, learning_rate=0.01)
    >>> codes = (labels == "cpu_hog").astype(int)
    >>> env = AdaptationEnv(tuner, [Examples.of(tuner, model.standardise(cpu[:, None]), codes)])
    >>> state, _ = env.reset(seed=0)
    >>> state, reward, _, _, info = env.step(Action.KEEP)
    >>> info["accuracy"]
    1.0
    """

    def __init__(
        self,
        tuner: Tuner,
        regimes: Sequence[Examples],
        streams: Streams | None = None,
        control: Control | None = None,
        held_out: Sequence[Examples] | None = None,
        anchors: Examples | None = None,
    ) -> None:
        self.tuner, self.anchors = tuner, anchors
        self.streams, self.control = streams or Streams(), control or Control()
        self._sizes, self._examples = list(map(len, regimes)), Examples.join(regimes)
        self._held_out = (list(map(len, held_out)), Examples.join(held_out)) if held_out else None
        self._classes = tuner.probabilities(self._examples.features[:1]).shape[1]
        self.action_space = gymnasium.spaces.Discrete(len(Action))
        self.observation_space = gymnasium.spaces.Box(0, 1, (STATE_SIZES[self.control.state],))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """Begin a new stream, and return its first state with an empty `info`."""
        super().reset(seed=seed)
        rng, streams = self.np_random, self.streams
        regimes = streams.regimes(len(self._sizes), rng)
        self._rows = streams.draw(self._sizes, regimes, rng)
        self._labels = streams.reported(self._examples.codes[self._rows], self._classes, rng)
        self._judged = self._examples, self._rows
        if self._held_out:
            sizes, examples = self._held_out
            self._judged = examples, streams.draw(sizes, regimes, rng)
        self.tuner.reset()
        self._module = TransferModule(self.tuner, int(rng.integers(2**32)), self.anchors)
        self._batch = 0
        return self._receive_labels(), {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        """Apply an action, classify the next batch, and return Gymnasium's five values."""
        if self._batch == self.streams.batches - 1:
            raise InputError("the stream has ended; call reset")
        taken = Action(int(action)) if self._due else Action.KEEP
        self._module.apply(taken, self.control)
        self._batch += 1

        examples, rows = self._judged
        batch = examples[rows[self._batch]]
        probabilities = self.tuner.probabilities(batch.features)
        outcome = BatchOutcome.of(probabilities, batch.codes, batch.compressions)
        cost = self.control.update_cost * (taken == Action.FINE_TUNE)
        info = {
            "action": taken,
            "accuracy": outcome.accuracy,
            "probabilities": probabilities,
            "codes": batch.codes,
        }
        reward = outcome.reward(self.control.loss_reward) - cost
        return self._receive_labels(), reward, False, self._batch == self.streams.batches - 1, info

    def _receive_labels(self) -> Floats:
        labelled = self._batch - self.streams.label_delay
        known = np.flatnonzero((labelled >= 0) & (self._labels[max(labelled, 0)] != UNLABELLED))
        self._due = False
        if len(known):
            batch = self._examples[self._rows[labelled, known]]
            self._module.observe(replace(batch, codes=self._labels[labelled, known]), self.control)
            self._due = self._module.decision_due(self.control)
        return self._module.state(self.control)


def shifted_regimes(
    tuner: Tuner, windows: Floats, codes: Ints, rng: np.random.Generator
) -> list[Examples]:
    """Standardised windows as they are, then with each metric's level and spread changed."""
    stretches = rng.lognormal(0, 0.4, (_SHIFTS, windows.shape[2]))
    moves = rng.normal(0, 1, stretches.shape)
    shifted = (windows * stretch + move for stretch, move in zip(stretches, moves, strict=True))
    return [Examples.of(tuner, regime, codes) for regime in (windows, *shifted)]
