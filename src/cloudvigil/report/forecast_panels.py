"""A grid of forecast panels as SVG. A report has up to 120, which matplotlib takes seconds for."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Floats
from cloudvigil.core.estimators.forecasts import COLOURS, Forecast, Limit
from cloudvigil.report import svg
from cloudvigil.report.tables import moment, number

_WIDTH, _HEIGHT, _LEGEND = 350, 140, 24
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 340, 22, 116
_TITLE_LETTERS, _FREAK = 48, 200


def forecast_panels(
    forecast: Forecast, vms: Sequence[str], metrics: Sequence[str], limits: Mapping[str, Limit]
) -> str:
    """A row of panels for each VM, with a column for each metric."""
    width, height = max(_WIDTH * len(metrics), 480), _LEGEND + _HEIGHT * len(vms)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="10">'
    ]
    for place, (name, colour) in enumerate(COLOURS.items()):
        label = f"{100 * forecast.coverage:g} % interval" if name == "interval" else name
        left = 10 + 95 * place
        parts += [
            f'<path d="M{left} 10h14" stroke="{colour}" stroke-width="4"/>',
            svg.text(left + 18, 13, label),
        ]
    for row, vm in enumerate(vms):
        for column, metric in enumerate(metrics):
            parts.append(f'<g transform="translate({column * _WIDTH} {_LEGEND + row * _HEIGHT})">')
            parts += [*_panel(forecast, vm, metric, limits.get(metric)), "</g>"]
    return "".join([*parts, "</svg>"])


def _panel(forecast: Forecast, vm: str, metric: str, limit: Limit | None) -> Iterator[str]:
    past, column = forecast.recent[vm], forecast.metrics.index(metric)
    cells = forecast.origins.entities.index(vm), slice(None), column
    readings, lower, upper = past.readings[:, column], forecast.lower[cells], forecast.upper[cells]
    title = svg.shortened(f"{vm}: {metric}", _TITLE_LETTERS)
    yield svg.text((_LEFT + _RIGHT) / 2, _TOP - 8, title, 'text-anchor="middle" font-size="12"')
    if np.isnan(upper).all():
        yield svg.text(_LEFT, _BOTTOM / 2, "No recent reading.")
        return

    # A freak reading would flatten the plot.
    low, high = lower.min(), upper.max()
    usual = readings[np.abs(readings) <= (_FREAK * max(abs(low), abs(high)) or np.inf)]
    low, high = usual.min(initial=low), usual.max(initial=high)
    if limit := limit if limit and limit.is_near(low, high) else None:
        low, high = min(low, limit.value), max(high, limit.value)
    if low == high:
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    rows = len(past) + len(upper)
    x, now = np.linspace(_LEFT, _RIGHT, rows), len(past) - 1

    def y(values: Floats | float) -> Floats:
        return np.asarray(np.interp(values, [low, high], [_BOTTOM, _TOP]))

    levels = np.linspace(low, high, 3)
    digits = min(12, 2 + math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
    for level in levels:
        yield f'<path d="M{_LEFT} {y(level):.1f}H{_RIGHT}" stroke="#e6eaef"/>'
        label = number(level) if digits <= 3 and abs(level) < 1e6 else f"{level:.{max(digits, 3)}g}"
        yield svg.text(_LEFT - 4, float(y(level)) + 3, label, 'text-anchor="end"')
    for row, anchor in ((0, "start"), (rows - 1, "end")):
        tick = int(past.ticks(np.array(row)))
        label = moment(pd.Timestamp(tick) if forecast.dated else tick)
        yield svg.text(x[row], _BOTTOM + 13, label, f'text-anchor="{anchor}"')

    at, top, _ = svg.extremes(x[now + 1 :], y(upper))
    bottom = svg.extremes(x[now + 1 :], y(lower))[2]
    band = svg.path(np.append(at, at[::-1]), np.append(top, bottom[::-1]))
    yield f'<path d="{band}z" fill="{COLOURS["interval"]}" stroke="{COLOURS["interval"]}"/>'
    lines = {"readings": readings, "mean": forecast.mean[cells], "median": forecast.median[cells]}
    for name, values in lines.items():
        at, *ends = svg.extremes(x[: now + 1] if name == "readings" else x[now + 1 :], y(values))
        line = svg.path(at.repeat(2), np.column_stack(ends).ravel())
        yield f'<path d="{line}" fill="none" stroke="{COLOURS[name]}" stroke-linejoin="round"/>'
    if limit:
        line = f"M{_LEFT} {y(limit.value):.1f}H{_RIGHT}"
        yield f'<path d="{line}" stroke="{COLOURS["limit"]}" stroke-dasharray="4 3"/>'
