"""What the neural models share: one training loop, saveable networks and the choice of device."""

from cloudvigil.nn.device import Device, choose_device, seeded
from cloudvigil.nn.encoders import Encoder
from cloudvigil.nn.history import Epoch, History
from cloudvigil.nn.network import Network, infer
from cloudvigil.nn.training import Training, linear_decay, shuffled_batches, train

__all__ = [
    "Device",
    "Encoder",
    "Epoch",
    "History",
    "Network",
    "Training",
    "choose_device",
    "infer",
    "linear_decay",
    "seeded",
    "shuffled_batches",
    "train",
]
