"""The transfer module: the cache of labelled batches, the state, the actions and the reward."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.fine_tuning import Tuner
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.settings import Settings

LossReward = Literal["bounded", "printed"]

BATCH_WINDOWS = 32
STATE_SIZES = {"paper": 3, "rich": 9}
_EVIDENCE_BATCHES = 8


def compression(windows: Floats) -> Floats:
    """Eq 12 for each standardised window: 1 when idle, 0 when busy. No action changes it."""
    return 0.5 - np.clip(windows, -3, 3).mean(axis=(1, 2)) / 6


@storable("dqn-reading")
@dataclass(frozen=True)
class BatchOutcome:
    """One batch's accuracy (Eq 10), cross-entropy and compression."""

    accuracy: float
    loss: float
    compression: float

    @classmethod
    def of(cls, probabilities: Floats, codes: Ints, compressions: Floats) -> Self:
        """From each window's class probabilities, label and compression."""
        likelihoods = np.maximum(probabilities[np.arange(len(codes)), codes], 1e-12)
        accuracy = (probabilities.argmax(axis=1) == codes).mean()
        return cls(float(accuracy), float(-np.log(likelihoods).mean()), float(compressions.mean()))

    def reward(self, form: LossReward = "bounded") -> float:
        """Eq 13. As printed, Eq 11 rewards a larger loss, and has no lower bound."""
        for_loss = 1 / (1 + self.loss) if form == "bounded" else 1 - 1 / max(self.loss, 1e-3)
        return 4 * self.accuracy + 3 * for_loss + 3 * self.compression


@storable("dqn-examples")
@dataclass(frozen=True, eq=False)
class Examples:
    """Windows as a tuner sees them, each with its class code and its compression.

    Attributes
    ----------
    features : array
        What the frozen layers make of each window.
    codes : array of int
        Each window's place among the classifier's classes.
    compressions : array
        Eq 12 for each window.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.dqn import Examples
    >>> examples = Examples(np.zeros((3, 8)), np.array([0, 1, 1]), np.full(3, 0.5))
    >>> Examples.join([examples, examples[:1]]).codes.tolist()
    [0, 1, 1, 0]
    """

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


class Action(IntEnum):
    """What the controller can do to the classifier.

    Attributes
    ----------
    KEEP : int
        Leave the weights as they are.
    FINE_TUNE : int
        Train them on the cached batches.
    RESET : int
        Go back to the pre-trained weights.

    Examples
    --------
    >>> from cloudvigil.dqn import Action
    >>> Action(1).name
    'FINE_TUNE'
    """

    KEEP = 0
    FINE_TUNE = 1
    RESET = 2


class Control(Settings):
    """When the controller decides, what it sees, and what its actions do and cost.

    Examples
    --------
    >>> from cloudvigil.dqn import Control
    >>> papers = Control(layers="all", passes=10, state="paper", update_cost=0)
    >>> papers.passes * papers.cache_batches  # the updates in one fine-tune
    200
    """

    layers: Annotated[int, Field(ge=1)] | Literal["all"] = 2
    """How many of the last dense layers are fine-tuned, on cached features. The paper: all."""
    passes: int = Field(default=1, ge=1, le=1000)
    """A fine-tune's iterations for each cached batch. The paper: 10."""
    cache_batches: int = Field(default=20, ge=1, le=1000)
    """How many of the latest labelled batches are kept to fine-tune on."""
    tuning_rate: float = Field(default=1e-3, gt=0)
    """The learning rate of a fine-tune."""

    period: int | None = Field(default=1, ge=1)
    """Decide every so many labelled batches, and also when one of the two triggers fires."""
    trigger_accuracy: float | None = Field(default=0.9, ge=0, le=1)
    """A decision is triggered when a batch's accuracy is below this."""
    trigger_loss_ratio: float | None = Field(default=2.0, gt=1)
    """A decision is triggered when a batch's loss is this many times the cached batches' mean."""

    state: Literal["paper", "rich"] = "rich"
    """The paper's three numbers, or those and six about the cache and the pre-trained weights."""
    update_cost: float = Field(default=0.2, ge=0)
    """Taken from the reward for each fine-tune. A point of accuracy is worth about 0.1."""
    loss_reward: LossReward = "bounded"
    """The reward for a low loss: "bounded" is 1 / (1 + loss), and "printed" is Eq 11 as it
    stands."""


