"""The incident report's two kinds of chart, as SVG: the fleet's timeline, and one metric."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cloudvigil.alerting.excerpts import Excerpt, tick
from cloudvigil.alerting.harm import SEVERITIES
from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import counted
from cloudvigil.core.tables.steps import LONGEST_INTERVAL_STEPS
from cloudvigil.report import svg

COLOURS = {"critical": "#b3261e", "warning": "#e08a00", "info": "#8fa3b8"}
_LINE, _BAND, _GRID = "#12385c", "#bcd9ee", "#e6eaef"
_OPENING = '<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" fill="#48535f" '

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 350, 132, 42, 346, 6, 114
_MOST_NAMED_VMS, _LANE, _FLEET_LANE, _COLUMNS = 20, 17, 46, 200
_SECOND = 10**9
_CLOCK_SECONDS = [1, 5, 15, 30, 60, 300, 900, 1800, *(3600 * n for n in (1, 2, 3, 6, 12, 24))]
_CLOCK_SECONDS += [86_400 * days for days in (2, 4, 7, 14, 28)]


@dataclass(frozen=True)
class TimeAxis:
    """From `first` to `last`, in nanoseconds if `dated` and otherwise in rows."""

    first: int
    last: int
    step: int
    dated: bool

    def share(self, ticks: Floats | int) -> Floats:
        """How far along the axis these lie, from 0 to 1."""
        return np.clip((np.asarray(ticks) - self.first) / max(self.last - self.first, 1), 0, 1)

    def marks(self, most: int) -> Iterator[tuple[float, str]]:
        """Round times that lie clear of both ends, as shares of the axis, with their labels."""
        least = max((self.last - self.first) / most, 1)
        clock = (_SECOND * one for one in _CLOCK_SECONDS if _SECOND * one >= least)
        day = 86_400 * _SECOND if self.dated else 1
        apart = next(clock, 0) if self.dated else 0
        apart = apart or day * math.ceil(_round_step(least / day))
        for mark in range(self.first - self.first % apart, self.last, apart):
            if not 0.04 < (share := float(self.share(mark))) < 0.95:
                continue
            hours = "%H:%M" if apart >= 60 * _SECOND else "%H:%M:%S"
            form = "%Y-%m-%d" if apart > 28 * day else hours if mark % day else "%d %b"
            yield share, f"{pd.Timestamp(mark):{form}}" if self.dated else f"{mark:,}"


def timeline(alerts: pd.DataFrame, axis: TimeAxis, vms: int) -> str:
    """How many VMs had an alert at each time, and a lane for each of the first VMs in `alerts`.

    It is as wide as its place on the page, while its text keeps its size.
    """
    left, right = (axis.share(alerts[edge].map(tick).to_numpy(int)) for edge in ("start", "end"))
    spans = alerts.assign(left=left, right=right + axis.step / max(axis.last - axis.first, 1))
    named = alerts["entity"].unique()[:_MOST_NAMED_VMS].tolist()
    height = _FLEET_LANE + 8 + _LANE * len(named) + 20
    parts = [f'{_OPENING}width="100%" height="{height}" font-size="11" role="img">']
    parts.append("<title>Each VM's alerts over time</title>")
    for share, label in axis.marks(7):
        x = f"{20 + 80 * share:.2f}%"
        parts.append(f'<line x1="{x}" x2="{x}" y2="{height - 16}" stroke="{_GRID}"/>')
        parts.append(f'<text x="{x}" y="{height - 4}" text-anchor="middle">{label}</text>')
    parts += _fleet_lane(spans, vms)
    for lane, vm in enumerate(named):
        top, name = _FLEET_LANE + 8 + _LANE * lane, svg.escaped(vm)
        label = svg.text(0, 11, svg.shortened(vm, 32))
        parts.append(
            f'<svg y="{top}" width="19%" height="{_LANE}"><title>{name}</title>{label}</svg>'
        )
        parts.append(f'<rect x="20%" y="{top + 7}" width="80%" height="1" fill="{_GRID}"/>')
        for alert in spans[spans["entity"] == vm][:_COLUMNS][::-1].to_dict("records"):
            metric = "" if pd.isna(alert["metric"]) else svg.escaped(alert["metric"])
            parts.append(
                f'<a href="#{alert["group"]}" data-vm="{name}" data-metric="{metric}" '
                f'data-severity="{alert["severity"]}"><title>{name} {metric}</title>'
                f"{_bar(alert['left'], alert['right'], top + 2, 11, alert['severity'])}</a>"
            )
    return "".join([*parts, "</svg>"])


def _fleet_lane(spans: pd.DataFrame, vms: int) -> Iterator[str]:
    """In each column, the VMs with an alert, by the severity of their worst."""
    codes, names = pd.factorize(spans["entity"])
    worst = np.zeros((len(names), _COLUMNS), np.int8)
    first, last = (
        np.minimum(spans[edge] * _COLUMNS, _COLUMNS - 1).astype(int) for edge in ("left", "right")
    )
    ranks = [1 + SEVERITIES.index(severity) for severity in spans["severity"]]
    for rank, code, start, end in sorted(zip(ranks, codes, first, last, strict=True)):
        worst[code, start : end + 1] = rank
    peak = int((worst > 0).sum(axis=0).max(initial=0))
    labels = svg.text(0, 24, counted(vms, "VM"), 'font-weight="bold"')
    yield f'<svg width="19%">{labels}{svg.text(0, 38, f"peak {peak:,}")}</svg>'
    yield f'<rect x="20%" y="{_FLEET_LANE}" width="80%" height="1"/>'
    for rank, severity in enumerate(SEVERITIES):
        counts = (worst > rank).sum(axis=0)
        starts = np.flatnonzero(np.diff(counts, prepend=-1))
        for start, end in zip(starts, [*starts[1:], _COLUMNS], strict=True):
            if counts[start]:
                height = max((_FLEET_LANE - 4) * counts[start] / peak, 2)
                yield _bar(start / _COLUMNS, end / _COLUMNS, _FLEET_LANE - height, height, severity)


def _bar(left: float, right: float, top: float, height: float, severity: str) -> str:
    width = max(80 * (min(right, 1) - left), 0.4)
    return (
        f'<rect x="{min(20 + 80 * left, 100 - width):.2f}%" width="{width:.2f}%" y="{top:.1f}" '
        f'height="{height:.1f}" fill="{COLOURS[severity]}"/>'
    )


def panel(excerpt: Excerpt, axis: TimeAxis, start: int, end: int, severity: str) -> str:
    """The readings against their expected band, with the time from `start` to `end` shaded."""
    parts = [
        f'{_OPENING}viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}" font-size="10" role="img">'
    ]
    parts.append(f"<title>{svg.escaped(excerpt.metric)} against its expected band</title>")

    def x(ticks: Floats | int) -> Floats:
        return _LEFT + (_RIGHT - _LEFT) * axis.share(ticks)

    left, right = x(start - axis.step // 2), x(end + axis.step // 2)
    parts.append(
        f'<rect x="{left:.1f}" width="{max(right - left, 1.5):.1f}" y="{_TOP}" '
        f'height="{_BOTTOM - _TOP}" fill="{COLOURS[severity]}" opacity=".16"/>'
    )
    for share, label in axis.marks(5):
        at = _LEFT + (_RIGHT - _LEFT) * share
        parts.append(f'<path d="M{at:.0f} {_BOTTOM}v4" stroke="#9aa5b1"/>')
        parts.append(svg.text(at, _HEIGHT - 4, label, 'text-anchor="middle"'))
    lines = np.stack([excerpt.observed, excerpt.low, excerpt.high])
    if np.isfinite(lines).any():
        gaps = np.flatnonzero(np.diff(excerpt.ticks) > LONGEST_INTERVAL_STEPS * axis.step) + 1
        places = x(
            np.insert(excerpt.ticks, gaps, excerpt.ticks[gaps - 1] // 2 + excerpt.ticks[gaps] // 2)
        )
        parts += _curves(places, np.insert(lines, gaps, np.nan, axis=1))
    return "".join([*parts, "</svg>"])


def _curves(x: Floats, lines: Floats) -> Iterator[str]:
    low, high = float(np.nanmin(lines)), float(np.nanmax(lines))
    if high - low <= 1e-9 * abs(high) + 1e-30:
        margin = max(abs(high), 1) / 10
        low, high = low - margin, high + margin
    apart = _round_step((high - low) / 4)
    for level in apart * np.arange(np.ceil(low / apart), np.floor(high / apart + 1e-9) + 1):
        y = float(np.interp(level, [low, high], [_BOTTOM, _TOP]))
        yield f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" stroke="{_GRID}"/>'
        yield svg.text(_LEFT - 4, y + 3, with_prefix(level, digits=6), 'text-anchor="end"')

    observed, lower, upper = np.interp(lines, [low, high], [_BOTTOM, _TOP])
    at, top, _ = svg.extremes(x, upper)
    bottom = svg.extremes(x, lower)[2]
    edges = np.flatnonzero(np.diff(~np.isnan(top), prepend=False, append=False))
    band = "".join(
        svg.path(np.append(at[run], at[run][::-1]), np.append(top[run], bottom[run][::-1])) + "z"
        for run in map(slice, edges[::2], edges[1::2])
    )
    yield f'<path d="{band}" fill="{_BAND}" stroke="{_BAND}"/>'
    at, *ends = svg.extremes(x, observed)
    line = svg.path(at.repeat(2), np.column_stack(ends).ravel())
    rounded = 'stroke-linejoin="round" stroke-linecap="round"'
    yield f'<path d="{line}" fill="none" stroke="{_LINE}" {rounded}/>'


def with_prefix(value: float, digits: int = 3) -> str:
    """Such as 31.5, 4,700, 25k or 1.2G."""
    for size, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e15:
            return with_prefix(value / size, digits) + prefix
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0:.{digits}g}"


def _round_step(least: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on."""
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
