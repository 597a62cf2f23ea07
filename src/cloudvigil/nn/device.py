"""Where torch runs, in which precision, and with which random state."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch
from llvmlite.binding import get_host_cpu_features

from cloudvigil.core.errors import ConfigError
from cloudvigil.core.saving.devices import Device as Device

cuda_available = torch.cuda.is_available


def choose_device(name: Device) -> torch.device:
    """The device to run on. CUDA is not even looked for when the CPU is asked for.

    Parameters
    ----------
    name : {"auto", "cpu", "cuda"}
        "auto" is CUDA where torch can use it, and otherwise the CPU.

    Examples
    --------
    >>> from cloudvigil.nn import choose_device
    >>> choose_device("cpu")
    device(type='cpu')
    """
    if name == "cuda" and not cuda_available():
        raise ConfigError("device is 'cuda', but torch finds no CUDA device; use 'cpu' or 'auto'")
    return torch.device("cuda" if name != "cpu" and cuda_available() else "cpu")


@contextmanager
def seeded(seed: int, device: Device = "auto") -> Iterator[None]:
    """Seed torch for a block, then put its global random state back as it was.

    Parameters
    ----------
    seed : int
        Decides the initial weights, dropout, and whatever else torch draws.
    device : {"auto", "cpu", "cuda"}
        Where the block computes. On the CPU, CUDA is left alone.

    Examples
    --------
    >>> import torch
    >>> from cloudvigil.nn import seeded
    >>> with seeded(0, "cpu"):
    ...     torch.rand(1)
    tensor([0.4963])
    """
    # `device_count` alone would also count GPUs whose driver is too old to be used.
    gpus = torch.cuda.device_count() if choose_device(device).type == "cuda" else 0
    with (
        torch.random.fork_rng(devices=range(gpus)),
        torch.backends.cudnn.flags(enabled=True, deterministic=True) if gpus else nullcontext(),
    ):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        yield


def bfloat16(device: torch.device, wanted: bool) -> AbstractContextManager[object]:
    """A block that computes in bfloat16, if that is wanted and the processor has it."""
    if wanted and has_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether it is in the hardware. Emulated bfloat16 is slower than single precision."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    widest = torch.backends.cpu.get_cpu_capability()
    return widest == "AVX512" and bool(get_host_cpu_features().get("avx512bf16"))
