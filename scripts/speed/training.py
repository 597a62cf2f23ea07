"""A training step of each neural model, beside the same network and loss in a plain PyTorch loop.

The plain loop has a DataLoader, torch's Adam and single precision. Its loader draws row numbers,
and the model's own code gathers their windows, so a loop written from scratch would be slower.
"""

from itertools import chain, count, islice
from unittest.mock import patch

import numpy as np
import torch
from inputs import labelled_fleet
from stopwatch import warm_seconds
from torch.utils.data import DataLoader, TensorDataset

import cloudvigil as cv
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.saving.registry import model_class
from cloudvigil.nn import Training

STEPS = 25


def subjects():
    classes = {name: model_class(name) for name in cv.model_names()}
    neural = [n for n, c in classes.items() if issubclass(c, Training) and issubclass(c, Estimator)]
    return [*neural, "vmshield", "fleet-forecaster"]


def rows(name):
    found, train = {}, Training._train

    def timed(model, network, batches, loss, *_):
        chosen = list(islice(chain.from_iterable(batches() for _ in count()), STEPS))
        once = model.model_copy(update={"epochs": 1})
        found[type(network).__name__] = {
            "seconds": warm_seconds(lambda: train(once, network, lambda: chosen, loss)) / STEPS,
            "peer_seconds": _plain_seconds(model, network, chosen, loss) / STEPS,
        }
        return train(once, network, lambda: chosen[:1], loss)

    with patch.object(Training, "_train", timed):
        cv.create(name).fit(labelled_fleet("usual"), "label")
    several = len(found) > 1
    return [
        times | {"peer": "Plain loop", "work": part if several else None}
        for part, times in found.items()
    ]


def _plain_seconds(model, network, batches, loss):
    rows = torch.from_numpy(np.concatenate(batches))
    loader = DataLoader(TensorDataset(rows), -(-len(rows) // STEPS), shuffle=True)

    def epoch():
        optimiser = torch.optim.Adam(network.train().parameters())
        for (batch,) in loader:
            optimiser.zero_grad()
            loss(batch.numpy()).backward()
            if model.clip_norm:
                torch.nn.utils.clip_grad_norm_(network.parameters(), model.clip_norm)
            optimiser.step()

    with patch("cloudvigil.nn.device._has", lambda device: False):
        return warm_seconds(epoch)
