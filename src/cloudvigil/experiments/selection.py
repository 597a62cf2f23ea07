"""Choosing each model's setting on validation data, before any setting meets the test data."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from cloudvigil.core.errors import InputError, suggest
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.run_folder import JobRecord


def jobs_to_test(results: Results) -> list[JobRecord]:
    """The run's test jobs, less the settings that lost. Where none could win, the jobs say why."""
    chosen: dict[tuple[str, ...], dict[str, Any]] = {}
    reasons = {}
    for name, experiment in results.config.experiments.items():
        for data, model in product(experiment.datasets, experiment.models):
            if tried := results.validation_of(name, dataset=data, model=model):
                try:
                    chosen[name, data, model] = best_setting(tried)
                except InputError as error:
                    reasons[name, data, model] = f"no setting could be selected: {error}"

    jobs: list[JobRecord] = []
    untested = set()
    for job in results.record.jobs:
        group = job.experiment, job.dataset, job.model
        if not results.config.experiments[job.experiment].select:
            jobs.append(job)
        elif group in chosen:
            jobs += [job] if repr(job.setting) == repr(chosen[group]) else []
        elif (group, job.seed) not in untested:
            untested.add((group, job.seed))
            if job.key:
                reason = reasons.get(group, "no setting could be selected: every one failed")
                job = replace(job, key="", status="failed", message=reason)
            jobs.append(replace(job, setting={}))
    return jobs


def best_setting(tried: Selection) -> dict[str, Any]:
    """Of one model on one data set: the setting with the best mean over seeds, or the first such.

    A setting that failed on any seed cannot win.
    """
    metric = tried.main_metric
    if metric not in tried.metrics:
        raise InputError(f"{metric!r} is not measured; {suggest(metric, tried.metrics)}")
    if not (direction := tried.direction(metric)):
        raise InputError(f"say which end of {metric} is good, with `best: highest` or `lowest`")
    candidates = [jobs for jobs in tried.by_setting() if jobs.finished == jobs.jobs]
    if not candidates:
        raise InputError("every one failed on some seed")
    means = np.array([jobs.estimate(metric).mean for jobs in candidates])
    if np.isnan(means).all():
        raise InputError(
            f"{metric} is undefined on the validation data. If they hold no labelled incident, "
            "mark other rows `val`, or give `select` some `machines`"
        )
    return candidates[np.nanargmax(direction * means)].jobs[0].setting
