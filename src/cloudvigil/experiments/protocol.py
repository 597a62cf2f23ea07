"""A protocol turns one data set, one model and one seed into measurements."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from time import process_time
from typing import Any, ClassVar

import numpy as np

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import ConfigError, InputError, suggest
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.preprocessing import run_depth

_ROWS_TIMED = 50
_PROTOCOLS = {
    "alerts": "general_protocols.alerts:Alerting",
    "contrastive/time-split": "papers.contrastive.protocols:TimeSplit",
    "detection": "general_protocols.detection:Detection",
    "rolling-origin": "general_protocols.rolling_origin:RollingOrigin",
    "som/cost": "papers.som.protocols:Cost",
    "som/injected-faults": "papers.som.protocols:InjectedFaults",
    "tcn-cnn-dqn/classification": "papers.tcn_cnn_dqn.protocols:Classification",
    "tcn-cnn-dqn/controller": "papers.tcn_cnn_dqn.protocols:Controller",
    "tcn-cnn-dqn/transfer": "papers.tcn_cnn_dqn.protocols:Transfer",
    "vmshield/cost": "papers.vmshield.protocols:Cost",
    "vmshield/folds": "papers.vmshield.protocols:Folds",
    "vmshield/mitigation": "papers.vmshield.mitigation:Mitigation",
    "vmshield/unseen": "papers.vmshield.protocols:Unseen",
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


def labels_of(data: Telemetry) -> Labels:
    """The `label` column."""
    if "label" not in data.annotations:
        raise InputError("the data have no `label` column; add one, or inject `faults`")
    return Labels.parse(data["label"])


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    """The CPU time of one call."""
    started = process_time()
    work(*arguments)
    return process_time() - started


def window_seconds(model: Classifier, data: Telemetry) -> float:
    """The median CPU time for a stream to classify one new row."""
    stream, first = model.stream(), int(np.argmax(run_depth(data) >= model.window - 1))
    stream.predict_proba(data.take(np.arange(first + 1)))
    rows = np.arange(first + 1, min(first + _ROWS_TIMED, len(data)))[:, None]
    return float(np.median([cpu_seconds(stream.predict_proba, data.take(row)) for row in rows]))
