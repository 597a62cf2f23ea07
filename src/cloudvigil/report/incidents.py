"""The report of `cloudvigil detect`: the alerts, a heat map of the fleet and each incident."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cloudvigil.alerting.alerts import ANOMALY
from cloudvigil.alerting.excerpts import Excerpt
from cloudvigil.core.errors import counted
from cloudvigil.core.plots import literal, new_figure
from cloudvigil.core.tables.scores import Scores
from cloudvigil.report.blocks import Block, Chart, Report, Section, Table
from cloudvigil.report.tables import moment, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PLOTS = 40
_MOST_LISTED = 200
_MOST_NAMED_VMS = 40
_HEAT_COLUMNS = 400
_BLUE, _RED = "#0072B2", "#D55E00"


def incident_report(
    facts: list[str],
    notices: list[str],
    scores: Scores,
    alerts: pd.DataFrame,
    excerpts: Sequence[Excerpt],
) -> Report:
    """`facts` say what was read, learnt from and checked. `excerpts` are of the worst incidents."""
    anomalies, silences = alerts[alerts["kind"] == ANOMALY], alerts[alerts["kind"] != ANOMALY]
    sections = [Section("Fleet", _heat_maps(scores))]
    if len(anomalies):
        plots: list[Block] = [_incident(item, scores.threshold) for item in excerpts]
        if len(excerpts) < len(anomalies):
            plots.insert(0, f"The {len(excerpts)} worst of {len(anomalies):,} incidents.")
        listing = _listing("incidents", "Incidents, worst first.", anomalies)
        sections = [Section("Incidents", listing), *sections, Section("Each incident", plots)]
    if len(silences):
        caption = "Times when a VM, or one metric of it, sent nothing. They could not be checked."
        sections.append(Section("No data", _listing("no-data", caption, silences)))
    return Report(headline(alerts), facts, sections, notices=notices)


def headline(alerts: pd.DataFrame) -> str:
    """Such as "3 incidents on 2 VMs, and 1 gap in the data"."""
    anomalies = alerts[alerts["kind"] == ANOMALY]
    found = (
        f"{counted(len(anomalies), 'incident')} on {counted(anomalies['entity'].nunique(), 'VM')}"
    )
    gaps = len(alerts) - len(anomalies)
    return (found if len(anomalies) else "No incidents") + (
        f", and {counted(gaps, 'gap')} in the data" if gaps else ""
    )


def alert_cells(alerts: pd.DataFrame) -> pd.DataFrame:
    """Alerts as a person reads them, without the columns that none of them has."""
    dated = alerts["start"].dtype.kind == "M"
    cells = pd.DataFrame(
        {
            "VM": alerts["entity"],
            "Start (UTC)" if dated else "Start": alerts["start"].map(moment),
            "End": alerts["end"].map(moment).astype("str") + np.where(alerts["open"], "+", ""),
            "Severity": alerts["severity"],
            "Score": alerts["score"].map(number),
            "Fault": alerts["fault"].fillna(""),
            "Metric": alerts["metric"].fillna(""),
            "Observed": alerts["observed"].map(number),
            "Expected": alerts["expected"].map(number),
            "Also": alerts["other_metrics"].fillna(""),
        }
    )
    return cells.loc[:, (cells != "").any()]


def _listing(name: str, caption: str, alerts: pd.DataFrame) -> list[Block]:
    caption += " An end with + may not be the last." if alerts["open"].any() else ""
    first, rest = alerts[:MOST_PLOTS], alerts[MOST_PLOTS:_MOST_LISTED]
    blocks: list[Block] = [Table(name, caption, alert_cells(first))]
    if len(rest):
        more = f"The next {len(rest)}; alerts.csv has all {len(alerts):,}."
        blocks.append(Table(f"more-{name}", more, alert_cells(rest), folded=True))
    return blocks


def _heat_maps(scores: Scores) -> list[Block]:
    keys = scores.keys
    ticks = keys.time.view(np.int64)
    first, span = ticks.min(), max(int(np.ptp(ticks)), 1)
    # No finer than half the rows, or jitter would leave stripes of empty cells.
    columns = int(np.clip(np.bincount(keys.codes).max() // 2, 1, _HEAT_COLUMNS))
    column = np.minimum(((ticks - first) / span * columns).astype(int), columns - 1)
    heat = np.full((len(keys.entities), columns), np.nan)
    np.fmax.at(heat.reshape(-1), keys.codes * columns + column, scores.values)
    order = np.argsort(-np.nan_to_num(heat, nan=-np.inf).max(axis=1), kind="stable")
    edges = np.array([first, first + span]).view(keys.time.dtype)

    def chart(caption: str, vms: Any) -> Chart:
        names = [keys.entities[vm] for vm in vms]
        return Chart(caption, _heat_map(heat[vms], names, edges, scores.threshold))

    key = "Each cell is the highest score in its time: red above the threshold, grey without one."
    if len(order) <= _MOST_NAMED_VMS:
        return [chart(f"The worst VM comes first. {key}", order)]
    return [
        chart(f"The {_MOST_NAMED_VMS} worst VMs. {key}", order[:_MOST_NAMED_VMS]),
        chart(f"All {len(order):,} VMs, worst first.", order),
    ]


def _heat_map(heat: Any, names: list[str], edges: Any, threshold: float) -> "Figure":
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.dates import date2num

    named = len(names) <= _MOST_NAMED_VMS
    figure, axes = new_figure(size=(11, 1.3 + 0.2 * len(names) if named else 6))
    stops = [(0, "#ffffff"), (0.333, "#a9cbe3"), (0.334, "#f08a4b"), (1, "#7a0c0c")]
    colours = LinearSegmentedColormap.from_list("scores", stops).with_extremes(bad="#bdbdbd")
    left, right = date2num(edges) if edges.dtype.kind == "M" else edges
    low = min(0, np.nanmin(heat, initial=0))
    plot = axes[0, 0]
    image = plot.imshow(
        heat,
        cmap=colours,
        vmin=low,
        vmax=low + 3 * max(threshold - low, 1e-9),
        aspect="auto",
        interpolation="nearest",
        extent=(left, right, len(names) - 0.5, -0.5),
    )
    plot.grid(visible=False)
    if named:
        plot.set_yticks(range(len(names)), [literal(name[:40]) for name in names], fontsize=8)
    _time_axis(plot, edges.dtype.kind == "M")
    figure.colorbar(image, label="score", extend="max", pad=0.01)
    return figure


def _incident(excerpt: Excerpt, threshold: float) -> Chart:
    alert, rows = excerpt.alert, excerpt.rows
    figure, axes = new_figure(2, size=(10, 2.7), sharex=True, height_ratios=(5, 2))
    # A fixed layout draws in half the time.
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.08, right=0.99, top=0.9, bottom=0.16, hspace=0.12)
    readings, score = axes[:, 0]
    dated = rows["time"].dtype.kind == "M"
    time = rows["time"].to_numpy("datetime64[ns]" if dated else int)
    readings.plot(time, rows["observed"], color=_BLUE, linewidth=1, label="observed")
    if rows["expected"].notna().any():
        readings.plot(time, rows["expected"], "--", color="#555", linewidth=0.9, label="expected")
        readings.legend(loc="lower right", bbox_to_anchor=(1, 0.95), ncols=2, frameon=False)
    # Centred, since the axis puts its multiplier (1e9) at the left.
    readings.set_title(literal(f"{alert['entity']}: {excerpt.metric}"[:64]), size=10)
    score.plot(time, rows["score"], color=_RED, linewidth=1)
    score.axhline(threshold, color="black", linestyle=":", linewidth=0.8)
    score.set_ylabel("score")
    during = time[rows["time"].between(alert["start"], alert["end"])]
    for plot in (readings, score):
        plot.axvspan(during[0], during[-1], color=_RED, alpha=0.15)
    _time_axis(score, dated)

    caption = f"{alert['entity']}, {moment(alert['start'])} to {moment(alert['end'])}"
    if pd.notna(alert["fault"]):
        caption += f": {alert['fault']}"
    if pd.notna(alert["expected"]):
        observed, expected = number(alert["observed"]), number(alert["expected"])
        caption += f". At its worst, {excerpt.metric} was {observed} against {expected} expected"
    return Chart(f"{caption}.", figure)


def _time_axis(plot: Any, dated: bool) -> None:
    from matplotlib.dates import ConciseDateFormatter

    if dated:
        plot.xaxis_date()
        plot.xaxis.set_major_formatter(ConciseDateFormatter(plot.xaxis.get_major_locator()))
