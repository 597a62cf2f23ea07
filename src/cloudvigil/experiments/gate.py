"""The regression gate: a run's means against the numbers committed beside its config."""

import hashlib
import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from cloudvigil.core.errors import InputError, listed
from cloudvigil.core.saving.devices import Device
from cloudvigil.core.saving.files import claim, write_atomically, write_together
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data.catalogue import data_directory
from cloudvigil.experiments.config import Config, locate
from cloudvigil.experiments.general_protocols import LABELS_USED
from cloudvigil.experiments.jobs import load_config
from cloudvigil.experiments.results import Results
from cloudvigil.experiments.runner import run
from cloudvigil.experiments.sources import make_source

_KEYS = ["experiment", "dataset", "model", "setting", "metric"]
# A committed file that has no row at all for one of these is complete without it.
_OPTIONAL = {"vus_roc", "affiliation_f1", "range_f1"}

Numbers = dict[tuple[str, ...], float]


@dataclass(frozen=True)
class Check:
    """One number, data set or group of jobs, and what is wrong with it, if anything."""

    name: str
    problem: str = ""


@dataclass(frozen=True)
class CheckedConfig:
    """What the gate found for one config."""

    name: str
    checks: list[Check]
    notes: list[str]

    @property
    def failures(self) -> list[Check]:
        """The checks that have a problem."""
        return [check for check in self.checks if check.problem]


def check(
    *configs: str | Path,
    overrides: Sequence[str] = (),
    update: bool = False,
    junit: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    data_dir: str | Path | None = None,
    device: Device | None = None,
    progress: Callable[[CheckedConfig], None] | None = None,
) -> list[CheckedConfig]:
    """Run configs afresh, and compare their data and means with those committed beside them.

    Parameters
    ----------
    *configs : str or Path
        YAML files, or the names of shipped configs.
    overrides : sequence of str
        Changes to every config, of the form ``a.b=value``.
    update : bool
        First commit what was measured, if every job finished.
    junit : str or Path, optional
        Where to write JUnit XML.
    jobs, scheduler, data_dir, device : optional
        As for `run`.
    progress : callable, optional
        Called with each config's findings as soon as they are known.

    Returns
    -------
    list of CheckedConfig
        For each config, its `name`, `checks`, `failures` and `notes`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from cloudvigil import experiments
    >>> _ = Path("mine.yaml").write_text('''
    ... seeds: 1
    ... datasets: {fleet: {source: simulated, vms: 1, faults: [cpu_hog]}}
    ... experiments: {main: {datasets: [fleet], models: [robust-z]}}
    ... ''')
    >>> _ = experiments.check("mine.yaml", update=True, jobs=1)
    >>> [checked] = experiments.check("mine.yaml", jobs=1)
    >>> len(checked.checks), checked.failures
    (10, [])
    """
    loaded = {str(name): load_config(name, overrides) for name in configs}
    inputs = [path for config in loaded.values() for path in config.inputs]
    committed = [path(locate(name)) for name in loaded for path in (numbers_path, checksums_path)]
    if update:
        claim(committed, inputs, overwrite=True)
    if junit:
        _claim_junit(Path(junit), [*inputs, *committed])

    found = []
    for name, config in loaded.items():
        with tempfile.TemporaryDirectory() as scratch:
            results = run(
                config,
                scratch,
                jobs=jobs,
                scheduler=scheduler,
                data_dir=data_dir,
                device=device,
                report=False,
            )
        finished = {job.dataset for job in results.record.jobs if job.status == "ok"}
        checksums = data_checksums(results.config, finished, data_directory(data_dir))
        found.append(_compare(name, results, checksums, update))
        if progress:
            progress(found[-1])
    if junit:
        _write_junit(found, Path(junit))
    return found


def numbers_path(config: Path) -> Path:
    """`som.expected.csv` for `som.yaml`."""
    return config.with_suffix(".expected.csv")


def checksums_path(config: Path) -> Path:
    """`som.expected.sha256` for `som.yaml`."""
    return config.with_suffix(".expected.sha256")


def data_checksums(config: Config, datasets: set[str], data_dir: Path) -> dict[str, str]:
    """Of each of these data sets that comes from files, by its name in the resolved `config`."""
    return {
        name: _checksum(data.select(source.entities))
        for name in sorted(datasets)
        for source in [make_source(config.datasets[name])]
        if (data := source.read_files(data_dir)) is not None
    }


def _checksum(data: Telemetry) -> str:
    """Of what was read, so that compressing the files or adding a licence is no change."""
    digest = hashlib.sha256("\n".join([*data.entities, *data.metrics]).encode())
    # Single precision hides the last digits, which differ between a file's text and binary forms.
    with np.errstate(over="ignore"):
        values = np.where(np.isnan(data.values), np.nan, data.values).astype("<f4")
    for numbers in (data.lengths.astype("<i8"), data.ticks.astype("<i8"), values):
        digest.update(numbers.tobytes())
    for name, column in sorted((data.categories | data.annotations).items()):
        digest.update("\n".join([name, *map(str, column.tolist())]).encode())
    return digest.hexdigest()


