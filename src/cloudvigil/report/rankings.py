"""The figures that compare models, sized for a paper, and their PDF files."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

from cloudvigil.core.plots import literal, new_figure
from cloudvigil.report.blocks import Chart, Report
from cloudvigil.report.charts import COLOURS, label_sparsely
from cloudvigil.report.tables import free_stem

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROW_INCHES = 0.22


def critical_difference(
    mean_ranks: Mapping[str, float], cliques: Sequence[Sequence[str]]
) -> "Figure":
    """Demšar's diagram of models, best first. A bar joins each clique of them."""
    count, left = len(mean_ranks), (len(mean_ranks) + 1) // 2
    first_row = 0.5 * len(cliques) + 1.2
    figure, [[plot]] = new_figure(size=(6.5, 0.6 + _ROW_INCHES * (first_row + left)))
    overhang = 0.04 * (count - 1)
    for place, (name, rank) in enumerate(mean_ranks.items()):
        on_left = place < left
        edge = 1 - overhang if on_left else count + overhang
        row = first_row + (place if on_left else count - 1 - place)
        plot.plot([rank, rank, edge], [0, row, row], color="black", linewidth=0.8, clip_on=False)
        plot.annotate(
            f"{literal(name)} ({rank:.2f})",
            (edge, row),
            (-4 if on_left else 4, 0),
            textcoords="offset points",
            ha="right" if on_left else "left",
            va="center",
            fontsize=9,
            annotation_clip=False,
        )
    for number, clique in enumerate(cliques):
        ends = [mean_ranks[clique[0]] - overhang / 4, mean_ranks[clique[-1]] + overhang / 4]
        plot.plot(ends, [0.6 + 0.5 * number] * 2, color=COLOURS[0], linewidth=3.5, clip_on=False)
    ticks = range(1, count + 1, 1 + count // 20)
    plot.set(xlim=(1, count), ylim=(first_row + left - 0.5, 0), xticks=ticks, yticks=[])
    plot.set_title("Mean rank", fontsize=9)
    plot.tick_params(labelsize=9)
    plot.xaxis.tick_top()
    plot.spines[["left", "bottom"]].set_visible(False)
    plot.spines["top"].set_visible(True)
    plot.grid(False)
    return figure


def accuracy_against_time(
    points: Mapping[str, tuple[float, float, float]], x_label: str, y_label: str
) -> "Figure":
    """Each model's seconds and mean, with a whisker to its worst seed."""
    figure, [[plot]] = new_figure(size=(6.5, max(3.2, _ROW_INCHES * len(points) + 0.5)))
    handles = []
    for (seconds, mean, worst), colour, marker in zip(
        points.values(), cycle(COLOURS), cycle("osD^vP*Xh")
    ):
        plot.plot([seconds] * 2, [mean, worst], "_-", color=colour, linewidth=1)
        handles += plot.plot(seconds, mean, marker, color=colour, markersize=6)
    plot.set(xscale="log", xlabel=literal(x_label), ylabel=literal(y_label))
    label_sparsely(plot.xaxis)
    names = [literal(name) for name in points]
    figure.legend(handles, names, loc="outside right upper", frameon=False, fontsize=9)
    return figure


def figure_files(report: Report) -> dict[str, bytes]:
    """The `<name>.pdf` of each chart that has a name."""
    files: dict[str, bytes] = {}
    for block in (block for section in report.sections for block in section.blocks):
        if isinstance(block, Chart) and block.name and not isinstance(block.figure, str):
            files[f"{free_stem(block.name, '.pdf', files)}.pdf"] = _as_pdf(block.figure)
    return files


def _as_pdf(figure: "Figure") -> bytes:
    from matplotlib import rc_context

    file = io.BytesIO()
    # Publishers refuse matplotlib's default Type 3 fonts.
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return file.getvalue()
