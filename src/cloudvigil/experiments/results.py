"""A saved run's numbers, as one table and by selection."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import ConfigError, counted, listed
from cloudvigil.experiments.config import Config, describe
from cloudvigil.experiments.protocol import Outcome
from cloudvigil.experiments.run_folder import JobRecord, RunFolder, RunRecord
from cloudvigil.metrics import Estimate, estimate

COLUMNS = ["experiment", "dataset", "model", "setting", "seed", "metric", "value", "status"]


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
        finished = {job.key for job in self.record.jobs if job.status == "ok"}
        # Raw outputs can be large, so they are read again only when a figure needs them.
        self.outcomes = {key: replace(self.folder.job(key).outcome, raw={}) for key in finished}

    @property
    def frame(self) -> pd.DataFrame:
        """The rows of results.csv. A job that failed or was not run has one, with no value."""
        rows = [
            (
                job.experiment,
                job.dataset,
                job.model,
                describe(job.setting),
                job.seed,
                *m,
                job.status,
            )
            for job in self.record.jobs
            for m in self.outcomes.get(job.key, Outcome({"": np.nan})).metrics.items()
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    @property
    def failed(self) -> bool:
        """Whether any job failed."""
        return any(job.status == "failed" for job in self.record.jobs)

    @property
    def reused(self) -> int:
        """How many jobs were taken from an earlier run into the same folder."""
        return sum(job.reused for job in self.record.jobs)

    def problems(self) -> list[str]:
        """One sentence for each distinct reason that jobs failed or were not run."""
        groups = defaultdict(list)
        for job in self.record.jobs:
            if job.status != "ok":
                groups[job.status, job.message].append(job)
        return [
            f"{counted(len(jobs), 'job')} {status} ({_names(jobs)}): {message}"
            for (status, message), jobs in groups.items()
        ]

    def notes(self) -> list[str]:
        """One sentence for each distinct warning about jobs that finished."""
        groups = defaultdict(list)
        for job in self.record.jobs:
            for note in job.notes:
                groups[note].append(job)
        return [f"{_names(jobs)}: {note}" for note, jobs in groups.items()]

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

    def where(self, **match: Any) -> "Selection":
        """The jobs with this `dataset`, `model`, `seed` or value of a swept setting."""
        jobs = [job for job in self.jobs if all(_field(job, k) == v for k, v in match.items())]
        return Selection(self.results, jobs)

    def levels(self, key: str) -> list[Any]:
        """The values that `dataset`, `model` or a swept setting takes, in config order."""
        values = [_field(job, key) for job in self.jobs]
        return list({repr(value): value for value in values if value is not None}.values())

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
        return estimate(self.by_seed(metric))

    def raw(self, name: str) -> list[Array]:
        """One raw output of each finished job."""
        return [self.results.folder.job(job.key).outcome.raw[name] for job in self.finished]

    def _of(self, job: JobRecord) -> Outcome:
        return self.results.outcomes[job.key]


def _names(jobs: list[JobRecord]) -> str:
    return listed(dict.fromkeys(f"{job.model} on {job.dataset}" for job in jobs), 2)


def _field(job: JobRecord, key: str) -> Any:
    return getattr(job, key) if key in ("dataset", "model", "seed") else job.setting.get(key)
