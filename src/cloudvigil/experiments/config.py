"""The experiment config: what it may hold, and where the shipped ones are."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

import cloudvigil
from cloudvigil.core.errors import ConfigError, suggest
from cloudvigil.core.settings import Settings
from cloudvigil.core.yaml_file import read_yaml, with_overrides, within

MOST_JOBS = 50_000


def _count_to_list(seeds: Any) -> Any:
    if not isinstance(seeds, int):
        return seeds
    if seeds > MOST_JOBS:
        raise ValueError(f"{seeds:,} seeds are more than the limit of {MOST_JOBS:,} jobs")
    return list(range(seeds))


# Names end up in CSV cells and file names, so they start with a letter or a digit.
Name = Annotated[str, Field(pattern=r"^[^\W_][\w +.-]*$", max_length=80)]
Seeds = Annotated[list[int], Field(min_length=1), BeforeValidator(_count_to_list)]
Options = Annotated[dict[str, Any], BeforeValidator(lambda options: options or {})]


class Validation(Settings):
    """The data on which a sweep selects each model's setting: rows, unless `machines` is given."""

    share: float = Field(default=0.25, gt=0, lt=1)
    """The latest share of each VM's training rows, unless the data have rows marked `val`."""
    machines: (
        Annotated[float, Field(gt=0, lt=1)] | Annotated[list[str], Field(min_length=1)] | None
    ) = None
    """Names, or a share that is evenly spaced in name order. They are left out of the test."""


class Experiment(Settings):
    """One protocol, run for every data set, model, swept setting and seed."""

    protocol: str = "detection"
    options: Options = Field(default_factory=dict)
    """The protocol's settings."""
    datasets: list[Name] = Field(min_length=1)
    """Keys of the config's `datasets`, or the names of sources."""
    models: list[Name] = Field(min_length=1)
    """Keys of the config's `models`, or registered names."""
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Values to try for settings of the models, or failing that of the protocol."""
    seeds: Seeds | None = None
    """In place of the config's."""
    select: Validation | None = None
    """Choose among the swept settings on validation data, and test only the chosen one."""
    metric: str | None = None
    """What settings are selected and models are ranked by. By default, the protocol's first."""
    best: Literal["highest", "lowest"] | None = None
    """Which end of that metric is the good one, if its name does not tell."""

    @property
    def sweeps_on_test(self) -> bool:
        """Whether several settings of a model are scored on the test data."""
        return not self.select and any(len(values) > 1 for values in self.sweep.values())

    @model_validator(mode="after")
    def _can_select(self) -> Self:
        if self.select and not self.sweep:
            raise ValueError("`select` needs a `sweep` to choose from")
        if self.select and isinstance(self.select.machines, list) and len(self.datasets) > 1:
            raise ValueError("named `machines` belong to one data set; for several, give a share")
        return self


class Tolerances(Settings):
    """How far `cloudvigil check` lets a mean move, either way."""

    tolerance: float = Field(default=0.005, ge=0)
    metrics: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """Other tolerances, by metric name or by a pattern such as `recall/*`."""

    def of(self, metric: str) -> float:
        """The tolerance of the first pattern that matches, or else the general one."""
        own = (value for pattern, value in self.metrics.items() if fnmatchcase(metric, pattern))
        return next(own, self.tolerance)


class Config(Settings):
    """A whole run: its data sets, its models, and the experiments that combine them.

    Examples
    --------
    >>> from cloudvigil.experiments import Config
    >>> main = {"datasets": ["smd"], "models": ["domain-som", "random"]}
    >>> Config(seeds=2, experiments={"main": main}).experiments["main"].protocol
    'detection'
    """

    title: str = "cloudvigil experiment"
    """The report's heading."""
    paper: str | None = None
    """The paper whose claims and figures the report gives."""
    seeds: Seeds = Field(default=[0, 1, 2])
    """A list, or a count from 0."""
    datasets: dict[Name, Options] = Field(default_factory=dict)
    """By name: `source` (the name itself by default) and that source's settings."""
    models: dict[Name, Options] = Field(default_factory=dict)
    """By name: `model` (the name itself by default) and that model's settings."""
    experiments: dict[Name, Experiment] = Field(min_length=1)
    """By name: a `protocol` with its `options`, `datasets`, `models` and a `sweep`."""
    check: Tolerances = Field(default_factory=Tolerances)
    """How far `cloudvigil check` lets each number move."""

    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        """The file that the config was read from, if any."""
        return self._file

    @property
    def inputs(self) -> list[Path]:
        """Its own file and the data files that it names, which no command may replace."""
        paths = [self.file, *(dataset.get("path") for dataset in self.datasets.values())]
        return [Path(str(path)).resolve() for path in paths if path]

    @field_validator("experiments", mode="before")
    @classmethod
    def _without_switched_off(cls, experiments: Any) -> Any:
        if not isinstance(experiments, dict):
            return experiments
        return {name: settings for name, settings in experiments.items() if settings is not None}


def shipped_configs() -> dict[str, Path]:
    """The configs that come with the package, by names such as `papers/som`."""
    package = Path(cloudvigil.__file__).parent
    # A wheel has them inside the package; a checkout has them at its top.
    root = package / "configs" if (package / "configs").is_dir() else package.parents[1] / "configs"
    return {f"{path.parent.name}/{path.stem}": path for path in sorted(root.glob("*/*.yaml"))}


def locate(config: str | Path) -> Path:
    """The file of that path, or else the shipped config of that name."""
    if Path(config).is_file():
        return Path(config)
    shipped = shipped_configs()
    name = Path(config).as_posix().removeprefix("configs/").removesuffix(".yaml")
    if name not in shipped:
        raise ConfigError(f"{config} is no file and no shipped config; {suggest(name, shipped)}")
    return shipped[name]


def read_config(path: Path, overrides: Sequence[str]) -> Config:
    """The config in a file, after `overrides`. Its models and protocols are not looked up."""
    # The file names its data from its own folder, and `--set` from the working folder.
    settings = with_overrides(_anchored(read_yaml(path), path.parent), overrides)
    with within(path):
        config = Config(**_anchored(settings, Path.cwd()))
        _refuse_unused(config, overrides)
    config._file = path.resolve()
    return config


def describe(setting: Mapping[str, Any]) -> str:
    """A swept setting as it stands in results.csv, such as `size=8`."""
    return " ".join(f"{key}={value}" for key, value in setting.items())


def _anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`settings` with each data set's `path` made absolute, from `folder`."""

    def anchor(dataset: Any) -> Any:
        if not isinstance(dataset, dict) or "path" not in dataset:
            return dataset
        return dataset | {"path": str((folder / Path(str(dataset["path"])).expanduser()).resolve())}

    if not isinstance(datasets := settings.get("datasets"), dict):
        return settings
    return settings | {"datasets": {name: anchor(dataset) for name, dataset in datasets.items()}}


def _refuse_unused(config: Config, overrides: Sequence[str]) -> None:
    """A `--set` on a misspelt model or data set would otherwise change nothing, silently."""
    for override in overrides:
        section, name, *_ = (override.partition("=")[0].strip() + ".").split(".")
        if section in ("models", "datasets") and name:
            used = {used for e in config.experiments.values() for used in getattr(e, section)}
            if name not in used:
                raise ConfigError(f"no experiment uses {section}.{name}; {suggest(name, used)}")
