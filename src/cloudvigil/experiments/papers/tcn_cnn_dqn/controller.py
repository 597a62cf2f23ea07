"""Policies on streams that they have not seen: Fig 13-15, Table 8, and the fixed policies."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import suggest
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.dqn import Action, AdaptationEnv, Control, DQNAgent, Examples, Streams
from cloudvigil.dqn.rehearsal import shifted_regimes
from cloudvigil.experiments.config import Name
from cloudvigil.experiments.papers.tcn_cnn_dqn.classification import window_seconds
from cloudvigil.experiments.papers.tcn_cnn_dqn.episodes import (
    environments,
    episode_fold,
    quality,
    spaced_windows,
)
from cloudvigil.experiments.papers.tcn_cnn_dqn.policies import (
    Logged,
    Policy,
    best_within,
    fixed_policies,
    play,
)
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.nn.classifier import NeuralClassifier

SHIFTS = (1.1, 1.2, 1.3)
LABEL_CONDITIONS: dict[str, dict[str, Any]] = {
    "ten batches late": {"label_delay": 10},
    "one in four": {"label_share": 0.25},
    "never": {"label_share": 0},
}
# Past any job's seed, which is what training streams start from.
_TEST_SEEDS = 2**32


class Agent(Settings):
    """A DQN to train."""

    state: Literal["paper", "rich"] = "rich"
    rehearsed: bool = False
    """Train only on shifted copies of the familiar data, as `AdaptiveClassifier` does."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Of `DQNAgent`."""


class Controller(Protocol):
    """Streams move between the familiar and the unfamiliar VMs.

    Labels come from training episodes. Every test figure comes from held-out episodes, which no
    classifier or agent is trained on. Metrics without a suffix are those of the first policy.
    """

    role: ClassVar[type[Model]] = NeuralClassifier

    agents: dict[Name, Agent] = Field(default_factory=dict)
    policies: tuple[str, ...] = tuple(fixed_policies(0))
    """The fixed ones, which follow the agents."""
    control: Control = Field(default_factory=Control)
    streams: Streams = Field(default_factory=Streams)
    test_streams: int = Field(default=3, ge=1, le=1000)
    deploy_accuracy: float = Field(default=0.96, gt=0, le=1)
    """The checkpoint to deploy; the best epoch, if training never gets there."""
    label_conditions: bool = False
    """Also play the first policy with labels that come late, in part or never."""
    drift_index: bool = False

    @model_validator(mode="after")
    def _policies_exist(self) -> Self:
        known = fixed_policies(0)
        for name in set(self.policies) - set(known):
            raise ValueError(f"unknown policy {name!r}; {suggest(name, known)}")
        for agent in self.agents.values():
            DQNAgent(**agent.settings)
        if not (self.agents or self.policies):
            raise ValueError("give at least one agent or policy")
        return self

    def run(self, data: Telemetry, model: NeuralClassifier, seed: int) -> Outcome:
        folds = [episode_fold(part, model.window, seed) for part in environments(data)]
        model = model.clone(checkpoints=(self.deploy_accuracy,)).fit(folds[0][0], "label")
        model = model.checkpoint(self.deploy_accuracy) if model.reached else model
        arena = _Arena(self, model, seed)
        shown, held_out = ([arena.examples(fold[side]) for fold in folds] for side in (0, 1))

        policies, raw = {}, dict[str, Array]()
        for name, agent in self.agents.items():
            regimes = arena.rehearsal(folds[0][0]) if agent.rehearsed else shown
            training = Logged(arena.env({"state": agent.state}, regimes))
            dqn = DQNAgent(**agent.settings).clone(seed=seed).fit(training)
            policies[name] = Policy({"state": agent.state}, dqn.act)
            raw |= {f"training_{key}/{name}": training[key] for key in ("accuracy", "action")}
        policies |= {name: fixed_policies(seed)[name] for name in self.policies}

        logs = {name: arena.play(policy, shown, held_out) for name, policy in policies.items()}
        first, log = next(iter(policies.values())), next(iter(logs.values()))
        metrics = quality(np.concatenate(log["probabilities"]), log["codes"].ravel())
        metrics |= self._compare(logs) | {"window_seconds": window_seconds(model, folds[0][1])}
        by_stream = log["accuracy"].reshape(self.test_streams, -1)
        metrics["settled_accuracy"] = by_stream[:, 5 * by_stream.shape[1] // 6 :].mean()
        for condition, changes in LABEL_CONDITIONS.items() if self.label_conditions else ():
            accuracy = arena.play(first, shown, held_out, **changes)["accuracy"]
            metrics[f"labels/{condition}"] = accuracy.mean()
        if self.drift_index:
            metrics["drift_index"] = arena.drift_index(first, *folds[0])
        raw |= {f"accuracy/{name}": log["accuracy"] for name, log in logs.items()}
        return Outcome(metrics, raw=raw)

    def _compare(self, logs: dict[str, Logged]) -> dict[str, float]:
        metrics = {}
        for name, log in logs.items():
            metrics[f"accuracy/{name}"] = log["accuracy"].mean()
            metrics[f"updates/{name}"] = np.mean(log["action"] == Action.FINE_TUNE)
            metrics[f"resets/{name}"] = np.mean(log["action"] == Action.RESET)
            metrics[f"reward/{name}"] = log["reward"].mean()
            metrics[f"{name}/stream_seconds"] = log["seconds"].sum() / self.test_streams
        fixed = [(metrics[f"updates/{n}"], metrics[f"accuracy/{n}"]) for n in self.policies]
        for name in self.agents:
            metrics[f"best_fixed/{name}"] = best_within(metrics[f"updates/{name}"], fixed)
        return metrics


@dataclass(frozen=True)
class _Arena:
    """One deployed classifier, and the environments built around it."""

    protocol: Controller
    model: NeuralClassifier
    seed: int

    def examples(self, data: Telemetry, scale: float = 1) -> Examples:
        return Examples.of(self._tuner(), *spaced_windows(self.model, data, scale))

    def rehearsal(self, data: Telemetry) -> list[Examples]:
        rng = np.random.default_rng(self.seed)
        return shifted_regimes(self._tuner(), *spaced_windows(self.model, data), rng)

    def env(
        self,
        control: dict[str, Any],
        regimes: list[Examples],
        held_out: list[Examples] | None = None,
        **streams: Any,
    ) -> AdaptationEnv:
        return AdaptationEnv(
            self._tuner(),
            regimes,
            self.protocol.streams.model_copy(update=streams),
            self.protocol.control.model_copy(update=control),
            held_out,
        )

    def play(
        self, policy: Policy, shown: list[Examples], held_out: list[Examples], **streams: Any
    ) -> Logged:
        count = self.protocol.test_streams
        seeds = _TEST_SEEDS + self.seed * count + np.arange(count)
        return play(self.env(policy.control, shown, held_out, **streams), policy, seeds.tolist())

    def drift_index(self, policy: Policy, train: Telemetry, test: Telemetry) -> float:
        """One minus the mean relative loss of accuracy when every raw metric is scaled up."""
        batches = max(self.protocol.streams.batches // 3, 3)
        steady = {"course": "steady", "batches": batches, "wrong_label_bursts": 0}
        unshifted, *shifted = [
            self.play(policy, [self.examples(train, by)], [self.examples(test, by)], **steady)[
                "accuracy"
            ].mean()
            for by in (1, *SHIFTS)
        ]
        return float(np.clip(np.mean(shifted) / unshifted, 0, 1))

    def _tuner(self) -> Any:
        return self.model.tuner(self.protocol.control.layers, self.protocol.control.tuning_rate)
