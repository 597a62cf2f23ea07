"""Where torch runs, and with which random state."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch

from cloudvigil.core.errors import ConfigError
from cloudvigil.core.saving.devices import Device as Device

cuda_available = torch.cuda.is_available


def choose_device(name: Device) -> torch.device:
    """The device to run on; "auto" is CUDA where there is one."""
    if name == "cuda" and not cuda_available():
        raise ConfigError("device is 'cuda', but torch finds no CUDA device; use 'cpu' or 'auto'")
    return torch.device("cuda" if name != "cpu" and cuda_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for the block, then put its global random state back as it was."""
    with (
        torch.random.fork_rng(devices=range(torch.cuda.device_count())),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
    ):
        torch.manual_seed(seed)
        yield


def bfloat16(device: torch.device, wanted: bool) -> AbstractContextManager[object]:
    """A block that computes in bfloat16, if that is wanted and the processor has it."""
    return torch.autocast(device.type, torch.bfloat16) if wanted and _has(device) else nullcontext()


@cache
def _has(device: torch.device) -> bool:
    # Emulated bfloat16 is slower than single precision.
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    widest = torch.backends.cpu.get_cpu_capability()
    return widest == "AVX512" and bool(torch.cpu._is_avx512_bf16_supported())