def _compare(name: str, results: Results, checksums: dict[str, str], update: bool) -> CheckedConfig:
    numbers_file, checksums_file = numbers_path(locate(name)), checksums_path(locate(name))
    checks = [Check("jobs", problem) for problem in results.problems()]
    measured, notes = means(results), []
    if update and not checks:
        table = pd.DataFrame([(*k, v) for k, v in measured.items()], columns=[*_KEYS, "value"])
        files = {numbers_file: table.to_csv(index=False, float_format="%.7g")}
        if checksums or checksums_file.exists():
            files[checksums_file] = "".join(f"{sha}  {data}\n" for data, sha in checksums.items())
        write_together(files)
        notes.append(f"wrote {len(table)} numbers to {numbers_file}")
        if checksums:
            notes.append(f"wrote the data's checksums to {checksums_file}")

    if not numbers_file.is_file():
        missing = Check(numbers_file.name, "no numbers are committed; write them with --update")
        return CheckedConfig(name, [*checks, missing], notes)
    if checksums_file.is_file():
        checks += _check_data(checksums_file, checksums)
    elif checksums:
        notes.append(f"the data are not checked without {checksums_file}; write it with --update")
    expected = read_numbers(numbers_file)
    if skipped := (_OPTIONAL - {key[-1] for key in expected}) & {key[-1] for key in measured}:
        notes.append(f"{numbers_file} has no {listed(sorted(skipped))}; --update adds them")
    for key in [key for key in expected | measured if key[-1] not in skipped]:
        tolerance = results.config.check.of(key[-1])
        problem = _problem(expected.get(key), measured.get(key), tolerance)
        checks.append(Check(" ".join(filter(None, key)), problem))
    return CheckedConfig(name, checks, notes)


def _check_data(path: Path, checksums: dict[str, str]) -> list[Check]:
    lines = (line.partition("  ") for line in path.read_text("utf-8", "replace").splitlines())
    committed = {data: sha for sha, _, data in lines}
    return [
        Check(
            f"data {data}",
            ""
            if committed.get(data) == sha
            else f"the data are not those that the numbers were committed for (checksum "
            f"{sha[:12]}, committed {committed.get(data, 'none')[:12]})",
        )
        for data, sha in checksums.items()
    ]


def _claim_junit(path: Path, inputs: list[Path]) -> None:
    if path.resolve() in map(Path.resolve, inputs):
        raise InputError(f"{path} is an input, and would be replaced; choose another --junit")
    if path.exists():
        with path.open("rb") as file:
            start = file.read(200)
        if start and b"<testsuites" not in start:
            raise InputError(
                f"{path} is no JUnit file, and would be replaced; choose another --junit"
            )


def _write_junit(found: list[CheckedConfig], path: Path) -> None:
    root = ElementTree.Element("testsuites")
    for checked in found:
        config, checks, failures = checked.name, checked.checks, len(checked.failures)
        counts = {"name": config, "tests": str(len(checks)), "failures": str(failures)}
        suite = ElementTree.SubElement(root, "testsuite", counts)
        for check in checks:
            case = ElementTree.SubElement(suite, "testcase", classname=config, name=check.name)
            if check.problem:
                ElementTree.SubElement(case, "failure", message=check.problem)
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True))


def means(results: Results) -> Numbers:
    """The means over seeds. Timings differ between machines, so they are left out."""
    frame = results.frame
    left_out = frame["metric"].str.endswith("_seconds") | (frame["metric"] == LABELS_USED)
    gated = frame[(frame["status"] == "ok") & ~left_out]
    return gated.groupby(_KEYS, sort=False)["value"].mean().to_dict()


def read_numbers(path: Path) -> Numbers:
    """The committed numbers."""
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False).set_index(_KEYS)
        return table["value"].replace("", "nan").astype(float).to_dict()
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it, or use --update") from None


def _problem(expected: float | None, measured: float | None, tolerance: float) -> str:
    """A rise fails as a fall does, and so does a number that is absent on either side."""
    if expected is None:
        return f"measured {measured:.4g}, but no number is committed"
    if measured is None:
        return f"expected {expected:.4g}, but it was not measured"
    both_undefined = math.isnan(expected) and math.isnan(measured)
    if both_undefined or math.isclose(expected, measured, rel_tol=1e-6, abs_tol=tolerance):
        return ""
    change = f"{measured - expected:+.4g}, tolerance {tolerance:g}"
    return f"moved from {expected:.4g} to {measured:.4g} ({change})"
