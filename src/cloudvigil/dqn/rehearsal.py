"""Training a controller before any drift has been seen, on shifted copies of the training data.

Algorithm 1 explores on the live stream. Here the random resets and fine-tunes happen in
rehearsal, so the live controller only ever takes its best action.
"""

from typing import Any

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.fine_tuning import FineTunable, Tuner
from cloudvigil.dqn.agent import DQNAgent
from cloudvigil.dqn.environment import AdaptationEnv
from cloudvigil.dqn.streams import Examples, Streams
from cloudvigil.dqn.transfer import Control
from cloudvigil.preprocessing import Windows

# The paper's discount looks so far ahead that an update's small cost drowns in the noise.
REHEARSED_AGENT: dict[str, Any] = {
    "gamma": 0.9,
    "reward_scale": 0.3,
    "centre_rewards": True,
    "anneal": True,
}

_SHIFTS = 4
_MOST_WINDOWS = 4000


def shifted_regimes(
    tuner: Tuner, windows: Floats, codes: Ints, rng: np.random.Generator
) -> list[Examples]:
    """Standardised windows as they are, then with each metric's level and spread changed."""
    stretches = rng.lognormal(0, 0.4, (_SHIFTS, windows.shape[2]))
    moves = rng.normal(0, 1, stretches.shape)
    shifted = (windows * stretch + move for stretch, move in zip(stretches, moves, strict=True))
    return [Examples.of(tuner, regime, codes) for regime in (windows, *shifted)]


def rehearse(
    agent: DQNAgent,
    model: FineTunable,
    control: Control,
    windows: Windows,
    codes: Ints,
    chosen: Ints,
    anchors: Examples,
    rng: np.random.Generator,
) -> DQNAgent:
    """`agent`, trained on streams of the latest `chosen` windows, in batches as they arrived."""
    chosen = chosen[-_MOST_WINDOWS:]
    tuner = model.tuner(control.layers, control.tuning_rate)
    regimes = shifted_regimes(tuner, model.standardise(windows[chosen]), codes[chosen], rng)
    streams = Streams(consecutive=True)
    return agent.fit(AdaptationEnv(tuner, regimes, streams, control, anchors=anchors))
