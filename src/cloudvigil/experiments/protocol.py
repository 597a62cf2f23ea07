"""A protocol turns one data set, one model and one seed into measurements."""

from abc import abstractmethod
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, ClassVar

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import ConfigError, suggest
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.telemetry import Telemetry

_PROTOCOLS = {
    "alerts": "general_protocols.alerts:Alerting",
    "contrastive/time-split": "papers.contrastive.protocol:TimeSplit",
    "detection": "general_protocols.detection:Detection",
    "rolling-origin": "general_protocols.rolling_origin:RollingOrigin",
    "som/cost": "papers.som.protocols:Cost",
    "som/injected-faults": "papers.som.protocols:InjectedFaults",
    "tcn-cnn-dqn/classification": "papers.tcn_cnn_dqn.classification:Classification",
    "tcn-cnn-dqn/controller": "papers.tcn_cnn_dqn.controller:Controller",
    "tcn-cnn-dqn/transfer": "papers.tcn_cnn_dqn.transfer:Transfer",
    "vmshield/cost": "papers.vmshield.cost:Cost",
    "vmshield/folds": "papers.vmshield.folds:Folds",
    "vmshield/mitigation": "papers.vmshield.mitigation:Mitigation",
    "vmshield/unseen": "papers.vmshield.unseen:Unseen",
}


@storable("outcome")
@dataclass(frozen=True)
class Outcome:
    """What a job saves."""

    metrics: dict[str, float]
    """The rows of results.csv. Timings end in `_seconds`, which keeps them out of `check`."""
    units: dict[str, dict[str, float]] = field(default_factory=dict)
    """Metrics by machine, series or fold, for paired tests."""
    raw: dict[str, Array] = field(default_factory=dict)
    """Scores, labels and curves, from which figures are drawn without training again."""


class Protocol(Settings):
    """Its fields are an experiment's `options`."""

    role: ClassVar[type[Model]] = Detector
    """The kind of model that it can measure."""

    @abstractmethod
    def run(self, data: Telemetry, model: Any, seed: int) -> Outcome:
        """Split `data`, fit the unfitted `model`, and measure it on rows that it never saw."""


def protocol_class(name: str) -> type[Protocol]:
    """The protocol that configs call `name`."""
    if name not in _PROTOCOLS:
        raise ConfigError(f"unknown protocol {name!r}; {suggest(name, _PROTOCOLS)}")
    return resolve_name(f"cloudvigil.experiments.{_PROTOCOLS[name]}")
