"""The regression gate: a run's means against the numbers committed beside its config."""

import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from cloudvigil.core.errors import InputError
from cloudvigil.core.saving.files import write_atomically
from cloudvigil.experiments.results import Results

_KEYS = ["experiment", "dataset", "model", "setting", "metric"]

Numbers = dict[tuple[str, ...], float]


@dataclass(frozen=True)
class Check:
    """One number, or one group of jobs, and what is wrong with it, if anything."""

    name: str
    problem: str = ""


def numbers_path(config: Path) -> Path:
    """`som.expected.csv` for `som.yaml`."""
    return config.with_suffix(".expected.csv")


def commit_numbers(results: Results, path: Path) -> int:
    """Write the run's means as the expected numbers, and return how many there are."""
    rows = [(*key, value) for key, value in means(results).items()]
    table = pd.DataFrame(rows, columns=[*_KEYS, "value"])
    write_atomically(path, table.to_csv(index=False, float_format="%.7g"))
    return len(rows)


def check_numbers(results: Results, path: Path) -> list[Check]:
    """A check for each number on either side. A rise fails as a fall does; so does an absence."""
    checks = [Check("jobs", problem) for problem in results.problems()]
    if not path.is_file():
        return [*checks, Check(path.name, "no numbers are committed; write them with --update")]
    expected, measured = read_numbers(path), means(results)
    for key in expected | measured:
        tolerance = results.config.check.of(key[-1])
        problem = _problem(expected.get(key), measured.get(key), tolerance)
        checks.append(Check(" ".join(filter(None, key)), problem))
    return checks


def write_junit(suites: dict[str, list[Check]], path: Path) -> None:
    """JUnit XML, with a test suite for each config."""
    root = ElementTree.Element("testsuites")
    for config, checks in suites.items():
        failures = sum(bool(check.problem) for check in checks)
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
    gated = frame[(frame["status"] == "ok") & ~frame["metric"].str.endswith("_seconds")]
    return gated.groupby(_KEYS, sort=False)["value"].mean().to_dict()


def read_numbers(path: Path) -> Numbers:
    """What `commit_numbers` wrote."""
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False).set_index(_KEYS)
        return table["value"].replace("", "nan").astype(float).to_dict()
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it, or use --update") from None


def _problem(expected: float | None, measured: float | None, tolerance: float) -> str:
    if expected is None:
        return f"measured {measured:.4g}, but no number is committed"
    if measured is None:
        return f"expected {expected:.4g}, but it was not measured"
    both_undefined = math.isnan(expected) and math.isnan(measured)
    if both_undefined or math.isclose(expected, measured, rel_tol=1e-6, abs_tol=tolerance):
        return ""
    change = f"{measured - expected:+.4g}, tolerance {tolerance:g}"
    return f"moved from {expected:.4g} to {measured:.4g} ({change})"
