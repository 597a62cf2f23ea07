"""What the neural models share: one training loop, saveable networks and the choice of device."""

from cloudvigil.nn.device import Device, choose_device, seeded
from cloudvigil.nn.encoders import Encoder
from cloudvigil.nn.network import Network, infer
from cloudvigil.nn.training import History, Training, linear_decay, shuffled_batches, train

__all__ = [
    "Device",
    "Encoder",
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
