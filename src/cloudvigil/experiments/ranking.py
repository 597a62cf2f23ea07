"""The report's comparison of several models: ranks, corrected tests, the worst seed and the cost.

Machines are the evidence, and seeds are averaged first, since they share the same data.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from cloudvigil.core.errors import counted
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.summaries import INTERVALS, best_of, readable, short
from cloudvigil.metrics import Ranking, estimate, rank_models
from cloudvigil.report import Block, Chart, Table
from cloudvigil.report.rankings import accuracy_against_time, critical_difference

ALPHA = 0.05
INCONCLUSIVE = "inconclusive"
_TIMINGS = {"per_vm_seconds": "CPU seconds a machine", "cpu_seconds": "CPU seconds"}


def ranking_blocks(name: str, jobs: Selection) -> Iterator[Block]:
    """For an experiment in which each model has one setting on each data set."""
    metric = jobs.main_metric
    direction, table = jobs.direction(metric), by_machine(jobs, metric)
    if not direction:
        yield f"To rank the models, say which end of {metric} is good: `best: highest` or `lowest`."
        return
    if table.empty:
        yield f"The models cannot be ranked, since {metric} is undefined on these data."
        return
    ranking = rank_models(table, direction > 0, ALPHA)
    pairs = _pairs(table * direction, ranking)
    over = f"{metric} over {counted(ranking.count, 'machine')} or series, with seeds averaged"
    conclusion = _conclusion(ranking, pairs)
    overall = _overall(jobs, metric, direction).loc[ranking.mean_ranks.index]

    yield _by_data(f"{name}-by-data", jobs, metric, list(overall.index))
    yield _ranks(f"{name}-ranks", f"Ranks by {over}. {conclusion}", jobs, ranking, overall)
    yield Chart(
        f"Mean ranks by {over}; 1 is best. A bar joins models that these data cannot tell apart.",
        critical_difference(ranking.mean_ranks.to_dict(), ranking.cliques),
        f"{name}-critical-difference",
    )
    caption = f"Every pair by {over}: Wilcoxon's signed-rank test, corrected by Holm's method."
    yield Table(f"{name}-pairs", caption, pairs, folded=len(pairs) > 10)
    timed = overall[overall["seconds"] > 0].dropna()
    if len(timed) > 1:
        points = {model: (row.seconds, row["mean"], row.worst) for model, row in timed.iterrows()}
        yield Chart(
            f"The mean {metric} against the time to fit and apply, in the fastest seed. "
            "A whisker ends at the worst seed.",
            accuracy_against_time(points, _TIMINGS[_timing(jobs)], metric),
            f"{name}-cpu-time",
        )
    cells = table.map(lambda value: readable(estimate([value])))
    cells = cells.reset_index(names=["Data", "Machine"], allow_duplicates=True)
    yield Table(f"{name}-machines", f"Each machine's {metric}, seeds averaged.", cells, folded=True)


def by_machine(jobs: Selection, metric: str) -> pd.DataFrame:
    """Machines by models. A data set that is not measured by machine is one row."""
    parts = {}
    for data in jobs.datasets:
        own = {model: jobs.where(dataset=data, model=model) for model in jobs.levels("model")}
        part = pd.DataFrame({model: each.by_unit(metric) for model, each in own.items()})
        if part.isna().all(axis=None):
            part = pd.DataFrame({m: each.estimate(metric).mean for m, each in own.items()}, ["all"])
        parts[data] = part
    return pd.concat(parts).dropna(how="all")


def _timing(jobs: Selection) -> str:
    return next((name for name in _TIMINGS if name in jobs.metrics), "")


def _overall(jobs: Selection, metric: str, direction: int) -> pd.DataFrame:
    """Each model's means over the data sets. One that failed on any has none."""
    datasets = [data for data in jobs.datasets if _is_defined(jobs.where(dataset=data), metric)]
    rows = {}
    for model in jobs.levels("model"):
        own = [jobs.where(dataset=data, model=model) for data in datasets]
        seeds = pd.DataFrame([each.by_seed(metric) for each in own], dtype=float)
        rows[model] = {
            "mean": seeds.mean(axis=1).mean(skipna=False),
            "worst": direction * (direction * seeds.mean(skipna=False)).min(),
            # A worker's first job also pays for loading libraries, so the fastest seed counts.
            "seconds": np.mean([each.by_seed(_timing(jobs)).min() for each in own]),
        }
    return pd.DataFrame(rows).T


