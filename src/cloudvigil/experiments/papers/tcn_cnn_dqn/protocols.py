"""Naming the fault, moving to an unfamiliar environment, and adapting along a stream."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch.utils.flop_counter import FlopCounterMode

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.errors import suggest
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.fine_tuning import Tuner
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.dqn import Action, AdaptationEnv, Control, DQNAgent, Examples, Streams
from cloudvigil.dqn.environment import shifted_regimes
from cloudvigil.dqn.transfer import BATCH_WINDOWS, TransferModule
from cloudvigil.experiments.config import Name
from cloudvigil.experiments.general_protocols import without_annotations
from cloudvigil.experiments.papers.tcn_cnn_dqn.episodes import (
    FOLDS,
    as_episodes,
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
from cloudvigil.experiments.protocol import (
    Outcome,
    Protocol,
    cpu_seconds,
    labels_of,
    window_seconds,
)
from cloudvigil.nn.classifier import NeuralClassifier
from cloudvigil.preprocessing import split_by_time

_TRAINING_EPISODES_SCORED = 18
_ROWS_DRAWN = 1500

GOALS = (0.8, 0.9, 0.95)
_NEW_BATCHES = 10
_CURVE_WINDOWS = 300

Labelled = tuple[Floats, Ints]

SHIFTS = (1.1, 1.2, 1.3)
LABEL_CONDITIONS: dict[str, dict[str, Any]] = {
    "ten batches late": {"label_delay": 10},
    "one in four": {"label_share": 0.25},
    "never": {"label_share": 0},
}
# Past any job's seed, which is what training streams start from.
_TEST_SEEDS = 2**32


class Classification(Protocol):
    """Train on four fifths and classify every window of the rest, at its natural prevalence."""

    role: ClassVar[type[Model]] = Classifier

    split: Literal["episode", "random", "time"] = "episode"
    """By whole episodes, a fold for each seed; by window, as the paper does, which leaks; or by
    time. Only the last has windows that straddle the start of a fault."""

    def run(self, data: Telemetry, model: Classifier, seed: int) -> Outcome:
        train, test = self._parts(data, model.window, seed)
        fit_seconds = cpu_seconds(model.fit, train, "label")

        probabilities, codes = _classified(model, test)
        metrics = quality(probabilities, codes)
        right = probabilities.argmax(axis=1) == codes
        for code in np.unique(codes):
            metrics[f"recall/{model.classes[code]}"] = float(right[codes == code].mean())
        if self.split == "episode":
            seen = train.entities[:: len(train.entities) // _TRAINING_EPISODES_SCORED + 1]
            accuracy = quality(*_classified(model, train.select(seen)))["accuracy"]
            metrics["overfit"] = accuracy - metrics["accuracy"]
        metrics |= {"fit_seconds": fit_seconds, "window_seconds": window_seconds(model, test)}

        raw: dict[str, Array] = {
            "classes": np.array(model.classes),
            "class_counts": np.bincount(labels_of(train).codes + 1)[1:],
            "metrics": np.array(data.metrics),
            "readings": data.values[:_ROWS_DRAWN],
        }
        if isinstance(model, NeuralClassifier):
            metrics["parameters"] = sum(p.numel() for p in model.network.parameters())
            metrics["gflops"] = _gflops(model, len(data.metrics))
            raw["standardised"] = model.standardise(raw["readings"])
            raw |= {str(name): c.to_numpy() for name, c in model.learning_curve.items()}
        return Outcome(metrics, raw=raw)

    def _parts(self, data: Telemetry, window: int, seed: int) -> tuple[Telemetry, Telemetry]:
        if self.split == "episode":
            return episode_fold(data, window, seed)
        if self.split == "time":
            return split_by_time(data, 1 - 1 / FOLDS)
        data = as_episodes(data, window)
        held = np.random.default_rng(seed).random(len(data)) < 1 / FOLDS
        return (
            data.annotate(label=np.where(held, "", data["label"])),
            data.annotate(label=np.where(held, data["label"], "")),
        )


def _gflops(model: NeuralClassifier, metrics: int) -> float:
    """Billions of floating-point operations to classify one online batch, as torch counts them."""
    weights = next(model.network.parameters())
    # A recurrent layer is counted only when it is not fused into one oneDNN call.
    with (
        FlopCounterMode(display=False) as counter,
        torch.backends.mkldnn.flags(False, allow_tf32=None),
    ):
        model.network(weights.new_zeros(BATCH_WINDOWS, model.window, metrics))
    return counter.get_total_flops() / 1e9


def _classified(model: Classifier, data: Telemetry) -> tuple[Array, Array]:
    """The probabilities and the class of every labelled row that ends a window."""
    probabilities = model.predict_proba(without_annotations(data)).values
    codes = labels_of(data).codes_among(model.classes)
    scored = (codes >= 0) & ~np.isnan(probabilities[:, 0])
    return probabilities[scored], codes[scored]


class Transfer(Protocol):
    """Pre-train on the familiar VMs, adapt on some unfamiliar episodes, test on the other ones."""

    role: ClassVar[type[Model]] = NeuralClassifier

    levels: tuple[float, ...] = (0.96,)
    """The pre-training accuracies from which to time adaptation."""
    iterations: int = Field(default=500, ge=1)
    """The most steps on ten new batches. A goal that is never reached counts as this many."""
    measure_every: int = Field(default=10, ge=1)
    passes: int = Field(default=10, ge=1)
    """Over the cache of 20 batches, in the one fine-tune after which recovery is measured."""
    scratch: bool = True
    """Also train from scratch on all of the unfamiliar training episodes."""

    def run(self, data: Telemetry, model: NeuralClassifier, seed: int) -> Outcome:
        (home, home_test), (away, away_test) = (
            episode_fold(part, model.window, seed) for part in environments(data)
        )
        model = model.clone(checkpoints=self.levels).fit(home, "label")
        new, test = spaced_windows(model, away), spaced_windows(model, away_test)
        order = np.random.default_rng(seed).permutation(len(new[1]))
        new = new[0][order], new[1][order]

        frozen = _quality(model.tuner(1, 1e-3), test)
        recovered = self._recovered(model, new, test, Control(layers="all", passes=self.passes))
        cheaply = self._recovered(model, new, test, Control(passes=self.passes))
        metrics = {
            "familiar": _own_accuracy(model, home_test),
            "frozen": frozen["accuracy"],
            "frozen_f1": frozen["f1"],
            "recovered": recovered["accuracy"],
            "recovered_f1": recovered["f1"],
            "recovered_by_head": cheaply["accuracy"],
        }
        if self.scratch:
            scratch = _own_accuracy(model.clone(checkpoints=()).fit(away, "label"), away_test)
            metrics |= {"scratch": scratch, "recovery": metrics["recovered"] / scratch}

        curves = {level: self._curve(model.checkpoint(level), new, test) for level in model.reached}
        for level, curve in curves.items():
            for goal in GOALS:
                steps = self.measure_every * np.flatnonzero(curve >= goal)
                metrics[f"iterations/{level}/{goal}"] = float(min(steps, default=self.iterations))
        return Outcome(metrics, raw={f"curve/{level}": curve for level, curve in curves.items()})

    def _recovered(
        self, model: NeuralClassifier, new: Labelled, test: Labelled, control: Control
    ) -> dict[str, float]:
        tuner = model.tuner(control.layers, control.tuning_rate)
        cached = slice(control.cache_batches * BATCH_WINDOWS)
        cache = [Examples.of(tuner, new[0][cached], new[1][cached])]
        TransferModule(tuner, model.seed, cache=cache).apply(Action.FINE_TUNE, control)
        return _quality(tuner, test)

    def _curve(self, model: NeuralClassifier, new: Labelled, test: Labelled) -> Floats:
        """Accuracy as every layer is fine-tuned, until the last goal is reached."""
        tuner, spaced = model.tuner("all", 1e-3), slice(0, None, len(test[1]) // _CURVE_WINDOWS + 1)
        windows, codes = test[0][spaced], test[1][spaced]
        shown = np.arange(min(_NEW_BATCHES * BATCH_WINDOWS, len(new[1])))
        batches = np.array_split(shown, _NEW_BATCHES)
        curve: list[float] = []
        for done in range(0, self.iterations + 1, self.measure_every):
            steps = range(max(done - self.measure_every, 0), done)
            rows = [batches[step % _NEW_BATCHES] for step in steps]
            tuner.train((new[0][batch], new[1][batch]) for batch in rows)
            curve.append(np.mean(tuner.probabilities(windows).argmax(axis=1) == codes))
            if curve[-1] >= GOALS[-1]:
                break
        return np.array(curve)


def _quality(tuner: Tuner, test: Labelled) -> dict[str, float]:
    return quality(tuner.probabilities(tuner.features(test[0])), test[1])


def _own_accuracy(model: NeuralClassifier, data: Telemetry) -> float:
    return _quality(model.tuner(1, 1e-3), spaced_windows(model, data))["accuracy"]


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
        deployed = _Deployment(self, model, seed)
        shown, held_out = ([deployed.examples(fold[side]) for fold in folds] for side in (0, 1))

        policies, raw = {}, dict[str, Array]()
        for name, agent in self.agents.items():
            regimes = deployed.rehearsal(folds[0][0]) if agent.rehearsed else shown
            training = Logged(deployed.env({"state": agent.state}, regimes))
            dqn = DQNAgent(**agent.settings).clone(seed=seed).fit(training)
            policies[name] = Policy({"state": agent.state}, dqn.act)
            raw |= {f"training_{key}/{name}": training[key] for key in ("accuracy", "action")}
        policies |= {name: fixed_policies(seed)[name] for name in self.policies}

        logs = {name: deployed.play(policy, shown, held_out) for name, policy in policies.items()}
        first, log = next(iter(policies.values())), next(iter(logs.values()))
        metrics = quality(np.concatenate(log["probabilities"]), log["codes"].ravel())
        metrics |= self._compare(logs) | {"window_seconds": window_seconds(model, folds[0][1])}
        by_stream = log["accuracy"].reshape(self.test_streams, -1)
        metrics["settled_accuracy"] = by_stream[:, 5 * by_stream.shape[1] // 6 :].mean()
        for condition, changes in LABEL_CONDITIONS.items() if self.label_conditions else ():
            accuracy = deployed.play(first, shown, held_out, **changes)["accuracy"]
            metrics[f"labels/{condition}"] = accuracy.mean()
        if self.drift_index:
            metrics["drift_index"] = deployed.drift_index(first, *folds[0])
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
class _Deployment:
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
