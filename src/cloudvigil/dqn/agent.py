"""Deep Q-learning with replay, a target network and a falling epsilon (Algorithm 1)."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, Self

import gymnasium
import numpy as np
import torch
from pydantic import Field

from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import InputError, NotFittedError
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.saving.registry import register
from cloudvigil.nn import Device, choose_device, linear_decay, seeded, train
from cloudvigil.nn.classifier import Width
from cloudvigil.nn.head import Head
from cloudvigil.nn.training import FusedAdam


class ReplayBuffer:
    """The latest transitions, each one row: state, next state, action, reward, and "goes on"."""

    def __init__(self, capacity: int, state_size: int) -> None:
        self.rows = np.empty((capacity, 2 * state_size + 3), np.float32)
        self.columns = [state_size, state_size, 1, 1, 1]
        self.added = 0

    def add(self, state: Floats, following: Floats, *rest: float) -> None:
        """Store a transition in place of the oldest."""
        self.rows[self.added % len(self.rows)] = np.concatenate([state, following, rest])
        self.added += 1

    def sample(
        self, size: int, rng: np.random.Generator, device: torch.device | None = None
    ) -> tuple[torch.Tensor, ...]:
        """Random transitions, by column."""
        chosen = rng.integers(min(self.added, len(self.rows)), size=size)
        return torch.from_numpy(self.rows[chosen]).to(device).split(self.columns, 1)


@register("dqn")
class DQNAgent(Model):
    """Learns any Gymnasium environment with a vector of observations and discrete actions.

    It is the deep Q-network of the paper's Algorithm 1, and has the paper's settings by default.

    References
    ----------
    Chen, Xu and Gou, "IaaS Cloud Adaptive Anomaly Detection Based on the DQN Algorithm", Journal of
    Web Engineering 25(4), 2026. DOI 10.13052/jwe1540-9589.2543.

    Mnih et al., "Human-level control through deep reinforcement learning", Nature 518, 2015.

    Examples
    --------
    >>> import gymnasium
    >>> from cloudvigil.dqn import DQNAgent
    >>> agent = DQNAgent(steps=100, learning_starts=50).fit(gymnasium.make("CartPole-v1"))
    >>> agent.values([0.0, 0.0, 0.1, 0.0]).shape  # one value for each action
    (2,)
    >>> agent.epsilon(25)
    0.55
    """

    steps: int = Field(default=10_000, ge=1, le=100_000_000)
    """The actions taken in training. Each is followed by one update, once learning has started."""
    hidden: tuple[Width, ...] = (64, 128, 64)
    """The widths of the Q-network's hidden layers."""
    gamma: float = Field(default=0.99, ge=0, le=1)
    """The discount of Eq 14."""
    learning_rate: float = Field(default=1e-3, gt=0)
    """The size of Adam's steps."""
    anneal: bool = False
    """Lower the learning rate to zero over the second half, so that the last policy is steady."""
    batch_size: int = Field(default=64, ge=1)
    """The transitions that are replayed in one update."""
    replay_size: int = Field(default=50_000, ge=1, le=100_000_000)
    """The most transitions that are kept for replay."""
    learning_starts: int = Field(default=300, ge=1)
    """The transitions that are stored before the first update."""
    target_period: int = Field(default=100, ge=1)
    """The steps between copies to the target network."""
    final_epsilon: float = Field(default=0.1, ge=0, le=1)
    """The chance of a random action once exploration is over."""
    exploration_share: float = Field(default=0.5, gt=0, le=1)
    """The share of the steps over which epsilon falls from 1."""
    reward_scale: float = Field(default=0.1, gt=0)
    """Rewards are multiplied by this, which keeps the values small."""
    centre_rewards: bool = False
    """Subtract the mean reward so far, which leaves the network only the differences to learn.
    Only for tasks that never end by themselves."""
    device: Device = "cpu"
    """Where the network runs. One so small, asked about one state at a time, suits the CPU."""

    _network: Head | None = None

    @property
    def network(self) -> Head:
        """The Q-network."""
        if self._network is None:
            raise NotFittedError("this DQNAgent is not fitted; call fit first")
        return self._network

    def epsilon(self, step: int) -> float:
        """The chance of a random action at a training step."""
        progress = min(step / (self.exploration_share * self.steps), 1)
        return 1 - (1 - self.final_epsilon) * progress

    def values(self, state: Floats) -> Floats:
        """Q(state, action) for each action.

        Parameters
        ----------
        state : array
            One observation.
        """
        return _values(self.network, state)

    def act(self, state: Floats) -> int:
        """The action of the highest value.

        Parameters
        ----------
        state : array
            One observation.
        """
        return int(self.values(state).argmax())

    def fit(self, env: gymnasium.Env[Any, Any]) -> Self:
        """Learn from scratch by acting in `env` for `steps` steps.

        Parameters
        ----------
        env : gymnasium.Env
            Its observations are vectors, and its actions are numbered from 0.
        """
        state_size, actions = _sizes(env)
        with seeded(self.seed, "cpu"):
            network = Head((state_size, *self.hidden, actions), dropout=0)
        network.place(self.device)

        def loss(batch: tuple[torch.Tensor, ...]) -> torch.Tensor:
            states, taken, goals = batch
            return torch.nn.functional.mse_loss(network(states).gather(1, taken), goals)

        optimiser = FusedAdam(network.parameters(), self.learning_rate)
        updates = self.steps - self.learning_starts + 1
        scheduler = linear_decay(optimiser, updates, self.steps / 2) if self.anneal else None
        train(network, optimiser, lambda: self._experience(env, network), loss, scheduler=scheduler)
        self._network = network
        return self

    def _experience(
        self, env: gymnasium.Env[Any, Any], network: Head
    ) -> Iterator[tuple[torch.Tensor, ...]]:
        """Act in `env`. After each step, yield replayed states, their actions and their targets."""
        state_size, actions = _sizes(env)
        rng, device = np.random.default_rng(self.seed), choose_device(self.device)
        target = deepcopy(network).requires_grad_(False)
        replay = ReplayBuffer(min(self.replay_size, self.steps), state_size)

        total = 0.0
        state, _ = env.reset(seed=self.seed)
        for step in range(self.steps):
            exploring = rng.random() < self.epsilon(step)
            action = int(rng.integers(actions) if exploring else _values(network, state).argmax())
            following, reward, ended, cut_short, _ = env.step(action)
            replay.add(state, following, action, float(reward), not ended)
            state, total = following, total + float(reward)
            if ended or cut_short:
                state, _ = env.reset()

            if replay.added >= self.learning_starts:
                states, nexts, taken, rewards, goes_on = replay.sample(self.batch_size, rng, device)
                rewards = self.reward_scale * (rewards - self.centre_rewards * total / (step + 1))
                goals = rewards + self.gamma * goes_on * target(nexts).amax(1, keepdim=True)
                yield states, taken.long(), goals
            if (step + 1) % self.target_period == 0:
                target.load_state_dict(network.state_dict())


def _values(network: Head, state: Floats) -> Floats:
    with torch.inference_mode():
        return network(network.tensor(state)).cpu().numpy()


def _sizes(env: gymnasium.Env[Any, Any]) -> tuple[int, int]:
    shape, actions = env.observation_space.shape or (), env.action_space
    if len(shape) != 1 or not isinstance(actions, gymnasium.spaces.Discrete) or actions.start:
        raise InputError("DQNAgent needs a vector of observations, and actions numbered from 0")
    return shape[0], int(actions.n)
