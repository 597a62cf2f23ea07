"""The paper's decision process (Eq 8-9) as a Gymnasium environment."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.fine_tuning import Tuner
from cloudvigil.core.tables.labels import UNLABELLED
from cloudvigil.dqn.reward import Reading
from cloudvigil.dqn.streams import Examples, Streams
from cloudvigil.dqn.transfer import STATE_SIZES, Action, Control, TransferModule


class AdaptationEnv(gymnasium.Env[Floats, Any]):
    """An episode is one new stream, begun with the pre-trained weights and an empty cache.

    A step applies an `Action` and then classifies the next batch. The action counts as "keep"
    unless labels have just arrived and a trigger has fired. The state shows the labels as they
    were reported, late or wrong; the reward and `info` use the true ones.

    `regimes` holds each regime's examples. With `held_out`, other examples of the same regimes,
    the reward and `info` come from those, which the classifier is never fine-tuned on.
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
        if self._batch == self.streams.batches - 1:
            raise InputError("the stream has ended; call reset")
        taken = Action(int(action)) if self._due else Action.KEEP
        self._module.apply(taken, self.control)
        self._batch += 1

        examples, rows = self._judged
        batch = examples[rows[self._batch]]
        probabilities = self.tuner.probabilities(batch.features)
        reading = Reading.of(probabilities, batch.codes, batch.compressions)
        cost = self.control.update_cost * (taken == Action.FINE_TUNE)
        info = {
            "action": taken,
            "accuracy": reading.accuracy,
            "probabilities": probabilities,
            "codes": batch.codes,
        }
        reward = reading.reward(self.control.loss_reward) - cost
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
