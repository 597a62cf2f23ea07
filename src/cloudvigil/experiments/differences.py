"""What changed between two saved runs: in the config, the data, the versions and the numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.errors import counted
from cloudvigil.experiments.config import describe
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.metrics import Estimate, estimate

_PLACE = ["experiment", "dataset", "model", "setting", "metric"]
_MEASURES = ["before", "after", "change", "low", "high", "pairs", "paired_by", "verdict"]
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class RunDifferences:
    """How a second run differs from a first. Printing it gives what `cloudvigil compare` shows.

    Attributes
    ----------
    config, data, versions : pandas.DataFrame
        A row for each thing that differs: its `name`, and its value `before` and `after`.
    numbers : pandas.DataFrame
        A row for each experiment, data set, model, setting and metric of either run. `before` and
        `after` are the runs' means. `change` is the mean difference over the `pairs` that both
        have, and `low` and `high` are its 95 % interval. `paired_by` is "machine" or "seed".
        `verdict` is "same", "higher", "lower", "inconclusive", "only before" or "only after".

    Examples
    --------
    >>> from cloudvigil import experiments
    >>> fleet = {"source": "simulated", "vms": 1, "faults": ["cpu_hog"]}
    >>> main = {"datasets": ["fleet"], "models": ["robust-z"]}
    >>> config = experiments.Config(seeds=1, datasets={"fleet": fleet}, experiments={"main": main})
    >>> results = experiments.run(config, "once", jobs=1, report=False)
    >>> set(experiments.compare_runs(results, results).numbers["verdict"])
    {'same'}
    """

    config: pd.DataFrame
    data: pd.DataFrame
    versions: pd.DataFrame
    numbers: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        parts = {"Config": self.config, "Data": self.data, "Versions": self.versions}
        for title, changes in parts.items():
            yield f"{title}:" if len(changes) else f"{title}: no change."
            for name, before, after in changes.to_numpy():
                yield f"  {name}: {_shown(before)} -> {_shown(after)}"

        numbers = self.numbers[~self.numbers["metric"].str.endswith("_seconds")]
        moved = numbers[numbers["verdict"] != "same"]
        lone = moved["verdict"].isin(["only before", "only after"]).sum()
        yield (
            f"Numbers: {len(moved) - lone:,} of {len(numbers) - lone:,} differ, timings apart"
            + (f"; {lone:,} more are in one run only." if lone else ".")
        )
        for place, rows in moved.groupby(_PLACE[:-1], sort=False):
            experiment, dataset, model, setting = place
            heading = f"\n{experiment}: {' '.join(filter(None, [model, setting]))} on {dataset}"
            verdicts = set(numbers["verdict"][(numbers[_PLACE[:-1]] == place).all(axis=1)])
            if verdicts in ({"only before"}, {"only after"}):
                yield f"{heading} has results {verdicts.pop()}"
                continue
            yield heading
            width = rows["metric"].str.len().max()
            yield from (f"  {row.metric:{width}}  {_move(row)}" for row in rows.itertuples())
        if moved["low"].notna().any():
            yield "\n± is a 95 % interval of the paired change, not corrected for the many tests."


def compare_runs(before: Results | str | Path, after: Results | str | Path) -> RunDifferences:
    """Find what changed between two saved runs. Nothing is trained, and no data are needed.

    A metric that is a mean over several machines is paired by machine, and any other by seed.

    Parameters
    ----------
    before, after : Results, str or Path
        The runs, or their folders.

    Returns
    -------
    RunDifferences

    Examples
    --------
    >>> from cloudvigil import experiments
    >>> main = {"datasets": ["fleet"], "models": ["robust-z"]}
    >>> for vms in (1, 2):
    ...     fleet = {"source": "simulated", "vms": vms, "faults": ["cpu_hog"]}
    ...     config = experiments.Config(seeds=1, datasets={"fleet": fleet}, experiments={"a": main})
    ...     _ = experiments.run(config, f"with-{vms}", jobs=1, report=False)
    >>> experiments.compare_runs("with-1", "with-2").config.to_numpy().tolist()
    [['datasets.fleet.vms', 1, 2]]
    """
    runs = [run if isinstance(run, Results) else Results(run) for run in (before, after)]
    versions = [run.record.environment | {"started": ""} for run in runs]
    return RunDifferences(
        _changes(*(run.config.model_dump(mode="json") for run in runs)),
        _changes(*(run.record.datasets for run in runs)),
        _changes(*versions),
        _numbers(*map(_groups, runs)),
    )


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> pd.DataFrame:
    rows = list(_differing(before, after))
    return pd.DataFrame(rows, columns=["name", "before", "after"], dtype=object)


def _differing(before: Any, after: Any, *path: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differing(before.get(key), after.get(key), *path, str(key))
    elif before != after:
        yield ".".join(path), before, after


def _groups(results: Results) -> dict[tuple[str, ...], Selection]:
    """The jobs that differ only in seed. A selected setting is matched whatever it is."""
    return {
        (name, data, model, "" if experiment.select else describe(jobs.jobs[0].setting)): jobs
        for name, experiment in results.config.experiments.items()
        for data in experiment.datasets
        for model in experiment.models
        for jobs in results.of(name, dataset=data, model=model).by_setting()
        if jobs
    }


def _numbers(
    before: dict[tuple[str, ...], Selection], after: dict[tuple[str, ...], Selection]
) -> pd.DataFrame:
    rows = []
    for key in before | after:
        sides = {"before": before.get(key), "after": after.get(key)}
        present = {side: jobs for side, jobs in sides.items() if jobs}
        settings = dict.fromkeys(describe(jobs.jobs[0].setting) for jobs in present.values())
        for metric in dict.fromkeys(name for jobs in present.values() for name in jobs.metrics):
            row = dict(zip(_PLACE, (*key[:3], " -> ".join(settings), metric), strict=True))
            having = {side: jobs for side, jobs in present.items() if metric in jobs.metrics}
            means = {side: jobs.estimate(metric).mean for side, jobs in having.items()}
            if len(having) == 2:
                rows.append(row | means | _paired(having["before"], having["after"], metric))
            else:
                rows.append(row | means | {"pairs": 0, "verdict": f"only {next(iter(having))}"})
    return pd.DataFrame(rows, columns=[*_PLACE, *_MEASURES]).astype({"metric": "str"})


def _paired(before: Selection, after: Selection, metric: str) -> dict[str, Any]:
    paired_by, old, new = "seed", before.by_seed(metric), after.by_seed(metric)
    machines = [jobs.by_unit(metric).dropna() for jobs in (before, after)]
    if len(machines[0].index.intersection(machines[1].index)) > 1 and all(
        _is_mean_over_machines(jobs, metric) for jobs in (before, after)
    ):
        paired_by, (old, new) = "machine", machines
    change = estimate(new - old)
    if old.index.symmetric_difference(new.index).empty and np.allclose(
        old, new[old.index], rtol=_ROUNDING, atol=0, equal_nan=True
    ):
        verdict = "same"
    else:
        verdict = "higher" if change.low > 0 else "lower" if change.high < 0 else "inconclusive"
    interval = {"change": change.mean, "low": change.low, "high": change.high}
    return interval | {"pairs": change.count, "paired_by": paired_by, "verdict": verdict}


def _is_mean_over_machines(jobs: Selection, metric: str) -> bool:
    """As opposed to a pooled count or a geometric mean."""
    first = jobs.where(seed=jobs.finished[0].seed)
    return bool(np.isclose(first.by_unit(metric).mean(), first.estimate(metric).mean, atol=0))


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "{...}"
    return "(none)" if value is None else str(value)[:200]


def _move(row: Any) -> str:
    if row.verdict.startswith("only"):
        return f"{row.before if row.verdict == 'only before' else row.after:.4g}, {row.verdict}"
    change = Estimate(row.change, row.high - row.change, row.pairs)
    over = counted(row.pairs, row.paired_by)
    return f"{row.before:.4g} -> {row.after:.4g}  {change:+.3g} over {over}: {row.verdict}"
