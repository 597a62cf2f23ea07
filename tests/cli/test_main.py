import subprocess
import sys

import cloudvigil as cv


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "cloudvigil", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "check" in shown.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "torch", "matplotlib"}


def test_every_public_name_resolves():
    assert all(callable(getattr(cv, name)) for name in cv.__all__)


def test_an_unknown_config_suggests_a_shipped_one(cli):
    refused = cli("run", "paper/som", "--out", "out")
    assert (refused.code, "did you mean 'papers/som'?" in refused.err) == (2, True)
