"""The package on other machines than a developer's."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement

import cloudvigil as cv

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def on(platform, lines):
    """The requirements that apply there."""
    given = map(Requirement, lines)
    return [r for r in given if not r.marker or r.marker.evaluate({"sys_platform": platform})]


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_each_dependency_has_a_floor_and_a_pin_within_its_bounds(platform):
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pinned = on(platform, [line for line in lines if not line.startswith("#")])
    pins = {pin.name: exact.version for pin in pinned for exact in pin.specifier}
    extras = [group for name, group in PROJECT["optional-dependencies"].items() if name != "dev"]
    needed = on(platform, [line for group in (PROJECT["dependencies"], *extras) for line in group])
    assert {r.name for r in needed if ">=" in str(r.specifier)} == {r.name for r in needed}
    assert [r.name for r in needed if pins[r.name] not in r.specifier] == []


@pytest.mark.parametrize(("platform", "newest"), [("linux", "2.13"), ("darwin", "2.10")])
def test_macos_alone_is_kept_from_a_torch_that_crashes_beside_lightgbm(platform, newest):
    torch = [r.specifier for r in on(platform, PROJECT["dependencies"]) if r.name == "torch"]
    allowed = [v for v in ("2.10", "2.11", "2.13") if all(v in bounds for bounds in torch)]
    assert allowed[-1] == newest


def test_detect_and_forecast_need_no_writable_install_or_home(tmp_path):
    # Files stand where the cache folders would go, since root ignores permissions.
    install, home = tmp_path / "site" / "cloudvigil", tmp_path / "home"
    shutil.copytree(Path(cv.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [install, *filter(Path.is_dir, install.rglob("*"))]:
        (folder / "__pycache__").touch()
    home.touch()
    environment = {name: os.environ[name] for name in os.environ if name.endswith("_NUM_THREADS")}
    environment |= {"HOME": str(home), "PYTHONPATH": str(install.parent)}

    step = pd.Series(range(600))
    cpu = 20 + step % 7 + 60 * step.between(500, 520)
    times = pd.date_range("2025-01-06", periods=len(step), freq="5min")
    pd.DataFrame({"time": times, "vm": "web", "cpu": cpu}).to_csv(tmp_path / "x.csv", index=False)
    for command in (["detect"], ["forecast", "--horizon", "3"]):
        line = [sys.executable, "-m", "cloudvigil", *command, "x.csv", "--out", command[0]]
        ran = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        assert "<figure" in (tmp_path / command[0] / "report.html").read_text()
    assert pd.read_csv(tmp_path / "detect" / "alerts.csv")["metric"].tolist() == ["cpu"]
    assert len(pd.read_csv(tmp_path / "forecast" / "forecast.csv")) == 3
