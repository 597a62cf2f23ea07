"""Experiments from YAML: independent jobs, saved as they finish, then tables and verdicts."""

from cloudvigil.experiments.budget import below
from cloudvigil.experiments.config import Config
from cloudvigil.experiments.differences import RunDifferences, compare_runs
from cloudvigil.experiments.gate import check
from cloudvigil.experiments.jobs import load_config
from cloudvigil.experiments.papers import register_paper
from cloudvigil.experiments.protocol import Outcome, Protocol, register_protocol
from cloudvigil.experiments.results import Results
from cloudvigil.experiments.runner import run
from cloudvigil.experiments.studies import Method, Study
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import Condition, Evidence, findings, lead

__all__ = [
    "Condition",
    "Config",
    "Evidence",
    "Method",
    "Outcome",
    "Protocol",
    "Results",
    "RunDifferences",
    "Study",
    "Text",
    "below",
    "check",
    "compare_runs",
    "findings",
    "lead",
    "load_config",
    "register_paper",
    "register_protocol",
    "run",
]
