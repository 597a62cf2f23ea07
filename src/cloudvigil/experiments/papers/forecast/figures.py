"""The forecasting paper's tables and figures, from our results. Their words are in text.yaml."""

from collections.abc import Iterator

import numpy as np
import torch

from cloudvigil.experiments.general_protocols.rolling_origin import to_band
from cloudvigil.experiments.papers.forecast.studies import HYBRID, RIVALS, VAR, lengths_measured
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Studies
from cloudvigil.experiments.summaries import estimates_line, summary_table
from cloudvigil.experiments.text import Text
from cloudvigil.forecasting import spocu
from cloudvigil.report import Block, Chart
from cloudvigil.report.charts import Line, Panel, line_grid

_OVERALL = {
    "relative_mse": "Relative MSE",
    "relative_mae": "Relative MAE",
    "coverage": "90 % intervals cover",
    "cpu_seconds": "CPU s",
}
_EXAMPLE_STEPS = 200


def _short(studies: Studies, text: Text) -> Iterator[Block]:
    if not (jobs := studies["short"]):
        return
    yield text("method")
    for data in jobs.datasets:
        own = jobs.where(dataset=data)
        yield summary_table(f"relative-{data}", text("relative", data=data), own, _OVERALL)
    yield from _error_tables("short", jobs, "mse", text)
    rows = [
        [_distribution(own, data, metric, steps) for steps in lengths]
        for data in jobs.datasets
        for own in [jobs.where(dataset=data)]
        for metric, lengths in list(lengths_measured(own, "mse").items())[:1]
        if len(own.by_unit("coverage")) > 1
    ]
    if rows:
        yield Chart(text("distribution"), line_grid(rows, log_x=True))


def _distribution(jobs: Selection, data: str, metric: str, steps: int) -> Panel:
    lines = {}
    for model in jobs.levels("model"):
        errors = jobs.where(model=model).by_unit(f"mse/{metric}/{steps}")
        errors = errors[errors > 0].sort_values().tolist()
        lines[model] = Line(errors, [(rank + 1) / len(errors) for rank in range(len(errors))])
    return Panel(f"{data}, {steps} steps", f"MSE of {metric}", "share of hosts", lines)


def _long(studies: Studies, text: Text) -> Iterator[Block]:
    jobs = studies["long"]
    panels = [
        _mean_load(jobs.where(dataset=data), data, metric, lengths)
        for data in jobs.datasets
        for metric, lengths in lengths_measured(jobs.where(dataset=data), "msse").items()
    ]
    if panels:
        yield Chart(text("mean-load"), line_grid([panels], log_y=True))
    yield from _error_tables("long", jobs, "msse", text)
    yield from _error_tables("long", jobs, "mse", text)


def _mean_load(jobs: Selection, data: str, metric: str, lengths: list[int]) -> Panel:
    lines = {
        model: estimates_line(lengths, [own.estimate(f"msse/{metric}/{n}") for n in lengths])
        for model in jobs.levels("model")
        for own in [jobs.where(model=model)]
    }
    return Panel(f"{data}, {metric}", "steps", f"MSSE of {metric}", lines)


def _error_tables(study: str, jobs: Selection, kind: str, text: Text) -> Iterator[Block]:
    for data in jobs.datasets:
        own = jobs.where(dataset=data)
        columns = {
            f"{kind}/{metric}/{steps}": f"{metric}, {steps}"
            for metric, lengths in lengths_measured(own, kind).items()
            for steps in lengths
        }
        if columns:
            caption = text("errors", kind=kind, data=data)
            yield summary_table(f"{study}-{kind}-{data}", caption, own, columns, folded=True)


def _examples(studies: Studies, text: Text) -> Iterator[Block]:
    jobs, traces, forecasts = studies["short"], [], []
    for data in jobs.datasets:
        if own := jobs.where(dataset=data, seed=jobs.levels("seed")[0]):
            traces.append(_trace_panels(own, data))
            forecasts += _forecast_panels(own, data)
    if traces:
        yield Chart(text("traces"), line_grid(traces))
        pairs = [forecasts[first : first + 2] for first in range(0, len(forecasts), 2)]
        yield Chart(text("forecasts"), line_grid(pairs))


def _trace_panels(jobs: Selection, data: str) -> list[Panel]:
    metric, training = jobs.raw("metrics")[0][0], jobs.raw("training")[0]
    scaled = to_band(training, training)[:, 0]
    parts = {"whole": scaled, f"{_EXAMPLE_STEPS} steps": scaled[:_EXAMPLE_STEPS]}
    return [Panel(f"{data}, {n}", "step", metric, {"load": _line(v)}) for n, v in parts.items()]


def _forecast_panels(jobs: Selection, data: str) -> list[Panel]:
    paths = {"observed": jobs.raw("observed")[0]} | {
        method.label(jobs): raw[0]
        for method in (HYBRID, *RIVALS, VAR)
        if (raw := method.of(jobs).raw("mean"))
    }
    return [
        Panel(
            f"{data}, {metric}",
            "steps forecast",
            metric,
            {name: _line(path[..., i].ravel()[:_EXAMPLE_STEPS]) for name, path in paths.items()},
        )
        for i, metric in enumerate(jobs.raw("metrics")[0])
    ]


def _line(values: np.ndarray) -> Line:
    return Line(range(len(values)), values.tolist())


def _activation(studies: Studies, text: Text) -> Iterator[Block]:
    x = torch.linspace(-5, 5.3, 200)
    curves = {"c = 1": spocu(x), "c = infinity": spocu(x, None), "ReLU": x.relu()}
    lines = {name: Line(x.tolist(), y.tolist()) for name, y in curves.items()}
    yield Chart(text("chart"), line_grid([[Panel("", "x", "activation", lines)]]))


FIGURES = {"short": _short, "long": _long, "examples": _examples, "activation": _activation}
