"""Filling empty cells ahead of time. Models do the causal form themselves."""

from dataclasses import replace

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.core.tables.steps import CARRY_LIMIT, carry_forward, run_depth
from cloudvigil.core.tables.telemetry import Telemetry


def impute(
    data: Telemetry,
    *,
    limit: int = CARRY_LIMIT,
    fallback: Floats | None = None,
    interpolate: bool = False,
) -> Telemetry:
    """Carry each reading forward for up to `limit` rows, never across a gap or into another VM.

    `fallback`, one value per metric taken from training data, fills what remains. `interpolate`
    first gives an isolated cell the mean of its neighbours, which reads one step ahead.
    """
    depth = run_depth(data)
    values = data.values
    if interpolate:
        values = values.copy()
        isolated = np.isnan(values[1:-1]) & (depth[2:] >= 2)[:, None]
        values[1:-1][isolated] = ((values[:-2] + values[2:]) / 2)[isolated]
    values = carry_forward(values, depth, limit)
    if fallback is not None:
        values = np.where(np.isnan(values), fallback, values)
    return replace(data, values=values)
