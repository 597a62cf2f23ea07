"""SPOCU, the scaled polynomial constant unit (Kiselak, Lu, Svihra, Szepe and Stehlik, 2021)."""

from typing import TypeVar

from torch import Tensor

ALPHA, BETA, GAMMA = 3.0937, 0.6653, 4.437

Number = TypeVar("Number", float, Tensor)


def spocu(x: Tensor, cap: float | None = 1.0) -> Tensor:
    """s(x) = alpha h(x / gamma + beta) - alpha h(beta).

    A `cap` of 1 keeps it monotone and bounded. With None it dips to -9.8 and then grows as x^8.
    """
    return ALPHA * (_polynomial((x / GAMMA + BETA).clamp(0, cap)) - _polynomial(BETA))


def spocu_gate(x: Tensor) -> Tensor:
    """h(x / gamma + beta) with a cap of 1, which lies in [0, 1] as a gate must."""
    return _polynomial((x / GAMMA + BETA).clamp(0, 1))


def _polynomial(u: Number) -> Number:
    """r(u) = u^3 (u^5 - 2 u^4 + 2)."""
    cube = u * u * u
    return cube * (cube * u * (u - 2) + 2)
