"""The fixed policies that the DQN is compared with, and playing any policy on test streams."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations
from time import process_time
from typing import Any

import gymnasium
import numpy as np

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.dqn import Action

_NO_TRIGGERS: dict[str, Any] = dict.fromkeys(("period", "trigger_accuracy", "trigger_loss_ratio"))


@dataclass(frozen=True)
class Policy:
    """When it decides, as settings of `Control`, and what it decides."""

    control: dict[str, Any]
    act: Callable[[Floats], int] = lambda state: Action.FINE_TUNE


def fixed_policies(seed: int) -> dict[str, Policy]:
    """By name. "random" takes any action; "random-0.25" fine-tunes at random, that often."""
    rng, every_batch = np.random.default_rng(seed), {"period": 1}
    return {
        "never": Policy(_NO_TRIGGERS),
        "always": Policy(every_batch),
        **{f"periodic-{n}": Policy(_NO_TRIGGERS | {"period": n}) for n in (2, 4, 10, 20)},
        **{
            f"threshold-{level}": Policy(_NO_TRIGGERS | {"trigger_accuracy": level})
            for level in (0.7, 0.8, 0.9, 0.95)
        },
        "random": Policy(every_batch, lambda state: int(rng.integers(len(Action)))),
        "random-0.25": Policy(every_batch, lambda state: int(rng.random() < 0.25)),
    }


class Logged(gymnasium.Wrapper[Floats, Any, Floats, Any]):
    """Keeps each step's `info`, with its reward and the CPU seconds that it took."""

    def __init__(self, env: gymnasium.Env[Floats, Any]) -> None:
        super().__init__(env)
        self.steps: list[dict[str, Any]] = []

    def step(self, action: Any) -> Any:
        started = process_time()
        result = super().step(action)
        self.steps.append(result[4] | {"reward": result[1], "seconds": process_time() - started})
        return result

    def __getitem__(self, key: str) -> Array:
        return np.array([step[key] for step in self.steps])


def play(env: gymnasium.Env[Floats, Any], policy: Policy, seeds: Iterable[int]) -> Logged:
    """One stream for each seed. Every policy meets the same streams."""
    logged = Logged(env)
    for seed in seeds:
        state, over = logged.reset(seed=seed)[0], False
        while not over:
            state, _, _, over, _ = logged.step(policy.act(state))
    return logged


def best_within(budget: float, points: Iterable[tuple[float, float]]) -> float:
    """The best accuracy for `budget` updates, from one (updates, accuracy) or a blend of two."""
    ordered = sorted(points)
    alone = [accuracy for updates, accuracy in ordered if updates <= budget]
    blends = [
        float(np.interp(budget, [cheap[0], dear[0]], [cheap[1], dear[1]]))
        for cheap, dear in combinations(ordered, 2)
        if cheap[0] < budget < dear[0]
    ]
    return max(alone + blends, default=np.nan)
