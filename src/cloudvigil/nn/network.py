"""Networks that save with their model, and running one over many inputs."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.core.errors import InputError
from cloudvigil.nn.device import Device, choose_device, seeded
from cloudvigil.preprocessing import Windows


class Network(nn.Module):
    """A torch module that is saved with its model, as its architecture and its weights.

    Subclasses are `@storable`, and pass their own keyword arguments on to `__init__`.

    Parameters
    ----------
    **architecture : dict
        The subclass's own arguments, from which a saved network is built again.

    Examples
    --------
    >>> import torch
    >>> from cloudvigil.nn import Network
    >>> class Line(Network):
    ...     def __init__(self, inputs):
    ...         super().__init__(inputs=inputs)
    ...         self.linear = torch.nn.Linear(inputs, 1)
    >>> Line.from_saved(Line(3).to_saved()).linear
    Linear(in_features=3, out_features=1, bias=True)
    """

    def __init__(self, **architecture: Any) -> None:
        super().__init__()
        self.architecture = architecture

    def tensor(self, values: Array) -> Tensor:
        """A single-precision copy of `values`, on this network's device."""
        return torch.from_numpy(np.array(values, np.float32)).to(next(self.parameters()).device)

    def place(self, device: Device | None) -> None:
        """Move the weights, if a device is named."""
        if device:
            self.to(choose_device(device))

    def weights(self) -> dict[str, Array]:
        """The parameters and buffers, by name."""
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: dict[str, Array]) -> Self:
        """Take what `weights` gave, and be ready to run."""
        try:
            self.load_state_dict({name: torch.from_numpy(w) for name, w in weights.items()})
        except RuntimeError as error:
            raise InputError(f"saved weights do not fit their network: {error}") from error
        return self.eval()

    def to_saved(self) -> dict[str, Any]:
        """The architecture and the weights."""
        return {"architecture": self.architecture, "weights": self.weights()}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """The network on the CPU, ready to be run."""
        with seeded(0, "cpu"):
            return cls(**saved["architecture"]).load_weights(saved["weights"])


def infer(
    network: Network,
    inputs: Windows | Array,
    forward: Callable[[Tensor], Tensor] | None = None,
    batch_size: int = 256,
) -> Floats:
    """Run a network over many inputs, a batch at a time and without gradients.

    Parameters
    ----------
    network : Network
        It is put in evaluation mode.
    inputs : Windows or array
        One sample for each index of the first axis.
    forward : callable, optional
        From a batch of inputs to its outputs. By default it is the network itself.
    batch_size : int
        The most samples in one pass.

    Returns
    -------
    array
        The outputs, in single precision.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.nn import infer
    >>> from cloudvigil.nn.head import Head
    >>> infer(Head((3, 2), dropout=0), np.ones((1000, 3))).shape
    (1000, 2)
    """
    if network.training:
        network.eval()
    forward = forward or network
    with torch.inference_mode():
        # An empty input still makes one pass, which gives the output its shape.
        outputs = [
            forward(network.tensor(inputs[start : start + batch_size]))
            for start in range(0, max(len(inputs), 1), batch_size)
        ]
    return torch.cat(outputs).float().cpu().numpy()
