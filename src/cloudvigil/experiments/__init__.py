"""Experiments from YAML: independent jobs, saved as they finish, then tables and verdicts."""

from cloudvigil.experiments.config import Config
from cloudvigil.experiments.gate import check
from cloudvigil.experiments.jobs import load_config
from cloudvigil.experiments.results import Results
from cloudvigil.experiments.runner import run

__all__ = ["Config", "Results", "check", "load_config", "run"]
