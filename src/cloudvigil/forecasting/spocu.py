"""SPOCU, the scaled polynomial constant unit (Kiselak, Lu, Svihra, Szepe and Stehlik, 2021)."""

from typing import TypeVar

from torch import Tensor

ALPHA, BETA, GAMMA = 3.0937, 0.6653, 4.437

Number = TypeVar("Number", float, Tensor)


def spocu(x: Tensor, cap: float | None = 1.0) -> Tensor:
    """The SPOCU activation, s(x) = alpha h(x / gamma + beta) - alpha h(beta).

    Parameters
    ----------
    x : Tensor
        The inputs, which should have about unit variance.
    cap : float or None
        The constant c. At 1 the function is monotone and bounded. With None it dips to -9.8 and
        then grows as x^8.

    References
    ----------
    Kiselak, Lu, Svihra, Szepe and Stehlik, "SPOCU: scaled polynomial constant unit activation
    function", Neural Computing and Applications 33(8), 2021. DOI 10.1007/s00521-020-05182-1.

    Examples
    --------
    >>> import torch
    >>> from cloudvigil.forecasting import spocu
    >>> [round(y, 2) for y in spocu(torch.tensor([-9.0, 9.0])).tolist()]
    [-1.58, 1.51]
    """
    return ALPHA * (_polynomial((x / GAMMA + BETA).clamp(0, cap)) - _polynomial(BETA))


def spocu_gate(x: Tensor) -> Tensor:
    """SPOCU as an LSTM's gate: h(x / gamma + beta) with a cap of 1, which lies in [0, 1].

    Parameters
    ----------
    x : Tensor
        The gate's inputs.

    Examples
    --------
    >>> import torch
    >>> from cloudvigil.forecasting import spocu_gate
    >>> [round(y, 2) for y in spocu_gate(torch.tensor([-9.0, 0.0, 9.0])).tolist()]
    [0.0, 0.51, 1.0]
    """
    return _polynomial((x / GAMMA + BETA).clamp(0, 1))


def _polynomial(u: Number) -> Number:
    """r(u) = u^3 (u^5 - 2 u^4 + 2)."""
    cube = u * u * u
    return cube * (cube * u * (u - 2) + 2)
