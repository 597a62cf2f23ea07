"""The forecasting paper's tables and figures, from our results."""

from collections.abc import Iterator

import numpy as np
import torch

from cloudvigil.experiments.general_protocols.rolling_origin import to_band
from cloudvigil.experiments.papers.forecast.design import (
    HYBRID,
    LONG,
    RIVALS,
    SHORT,
    VAR,
    joined,
    measures,
)
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.summaries import INTERVALS, estimates_line, summary_table
from cloudvigil.forecasting import spocu
from cloudvigil.report import Block, Chart, Section
from cloudvigil.report.blocks import filled_sections
from cloudvigil.report.charts import Line, Panel, line_grid

_OVERALL = {
    "relative_mse": "Relative MSE",
    "relative_mae": "Relative MAE",
    "coverage": "90 % intervals cover",
    "cpu_seconds": "CPU s",
}
_EXAMPLE_STEPS = 200


def sections(results: Results) -> list[Section]:
    """Each part of the study that has results."""
    short, long = joined(results, SHORT), joined(results, LONG)
    parts = {
        "Up to two hours ahead (Tables 4-6, Fig 4)": _short(short),
        "Mean load and long horizons (Fig 3)": _long(long),
        "Traces and forecasts (Fig 5-7)": _examples(short),
        "SPOCU (Fig 2)": _activation(),
    }
    return filled_sections(parts)


def _short(jobs: Selection) -> Iterator[Block]:
    if not jobs:
        return
    yield (
        "A relative error is a series' error over the last value's, as a geometric mean over "
        "series. One minus it is the gain on the last value."
    )
    for data in jobs.datasets:
        yield summary_table(f"relative-{data}", f"On {data}.", jobs.where(dataset=data), _OVERALL)
    yield from _tables("short", jobs, "mse")
    rows = [
        [_distribution(found, data, metric, steps) for steps in lengths]
        for data in jobs.datasets
        for found in [jobs.where(dataset=data)]
        for metric, lengths in list(measures(found, "mse").items())[:1]
        if len(found.by_unit("coverage")) > 1
    ]
    if rows:
        caption = "Fig 4. The distribution of MSE over hosts; further left is better."
        yield Chart(caption, line_grid(rows, log_x=True))


def _distribution(jobs: Selection, data: str, metric: str, steps: int) -> Panel:
    lines = {}
    for model in jobs.levels("model"):
        errors = jobs.where(model=model).by_unit(f"mse/{metric}/{steps}")
        errors = errors[errors > 0].sort_values().tolist()
        lines[model] = Line(errors, [(rank + 1) / len(errors) for rank in range(len(errors))])
    return Panel(f"{data}, {steps} steps", f"MSE of {metric}", "share of hosts", lines)


def _long(jobs: Selection) -> Iterator[Block]:
    panels = [
        Panel(
            f"{data}, {metric}",
            "steps",
            f"MSSE of {metric}",
            {
                model: estimates_line(
                    lengths,
                    [found.where(model=model).estimate(f"msse/{metric}/{n}") for n in lengths],
                )
                for model in found.levels("model")
            },
        )
        for data in jobs.datasets
        for found in [jobs.where(dataset=data)]
        for metric, lengths in measures(found, "msse").items()
    ]
    if panels:
        yield Chart(f"Fig 3. Errors in mean load. {INTERVALS}", line_grid([panels], log_y=True))
    yield from _tables("long", jobs, "msse")
    yield from _tables("long", jobs, "mse")


def _tables(name: str, jobs: Selection, kind: str) -> Iterator[Block]:
    for data in jobs.datasets:
        found = jobs.where(dataset=data)
        columns = {
            f"{kind}/{metric}/{steps}": f"{metric}, {steps}"
            for metric, lengths in measures(found, kind).items()
            for steps in lengths
        }
        caption = f"{kind.upper()} on {data} by metric and steps ahead, as a mean over hosts."
        if columns:
            yield summary_table(f"{name}-{kind}-{data}", caption, found, columns, folded=True)


def _examples(jobs: Selection) -> Iterator[Block]:
    traces, forecasts = [], []
    for data in jobs.datasets:
        found = jobs.where(dataset=data, seed=jobs.levels("seed")[0])
        if not found:
            continue
        metrics, training, observed = (
            found.raw(name)[0] for name in ("metrics", "training", "observed")
        )
        scaled = to_band(training, training)[:, 0]
        traces.append(
            [
                Panel(f"{data}, {title}", "step", metrics[0], {"load": _line(scaled[part])})
                for title, part in (("whole", slice(None)), ("200 steps", slice(_EXAMPLE_STEPS)))
            ]
        )
        paths = {"observed": observed} | {
            model: raw[0]
            for model in (HYBRID, *RIVALS, VAR)
            if (raw := found.where(model=model).raw("mean"))
        }
        forecasts += [
            Panel(
                f"{data}, {metric}",
                "steps forecast",
                metric,
                {
                    name: _line(path[..., i].ravel()[:_EXAMPLE_STEPS])
                    for name, path in paths.items()
                },
            )
            for i, metric in enumerate(metrics)
        ]
    if traces:
        yield Chart("Fig 5. The first host's training rows, scaled by Eq 18.", line_grid(traces))
        caption = "Fig 6-7. The first host's first forecasts, laid end to end, and what was read."
        yield Chart(caption, line_grid([forecasts[i : i + 2] for i in range(0, len(forecasts), 2)]))


def _line(values: np.ndarray) -> Line:
    return Line(range(len(values)), values.tolist())


def _activation() -> Iterator[Block]:
    x = torch.linspace(-5, 5.3, 200)
    curves = {"c = 1": spocu(x), "c = infinity": spocu(x, None), "ReLU": x.relu()}
    lines = {name: Line(x.tolist(), y.tolist()) for name, y in curves.items()}
    caption = "Fig 2. Uncapped, SPOCU turns back at 1.485, so the default here is c = 1."
    yield Chart(caption, line_grid([[Panel("", "x", "activation", lines)]]))
