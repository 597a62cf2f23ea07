"""Running a config: what is already saved is reused, and each new job is saved as it ends."""

import pickle
import platform
import secrets
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import NoReturn

from tqdm.auto import tqdm

from cloudvigil.core.errors import ConfigError, InputError, MissingDataError, listed
from cloudvigil.core.saving.devices import Device
from cloudvigil.core.saving.files import Content, claim, write_atomically
from cloudvigil.core.saving.versions import versions
from cloudvigil.data.catalogue import data_directory
from cloudvigil.data.csv_files import as_csv
from cloudvigil.experiments.config import Config
from cloudvigil.experiments.dependencies import Dependencies, DependencyFinder
from cloudvigil.experiments.jobs import Job, load_config, plan, resolve
from cloudvigil.experiments.results import Results
from cloudvigil.experiments.run_folder import JobRecord, RunFolder, RunRecord, SavedJob
from cloudvigil.experiments.selection import jobs_to_test
from cloudvigil.experiments.worker import PackedJob
from cloudvigil.experiments.write_up import report_files
from cloudvigil.parallel.tasks import Task, Workers, attempt_all
from cloudvigil.parallel.workers import open_workers

_RECORD = ("config.yaml", "run.json")
_OUTPUTS = (*_RECORD, "results.csv", "report.html")


def run(
    config: Config | str | Path,
    out: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    data_dir: str | Path | None = None,
    device: Device | None = None,
    overwrite: bool = False,
    fresh: bool = False,
    fetch: bool = False,
    report: bool = True,
) -> Results:
    """Run a config's experiments into a folder, reusing the saved jobs that still apply.

    A job that fails, or whose data are missing, is recorded as such and the others go ahead.

    Parameters
    ----------
    config : Config, str or Path
        A config, its YAML file, or the name of a shipped one.
    out : str or Path
        The run's folder.
    jobs : int, optional
        How many jobs run at once. By default, one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then run the jobs.
    data_dir : str or Path, optional
        Where the public data sets are.
    device : {"auto", "cpu", "cuda"}, optional
        Where neural models run, in place of their own setting.
    overwrite : bool
        Replace a run of another config in `out`. An input is never replaced.
    fresh : bool
        Reuse no saved job.
    fetch : bool
        First download the public data that the config needs, where their makers offer them.
    report : bool
        Also write the report and its tables.

    Returns
    -------
    Results

    Examples
    --------
    >>> from cloudvigil import experiments
    >>> config = experiments.Config(
    ...     seeds=2,
    ...     datasets={"fleet": {"source": "simulated", "vms": 1, "faults": ["cpu_hog"]}},
    ...     experiments={"main": {"datasets": ["fleet"], "models": ["robust-z"]}},
    ... )
    >>> [experiments.run(config, "first", jobs=1, report=False).reused for _ in range(2)]
    [0, 2]
    """
    config = resolve(config if isinstance(config, Config) else load_config(config))
    folder, data_path = RunFolder(Path(out)), data_directory(data_dir).resolve()
    planned = plan(config, device)
    for source in {job.dataset: job.source for job in planned}.values() if fetch else ():
        source.fetch(data_path)
    needs = _dependencies(planned)
    record, entries = _new_record(config, needs, data_path)
    # A refusal leaves nothing behind, not even a lock.
    _claim(folder, config, record, overwrite)
    with open_workers(jobs, scheduler) as workers, folder.locked():
        keep = _claim(folder, config, record, overwrite)
        record.environment["platform"] += f", {workers}"

        def save(files: dict[str, Content]) -> None:
            own = {name: text for name, text in record.files().items() if name not in keep}
            folder.write({**own, **files}, config.inputs, overwrite, keep)

        # An earlier run's results stay whole, with their record, until the new ones are complete.
        has_results = (folder.path / "results.csv").exists()
        if not has_results:
            save({})

        def work_on(wanted: list[JobRecord]) -> None:
            ids = set(map(id, wanted))
            these = {job: entry for job, entry in entries.items() if id(entry) in ids}
            _run_jobs(these, needs, folder, data_path, workers, fresh)

        started = perf_counter()
        try:
            if record.validation:
                work_on(record.validation)
                record.jobs = jobs_to_test(Results(folder.path, record))
            work_on(record.jobs)
        finally:
            record.wall_seconds = perf_counter() - started
            if not has_results:
                save({})
        results = Results(folder.path, record)
        save(_result_files(results, report))
    return results


def write_up(results: Results) -> Path:
    """Write a saved run's results.csv, report and tables again, and return the report's path."""
    with results.folder.locked():
        if results.folder.record() != results.record:
            raise InputError(f"{results.folder.path} has been run again; open it anew")
        results.folder.write(_result_files(results, True), results.config.inputs, keep=_RECORD)
    return results.folder.path / "report.html"


def _result_files(results: Results, report: bool) -> dict[str, Content]:
    files: dict[str, Content] = {"results.csv": results.frame.to_csv(index=False)}
    others = {"machines.csv": results.machine_frame, "validation.csv": results.validation_frame}
    files |= {name: as_csv(frame) for name, frame in others.items() if len(frame)}
    return files | (report_files(results) if report else {})