@storable("dqn-transfer-module")
@dataclass(eq=False)
class TransferModule:
    """A classifier's working weights, and the latest labelled batches with how they went."""

    tuner: Tuner
    seed: int
    anchors: Examples | None = None
    """Training windows. They stand in for classes that the cache lacks, so none is forgotten."""
    cache: list[Examples] = field(default_factory=list)
    outcomes: list[BatchOutcome] = field(default_factory=list)
    seen: int = 0
    last_change: int = 0

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 calls the outcomes `readings`."""
        return {"outcomes" if name == "readings" else name: item for name, item in saved.items()}

    def observe(self, batch: Examples, control: Control) -> None:
        """Score a labelled batch, and only then cache it."""
        probabilities = self.tuner.probabilities(batch.features)
        outcome = BatchOutcome.of(probabilities, batch.codes, batch.compressions)
        self.cache = [*self.cache, batch][-control.cache_batches :]
        self.outcomes = [*self.outcomes, outcome][-control.cache_batches :]
        self.seen += 1

    def decision_due(self, control: Control) -> bool:
        """Whether the latest batch fires the periodic trigger or a performance trigger."""
        *earlier, latest = self.outcomes
        usual_loss = np.mean([outcome.loss for outcome in earlier]) if earlier else math.inf
        return bool(
            (control.period and self.seen % control.period == 0)
            or latest.accuracy < (control.trigger_accuracy or 0)
            or (
                control.trigger_loss_ratio and latest.loss > control.trigger_loss_ratio * usual_loss
            )
        )

    def state(self, control: Control) -> Floats:
        """What the policy sees; every entry is between 0 and 1. All zeros before any label."""
        if not self.cache:
            return np.zeros(STATE_SIZES[control.state], np.float32)
        batch, latest = self.cache[-1], self.outcomes[-1]
        state = [latest.accuracy, 1 / (1 + latest.loss), latest.compression]
        if control.state == "rich":
            accuracies = [outcome.accuracy for outcome in self.outcomes]
            pretrained = self.tuner.probabilities(batch.features, pretrained=True)
            state += [
                np.mean(pretrained.argmax(axis=1) == batch.codes),
                sum(accuracies[-4:]) / len(accuracies[-4:]),
                sum(accuracies) / len(accuracies),
                min(accuracies),
                # Wrong labels show as a loss far above any that drift brings.
                1 / (1 + max(outcome.loss for outcome in self.outcomes)),
                min((self.seen - self.last_change) / control.cache_batches, 1),
            ]
        return np.array(state, np.float32)

    def pretrained_leads(self) -> bool:
        """Whether the pre-trained weights would have done better on the last few batches."""
        recent = Examples.join(self.cache[-_EVIDENCE_BATCHES:])
        verdicts = self.tuner.probabilities(recent.features, pretrained=True).argmax(axis=1)
        achieved = [outcome.accuracy for outcome in self.outcomes[-_EVIDENCE_BATCHES:]]
        return bool(np.mean(verdicts == recent.codes) > np.mean(achieved))

    def apply(self, action: Action, control: Control) -> None:
        """Keep the weights, fine-tune them on the cache, or go back to the pre-trained ones."""
        if action == Action.FINE_TUNE:
            self.tuner.train(self._training_batches(control.passes))
        elif action == Action.RESET:
            self.tuner.reset()
        if action != Action.KEEP:
            self.last_change = self.seen

    def _training_batches(self, passes: int) -> Iterator[tuple[Floats, Ints]]:
        """The cache, shuffled, since one batch of one VM tends to hold a single class."""
        cached = Examples.join(self.cache)
        if self.anchors:
            absent = ~np.isin(self.anchors.codes, cached.codes)
            cached = Examples.join([cached, self.anchors[absent]])
        rng = np.random.default_rng([self.seed, self.seen])
        for _ in range(passes):
            order = rng.permutation(len(cached))
            for rows in np.array_split(order, math.ceil(len(order) / BATCH_WINDOWS)):
                yield cached.features[rows], cached.codes[rows]
