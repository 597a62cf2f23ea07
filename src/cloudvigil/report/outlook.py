"""The report of `cloudvigil forecast`: capacity, a backtest and each forecast."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from cloudvigil.core.errors import counted, listed
from cloudvigil.core.estimators.forecasts import Forecast
from cloudvigil.metrics import fleet_scores
from cloudvigil.report.blocks import Block, Chart, Report, Section, Table
from cloudvigil.report.tables import moment, number

_MOST_PANELS, _MOST_ROWS = 120, 2000
_VMS_PER_CHART, _METRICS_PER_CHART = 8, 3
_SCORES = {"relative_mse": "Relative MSE", "relative_mae": "Relative MAE", "coverage": "Covered"}


@dataclass(frozen=True, eq=False)
class ForecastFacts:
    """What the report shows."""

    forecast: Forecast
    limits: Mapping[str, float]
    crossings: pd.DataFrame
    scores: Mapping[str, pd.DataFrame]
    """The backtest's `series_scores` by model, the forecast's own first. Empty without one."""
    backtest_note: str


def forecast_report(facts: list[str], notices: list[str], found: ForecastFacts) -> Report:
    """`facts` say what was read and learnt from."""
    sections = [
        Section("Capacity", list(_capacity(found))),
        Section("Backtest", list(_backtest(found))),
        Section("Forecasts", list(_forecasts(found))),
    ]
    return Report(headline(found), facts, sections, notices=notices)


def headline(found: ForecastFacts) -> str:
    """Such as "24 steps ahead, 2 VMs are likely to reach a limit and 1 more may"."""
    ahead = f"{counted(found.forecast.mean.shape[1], 'step')} ahead"
    if not found.limits:
        return f"{counted(len(found.forecast.mean), 'VM')}, {ahead}"
    risks = found.crossings.drop_duplicates("entity")["risk"]
    likely, possible = int((risks == "likely").sum()), int((risks == "possible").sum())
    vms = f"{counted(likely, 'VM') if likely else 'no VM'} {'are' if likely > 1 else 'is'}"
    others = f"; {possible:,}{' more' if likely else ''} may" if possible else ""
    return f"Up to {ahead}, {vms} likely to reach a limit{others}"


def limits_checked(limits: Mapping[str, float]) -> str:
    """Which metrics have a limit."""
    named = listed([f"{name} {value:g}" for name, value in limits.items()], 12)
    return f"Capacity limits: {named}. Set others with --limit METRIC=NUMBER."


def backtest_summary(found: ForecastFacts) -> str:
    """The backtest in one sentence."""
    if not found.scores:
        return found.backtest_note
    scores = fleet_scores(next(iter(found.scores.values())))
    against = f"{scores['relative_mae']:.2f} times the last value's error, and "
    return (
        f"Backtest: {against if pd.notna(scores['relative_mae']) else ''}the intervals held "
        f"{100 * scores['coverage']:.0f} % of readings. {found.backtest_note}"
    )


def crossing_cells(crossings: pd.DataFrame) -> pd.DataFrame:
    """Crossings as a person reads them."""
    dated = crossings["time"].dtype.kind == "M"
    return pd.DataFrame(
        {
            "VM": crossings["entity"],
            "Metric": crossings["metric"],
            "Risk": crossings["risk"],
            "From (UTC)" if dated else "From": crossings["time"].map(moment),
            "Limit": crossings["limit"].map(number),
            "Peak": crossings["peak"].map(number),
            "Up to": crossings["peak_upper"].map(number),
        }
    )


def _capacity(found: ForecastFacts) -> Iterator[Block]:
    yield limits_checked(found.limits)
    if len(found.crossings):
        caption = (
            '"Likely" means that the median reaches the limit, and "possible" that only the top '
            'of the interval does. "Peak" and "Up to" are the highest value of each.'
        )
        yield Table("capacity", caption, crossing_cells(found.crossings[:_MOST_ROWS]))
    elif found.limits:
        yield "No interval reaches a limit."


def _backtest(found: ForecastFacts) -> Iterator[Block]:
    yield found.backtest_note
    if not found.scores:
        return
    by_metric = {
        (metric, model): fleet_scores(scores.xs(metric, level="metric"))
        for metric in found.forecast.metrics
        for model, scores in found.scores.items()
    }
    caption = (
        "Errors are over those of repeating the last value, as geometric means over VMs: lower is "
        f"better. The intervals should cover {found.forecast.coverage:g} of the readings."
    )
    yield Table("backtest", caption, _score_cells(pd.DataFrame(by_metric).T, ["Metric", "Model"]))
    every = pd.concat(found.scores).reorder_levels([1, 2, 0])
    every = every.sort_index(level=[0, 1], sort_remaining=False, kind="stable")[:_MOST_ROWS]
    cells = _score_cells(every, ["VM", "Metric", "Model"]).assign(MAE=[*map(number, every["mae"])])
    yield Table("backtest-by-vm", "By VM. MAE is in the metric's units.", cells, folded=True)


def _score_cells(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    cells = scores[list(_SCORES)].map("{:.2f}".format, na_action="ignore").astype(object)
    return cells.fillna("").rename(columns=_SCORES).rename_axis(keys).reset_index()


def _forecasts(found: ForecastFacts) -> Iterator[Block]:
    forecast = found.forecast
    vms = list(dict.fromkeys([*found.crossings["entity"], *forecast.origins.entities]))
    metrics = sorted(forecast.metrics, key=lambda name: name not in found.limits)[:_MOST_PANELS]
    shown = vms[: _MOST_PANELS // len(metrics)]
    if len(shown) < len(vms):
        yield f"The first {len(shown)} of {len(vms):,} VMs, by risk. forecast.csv has them all."
    for start in range(0, len(shown), _VMS_PER_CHART):
        for column in range(0, len(metrics), _METRICS_PER_CHART):
            part = shown[start:][:_VMS_PER_CHART], metrics[column:][:_METRICS_PER_CHART]
            caption = f"{listed(part[1])} of {listed(part[0], _VMS_PER_CHART)}."
            yield Chart(caption, forecast.plot(*part, found.limits))
