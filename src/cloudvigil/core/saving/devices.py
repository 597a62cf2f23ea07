"""Moving fitted state between processors, without importing torch."""

from typing import Any, Literal

Device = Literal["auto", "cpu", "cuda"]


def place(state: Any, device: Device | None) -> None:
    """Call `place(device)` on the models and networks in `state`, however deep they lie."""
    if hasattr(type(state), "place"):
        state.place(device)
    elif hasattr(type(state), "_storage_tag"):
        place(vars(state), device)
    elif isinstance(state, dict | list | tuple):
        for item in state.values() if isinstance(state, dict) else state:
            place(item, device)
