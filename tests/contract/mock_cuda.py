"""A stand-in for a GPU: tensors stay on the CPU, but torch's rules about mixing devices hold.

It finds tensors left on the wrong device. It says nothing about CUDA's kernels.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
ACROSS_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "module_load"}


def on_cuda(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "on_cuda", False)


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _marked(result, cuda=True):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_cuda = cuda
    return result


class MockCuda(TorchFunctionMode):
    calls = 0
    """Those that computed on the stand-in."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name in ("to", "cpu"):
            return self._move(*args, **kwargs) if name == "to" else self._move(args[0], "cpu")
        if device := kwargs.get("device"):
            result = function(*args, **kwargs | {"device": "cpu"})
            return _marked(result, torch.device(device).type == "cuda")
        tensors = _tensors(args, kwargs)
        if not any(map(on_cuda, tensors)) or name in ACROSS_DEVICES:
            return function(*args, **kwargs)

        if function == Tensor.device.__get__:
            return CUDA
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        if name in ("__getitem__", "__setitem__") and on_cuda(args[0]):
            tensors = []  # Indices, and values that are copied in, may come from the CPU.
        if any(tensor.ndim and not on_cuda(tensor) for tensor in tensors):
            raise RuntimeError(f"{name} got tensors on both cuda and cpu")
        self.calls += 1
        return _marked(function(*args, **kwargs))

    def _move(self, tensor, *args, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = (CUDA if on_cuda(args[0]) else "cpu", args[0].dtype)
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        cuda = device.type == "cuda" if device else on_cuda(tensor)
        layout, copy = layout or torch.preserve_format, cuda != on_cuda(tensor)
        return _marked(tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout), cuda)


def forbid_cuda(monkeypatch):
    """Have torch find a GPU, and fail at each call that would start CUDA on it."""

    def refuse(*args, **kwargs):
        raise RuntimeError("CUDA was started")

    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda *args, **kwargs: CUDA)
    monkeypatch.setattr(torch.accelerator, "current_stream", refuse)
    for name in ("init", "current_stream", "current_device", "get_rng_state", "set_rng_state"):
        monkeypatch.setattr(torch.cuda, name, refuse)
