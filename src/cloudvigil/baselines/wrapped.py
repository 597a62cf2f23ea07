"""PyOD's and scikit-learn's outlier estimators as detectors."""

import inspect
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, create_model
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from cloudvigil.baselines.detectors import PooledDetector
from cloudvigil.core.arrays import Floats
from cloudvigil.core.errors import ConfigError, DataWarning, InputError
from cloudvigil.core.saving.registry import register
from cloudvigil.core.seeding import global_seed

__all__ = ["register_estimator"]

_PROBES = 16


def register_estimator(name: str, estimator: Any) -> type["WrappedEstimator"]:
    """Make a PyOD or scikit-learn estimator a detector that configs and commands can name.

    The estimator is fitted on scaled healthy rows, and its scores are turned so that higher is
    worse. Its parameters become settings, and `seed` takes the place of `random_state`. A
    pipeline's `step__name` becomes `step_name`, and a name that detectors already use becomes
    `estimator_name`. A saved model holds the training samples, on which loading fits it again.

    Parameters
    ----------
    name : str
        The model's name in configs, on the command line and in saved files.
    estimator : object
        A PyOD detector, a scikit-learn estimator that has `score_samples`, or a `Pipeline` that
        ends in either. Its parameters are the defaults.

    Returns
    -------
    type
        The registered class.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.svm import OneClassSVM
    >>> import cloudvigil as cv
    >>> _ = cv.register_estimator("one-class-svm", OneClassSVM())
    >>> healthy = np.random.default_rng(0).normal(50, 5, size=(500, 2))
    >>> model = cv.create("one-class-svm", nu=0.1).fit(healthy)
    >>> model.score([[50, 50], [99, 99]]).flagged.tolist()
    [False, True]
    """
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise ConfigError(f"{name!r} needs an estimator, such as OneClassSVM(), not {estimator!r}")
    prototype = clone(estimator)
    # Without this, scikit-learn's LocalOutlierFactor scores only its own training rows.
    prototype.set_params(**dict.fromkeys(_parameters_named("novelty", prototype), True))
    if not (_is_pyod(prototype) or hasattr(prototype, "score_samples")):
        raise ConfigError(
            f"{type(estimator).__name__} gives no outlier scores: it is not a PyOD detector, and "
            "it has no score_samples"
        )
    values, parameters = prototype.get_params(), _settable(prototype)
    fields: dict[str, Any] = {
        setting: (Any, Field(values[parameter], description=f"The estimator's `{parameter}`."))
        for setting, parameter in parameters.items()
    }
    caller = inspect.stack(0)[1].frame
    detector = create_model(
        name.title().replace("-", "").replace(".", "") + "Detector",
        __base__=WrappedEstimator,
        __module__=caller.f_globals["__name__"],
        __doc__=f"{type(estimator).__name__} as a detector.",
        **fields,
    )
    detector.prototype, detector.parameters = prototype, parameters
    if caller.f_locals is caller.f_globals:
        # As a class statement would, so that workers find it and its jobs are keyed by its file.
        caller.f_globals.setdefault(detector.__name__, detector)
    return register(name)(detector)


class WrappedEstimator(PooledDetector):
    """The base of the classes that `register_estimator` makes."""

    prototype: ClassVar[Any]
    parameters: ClassVar[dict[str, str]]
    """The estimator's name for each setting."""

    _estimator: Any
    _training: Floats
    _probe_scores: Floats
    """Of a few training samples, by which a loaded model is known to be the saved one."""
    _one_by_one: bool = False

    @property
    def estimator(self) -> Any:
        """The fitted estimator, which reads scaled samples."""
        self.require_fitted()
        return self._estimator

    def to_saved(self) -> dict[str, Any]:
        """The estimator is left out, since only a pickle could hold it."""
        saved = super().to_saved()
        if self.fitted:
            saved["state"]["estimator"] = None
        return saved

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        """Fit the estimator again, and refuse it if it does not score as it did."""
        model = super().from_saved(saved)
        if model.fitted:
            model._fit_estimator()
            if not _agree(model._outlier_scores(model._probes()), model._probe_scores):
                raise InputError(
                    f"{cls.registered_as} does not score as it did when it was saved: the "
                    "estimator or its library has changed, so fit it again"
                )
        return model

    def _learn(self, scaled: Floats) -> None:
        self._training = scaled
        self._fit_estimator()
        probes = self._probes()
        self._probe_scores = self._outlier_scores(probes)
        # Some, such as ECOD, rank the rows of a call among each other, and so read the future.
        self._one_by_one = True
        self._one_by_one = not _agree(self._novelty(probes), self._probe_scores)
        if self._one_by_one:
            warnings.warn(
                f"{type(self.prototype).__name__} lets later rows change a row's score, so each "
                "row is scored alone, which is slow",
                DataWarning,
                stacklevel=4,
            )

    def _novelty(self, scaled: Floats) -> Floats:
        parts = scaled[:, None] if self._one_by_one else [scaled]
        return np.concatenate([self._outlier_scores(part) for part in parts])

    def _fit_estimator(self) -> None:
        settings = {parameter: getattr(self, own) for own, parameter in self.parameters.items()}
        seeds = dict.fromkeys(_parameters_named("random_state", self.prototype), self.seed)
        try:
            # Cloned again, since some estimators act on their parameters only in `__init__`.
            self._estimator = clone(clone(self.prototype).set_params(**settings, **seeds))
            with global_seed(self.seed):
                self._estimator.fit(self._training.copy())
        except (TypeError, ValueError) as error:
            raise ConfigError(f"{self.registered_as} cannot be fitted: {error}") from error

    def _outlier_scores(self, scaled: Floats) -> Floats:
        with global_seed(self.seed):
            if _is_pyod(self._estimator):
                return np.asarray(self._estimator.decision_function(scaled.copy()), float)
            return -np.asarray(self._estimator.score_samples(scaled.copy()), float)

    def _probes(self) -> Floats:
        return self._training[:: len(self._training) // _PROBES + 1]


def _is_pyod(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        return _is_pyod(estimator[-1])
    return any(base.__module__.startswith("pyod.") for base in type(estimator).__mro__)


def _parameters_named(name: str, estimator: Any) -> list[str]:
    """The parameter of this name in the estimator, and in those inside it."""
    return [path for path in estimator.get_params() if path.rpartition("__")[2] == name]


def _settable(estimator: Any) -> dict[str, str]:
    """By their names as settings, the parameters that YAML can hold and that are not set here."""
    taken = {*dir(WrappedEstimator), *WrappedEstimator.model_fields, "prototype", "parameters"}
    return {
        (f"estimator_{path}" if path in taken else path.replace("__", "_")): path
        for path, value in estimator.get_params().items()
        if _is_plain(value) and path.rpartition("__")[2] not in ("random_state", "novelty")
    }


def _is_plain(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str | None)


def _agree(first: Floats, second: Floats) -> bool:
    return np.allclose(first, second, rtol=1e-4, atol=1e-6, equal_nan=True)
