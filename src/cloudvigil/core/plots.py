"""The figures that telemetry and results draw of themselves."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LINES = 5
MOST_PANELS = 12


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float], **sharing: Any
) -> tuple["Figure", Any]:
    """A figure and its 2-D array of axes. It shows in a notebook and leaves pyplot alone."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    figure._repr_png_ = lambda: as_png(figure)  # type: ignore[attr-defined]
    axes = figure.subplots(rows, columns, squeeze=False, **sharing)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    return figure, axes


def as_png(figure: "Figure", dpi: int = 110) -> bytes:
    """The figure as a PNG file."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=dpi)
    return image.getvalue()


def literal(text: object) -> str:
    """A user's name for something, kept out of matplotlib's formula syntax."""
    return str(text).replace("$", r"\$")


def concise_dates(panel: Any, most_ticks: int | None = None) -> None:
    """Label a time axis without repeating the date at every tick."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if most_ticks:
        panel.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=most_ticks))
    panel.xaxis.set_major_formatter(ConciseDateFormatter(panel.xaxis.get_major_locator()))


def panels(frame: pd.DataFrame, columns: Sequence[str], threshold: float | None = None) -> "Figure":
    """One panel per column of a long table, with a line per VM."""
    columns = columns[:MOST_PANELS]
    figure, axes = new_figure(len(columns), size=(10, 1.6 + 1.3 * len(columns)), sharex=True)
    by_vm = frame.sort_values("time").groupby("entity")
    for panel, column in zip(axes.flat, columns, strict=True):
        lines = [panel.plot(rows["time"], rows[column], linewidth=0.8)[0] for _, rows in by_vm]
        panel.set_ylabel(literal(column))
    names = [literal(name) for name, _ in by_vm]
    if threshold is not None:
        lines.append(panel.axhline(threshold, color="black", linestyle="--", linewidth=0.8))
        names.append("threshold")
    figure.legend(lines, names, loc="outside upper center", ncols=6, frameon=False)
    if frame["time"].dtype.kind == "M":
        concise_dates(panel)
    panel.set_xlabel("time (UTC)" if frame["time"].dtype.kind == "M" else "row")
    return figure
