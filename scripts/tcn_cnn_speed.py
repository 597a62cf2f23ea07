"""Time TCN-CNN beside plain eager torch, and the DQN beside Stable-Baselines3, on one thread.

    OMP_NUM_THREADS=1 python scripts/tcn_cnn_speed.py

The DQN's row needs `pip install --no-deps stable-baselines3`. Every figure is warm, best of three.
"""

import timeit
from importlib.util import find_spec

import gymnasium
import numpy as np
import torch
from torch import nn

from cloudvigil.data import load_recordings
from cloudvigil.dqn import DQNAgent
from cloudvigil.experiments.papers.tcn_cnn_dqn.classification import window_seconds
from cloudvigil.tcn_cnn import TcnCnn

WINDOWS, DQN_STEPS = 2048, 2000


class Plain(nn.Module):
    """The network as the paper describes it, layer by layer."""

    def __init__(self):
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(nn.ZeroPad2d((k - 1, 0, 0, 0)), nn.Conv2d(1, 32, (1, k)), nn.ReLU())
            for k in (2, 4, 8, 16)
        )
        self.rest = nn.Sequential(
            *[nn.Conv2d(128, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
            *[nn.Conv2d(64, 128, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()],
            *[nn.Linear(2048, 256), nn.ReLU(), nn.Dropout()],
            *[nn.Linear(256, 128), nn.ReLU(), nn.Dropout(), nn.Linear(128, 6)],
        )

    def forward(self, images):
        return self.rest(torch.cat([branch(images) for branch in self.branches], 1))


def best(work, count):
    """Milliseconds for each of the `count` things that `work` does."""
    work()
    return 1000 * min(timeit.repeat(work, number=1, repeat=3)) / count


def show(work, ours, peer):
    print(f"{work:42} {ours:8.3f} ms  peer {peer:8.3f} ms  {peer / ours:5.1f}x", flush=True)


def time_classifier():
    rows = load_recordings("web").take(np.arange(WINDOWS + 63))
    plain, images = Plain().eval(), torch.randn(WINDOWS, 1, 4, 64)
    with torch.inference_mode():
        batched = min(
            best(lambda size=size: [plain(part) for part in images.split(size)], WINDOWS)
            for size in (32, 256)
        )
        single = best(lambda: [plain(image) for image in images[:100].split(1)], 100)

    optimiser, codes = torch.optim.Adam(plain.train().parameters()), torch.arange(64) % 6

    def plain_steps():
        for part in images[:640].split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(plain(part), codes).backward()
            optimiser.step()

    step = best(plain_steps, 10)
    # One epoch of 1,024 windows is 16 steps. The time includes the rest of `fit`.
    training = {"epochs": 2, "validation_share": 0, "balancing": "none"}
    for precision in ("float32", "bfloat16"):
        model = TcnCnn(precision=precision, **training)
        ours = best(lambda model=model: model.fit(rows, "label"), 32)
        show(f"a training step of 64, {precision}", ours, step)
        ours = best(lambda model=model: model.predict_proba(rows), WINDOWS)
        show(f"a window in a batch, {precision}", ours, batched)
        with torch.inference_mode():
            windows = images[:100, 0].mT.split(1)
            ours = best(lambda model=model, ws=windows: [model.network(w) for w in ws], 100)
        if precision == "float32":
            show("one window, the network alone", ours, single)
        show(f"one new row of a stream, {precision}", 1000 * window_seconds(model, rows), single)


def time_agent():
    from stable_baselines3 import DQN

    def theirs():
        settings = {"learning_starts": 300, "batch_size": 64, "train_freq": 1}
        settings |= {"buffer_size": 50_000, "target_update_interval": 100}
        settings |= {"exploration_fraction": 0.5, "exploration_final_eps": 0.1}
        network = {"net_arch": [64, 128, 64]}
        DQN("MlpPolicy", "CartPole-v1", 1e-3, policy_kwargs=network, **settings).learn(DQN_STEPS)

    ours = best(lambda: DQNAgent(steps=DQN_STEPS).fit(gymnasium.make("CartPole-v1")), DQN_STEPS)
    show("a DQN step on CartPole", ours, best(theirs, DQN_STEPS))


if __name__ == "__main__":
    torch.set_num_threads(1)
    time_classifier()
    if find_spec("stable_baselines3"):
        time_agent()
