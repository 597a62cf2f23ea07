"""Our models as scikit-learn estimators.

A sample is a row, or with an array of (cases, time, metrics) a case. Rows keep their meaning only
in time order, so split them with `TimeSeriesSplit` or an unshuffled `KFold`.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score
from sklearn.utils.metaestimators import available_if

from cloudvigil.core.arrays import Array, Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Data, Telemetry


class _Wrapper(BaseEstimator):  # type: ignore[misc]
    """`model` is the wrapped model. `fit` replaces it with a fitted clone."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.model.get_params(deep)

    def set_params(self, **changes: Any) -> Self:
        self.model = self.model.clone(**changes) if changes else self.model
        return self

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"{self.model!r}.as_sklearn()"

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.model.clone())

    def __sklearn_is_fitted__(self) -> bool:
        return self.model.fitted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.required = self.model.needs_labels
        return tags


class SklearnDetector(ClassifierMixin, _Wrapper):  # type: ignore[misc]
    """A detector as a binary classifier whose positive class is "abnormal".

    scikit-learn's measures refuse NaN, so a row without a score gets the lowest of the others'.
    """

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if model.fitted:
            self.classes_ = self._classes(None)

    def fit(self, X: Data, y: Any = None) -> Self:
        """Fit a clone of the model. It sees the labels `y` only if it cannot do without them."""
        self.model = self.model.clone().fit(X, y if self.model.needs_labels else None)
        self.classes_ = self._classes(y)
        return self

    def decision_function(self, X: Data) -> Floats:
        """Each sample's score, higher being worse. A case has the highest score of its rows."""
        scores: Floats = np.fmax.reduce(_by_sample(X, self.model.score(X).values), axis=1)
        if len(scores) and np.isnan(scores).all():
            raise InputError(f"none of the {len(scores):,} samples could be scored")
        return np.fmax(scores, np.fmin.reduce(scores, initial=np.inf))

    def predict(self, X: Data) -> Array:
        """1 for a sample above the model's threshold, otherwise 0; or `fit`'s two labels."""
        return self.classes_[(self.decision_function(X) > self.model.threshold).astype(int)]

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """The average precision, which is what `GridSearchCV` then maximises by default."""
        faulty = Labels.parse(y).faulty
        return average_precision_score(
            faulty, self.decision_function(X), sample_weight=sample_weight
        )

    def _classes(self, labels: Any) -> Array:
        found = _distinct(labels)
        if _inverted(found):
            raise InputError(
                f"scikit-learn takes {found.tolist()[1]!r} for the positive class, which would "
                "turn its measures upside down; give y as 0 for healthy and 1 for abnormal"
            )
        return found if len(found) == 2 else np.array([0, 1])


class SklearnClassifier(SklearnDetector):
    """A classifier whose `classes_` are the labels as they were given. Its score is accuracy.

    A row without an answer counts as normal, and a case has the mean of its rows' probabilities.
    """

    score = ClassifierMixin.score

    def fit(self, X: Data, y: Any = None) -> Self:
        """Fit a clone of the model."""
        self.model = self.model.clone().fit(X, y)
        self.classes_ = self._classes(y)
        return self

    def predict_proba(self, X: Data) -> Floats:
        """Samples by `classes_`."""
        by_row = _by_sample(X, self.model.predict_proba(X).values)
        summed = np.nan_to_num(by_row).astype(np.float64).sum(axis=1)
        summed[~summed.any(axis=1), 0] = 1
        own = summed[:, Labels.parse(self.classes_).codes_among(self.model.classes)]
        return own / own.sum(axis=1, keepdims=True)

    def predict(self, X: Data) -> Array:
        """The likeliest class of each sample."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    # Otherwise scikit-learn would read a high score as a vote for "normal".
    @available_if(lambda self: not _inverted(vars(self).get("classes_", np.array([]))))
    def decision_function(self, X: Data) -> Floats:
        """Each sample's probability of being abnormal."""
        return self.predict_proba(X)[:, Labels.parse(self.classes_).faulty].sum(axis=1)

    def _classes(self, labels: Any) -> Array:
        return np.array(self.model.classes) if labels is None else _distinct(labels)


class SklearnForecaster(_Wrapper):
    """A forecaster whose score is a backtest on the rows that follow its training rows."""

    def fit(self, X: Data, y: None = None) -> Self:
        """Fit a clone of the model, and keep the rows that its next forecast would read."""
        self.model = self.model.clone().fit(X)
        self.history_: Telemetry = self.model.inputs.conform(X)[0].last(self.model.reach)
        return self

    def predict(self, X: Data) -> Floats:
        """The median forecast after each VM's rows in `X`, as VMs by steps by metrics."""
        return self.model.forecast(X).median

    def score(self, X: Data, y: None = None) -> float:
        """Minus the backtest's mean absolute error, so that higher is better."""
        rows = self.model.inputs.conform(X)[0]
        if not rows.dated and rows.ticks.min() == 0:  # An array's rows are numbered from 0.
            rows = replace(rows, time=rows.time + self.history_.ticks.max() + 1)
        backtest = self.model.backtest(rows, self.history_)
        return -float(np.nanmean(np.abs(backtest.median - backtest.observed)))


def _by_sample(X: Data, values: Floats) -> Floats:
    """Answers by row as samples by their rows."""
    has_cases = not isinstance(X, Telemetry | pd.DataFrame) and np.ndim(X) == 3
    return values.reshape(len(X), -1, *values.shape[1:]) if has_cases else values[:, None]


def _distinct(labels: Any) -> Array:
    return np.unique(pd.Series(np.ravel(labels)).dropna())


def _inverted(classes: Array) -> bool:
    """Whether these are two labels, in order, that are not a healthy one and then a fault."""
    return len(classes) == 2 and Labels.parse(classes).faulty.tolist() != [False, True]
