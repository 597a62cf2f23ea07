"""A training step of each neural model, beside the same network in a plain PyTorch loop.

The plain loop gets the model's own network and its own batches' inputs, ready-made, and a squared
error. It is therefore spared the model's sampling, augmentation and loss, which ours pays for.
"""

from copy import deepcopy
from itertools import chain, count, islice
from unittest.mock import patch

import torch
from inputs import labelled_fleet
from stopwatch import seconds
from torch.utils.data import DataLoader, TensorDataset

import cloudvigil as cv
from cloudvigil.core.registry import model_class
from cloudvigil.nn import Training

STEPS = 40


def subjects():
    return [name for name in cv.model_names() if issubclass(model_class(name), Training)]


def rows(name):
    found, train = [], Training._train

    def timed(model, network, batches, loss, *_):
        chosen = list(islice(chain.from_iterable(batches() for _ in count()), STEPS))
        once = model.model_copy(update={"epochs": 1})
        peer = _plain_seconds(network, _inputs(network, chosen, loss))
        ours = seconds(lambda: train(once, network, lambda: chosen, loss))
        work = f"a step of {type(network).__name__}"
        found.append({"work": work, "seconds": ours / STEPS, "peer_seconds": peer / STEPS})
        return train(once, network, lambda: chosen[:1], loss)

    with patch.object(Training, "_train", timed):
        cv.create(name).fit(labelled_fleet("usual"), "label")
    return [row | {"peer": "plain loop"} for row in found]


def _inputs(network, batches, loss):
    """What the network is given in each batch."""
    seen = []
    with network.register_forward_pre_hook(lambda _, given: seen.append(given)), torch.no_grad():
        for batch in batches:
            loss(batch)
    return [torch.cat(argument) for argument in zip(*seen, strict=True)]


def _plain_seconds(network, inputs):
    network = deepcopy(network).train()
    loader = DataLoader(TensorDataset(*inputs), -(-len(inputs[0]) // STEPS), shuffle=True)

    def epoch():
        optimiser = torch.optim.Adam(network.parameters())
        for batch in loader:
            optimiser.zero_grad()
            network(*batch).square().mean().backward()
            optimiser.step()

    return seconds(epoch)
