"""Small multiples: a grid of panels that share one legend and one colour for each name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cloudvigil.core.plots import literal, new_figure
from cloudvigil.report.claims import Claim

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")


@dataclass(frozen=True)
class Line:
    """Means over `x`, with the two ends of each one's interval."""

    x: Sequence[Any]
    mean: Sequence[float]
    band: Sequence[tuple[float, float]] | None = None


@dataclass(frozen=True)
class Panel:
    """One plot of a grid."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Line]


def line_grid(
    rows: Sequence[Sequence[Panel]], *, log_x: bool = False, log_y: bool = False
) -> "Figure":
    """Lines with bands. The panels of a row share their y axis if they share its label."""
    columns = max(map(len, rows))
    shared = all(len({panel.y_label for panel in row}) == 1 for row in rows)
    size = (max(3.4 * columns, 6), 2.7 * len(rows) + 0.5)
    figure, axes = new_figure(len(rows), columns, size=size, sharey="row" if shared else False)
    handles: dict[str, Any] = {}
    names = list(dict.fromkeys(name for row in rows for panel in row for name in panel.lines))
    for row, row_axes in zip(rows, axes, strict=True):
        for unused in row_axes[len(row) :]:
            unused.set_visible(False)
        for panel, plot in zip(row, row_axes, strict=False):
            for name, line in panel.lines.items():
                handles[name] = _draw(plot, line, names.index(name))
            plot.set_title(literal(panel.title), fontsize=10)
            plot.set_xlabel(literal(panel.x_label))
            if plot is row_axes[0] or not shared:
                plot.set_ylabel(literal(panel.y_label))
            if log_x:
                plot.set_xscale("log")
                label_sparsely(plot.xaxis)
            if log_y:
                plot.set_yscale("log")
    labels = [literal(name) for name in handles]
    figure.legend(handles.values(), labels, loc="outside upper center", ncols=5, frameon=False)
    return figure


def effects_figure(claim: Claim) -> "Figure":
    """A claim's effect on each data set, with its interval, beside the paper's value."""
    rows = [(found, found.effect) for found in claim.findings if found.effect]
    figure, ((plot,),) = new_figure(size=(8, 1.15 + 0.45 * len(rows)))
    handles = {}
    for place, (_, effect) in enumerate(rows):
        plot.plot([effect.low, effect.high], [place] * 2, "|-", color=COLOURS[0], linewidth=2)
        (handles["ours, with its 95 % interval"],) = plot.plot(
            effect.mean, place, "o", color=COLOURS[0]
        )
        if effect.claimed is not None:
            (handles["the paper's value"],) = plot.plot(
                effect.claimed, place, "D", color=COLOURS[1], markersize=7
            )
    handles["needed to hold"] = plot.axvline(rows[0][1].needed, color="k", linestyle=":")
    labels = [literal(f"{f.dataset}\n{f.verdict}, {f.basis.budget} budget") for f, _ in rows]
    plot.set_yticks(range(len(rows)), labels)
    plot.set(ylim=(len(rows) - 0.4, -0.6), xlabel=literal(claim.headline))
    figure.legend(handles.values(), handles, loc="outside upper right", ncols=3, frameon=False)
    return figure


def label_sparsely(axis: Any) -> None:
    """Over about a decade, matplotlib labels so many ticks of a log axis that they collide."""
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = axis.get_data_interval()
    if 3 * low < high < 50 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def _draw(plot: Any, line: Line, index: int) -> Any:
    colour = COLOURS[index % len(COLOURS)]
    mean = np.asarray(line.mean, float)
    if line.band:
        plot.fill_between(line.x, *np.transpose(line.band), color=colour, alpha=0.15, linewidth=0)
    style = ("o" if len(mean) <= 12 else "") + ("-" if index < len(COLOURS) else "--")
    return plot.plot(line.x, mean, style, color=colour, markersize=3.5, linewidth=1.4)[0]
