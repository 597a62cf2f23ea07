"""Each paper's protocols, claims and figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from cloudvigil.core.errors import ConfigError, suggest

if TYPE_CHECKING:
    from cloudvigil.experiments.results import Results
    from cloudvigil.report import Claim, Section

_PAPERS = {
    "contrastive": "contrastive.paper",
    "forecast": "forecast.paper",
    "som": "som.paper",
    "tcn-cnn-dqn": "tcn_cnn_dqn.paper",
    "vmshield": "vmshield.paper",
}


@dataclass(frozen=True)
class Paper:
    """How a run of a paper's config is written up. Both functions must cope with missing jobs."""

    title: str
    introduction: list[str]
    experiments: Sequence[str]
    """Those that `sections` presents. Any others in a config get the general treatment."""
    claims: Callable[["Results"], list["Claim"]]
    sections: Callable[["Results"], list["Section"]]


def paper_names() -> list[str]:
    """Every paper."""
    return sorted(_PAPERS)


def paper_named(name: str) -> Paper:
    """The paper that a config's `paper` key names."""
    if name not in _PAPERS:
        raise ConfigError(f"unknown paper {name!r}; {suggest(name, _PAPERS)}")
    return resolve_name(f"{__name__}.{_PAPERS[name]}:PAPER")