def _dependencies(jobs: list[Job]) -> dict[Job, Dependencies]:
    finder, found = DependencyFinder(), {}
    for job in jobs:
        # The seeds of one setting share their parts.
        if (parts := tuple(map(id, job.parts))) not in found:
            found[parts] = finder.of(job.parts)
    return {job: found[tuple(map(id, job.parts))] for job in jobs}


def _new_record(
    config: Config, jobs: dict[Job, Dependencies], data_dir: Path
) -> tuple[RunRecord, dict[Job, JobRecord]]:
    """The record before any work, and each job's entry. Jobs without data get no key."""
    datasets, missing = {}, {}
    for name, source in {job.dataset: job.source for job in jobs}.items():
        try:
            datasets[name] = {"credit": source.credit, "sha256": source.checksum(data_dir)}
        except MissingDataError as error:
            missing[name] = str(error)
    if not datasets:
        raise MissingDataError(next(iter(missing.values())))

    entries = {j: JobRecord(j.experiment, j.dataset, j.model, j.setting, j.seed) for j in jobs}
    for job, entry in entries.items():
        needs = jobs[job]
        if job.dataset in missing:
            entry.message = missing[job.dataset]
        else:
            # Two classes whose code is unknown may differ under one name.
            code = needs.digest + (f"{job.experiment} {job.model}" if needs.unknown else "")
            entry.key = job.key(datasets[job.dataset]["sha256"], code)

    environment = {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "platform": f"{platform.system()} {platform.machine()}",
    } | versions()
    record = RunRecord(config.model_dump(mode="json"), datasets, environment, [])
    for job, entry in entries.items():
        (record.validation if job.validating else record.jobs).append(entry)
    return record, entries


def _claim(folder: RunFolder, config: Config, new: RunRecord, overwrite: bool) -> list[str]:
    """Refuse to replace an input or, unless `overwrite`, another run, a fuller one or other files.

    Returns the run's files that stay as they are: its config, if that is what is being run.
    """
    path, problem, same = folder.path, "", False
    if (path / "run.json").exists():
        try:
            old = folder.record()
        except InputError:
            if not overwrite:
                raise
        else:
            if not (same := _same_config(old, new)):
                problem = "holds a run of another config"
            elif lost := old.datasets.keys() - new.datasets.keys():
                problem = f"holds results on {listed(sorted(lost))}, which --data-dir now lacks"
    elif taken := [name for name in (*_OUTPUTS, "tables") if (path / name).exists()]:
        problem = f"already holds {listed(taken)}"

    keep = ["config.yaml"] if same and (path / "config.yaml").resolve() == config.file else []
    claim([path / name for name in _OUTPUTS if name not in keep], config.inputs, overwrite=True)
    if problem and not overwrite:
        raise InputError(
            f"{path} {problem}. Choose another --out, or pass --overwrite, which replaces "
            "the results and reuses the jobs that still apply"
        )
    return keep


def _same_config(old: RunRecord, new: RunRecord) -> bool:
    # An earlier release did not write out the settings that have been added since.
    with suppress(ConfigError):
        return resolve(Config(**old.config)).model_dump(mode="json") == new.config
    return False


def _packed(job: Job, needs: Dependencies, run_id: str) -> Callable[..., SavedJob]:
    try:
        return PackedJob.of(job, needs, run_id).run
    except (pickle.PicklingError, TypeError) as error:
        return partial(_refuse, f"it cannot be sent to a worker process: {error}")


def _refuse(reason: str, files: object) -> NoReturn:
    raise InputError(reason)


def _run_jobs(
    jobs: dict[Job, JobRecord],
    needs: dict[Job, Dependencies],
    folder: RunFolder,
    data_dir: Path,
    workers: Workers,
    fresh: bool,
) -> None:
    """Fill in the entries, from the saved jobs and by running the others."""
    waiting, entries = {}, defaultdict(list)
    for job, entry in jobs.items():
        if entry.key:
            waiting[entry.key] = job
            entries[entry.key].append(entry)

    def finish(key: str, saved: SavedJob, reused: bool) -> None:
        for entry in entries[key]:
            entry.status, entry.message, entry.reused = "ok", "", reused
            entry.seconds, entry.notes = saved.seconds, list(saved.notes)

    for key, job in list(waiting.items()):
        with suppress(InputError):
            if not (fresh or needs[job].unknown) and (saved := folder.job(key)).reusable:
                finish(key, saved, reused=True)
                del waiting[key]

    # Jobs on one data set stay together, since a worker keeps only the latest in memory.
    keys, run_id = sorted(waiting, key=lambda key: waiting[key].dataset), secrets.token_hex(8)
    reads = {job.dataset: partial(job.source.read_files, data_dir) for job in jobs}
    tasks = (
        Task(_packed(job, needs[job], run_id), reads[job.dataset])
        for job in map(waiting.__getitem__, keys)
    )
    attempts, done = attempt_all(tasks, workers), len(entries) - len(keys)
    for number, attempt in tqdm(
        attempts, total=len(entries), initial=done, unit="job", disable=None
    ):
        key = keys[number]
        if attempt.error:
            write_atomically(folder.error_log(key), attempt.traceback or attempt.error)
            for entry in entries[key]:
                entry.status, entry.message = "failed", attempt.error
        else:
            saved = attempt.result._replace(seconds=attempt.seconds)
            folder.save_job(key, saved)
            finish(key, saved, reused=False)
