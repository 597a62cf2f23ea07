"""A protocol turns one data set, one model and one seed into measurements."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from inspect import isabstract
from time import process_time
from typing import Any, ClassVar, TypeVar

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
from cloudvigil.experiments.papers import imported, paper_named, paper_names
from cloudvigil.preprocessing import run_depth

ENTRY_POINT_GROUP = "cloudvigil.protocols"

_GENERAL = {
    "alerts": "cloudvigil.experiments.general_protocols.alerts:Alerting",
    "detection": "cloudvigil.experiments.general_protocols.detection:Detection",
    "rolling-origin": "cloudvigil.experiments.general_protocols.rolling_origin:RollingOrigin",
}
_registered: dict[str, type] = {}
_ROWS_TIMED = 50

ProtocolT = TypeVar("ProtocolT", bound="Protocol")


@storable("outcome")
@dataclass(frozen=True)
class Outcome:
    """What a job measured, which is all that is saved of it.

    Attributes
    ----------
    metrics : dict of str to float
        The rows of results.csv. Timings end in `_seconds`, which keeps them out of `check`.
    units : dict of str to dict, optional
        Metrics by machine, series or fold, for paired tests.
    raw : dict of str to ndarray, optional
        Scores, labels and curves, from which figures are drawn without training again.

    Examples
    --------
    >>> from cloudvigil.experiments import Outcome
    >>> outcome = Outcome({"recall": 0.75}, {"web-1": {"recall": 1.0}, "web-2": {"recall": 0.5}})
    >>> outcome.units["web-2"]
    {'recall': 0.5}
    """

    metrics: dict[str, float]
    units: dict[str, dict[str, float]] = field(default_factory=dict)
    raw: dict[str, Array] = field(default_factory=dict)


class Protocol(Settings):
    """A way to measure a model. A subclass implements `run`, and its fields are its `options`.

    It measures detectors, unless it sets `role` to another kind of model.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> from cloudvigil.experiments import Outcome, Protocol
    >>> from cloudvigil.preprocessing import split_by_time
    >>> class RowsScored(Protocol):
    ...     train_share: float = 0.8
    ...     def run(self, data, model, seed):
    ...         train, test = split_by_time(data, self.train_share)
    ...         return Outcome({"rows": len(model.fit(train).score(test).values)})
    >>> RowsScored().run(cv.simulate(1, 500), cv.create("robust-z"), seed=0).metrics
    {'rows': 100}
    """

    role: ClassVar[type[Model]] = Detector
    """The kind of model that it can measure."""

    @abstractmethod
    def run(self, data: Telemetry, model: Any, seed: int) -> Outcome:
        """Split `data`, fit `model`, and measure it on rows that it never saw.

        Parameters
        ----------
        data : Telemetry
            The whole of one data set.
        model : Model
            An unfitted model of the protocol's `role`, which already has the job's seed.
        seed : int
            The job's seed, for whatever the protocol itself draws at random.
        """

    def for_validation(self, data: Telemetry, share: float) -> tuple["Protocol", Telemetry]:
        """A protocol and data that measure on validation rows. The test rows must be gone.

        Implement it to let a sweep `select` on rows; selecting on machines needs nothing.

        Parameters
        ----------
        data : Telemetry
            What `run` would be given.
        share : float
            The latest share of the training rows that is to be measured on.
        """
        raise NotImplementedError


def register_protocol(name: str) -> Callable[[type[ProtocolT]], type[ProtocolT]]:
    """Class decorator: make a protocol available to configs under `name`.

    An installed package can instead name the class in the entry point group
    `cloudvigil.protocols`. A paper's own protocols go to `register_paper`.

    Parameters
    ----------
    name : str
        What configs give as an experiment's `protocol`.

    Examples
    --------
    >>> from cloudvigil.experiments import Outcome, Protocol, register_protocol
    >>> from cloudvigil.experiments.protocol import protocol_class
    >>> @register_protocol("row-count")
    ... class RowCount(Protocol):
    ...     def run(self, data, model, seed):
    ...         return Outcome({"rows": len(data)})
    >>> protocol_class("row-count").__name__
    'RowCount'
    """
    if not isinstance(name, str):
        raise ConfigError('register_protocol needs a name, as in @register_protocol("mine")')
    if name in _GENERAL or name in _of_paper(name.partition("/")[0]):
        raise ConfigError(f"{name!r} is the name of another protocol; choose another")

    def add(protocol: type[ProtocolT]) -> type[ProtocolT]:
        _registered[name] = _checked(name, protocol)
        return protocol

    return add


def protocol_class(name: str) -> type[Protocol]:
    """The protocol that configs call `name`."""
    known: dict[str, type | str] = {**_registered, **_GENERAL}
    if name not in known:
        installed = {entry.name: entry.value for entry in entry_points(group=ENTRY_POINT_GROUP)}
        known |= installed | _of_paper(name.partition("/")[0])
    if name not in known:
        names = {*known, *(own for paper in paper_names() for own in _of_paper(paper))}
        raise ConfigError(f"unknown protocol {name!r}; {suggest(name, names)}")
    return _checked(name, imported(known[name]))


def _of_paper(paper: str) -> dict[str, type | str]:
    """A paper's protocols by their full names; none, if there is no such paper."""
    own = paper_named(paper).protocols if paper in paper_names() else {}
    return {f"{paper}/{key}": protocol for key, protocol in own.items()}


def _checked(name: str, protocol: object) -> type[Protocol]:
    if not (isinstance(protocol, type) and issubclass(protocol, Protocol)) or isabstract(protocol):
        raise ConfigError(f"the protocol {name!r} must be a subclass of Protocol that has `run`")
    return protocol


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
