"""The report of `cloudvigil forecast`: capacity, a backtest and each forecast."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from cloudvigil.core.errors import counted, listed
from cloudvigil.core.estimators.forecasts import Forecast, Limit, Outlook
from cloudvigil.core.estimators.series import MONTH
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.metrics import fleet_scores
from cloudvigil.report.blocks import Block, Chart, Report, Section, Table
from cloudvigil.report.forecast_panels import forecast_panels
from cloudvigil.report.tables import moment, number

_MOST_PANELS, _MOST_ROWS = 120, 2000
_VMS_PER_CHART, _METRICS_PER_CHART = 8, 3
_SCORES = {"relative_mse": "Relative MSE", "relative_mae": "Relative MAE", "coverage": "Covered"}


@dataclass(frozen=True, eq=False)
class ForecastFacts:
    """What the report shows."""

    forecast: Forecast
    limits: Mapping[str, Limit]
    crossings: pd.DataFrame
    totals: Forecast
    """With groups of VMs as its entities."""
    unused: pd.DataFrame
    scores: Mapping[str, pd.DataFrame]
    """The backtest's `series_scores` by model, the forecast's own first. Empty without one."""
    backtest_note: str


def forecast_report(facts: list[str], notices: list[str], found: ForecastFacts) -> Report:
    """`facts` say what was read and learnt from."""
    parts = {
        "Capacity": _capacity(found),
        "Totals": _totals(found),
        "Unused capacity": _unused(found),
        "Backtest": _backtest(found),
        "Forecasts": _forecasts(found),
    }
    sections = [Section(title, blocks) for title, part in parts.items() if (blocks := list(part))]
    return Report(headline(found), facts, sections, notices=notices)


def headline(found: ForecastFacts) -> str:
    """Such as "Up to 7 days ahead, 2 VMs are likely to reach a limit; 1 more may"."""
    ahead = f"{distance(found.forecast)} ahead"
    if not found.limits:
        return f"{counted(len(found.forecast.mean), 'VM')}, {ahead}"
    risks = found.crossings.drop_duplicates("entity")["risk"]
    likely, possible = int((risks == "likely").sum()), int((risks == "possible").sum())
    vms = f"{counted(likely, 'VM') if likely else 'no VM'} {'are' if likely > 1 else 'is'}"
    others = f"; {possible:,}{' more' if likely else ''} may" if possible else ""
    return f"Up to {ahead}, {vms} likely to reach a limit{others}"


def distance(outlook: Outlook) -> str:
    """How far the forecasts go: in whole months, days or hours, or else in steps."""
    steps = outlook.mean.shape[1]
    units = {"month": MONTH, "day": NANOSECONDS_PER_DAY, "hour": NANOSECONDS_PER_DAY // 24}
    for unit, length in units.items():
        if outlook.dated and steps * outlook.step % length == 0:
            return counted(steps * outlook.step // length, unit)
    return counted(steps, "step")


def limits_checked(limits: Mapping[str, Limit]) -> str:
    """Which metrics have a limit."""
    named = listed([f"{name} {_limit(limit, '{:g}'.format)}" for name, limit in limits.items()], 12)
    return f"Capacity limits: {named}. Set others with --limit METRIC=NUMBER."


def unused_summary(found: ForecastFacts) -> str:
    """The VMs that could be smaller, in one sentence."""
    names = found.unused["entity"]
    return f"Most of the capacity stays unused on {counted(len(names), 'VM')}: {listed(names)}."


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


def crossing_cells(found: ForecastFacts, most: int) -> pd.DataFrame:
    """The first crossings, as a person reads them."""
    crossings = found.crossings[:most]
    dated = found.forecast.dated
    days = crossings.filter(like="days_left").map(number).to_numpy()
    left = [
        f"{usual} ({low} to {high})" if high else f"{usual} ({low} or more)"
        for usual, low, high in days
    ]
    return pd.DataFrame(
        {
            "VM": crossings["entity"],
            "Metric": crossings["metric"],
            "Risk": crossings["risk"],
            "From (UTC)" if dated else "From": crossings["time"].map(moment),
            **({"Days left": left} if dated else {}),
            "Limit": [_limit(found.limits[name], number) for name in crossings["metric"]],
            "Peak": crossings["peak"].map(number),
            "At worst": crossings["peak_upper"].map(number),
        }
    )


def _limit(limit: Limit, spelt: Callable[[float], str]) -> str:
    return f"{'down to ' * (limit.side < 0)}{spelt(limit.value)}"


def _totals(found: ForecastFacts) -> Iterator[Block]:
    totals = found.totals
    if len(found.forecast.mean) < 2 or not len(totals):
        return
    peaks = totals.to_frame().groupby(["entity", "metric"], sort=False)[["median", "upper"]].max()
    cells = peaks.map(number).reset_index().set_axis(["Group", "Metric", "Peak", "Up to"], axis=1)
    caption = (
        "The highest sum over each group's VMs: of the median, and of the top of the interval. The "
        "sums are forecast from their own history, so the interval allows for VMs moving together."
    )
    yield Table("totals", caption, cells[:_MOST_ROWS])


def _unused(found: ForecastFacts) -> Iterator[Block]:
    if len(unused := found.unused[:_MOST_ROWS]):
        cells = unused[["entity", "metric"]].set_axis(["VM", "Fullest metric"], axis=1)
        cells["Unused"] = unused["unused"].map("{:.0%}".format)
        caption = (
            "On these VMs, neither the forecast's interval nor the last week's readings reach half "
            "of the capacity, in any metric that has a limit."
        )
        yield Table("unused", caption, cells)


def _capacity(found: ForecastFacts) -> Iterator[Block]:
    yield limits_checked(found.limits)
    if len(found.crossings):
        caption = (
            '"Likely" means that the median reaches the limit, and "possible" that only the '
            'interval does. "Peak" and "At worst" are the worst value of each. The range of the '
            "days left is when the two ends of the interval get there."
        )
        yield Table("capacity", caption, crossing_cells(found, _MOST_ROWS))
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
            yield Chart(caption, forecast_panels(forecast, *part, found.limits))
