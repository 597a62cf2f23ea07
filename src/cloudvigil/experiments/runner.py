"""Running a config: what is already saved is reused, and each new job is saved as it ends."""

import platform
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from time import perf_counter

from tqdm.auto import tqdm

from cloudvigil.core.errors import InputError, MissingDataError
from cloudvigil.core.saving.devices import Device
from cloudvigil.core.saving.files import write_atomically
from cloudvigil.core.saving.versions import versions
from cloudvigil.data.catalogue import data_directory
from cloudvigil.experiments.config import Config
from cloudvigil.experiments.jobs import Job, load_config, plan, resolve
from cloudvigil.experiments.results import Results
from cloudvigil.experiments.run_folder import JobRecord, RunFolder, RunRecord
from cloudvigil.experiments.write_up import report_files
from cloudvigil.parallel import Task, Workers, attempt_all, open_workers


def run(
    config: Config | str | Path,
    out: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    data_dir: str | Path | None = None,
    device: Device | None = None,
    overwrite: bool = False,
    report: bool = True,
) -> Results:
    """Run `config` into the folder `out`, on `jobs` processes (by default, one per core).

    Given the address of a Dask `scheduler`, the jobs run on its workers instead.
    A job that fails, or whose data are missing, is recorded as such and the others go ahead.
    """
    config = resolve(config if isinstance(config, Config) else load_config(config))
    folder, data_path = RunFolder(Path(out)), data_directory(data_dir).resolve()
    planned = plan(config, device)
    with open_workers(jobs, scheduler) as workers:
        _run_jobs(config, planned, folder, data_path, workers, overwrite)

    results = Results(folder.path)
    write_atomically(folder.path / "results.csv", results.frame.to_csv(index=False))
    if report:
        write_up(results)
    return results


def write_up(results: Results) -> Path:
    """Write report.html and the folder of tables, and return the report's path."""
    folder, files = results.folder.path, report_files(results)
    for latex in folder.glob("tables/*.tex"):
        if latex.with_suffix(".md").exists():
            latex.with_suffix(".md").unlink()
            latex.unlink()
    for name, text in files.items():
        write_atomically(folder / name, text)
    return folder / "report.html"


def _run_jobs(
    config: Config,
    planned: list[Job],
    folder: RunFolder,
    data_dir: Path,
    workers: Workers,
    overwrite: bool,
) -> None:
    started, record = perf_counter(), _new_record(config, planned, data_dir, workers)
    sharing = defaultdict(list)
    for job, entry in zip(planned, record.jobs, strict=True):
        if entry.key:
            sharing[entry.key].append((job, entry))
    if not sharing:
        raise MissingDataError(record.jobs[0].message)
    if not overwrite:
        folder.check_free(record)

    def settle(key: str, seconds: float, error: str = "") -> None:
        for _, entry in sharing.pop(key):
            entry.status, entry.message, entry.seconds = "failed" if error else "ok", error, seconds

    total = len(sharing)
    for key in list(sharing):
        with suppress(InputError):
            settle(key, folder.job(key)[1])
    # Jobs on one data set stay together, since a worker keeps only the latest in memory.
    keys = sorted(sharing, key=lambda key: sharing[key][0][0].dataset)
    reads = {job.dataset: partial(job.source.read_files, data_dir) for job in planned}
    tasks = [Task(job.run, reads[job.dataset]) for key in keys for job, _ in sharing[key][:1]]

    folder.save_record(record)
    try:
        attempts, done = attempt_all(tasks, workers), total - len(keys)
        for number, attempt in tqdm(attempts, total=total, initial=done, unit="job", disable=None):
            key = keys[number]
            if attempt.error:
                write_atomically(folder.error_log(key), attempt.traceback or attempt.error)
            else:
                folder.save_job(key, attempt.result, attempt.seconds)
            settle(key, attempt.seconds, attempt.error)
    finally:
        record.wall_seconds = perf_counter() - started
        folder.save_record(record)


def _new_record(config: Config, jobs: list[Job], data_dir: Path, workers: Workers) -> RunRecord:
    """The record before any work: jobs whose data are missing have a reason and no key."""
    datasets, missing = {}, {}
    for name, source in {job.dataset: job.source for job in jobs}.items():
        try:
            datasets[name] = {"credit": source.credit, "sha256": source.checksum(data_dir)}
        except MissingDataError as error:
            missing[name] = str(error)

    entries = [JobRecord(j.experiment, j.dataset, j.model, j.setting, j.seed) for j in jobs]
    for job, entry in zip(jobs, entries, strict=True):
        if job.dataset in missing:
            entry.message = missing[job.dataset]
        else:
            entry.key = job.key(datasets[job.dataset]["sha256"])

    environment = {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "platform": f"{platform.system()} {platform.machine()}, {workers}",
    } | versions()
    return RunRecord(config.model_dump(mode="json"), datasets, environment, entries)
