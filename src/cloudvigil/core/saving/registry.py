"""Models by name. A model's module is imported only when the model is asked for."""

from collections.abc import Callable
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, TypeVar

from cloudvigil.core.errors import ConfigError, suggest

ENTRY_POINT_GROUP = "cloudvigil.models"

_BUILT_IN = {
    "adaptive": "dqn.adaptive",
    "arima-lstm": "baselines.hybrids",
    "autoencoder-classifier": "baselines.neural",
    "chronos-2": "baselines.chronos",
    "cnn": "baselines.hybrids",
    "cnn-classifier": "baselines.neural",
    "cnn-lstm": "baselines.hybrids",
    "cnn-lstm-classifier": "baselines.neural",
    "contrastive": "contrastive.detector",
    "contrastive-paper": "contrastive.joint",
    "domain-som": "som.detector",
    "dqn": "dqn.agent",
    "fleet-forecaster": "fleet.forecaster.model",
    "fleet-forecaster-blend": "fleet.forecaster.blend",
    "fleet-detector": "fleet.detector.model",
    "gru-classifier": "baselines.neural",
    "gru-gbm-classifier": "baselines.gru_gbm",
    "isolation-forest": "baselines.trees",
    "k-means": "baselines.neighbours",
    "k-nn": "baselines.neighbours",
    "last-value": "baselines.naive",
    "lightgbm-classifier": "baselines.tabular",
    "lightgbm-forecaster": "baselines.boosted_forecaster",
    "linear-classifier": "baselines.neural",
    "lof": "baselines.neighbours",
    "lstm-autoencoder": "baselines.autoencoders",
    "lstm-classifier": "baselines.neural",
    "lstm-cnn-classifier": "baselines.neural",
    "mitigation-controller": "vmshield.dmc.controller",
    "mlp-classifier": "baselines.neural",
    "omni-anomaly": "baselines.omni_anomaly",
    "pca": "baselines.detectors",
    "random": "baselines.detectors",
    "random-forest-classifier": "baselines.tabular",
    "rnn-classifier": "baselines.neural",
    "robust-z": "baselines.detectors",
    "seasonal-naive": "baselines.naive",
    "tcn-cnn": "tcn_cnn.classifier",
    "tranad": "baselines.tranad",
    "transformer-classifier": "baselines.neural",
    "usad": "baselines.autoencoders",
    "var": "baselines.hybrids",
    "var-cnn-lstm": "forecasting.hybrid",
    "var-gru": "baselines.hybrids",
    "var-mlp": "baselines.hybrids",
    "vmshield": "vmshield.model",
    "vmshield-classifier": "vmshield.tbc.classifier",
    "vmshield-clustering": "vmshield.dac.clustering",
    "vmshield-encoder": "vmshield.afe.encoder",
    "vmshield-paper": "vmshield.paper",
    "xgboost-classifier": "baselines.extreme_boosting",
}
_registered: dict[str, type[Any]] = {}

ModelT = TypeVar("ModelT")


def register(name: str) -> Callable[[type[ModelT]], type[ModelT]]:
    """Class decorator: make a model available to configs, `create` and `load`.

    Parameters
    ----------
    name : str
        The model's name in configs, on the command line and in saved files.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> @cv.register("largest-reading")
    ... class LargestReading(cv.Detector):
    ...     def _fit(self, batch, labels):
    ...         pass
    ...
    ...     def _score(self, batch):
    ...         return batch.values.max(axis=1)
    >>> cv.create("largest-reading").fit([[1, 2]]).score([[7, 3]]).values
    array([7.])
    """

    def add(model: type[ModelT]) -> type[ModelT]:
        if name in _BUILT_IN and model.__module__ != f"cloudvigil.{_BUILT_IN[name]}":
            raise ConfigError(f"{name!r} is the name of a built-in model; choose another")
        _registered[name] = model
        model.registered_as = name  # type: ignore[attr-defined]
        return model

    return add


def model_names() -> list[str]:
    """List the names of every built-in, registered and installed model.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> "fleet-detector" in cv.model_names()
    True
    """
    return sorted({*_BUILT_IN, *_registered, *entry_points(group=ENTRY_POINT_GROUP).names})


def model_class(name: str) -> type[Any]:
    """The class registered under `name`."""
    if name in _BUILT_IN:
        import_module(f"cloudvigil.{_BUILT_IN[name]}")
    elif name not in _registered:
        for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
            register(name)(entry.load())
    if name not in _registered:
        raise ConfigError(f"unknown model {name!r}; {suggest(name, model_names())}")
    return _registered[name]


def create(name: str, /, **settings: Any) -> Any:
    """Make a new, unfitted model.

    Parameters
    ----------
    name : str
        One of `model_names()`.
    **settings
        The model's settings. `help` on its class lists them.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> cv.create("domain-som", size=8).size
    8
    """
    return model_class(name)(**settings)
