"""A saved run's numbers, as one table and by selection."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import ConfigError, counted, listed
from cloudvigil.experiments.config import Config, Experiment, describe
from cloudvigil.experiments.protocol import Outcome
from cloudvigil.experiments.run_folder import JobRecord, RunFolder, RunRecord
from cloudvigil.metrics import Estimate, estimate
from cloudvigil.metrics.statistics import UNBOUNDED

_PLACE = ("experiment", "dataset", "model", "setting", "seed")
_BEST = {
    1: re.compile(r"vus_(pr|roc)|(pr|roc)_auc|(\w+_)?(f1|accuracy|precision|recall)|cause_named"),
    -1: re.compile(
        r"(\w+_)?(mae|mse|msse|rmse|error|loss|seconds)|false_al\w+|delay_steps|firing_outside"
    ),
}
ON_TEST = (
    "every swept setting is scored on the test data, so the best of them is optimistic; to report "
    "one, choose it with `select`"
)

_SHARES = re.compile(
    r"(\w+_)?(accuracy|auc|f1|precision|recall|tpr|share)|vus_\w+|recall_at_1pc|f1_at_half|balanced"
    r"|best_fixed|brier|calibration_error|cause_named|contained|coverage|drift_index|familiar"
    r"|false_alarm_rate|firing_outside|frozen|labels|pooled|prevalence|recovered(_by_head)?|resets"
    r"|scratch|(un)?seen|unlabelled|updates|(bystander_)?disruption(_under_attack)?"
)
_AMOUNTS = re.compile(
    r"(relative_)?(mae|mse|msse)|delay_steps|false_alarms|false_alerts_per_day|gflops|iterations"
    r"|labelled_incidents|maps|parameters|quantisation_error|recovery|ticks_to_contain"
)


def range_of(metric: str) -> tuple[float, float]:
    """The values that a metric can take, as far as its name tells."""
    kind = metric.partition("/")[0]
    if metric.endswith("seconds") or _AMOUNTS.fullmatch(kind):
        return 0, np.inf
    if kind == "damage_prevented":
        return -np.inf, 1
    return (0, 1) if _SHARES.fullmatch(kind) else UNBOUNDED


class Results:
    """The run in a folder. Nothing is trained to open it.

    Parameters
    ----------
    path : str or Path
        The folder that `run` wrote.
    record : RunRecord, optional
        In place of the folder's run.json, for a run that is still being written.

    Attributes
    ----------
    config : Config
        The run's config, with every default written out.
    record : RunRecord
        The data's checksums, the library versions, and how each job ended.

    Examples
    --------
    >>> from cloudvigil import experiments
    >>> config = experiments.Config(
    ...     seeds=1,
    ...     datasets={"fleet": {"source": "simulated", "vms": 1, "faults": ["cpu_hog"]}},
    ...     experiments={"main": {"datasets": ["fleet"], "models": ["robust-z"]}},
    ... )
    >>> _ = experiments.run(config, "saved", jobs=1, report=False)
    >>> results = experiments.Results("saved")
    >>> results.of("main").estimate("roc_auc").mean > 0.9
    True
    """

    def __init__(self, path: str | Path, record: RunRecord | None = None) -> None:
        self.folder = RunFolder(Path(path))
        self.record = record or self.folder.record()
        self.config = Config(**self.record.config)
        finished = {job.key for job in self.jobs if job.status == "ok"}
        # Raw outputs can be large, so they are read again only when a figure needs them.
        self.outcomes = {key: replace(self.folder.job(key).outcome, raw={}) for key in finished}

    @property
    def jobs(self) -> list[JobRecord]:
        """Every job: those on validation data, then those on test data."""
        return self.record.validation + self.record.jobs

    @property
    def frame(self) -> pd.DataFrame:
        """The rows of results.csv. A job that failed or was not run has one, with no value."""
        return self._frame(self.record.jobs)

    @property
    def validation_frame(self) -> pd.DataFrame:
        """The rows of validation.csv: every setting of the sweeps that select, as in `frame`."""
        return self._frame(self.record.validation)

    @property
    def machine_frame(self) -> pd.DataFrame:
        """The rows of machines.csv: the metrics of each machine, series or fold."""
        rows = [
            (*_place(job), unit, *metric)
            for job in self.record.jobs
            if job.status == "ok"
            for unit, metrics in self.outcomes[job.key].units.items()
            for metric in metrics.items()
        ]
        return pd.DataFrame(rows, columns=[*_PLACE, "machine", "metric", "value"])

    def _frame(self, jobs: list[JobRecord]) -> pd.DataFrame:
        rows = [
            (*_place(job), *metric, job.status)
            for job in jobs
            for metric in self.outcomes.get(job.key, Outcome({"": np.nan})).metrics.items()
        ]
        return pd.DataFrame(rows, columns=[*_PLACE, "metric", "value", "status"])

    @property
    def failed(self) -> bool:
        """Whether any job failed."""
        return any(job.status == "failed" for job in self.jobs)

    @property
    def reused(self) -> int:
        """How many jobs were taken from an earlier run into the same folder."""
        return sum(job.reused for job in self.jobs)

    def problems(self) -> list[str]:
        """One sentence for each distinct reason that jobs failed or were not run."""
        groups = defaultdict(list)
        for job in self.jobs:
            if job.status != "ok":
                groups[job.status, job.message].append(job)
        return [
            f"{counted(len(jobs), 'job')} {status} ({_names(jobs)}): {message}"
            for (status, message), jobs in groups.items()
        ]

    def notes(self) -> list[str]:
        """One sentence for each distinct warning about jobs that finished."""
        groups = defaultdict(list)
        for job in self.jobs:
            for note in job.notes:
                groups[note].append(job)
        notes = [f"{_names(jobs)}: {note}" for note, jobs in groups.items()]
        # A paper's sweeps are its studies of sensitivity, from which nothing is chosen.
        swept = [name for name, e in self.config.experiments.items() if e.sweeps_on_test]
        return notes + ([f"{listed(swept)}: {ON_TEST}"] if swept and not self.config.paper else [])

    def of(self, experiment: str, **match: Any) -> "Selection":
        """Some of an experiment's jobs, perhaps none.

        Parameters
        ----------
        experiment : str
            Its name in the config.
        **match
            The `dataset`, `model`, `seed` or values of swept settings to keep.
        """
        jobs = [job for job in self.record.jobs if job.experiment == experiment]
        return Selection(self, jobs).where(**match)

    def validation_of(self, experiment: str, **match: Any) -> "Selection":
        """Like `of`, but the jobs on validation data by which the experiment selected."""
        jobs = [job for job in self.record.validation if job.experiment == experiment]
        return Selection(self, jobs).where(**match)


@dataclass(frozen=True)
class Selection:
    """Some of a run's jobs. To measure, narrow it until only the seed varies."""

    results: Results
    jobs: list[JobRecord]

    def __bool__(self) -> bool:
        return bool(self.finished)

    @property
    def finished(self) -> list[JobRecord]:
        """The jobs that have an outcome."""
        return [job for job in self.jobs if job.status == "ok"]

    @property
    def datasets(self) -> list[str]:
        """The data sets that have results."""
        return list(dict.fromkeys(job.dataset for job in self.finished))

    @property
    def metrics(self) -> list[str]:
        """The names of what was measured."""
        return list(dict.fromkeys(name for job in self.finished for name in self._of(job).metrics))

    @property
    def experiment(self) -> Experiment:
        """The settings of the experiment that the jobs belong to."""
        return self.results.config.experiments[self.jobs[0].experiment]

    @property
    def main_metric(self) -> str:
        """What settings are selected and models are ranked by."""
        return self.experiment.metric or self.metrics[0]

    def direction(self, metric: str) -> int:
        """1 if more of the metric is better, -1 if less is, and 0 if that is not known."""
        if self.experiment.best and metric == self.main_metric:
            return 1 if self.experiment.best == "highest" else -1
        name = metric.partition("/")[0]
        return next((sign for sign, names in _BEST.items() if names.fullmatch(name)), 0)

    def where(self, **match: Any) -> "Selection":
        """The jobs with this `dataset`, `model`, `seed` or value of a swept setting."""
        jobs = [job for job in self.jobs if all(_field(job, k) == v for k, v in match.items())]
        return Selection(self.results, jobs)

    def levels(self, key: str) -> list[Any]:
        """The values that `dataset`, `model` or a swept setting takes, in config order."""
        values = [_field(job, key) for job in self.jobs]
        return list({repr(value): value for value in values if value is not None}.values())

    def by_setting(self) -> list["Selection"]:
        """The jobs of each swept setting, in config order."""
        groups = defaultdict(list)
        for job in self.jobs:
            groups[repr(job.setting)].append(job)
        return [Selection(self.results, jobs) for jobs in groups.values()]

    def by_seed(self, metric: str) -> pd.Series:
        """The metric for each seed that finished."""
        values = {job.seed: self._of(job).metrics.get(metric) for job in self.finished}
        if len(values) < len(self.finished):
            raise ConfigError("these results mix data sets, models or settings; narrow them first")
        return pd.Series(values, dtype=float)

    def by_unit(self, metric: str) -> pd.Series:
        """The metric for each machine, series or fold, averaged over seeds."""
        tables = [{u: m.get(metric) for u, m in self._of(j).units.items()} for j in self.finished]
        return pd.DataFrame(tables, dtype=float).mean()

    def samples(self, metric: str) -> pd.Series:
        """What a paired test should pair: units if there are several, since seeds share data."""
        by_unit = self.by_unit(metric).dropna()
        return by_unit if len(by_unit) > 1 else self.by_seed(metric)

    def estimate(self, metric: str) -> Estimate:
        """The mean over seeds, with its 95 % interval."""
        return estimate(self.by_seed(metric), within=range_of(metric))

    def raw(self, name: str) -> list[Array]:
        """One raw output of each finished job."""
        return [self.results.folder.job(job.key).outcome.raw[name] for job in self.finished]

    def _of(self, job: JobRecord) -> Outcome:
        return self.results.outcomes[job.key]


def _place(job: JobRecord) -> tuple[str, str, str, str, int]:
    return job.experiment, job.dataset, job.model, describe(job.setting), job.seed


def _names(jobs: list[JobRecord]) -> str:
    return listed(dict.fromkeys(f"{job.model} on {job.dataset}" for job in jobs), 2)


def _field(job: JobRecord, key: str) -> Any:
    return getattr(job, key) if key in ("dataset", "model", "seed") else job.setting.get(key)
