"""What stands behind a verdict: the kind of data, the paper's budget or less, and how many runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cloudvigil.experiments.papers import imported, paper_named
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.run_folder import JobRecord
from cloudvigil.report.claims import Basis, DataKind


@dataclass(frozen=True)
class JobSettings:
    """The settings that a job really ran with, for a paper to compare with its own.

    Attributes
    ----------
    model, options, source : dict
        Those of its model, its protocol and its data, with defaults and swept values filled in.
    swept : dict
        The settings that its experiment varies, with this job's values.
    """

    model: Mapping[str, Any]
    options: Mapping[str, Any]
    source: Mapping[str, Any]
    swept: Mapping[str, Any]


def below(settings: Mapping[str, Any], **least: float) -> Iterator[str]:
    """A phrase for each of these settings that is less than the paper's.

    Parameters
    ----------
    settings : dict
        Of a model, a protocol or a data set. A name that it lacks, or leaves unlimited, passes.
    **least : float
        The paper's values.

    Examples
    --------
    >>> from cloudvigil.experiments import below
    >>> list(below({"epochs": 12, "patience": 20}, epochs=500, patience=20, trees=100))
    ["epochs is 12, and the paper's 500"]
    """
    for name, value in least.items():
        if settings.get(name) is not None and settings[name] < value:
            yield f"{name} is {settings[name]:,}, and the paper's {value:,}"


def unlike(settings: Mapping[str, Any], swept: Mapping[str, Any], **stated: Any) -> Iterator[str]:
    """A phrase for each of these settings that is not the paper's, unless it is being swept."""
    for name, value in stated.items():
        if name not in swept and settings.get(name, value) != value:
            yield f"{name} is {settings[name]}, and the paper's {value}"


def shortfalls(jobs: Selection) -> list[tuple[str, str, str]]:
    """Each experiment and model whose settings fall short of the paper's, and how."""
    name = jobs.results.config.paper
    budget = imported(paper_named(name).budget) if name else None
    found = [
        (job.experiment, job.model, phrase)
        for job in jobs.finished
        for phrase in (budget(_settings(jobs, job)) if budget else ["no budget is registered"])
    ]
    return list(dict.fromkeys(found))


def basis_of(jobs: Selection) -> Basis:
    """What a verdict on these jobs rests on. Of several data sets, the least like the paper's."""
    settings = [_settings(jobs, job) for job in jobs.jobs]
    kinds = {_kind_of(own, jobs.results.config.paper) for own in settings}
    order: tuple[DataKind, ...] = ("simulated", "real", "paper's")
    seeds = len({job.seed for job in jobs.finished})
    return Basis(
        data=next(kind for kind in order if kind in kinds),
        budget="full" if jobs and not shortfalls(jobs) else "reduced",
        runs=seeds * min(own.options.get("folds", 1) for own in settings),
    )


def _kind_of(job: JobSettings, paper: str | None) -> DataKind:
    # A fault is simulated even in a real trace, whether the source or the protocol injects it.
    injects = job.source.get("faults") or job.options.keys() & {"fault_share", "attack_share"}
    if job.source["source"] == "simulated" or injects:
        return "simulated"
    return "paper's" if paper and job.source["source"] in paper_named(paper).data else "real"


def _settings(jobs: Selection, job: JobRecord) -> JobSettings:
    config = jobs.results.config
    model, options = config.models[job.model], config.experiments[job.experiment].options
    return JobSettings(
        model={name: job.setting.get(name, value) for name, value in model.items()},
        options=options | {name: v for name, v in job.setting.items() if name not in model},
        source=config.datasets[job.dataset],
        swept=job.setting,
    )
