"""The report of `data inspect`: series, distributions, correlations and counts over time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.errors import counted, listed
from cloudvigil.core.plots import MOST_PANELS, concise_dates, literal, new_figure
from cloudvigil.data.overview import Survey
from cloudvigil.report.blocks import Block, Chart, Report, Section, Table

_BLUE, _RED = "#0072B2", "#D55E00"
_MOST_METRICS, _MOST_PAIRS = 80, 4
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def exploration_report(survey: Survey, facts: list[str], notices: list[str]) -> Report:
    """`facts` say what was read."""
    data, shown = survey.data, survey.ranked[:MOST_PANELS]
    facts = list(facts)
    if len(survey.sample) < len(data):
        facts.append(f"Quantiles and correlations are of {len(survey.sample):,} random rows.")
    if flat := [metric for metric in data.metrics if metric not in survey.ranked]:
        facts.append(f"Not drawn, since they never change: {listed(flat, 12)}.")
    if len(shown) < len(survey.ranked):
        which = "that best tell the classes apart" if survey.label_column else "that come first"
        facts.append(
            f"Panels show the {len(shown)} metrics {which}, of {len(survey.ranked)}; "
            "choose others with --metrics."
        )
    parts = {
        "Series": _series(survey, shown),
        "Distributions": _distributions(survey, shown),
        "Correlations": _correlations(survey, survey.ranked[:_MOST_METRICS]),
        "By day and hour": _calendar(survey, shown) if data.dated else (),
    }
    sections = [Section(title, blocks) for title, part in parts.items() if (blocks := list(part))]
    title = f"{counted(len(data.entities), 'VM')}, {counted(len(data), 'row')}"
    return Report(title, facts, sections, notices=notices)


def _panels(
    caption: str, names: Sequence[Any], draw: Callable[[Any, Any], object], **layout: Any
) -> Iterator[Chart]:
    """A chart with a titled panel for each name, if there are any."""
    if not names:
        return
    most, height = layout.pop("columns", 4), layout.pop("height", 2.1)
    rows = -(-len(names) // most)
    columns = -(-len(names) // rows)
    figure, axes = new_figure(rows, columns, size=(min(5 * columns, 12), rows * height), **layout)
    for panel, name in zip(axes.flat, names, strict=False):
        panel.set_title(_short(name), fontsize=9)
        panel.tick_params(labelsize=8)
        draw(panel, name)
    for unused in axes.flat[len(names) :]:
        unused.set_visible(False)
    yield Chart(caption, figure)


def _series(survey: Survey, metrics: list[str]) -> Iterator[Block]:
    def draw(panel: Any, metric: str) -> None:
        frame = survey.series(metric)
        for low, high, alpha in (("lowest", "highest", 0.15), ("low", "high", 0.35)):
            panel.fill_between(frame.index, frame[low], frame[high], color=_BLUE, alpha=alpha, lw=0)
        panel.plot(frame.index, frame["median"], color=_BLUE, linewidth=1)
        _set_scale(panel, "y", survey.sample[metric])
        if survey.data.dated:
            concise_dates(panel, 7)

    axis = "time (UTC)" if survey.data.dated else "row number"
    caption = f"All VMs by {axis}: the median, the middle 90 % and the whole range."
    return _panels(caption, metrics, draw, columns=2, height=1.8)


def _distributions(survey: Survey, metrics: list[str]) -> Iterator[Block]:
    def histogram(panel: Any, metric: str) -> None:
        _set_scale(panel, "x", survey.sample[metric])
        readings = survey.sample[metric].dropna().to_numpy()
        panel.stairs(*np.histogram(readings, _bins(panel.xaxis, readings)), fill=True, color=_BLUE)

    def boxes(panel: Any, metric: str) -> None:
        _set_scale(panel, "x", survey.sample[metric])
        for row, sample in enumerate(survey.by_class.values()):
            low, *box, high = sample[metric].quantile([0.05, 0.25, 0.5, 0.75, 0.95])
            colour = _RED if survey.has_faults and row else _BLUE
            panel.hlines([row, row], [low, box[0]], [high, box[2]], colour, linewidths=[1, 6])
            panel.plot(box[1], row, "|", color="black", markersize=9)
        panel.set_yticks(range(len(survey.by_class)), map(_short, survey.by_class))
        panel.set_ylim(len(survey.by_class) - 0.5, -0.5)

    yield from _panels("Rows by value. A long tail gets a logarithmic axis.", metrics, histogram)
    if survey.label_column:
        counts = survey.class_counts
        cells = {
            "Class": counts.index,
            "Rows": counts.map("{:,}".format),
            "Share": (counts / len(survey.data)).map("{:.2%}".format),
        }
        yield Table("classes", f"The classes of {survey.label_column}.", pd.DataFrame(cells))
        caption = "By class: the median, the middle half and the middle 90 %."
        yield from _panels(caption, metrics, boxes, height=0.9 + 0.22 * len(counts), sharey=True)


def _correlations(survey: Survey, metrics: list[str]) -> Iterator[Block]:
    if len(metrics) < 2:
        return
    # In the data's own order, where related metrics stand together.
    table = survey.correlations([metric for metric in survey.data.metrics if metric in metrics])
    side, names = min(3.5 + 0.2 * len(table), 12), [_short(name) for name in table]
    figure, axes = new_figure(size=(side + 1, side))
    panel, font = axes[0, 0], 9 if len(table) <= 40 else 6.5
    figure.colorbar(panel.imshow(table, cmap="RdBu_r", vmin=-1, vmax=1), shrink=0.6)
    panel.set_xticks(range(len(table)), names, rotation=90, fontsize=font)
    panel.set_yticks(range(len(table)), names, fontsize=font)
    panel.grid(False)
    yield Chart(f"Spearman's rank correlation of {len(table)} metrics, over all VMs.", figure)

    pairs = table.where(np.triu(np.ones(table.shape, bool), 1)).stack()
    pairs = pairs[pairs.abs() < 0.99].sort_values(key=abs, ascending=False)[:_MOST_PAIRS]
    caption = "Joint densities of the most correlated pairs, near-copies aside. Darker is denser."
    yield from _panels(caption, list(pairs.items()), partial(_joint, survey.sample), height=2.9)


def _joint(sample: pd.DataFrame, panel: Any, pair: tuple[tuple[str, str], float]) -> None:
    (x, y), correlation = pair
    both = sample[[x, y]].dropna()
    _set_scale(panel, "x", both[x])
    _set_scale(panel, "y", both[y])
    bins = [_bins(panel.xaxis, both[x].to_numpy()), _bins(panel.yaxis, both[y].to_numpy())]
    panel.hist2d(both[x], both[y], bins, cmap="viridis_r", norm="log", cmin=1)
    panel.set(xlabel=_short(x), ylabel=_short(y))
    panel.set_title(f"{correlation:+.2f}", fontsize=9)


def _calendar(survey: Survey, metrics: list[str]) -> Iterator[Block]:
    counts = survey.counts()
    counts["running total"] = counts["day"].cumsum()

    def count(panel: Any, period: str) -> None:
        values = counts[period]
        if period in ("hour", "weekday"):
            panel.bar(_WEEKDAYS if period == "weekday" else values.index, values, color=_BLUE)
            return
        edges = np.append(values.index, values.index[-1:] + pd.Timedelta(days=1))
        panel.stairs(values, edges, fill=True, color=_BLUE)
        if period == "day":
            panel.plot(edges[1:], values.rolling(7).mean(), color=_RED)
        concise_dates(panel, 5)

    def cycle(panel: Any, metric: str) -> None:
        hourly = survey.daily_cycle(metric)
        panel.fill_between(hourly.index, hourly[0.25], hourly[0.75], color=_BLUE, alpha=0.3, lw=0)
        panel.plot(hourly[0.5], ".-", color=_BLUE)
        panel.set_xticks(range(0, 25, 6))

    what = "Faulty rows" if survey.has_faults else "Rows"
    caption = f"{what} by day, with the mean of the last seven in red; by hour (UTC); by weekday."
    yield from _panels(caption, ["day", "running total", "hour", "weekday"], count, columns=2)
    yield from _panels("The median and the middle half, by hour (UTC).", metrics, cycle)


def _set_scale(panel: Any, axis: str, readings: pd.Series) -> None:
    """Linear, unless the largest readings would press all the others against the axis."""
    sizes = readings.abs()[lambda size: size > 0]
    if sizes.max() > 50 * sizes.median():
        least = max(sizes.quantile(0.05), sizes.max() / 1e8)
        set_scale = panel.set_xscale if axis == "x" else panel.set_yscale
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(least)))
        panel.locator_params(axis, numticks=5)


def _bins(axis: Any, readings: Any) -> Any:
    """Of equal width as drawn."""
    scale = axis.get_transform()
    ends = scale.transform(np.array([readings.min(), readings.max()] if len(readings) else [0, 0]))
    edges = scale.inverted().transform(np.linspace(ends[0], ends[1] + (ends[0] == ends[1]), 41))
    # Rounding must not leave the extremes outside.
    edges[[0, -1]] = readings.min(initial=edges[0]), readings.max(initial=edges[-1])
    return edges


def _short(name: object) -> str:
    text = " ".join(str(name).split())
    return literal(text if len(text) <= 32 else f"{text[:15]}…{text[-16:]}")
