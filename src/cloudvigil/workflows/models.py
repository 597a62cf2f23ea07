"""Choosing the model of a command, and `fit`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from cloudvigil.alerting.rule import AlertRule
from cloudvigil.core.errors import ConfigError
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.estimators.model import load
from cloudvigil.core.saving.devices import Device
from cloudvigil.core.saving.registry import model_class, model_names
from cloudvigil.core.yaml_file import read_yaml, with_overrides, within
from cloudvigil.workflows.sources import DataSource, read_for

ModelChoice: TypeAlias = Estimator | str | os.PathLike[str] | None


def read_config(config: Path | None, overrides: Sequence[str]) -> tuple[dict[str, Any], AlertRule]:
    """A model's settings from a YAML file and from `--set`, and apart from them their `rule`."""
    settings = with_overrides(read_yaml(config) if config else {}, overrides)
    with within(f"{config}: rule" if config else "rule"):
        rule = settings.pop("rule", None) or {}
        if not isinstance(rule, dict):
            raise ConfigError("expected lines of `key: value`")
        return settings, AlertRule(**rule)


def choose_model(
    choice: ModelChoice,
    default: str,
    settings: Mapping[str, Any] | None = None,
    device: Device | None = None,
) -> Any:
    """The model itself, the one saved in that folder, or a new one of that name.

    Without a `choice`, a new model's name is the `model` among its `settings`, or else `default`.
    """
    if not isinstance(choice, str | os.PathLike | None):
        return choice
    name = choice and os.fspath(choice)
    if name and choice not in model_names() and (Path(name).exists() or "/" in name):
        if settings:
            raise ConfigError(f"{name} is already fitted, so --config and --set cannot change it")
        return load(name, device)
    settings = dict(settings or {})
    in_config = settings.pop("model", default)
    chosen = model_class(name or str(in_config))
    with within(chosen.registered_as):
        return chosen(**settings).clone_on(device)


def own_copy(model: Any, role: Any, timezone: str | None) -> Any:
    """`model` if it is fitted. Otherwise a clone to fit, which keeps the user's local time."""
    if not isinstance(model, role):
        raise ConfigError(f"{name_of(model)} is no {role.__name__.lower()}")
    if model.fitted:
        return model
    takes_zone = timezone and model.get_params().get("timezone", "") is None
    return model.clone(timezone=timezone) if takes_zone else model.clone()


def name_of(model: object) -> str:
    """The registered name, or for a class that has none its own."""
    return str(vars(type(model)).get("registered_as", type(model).__name__))


def fit(
    data: DataSource,
    model: Any,
    labels: str | None,
    rule: AlertRule,
    checkpoint: Path,
    **options: Any,
) -> Estimator:
    """A clone of `model`, fitted on `data` outside the rule's maintenance. `labels` is a column."""
    fresh = own_copy(model.clone(), Estimator, options.get("timezone"))
    rows = rule.outside_maintenance(read_for(fresh, data, **options).data)
    return fresh.fit(rows, labels, checkpoint=checkpoint)
