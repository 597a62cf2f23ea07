"""From a config to its jobs: data x model x setting x seed."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cloudvigil.core.errors import ConfigError, InputError, suggest
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.saving.devices import Device
from cloudvigil.core.saving.registry import model_class, model_names
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.yaml_file import within
from cloudvigil.experiments.config import (
    MOST_JOBS,
    Config,
    Experiment,
    Validation,
    locate,
    read_config,
)
from cloudvigil.experiments.papers import paper_named
from cloudvigil.experiments.protocol import Outcome, Protocol, protocol_class
from cloudvigil.experiments.sources import SOURCES, DatasetSource, make_source


class Stage(Settings):
    """Which of its data a job sees, in an experiment that selects."""

    select: Validation
    validating: bool

    def narrow(self, protocol: Protocol, data: Telemetry) -> tuple[Protocol, Telemetry]:
        """While validating, nothing of the test remains; in the test, no validation machine."""
        machines = self.select.machines
        if machines is None:
            if not self.validating:
                return protocol, data
            return protocol.for_validation(data, self.select.share)
        if isinstance(machines, float):
            names = sorted(data.entities)
            count = max(int(machines * len(names)), 1)
            machines = [names[index * len(names) // count] for index in range(count)]
        validation = data.select(machines)
        if not (others := set(data.entities) - set(machines)):
            raise InputError("every machine is a validation machine, which leaves none to test")
        return protocol, validation if self.validating else data.select(list(others))


@dataclass(frozen=True, eq=False)
class Job:
    """One measurement, complete enough to be sent to another process."""

    experiment: str
    dataset: str
    model: str
    setting: dict[str, Any]
    seed: int
    source: DatasetSource
    estimator: Model
    protocol: Protocol
    stage: Stage | None = None

    def run(self, files: Telemetry | None) -> Outcome:
        """Do the work. `files` is what the source's `read_files` gave."""
        protocol, data = self.protocol, self.source.load(self.seed, files)
        if self.stage:
            protocol, data = self.stage.narrow(protocol, data)
        return protocol.run(data, self.estimator.clone(seed=self.seed), self.seed)

    @property
    def validating(self) -> bool:
        """Whether it serves to select a setting."""
        return bool(self.stage and self.stage.validating)

    @property
    def parts(self) -> tuple[Settings, ...]:
        """What holds its settings and names its code."""
        return self.source, self.estimator, self.protocol, *([self.stage] if self.stage else [])

    def key(self, data_checksum: str, code_digest: str) -> str:
        """A name that changes with anything that could change the outcome."""
        settings = [
            [type(part).__module__, type(part).__qualname__, part.model_dump(mode="json")]
            for part in self.parts
        ]
        identity = [settings, code_digest, data_checksum, self.seed]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]


def load_config(config: str | Path, overrides: Sequence[str] = ()) -> Config:
    """Read a config and check it, down to every model's settings.

    Parameters
    ----------
    config : str or Path
        A YAML file, or the name of a shipped config such as ``papers/som``.
    overrides : sequence of str
        Changes of the form ``a.b=value``, as ``--set`` takes them.

    Examples
    --------
    >>> from cloudvigil.experiments import load_config
    >>> load_config("smoke/detect", ["seeds=2"]).seeds
    [0, 1]
    """
    path = locate(config)
    loaded = read_config(path, overrides)
    with within(path):
        plan(loaded)
    return loaded


def plan(config: Config, device: Device | None = None) -> list[Job]:
    """Every job of `config`, with all settings checked. `device` goes to models that take it."""
    if config.paper:
        paper_named(config.paper)
    total = sum(
        math.prod(len(axis) for axis in _axes(config, e)) for e in config.experiments.values()
    )
    if total > MOST_JOBS:
        raise ConfigError(f"it asks for {total:,} jobs; the limit is {MOST_JOBS:,}")
    return [
        job
        for name, experiment in config.experiments.items()
        for job in _jobs(config, name, experiment, device)
    ]


