"""Recognising a paper's experiments and models by what they do, whatever a config calls them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from cloudvigil.experiments.config import Config, Experiment
from cloudvigil.experiments.results import Results, Selection

Studies: TypeAlias = Mapping[str, Selection]
"""The jobs of each of a paper's studies. One that the config lacks has none."""


@dataclass(frozen=True)
class Method:
    """One of the methods that a paper compares.

    Parameters
    ----------
    name : str
        What to call it where a run lacks it.
    model : str
        The registered name of its model.
    when : callable, optional
        Given a model's settings, whether they make it this method.

    Examples
    --------
    >>> from cloudvigil.experiments import Method
    >>> large = Method("a large map", "domain-som", lambda settings: settings["size"] > 20)
    >>> large.matches({"model": "domain-som", "size": 13})
    False
    """

    name: str
    model: str
    when: Callable[[Mapping[str, Any]], object] | None = None

    def matches(self, settings: Mapping[str, Any]) -> bool:
        """Whether an entry of a resolved config's `models` is this method."""
        return settings["model"] == self.model and bool(not self.when or self.when(settings))

    def labels(self, jobs: Selection) -> list[str]:
        """What the config calls each model among `jobs` that is this method."""
        models = jobs.results.config.models
        return [label for label in jobs.levels("model") if self.matches(models[label])]

    def label(self, jobs: Selection) -> str:
        """What the config calls the first such model, or else `name`."""
        return next(iter(self.labels(jobs)), self.name)

    def of(self, jobs: Selection) -> Selection:
        """The jobs of the first such model. There may be none."""
        return jobs.where(model=next(iter(self.labels(jobs)), None))


@dataclass(frozen=True)
class Setup:
    """One experiment of a resolved config, without the names that the config gives its parts."""

    options: Mapping[str, Any]
    sweep: Mapping[str, list[Any]]
    models: list[Mapping[str, Any]]
    sources: set[str]

    def has(self, method: Method) -> bool:
        """Whether any of its models is this method."""
        return any(map(method.matches, self.models))

    def has_only(self, *methods: Method) -> bool:
        """Whether each of its models is one of these methods."""
        return all(any(m.matches(settings) for m in methods) for settings in self.models)


@dataclass(frozen=True)
class Study:
    """One of a paper's experiments, described so that it is found under any name.

    Each experiment of a config goes to the first study that it fits and that is not yet taken.
    An experiment that goes to none gets the report's general table instead.

    Parameters
    ----------
    protocol : str
        The name of its protocol.
    sweep : tuple of str, optional
        The settings that it sweeps. An experiment that varies any other does not fit.
    when : callable, optional
        A further condition on the experiment's `options`, `sweep`, `models` and `sources`.
    in_parts : bool, optional
        Whether it takes several experiments, as long as they have no data set in common.

    Examples
    --------
    >>> from cloudvigil.experiments import Study
    >>> Study("detection", ("size",), lambda setup: "smd" in setup.sources).sweep
    ('size',)
    """

    protocol: str
    sweep: tuple[str, ...] = ()
    when: Callable[[Setup], object] | None = None
    in_parts: bool = False

    def fits(self, experiment: Experiment, config: Config) -> bool:
        """Whether this experiment of a resolved config is such a study."""
        varied = {key for key, values in experiment.sweep.items() if len(values) > 1}
        if experiment.protocol != self.protocol or not varied <= set(self.sweep):
            return False
        if experiment.select or (self.sweep and experiment.sweep.keys().isdisjoint(self.sweep)):
            return False
        models: list[Mapping[str, Any]] = [config.models[label] for label in experiment.models]
        sources = {config.datasets[label]["source"] for label in experiment.datasets}
        setup = Setup(experiment.options, experiment.sweep, models, sources)
        return bool(not self.when or self.when(setup))


def experiments_by_study(studies: Mapping[str, Study], config: Config) -> dict[str, list[str]]:
    """The names of the experiments that make up each study."""
    found: dict[str, list[str]] = {key: [] for key in studies}
    for name, experiment in config.experiments.items():
        for key, study in studies.items():
            taken = {data for other in found[key] for data in config.experiments[other].datasets}
            has_room = not taken or (study.in_parts and taken.isdisjoint(experiment.datasets))
            if has_room and study.fits(experiment, config):
                found[key].append(name)
                break
    return found


def find_studies(studies: Mapping[str, Study], results: Results) -> Studies:
    """The jobs of each study."""
    return {
        key: Selection(results, [job for name in names for job in results.of(name).jobs])
        for key, names in experiments_by_study(studies, results.config).items()
    }


def options_of(jobs: Selection) -> Mapping[str, Any]:
    """The protocol's settings in the experiment that these jobs belong to."""
    return jobs.results.config.experiments[jobs.jobs[0].experiment].options


def first_model(jobs: Selection) -> Selection:
    """The jobs of the model that the experiment lists first."""
    return jobs.where(model=next(iter(jobs.levels("model")), None))
