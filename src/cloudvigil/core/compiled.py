"""Tight loops, compiled by numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit(**options)`, cached on disk wherever numba finds a folder to write to."""

    def compile_(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # In many containers, neither the install nor the home is writable.
            return njit(**options)(function)

    return compile_
