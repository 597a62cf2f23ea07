"""Tables whose intervals come from folds."""

from collections.abc import Iterator, Mapping

import pandas as pd

from cloudvigil.experiments.papers.vmshield.design import DEFAULT, PEER, baselines
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.summaries import readable
from cloudvigil.metrics import estimate
from cloudvigil.report import Table

_OVER_FOLDS = "Means over folds, ± the 95 % interval."


def fold_table(
    name: str, caption: str, jobs: Selection, metrics: Mapping[str, str], folded: bool = False
) -> Table:
    """A row for each data set and model. `metrics` maps names to column headings."""
    rows = [
        {"Data": dataset, "Model": model}
        | {heading: readable(estimate(own.samples(m))) for m, heading in metrics.items()}
        for dataset, model, own in each(jobs)
    ]
    return Table(name, f"{caption} {_OVER_FOLDS}", pd.DataFrame(rows), folded)


def peer_table(name: str, caption: str, jobs: Selection) -> Table:
    """VMShield beside LightGBM, with their paired differences."""
    rows = []
    for dataset in jobs.datasets:
        row = {"Data": dataset}
        for metric, heading in {"f1": "F1", "tpr": "TPR"}.items():
            ours, theirs = (
                jobs.where(dataset=dataset, model=model).samples(metric)
                for model in (DEFAULT, PEER)
            )
            row[f"{heading}, VMShield"] = f"{ours.mean():.4f}"
            row[f"{heading}, LightGBM"] = f"{theirs.mean():.4f}"
            row[f"{heading} lead"] = f"{estimate(ours - theirs):+.4f}"
        rows.append(row)
    return Table(name, f"{caption} TPR is at 0.5 % FPR. {_OVER_FOLDS}", pd.DataFrame(rows))


def missed_attacks(jobs: Selection) -> Iterator[str]:
    """For each data set, VMShield's misses at 0.5 % FPR against the best baseline's."""
    for dataset in jobs.where(model=DEFAULT).datasets:
        own = jobs.where(dataset=dataset)
        missed = {m: 1 - own.where(model=m).samples("tpr") for m in (DEFAULT, *baselines(own))}
        ours = missed.pop(DEFAULT)
        if missed:
            best = min(missed, key=lambda model: missed[model].mean())
            yield (
                f"On {dataset}, at 0.5 % FPR, VMShield misses {estimate(100 * ours):.1f} % of "
                f"attack rows and the best baseline, {best}, {estimate(100 * missed[best]):.1f} %."
            )


def each(jobs: Selection) -> Iterator[tuple[str, str, Selection]]:
    """Every data set and model that has results."""
    for dataset in jobs.datasets:
        for model in jobs.levels("model"):
            if own := jobs.where(dataset=dataset, model=model):
                yield dataset, model, own
