"""What the neural models share: one training loop, saveable networks and the choice of device."""

from cloudvigil.nn.device import Device, choose_device, seeded
from cloudvigil.nn.network import Network, infer
from cloudvigil.nn.training import History, Training, shuffled_batches

__all__ = [
    "Device",
    "History",
    "Network",
    "Training",
    "choose_device",
    "infer",
    "seeded",
    "shuffled_batches",
]