def resolve(config: Config) -> Config:
    """`config` with every default written out, so that it stays the same run if defaults change."""
    experiments = config.experiments.values()
    options = {
        name: protocol_class(e.protocol)(**e.options).model_dump(mode="json")
        for name, e in config.experiments.items()
    }
    written_out = {
        "datasets": {
            name: _source(config, name).model_dump(mode="json")
            for experiment in experiments
            for name in experiment.datasets
        },
        "models": {
            name: {"model": model.registered_as} | model.model_dump(mode="json", exclude={"seed"})
            for experiment in experiments
            for name in experiment.models
            for model in [_model(config, name)]
        },
        "experiments": {
            name: experiment.model_copy(update={"options": options[name]})
            for name, experiment in config.experiments.items()
        },
    }
    return config.model_copy(update=written_out)


def _axes(config: Config, experiment: Experiment) -> list[list[Any]]:
    seeds = experiment.seeds or config.seeds
    return [experiment.datasets, experiment.models, seeds, *experiment.sweep.values()]


def _jobs(
    config: Config, name: str, experiment: Experiment, device: Device | None
) -> Iterator[Job]:
    sources = {label: _source(config, label) for label in experiment.datasets}
    models = {label: _model(config, label) for label in experiment.models}
    seeds = experiment.seeds or config.seeds
    with within(f"experiments.{name}"):
        for axis in _axes(config, experiment):
            # A repeat would count twice in a mean and narrow its interval.
            if len({repr(value) for value in axis}) < len(axis):
                raise ConfigError(f"{axis} lists a value twice")
        for seed in (min(seeds), max(seeds)):
            Model(seed=seed)
        protocol = protocol_class(experiment.protocol)
        with within("options"):
            protocol(**experiment.options)
        stages = _stages(experiment, protocol)
        for values in itertools.product(*experiment.sweep.values()):
            setting = dict(zip(experiment.sweep, values, strict=True))
            for label, model in models.items():
                if not isinstance(model, protocol.role):
                    role = protocol.role.__name__.lower()
                    raise ConfigError(f"{experiment.protocol} needs a {role}; {label!r} is not one")
                model = model.clone_on(device)
                with within("sweep"):
                    changes, options = _divide(setting, label, model, protocol)
                    if experiment.select and options:
                        raise ConfigError(
                            f"{next(iter(options))!r} is no setting of {label}, and `select` "
                            "cannot choose how the models are measured"
                        )
                    parts = model.clone(**changes), protocol(**experiment.options | options)
                for dataset, seed, stage in itertools.product(sources, seeds, stages):
                    yield Job(name, dataset, label, setting, seed, sources[dataset], *parts, stage)


def _stages(experiment: Experiment, protocol: type[Protocol]) -> list[Stage | None]:
    if not (select := experiment.select):
        return [None]
    if select.machines is None and protocol.for_validation is Protocol.for_validation:
        raise ConfigError(
            f"{experiment.protocol} has no validation rows; give `select` some `machines`"
        )
    return [Stage(select=select, validating=validating) for validating in (True, False)]


def _divide(
    setting: dict[str, Any], label: str, model: Model, protocol: type[Protocol]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The swept values that belong to the model, and those that belong to the protocol."""
    fields = set(type(model).model_fields) - {"seed"}
    known = fields | set(protocol.model_fields)
    for key in setting.keys() - known:
        raise ConfigError(
            f"{key!r} is no setting of {label} or its protocol; {suggest(key, known)}"
        )
    changes = {key: value for key, value in setting.items() if key in fields}
    return changes, {key: value for key, value in setting.items() if key not in fields}


def _source(config: Config, label: str) -> DatasetSource:
    with within(f"datasets.{label}"):
        if label not in config.datasets and label not in SOURCES:
            raise ConfigError(f"not defined; {suggest(label, {*config.datasets, *SOURCES})}")
        return make_source({"source": label} | config.datasets.get(label, {}))


def _model(config: Config, label: str) -> Model:
    with within(f"models.{label}"):
        if label not in config.models and label not in model_names():
            raise ConfigError(f"not defined; {suggest(label, {*config.models, *model_names()})}")
        settings = dict(config.models.get(label, {}))
        if "seed" in settings:
            raise ConfigError("a model's seed is the job's; set `seeds` instead")
        return model_class(str(settings.pop("model", label)))(**settings)
