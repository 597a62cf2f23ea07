"""Fine-tuning a copy of a network: all of it, or its last layers on cached features."""

from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.fine_tuning import Layers
from cloudvigil.core.saving.storage import storable
from cloudvigil.nn.device import Device, bfloat16
from cloudvigil.nn.encoders import Encoder
from cloudvigil.nn.head import ClassifierNetwork
from cloudvigil.nn.network import infer
from cloudvigil.nn.training import FusedAdam, train


@storable("network-tuner")
class NetworkTuner:
    """The `Tuner` of every neural classifier."""

    def __init__(
        self,
        pretrained: ClassifierNetwork,
        layers: Layers,
        learning_rate: float,
        mixed_precision: bool,
    ) -> None:
        self.pretrained, self.network = pretrained, deepcopy(pretrained)
        self.settings = {
            "layers": layers,
            "learning_rate": learning_rate,
            "mixed_precision": mixed_precision,
        }
        self._mixed = mixed_precision and layers == "all"
        self._learning_rate = learning_rate
        self._frozen, self._original = _cut(pretrained, layers)
        self._tuned = _cut(self.network, layers)[1]
        # On a small cache and few steps, dropout only slows adaptation down.
        for layer in self._tuned.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = 0
        self.reset()

    def features(self, windows: Floats) -> Floats:
        return infer(self.pretrained, windows, partial(_score, self._frozen))

    def probabilities(self, features: Floats, pretrained: bool = False) -> Floats:
        layers = self._original if pretrained else self._tuned
        return infer(self.network, features, lambda inputs: _score(layers, inputs).softmax(1))

    def train(self, batches: Iterable[tuple[Floats, Ints]]) -> None:
        optimiser = self._resumed_optimiser()
        train(self._tuned, optimiser, lambda: batches, self._loss)
        self._moments = {
            str(index): {name: tensor.cpu().numpy() for name, tensor in state.items()}
            for index, state in optimiser.state_dict()["state"].items()
        }

    def reset(self) -> None:
        self._tuned.load_state_dict(self._original.state_dict())
        self._moments = {}

    def place(self, device: Device | None) -> None:
        """Move both sets of weights."""
        self.pretrained.place(device)
        self.network.place(device)

    def to_saved(self) -> dict[str, Any]:
        """Both sets of weights, and Adam's state for each tuned parameter."""
        networks = {"pretrained": self.pretrained, "network": self.network}
        return networks | {"settings": self.settings, "moments": self._moments}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `to_saved`."""
        tuner = cls(saved["pretrained"], **saved["settings"])
        tuner.network.load_state_dict(saved["network"].state_dict())
        tuner._moments = saved["moments"]
        return tuner

    def _loss(self, batch: tuple[Floats, Ints]) -> Tensor:
        features, codes = batch
        inputs = self.network.tensor(features)
        with bfloat16(inputs.device, self._mixed):
            logits = self._tuned(inputs)
        return nn.functional.cross_entropy(logits, torch.tensor(codes, device=inputs.device))

    def _resumed_optimiser(self) -> FusedAdam:
        """Adam as the last fine-tune left it, on whichever device the weights are."""
        parameters = list(self._tuned.parameters())
        optimiser = FusedAdam(parameters, self._learning_rate)
        for index, moments in self._moments.items():
            weights = parameters[int(index)]
            optimiser.state[weights] = {
                k: torch.tensor(v).to(weights.device) for k, v in moments.items()
            }
        return optimiser


def _cut(network: ClassifierNetwork, layers: Layers) -> tuple[nn.Sequential, nn.Sequential]:
    """The frozen part and the tuned part, which share their weights with `network`."""
    stages = [network.encoder, *network.head.layers]
    first = 0 if layers == "all" else max(len(stages) - layers, 1)
    return nn.Sequential(*stages[:first]), nn.Sequential(*stages[first:])


def _score(stages: nn.Sequential, values: Tensor) -> Tensor:
    """`stages(values)`, with any shortcut that the encoder has for scoring."""
    for stage in stages:
        values = stage.encode_for_scoring(values) if isinstance(stage, Encoder) else stage(values)
    return values