def _is_defined(jobs: Selection, metric: str) -> bool:
    return any(jobs.where(model=model).estimate(metric).count for model in jobs.levels("model"))


def _by_data(name: str, jobs: Selection, metric: str, models: list[str]) -> Table:
    columns, bold = {}, set()
    for data in jobs.datasets:
        own = [jobs.where(dataset=data, model=model) for model in models]
        means = [each.estimate(metric) for each in own]
        columns[data] = [
            readable(mean) if each else each.jobs[0].status
            for each, mean in zip(own, means, strict=True)
        ]
        bold |= {(row, data) for row in best_of((m.mean for m in means), jobs.direction(metric))}
    cells = pd.DataFrame(columns)
    cells.insert(0, "Model", models, allow_duplicates=True)
    caption = f"{metric} on each data set. {INTERVALS} The best are in bold."
    return Table(name, caption, cells, bold=bold)


def _ranks(
    name: str, caption: str, jobs: Selection, ranking: Ranking, overall: pd.DataFrame
) -> Table:
    metric = jobs.main_metric
    columns = {
        "Mean rank": (ranking.mean_ranks, -1),
        metric: (overall["mean"], jobs.direction(metric)),
    }
    if len(jobs.levels("seed")) > 1:
        columns["Worst seed"] = overall["worst"], jobs.direction(metric)
    if timing := _timing(jobs):
        columns[_TIMINGS[timing]] = overall["seconds"], -1
    cells = pd.DataFrame(
        {"Model": list(overall.index)}
        | {key: [readable(estimate([v])) for v in values] for key, (values, _) in columns.items()}
    )
    bold = {(row, key) for key, column in columns.items() for row in best_of(*column)}
    if len(jobs.datasets) > 1:
        caption += " Ranks weigh every machine alike, and the other columns every data set."
    return Table(name, caption, cells, bold=bold)


def _pairs(table: pd.DataFrame, ranking: Ranking) -> pd.DataFrame:
    """In `table`, higher is better."""
    rows, table = [], table.fillna(-np.inf)
    for first, second in combinations(ranking.mean_ranks.index, 2):
        lead = (table[first] - table[second])[table[first] != table[second]]
        p_value = ranking.pairwise_p.loc[first, second]
        # Mean ranks depend on the other models too, so the test's own sign names the winner.
        winner = first if (np.sign(lead) * lead.abs().rank()).sum() > 0 else second
        differ = p_value < ALPHA and ranking.friedman_p < ALPHA
        wins = f"{(lead > 0).sum()}, {len(table) - len(lead)}, {(lead < 0).sum()}"
        rows.append((first, second, wins, short(p_value), winner if differ else INCONCLUSIVE))
    return pd.DataFrame(
        rows, columns=["Model", "Against", "Wins, ties, losses", "Holm p", "Better"]
    )


def _conclusion(ranking: Ranking, pairs: pd.DataFrame) -> str:
    friedman = f"Friedman's test gives p = {ranking.friedman_p:.2g}"
    if ranking.friedman_p >= ALPHA:
        return f"{friedman}, so the order is {INCONCLUSIVE}."
    if not (differing := (pairs["Better"] != INCONCLUSIVE).sum()):
        return (
            f"{friedman}, but no pair differs after Holm's correction: the order is {INCONCLUSIVE}."
        )
    rest = f", and the others are {INCONCLUSIVE}" if differing < len(pairs) else ""
    return (
        f"{friedman}. Pairs that differ after Holm's correction: {differing} of {len(pairs)}{rest}."
    )
