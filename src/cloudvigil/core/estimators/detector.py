"""The detector role: a score for every row, higher being worse."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from cloudvigil.alerting.alerts import Alerts
from cloudvigil.alerting.rule import AlertRule
from cloudvigil.alerting.tracker import find_alerts
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.errors import DataWarning, InputError, listed
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.estimators.stream import Stream
from cloudvigil.core.per_vm import per_group
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.scores import Assessment, Explanation, Scores
from cloudvigil.core.tables.telemetry import Data, RowKeys, Telemetry

if TYPE_CHECKING:
    from cloudvigil.core.estimators.as_sklearn import SklearnDetector

DEFAULT_QUANTILE = 0.99
# Assessing a row takes several times the memory of its readings.
_CELLS_AT_ONCE = 2_000_000

StreamT = TypeVar("StreamT", bound="DetectorStream")


class Detector(Estimator):
    """The base of every model that gives each row a score, higher being worse.

    A subclass implements `_fit` and `_score`, and `_explain` if it can name a metric. It then has
    validation, imputation, a threshold, streaming, alerts and saving.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> class AboveTheUsual(cv.Detector):
    ...     _usual: float
    ...
    ...     def _fit(self, batch, labels):
    ...         self._usual = batch.values.mean()
    ...
    ...     def _score(self, batch):
    ...         return batch.values.max(axis=1) - self._usual
    >>> detector = AboveTheUsual().fit([1, 2, 3])
    >>> detector.score([2, 9, 9, 2]).values
    array([0., 7., 7., 0.])
    >>> detector.alerts([2, 9, 9, 2])[["start", "end", "score"]]
       start  end  score
    0      1    2    7.0
    """

    _threshold: float | None = None

    @property
    def threshold(self) -> float:
        """Scores above this are abnormal. It comes from the training data alone."""
        self.require_fitted()
        assert self._threshold is not None
        return self._threshold

    @property
    def explains(self) -> bool:
        """Whether `explain` can attribute this model's scores to metrics."""
        return type(self)._explain is not Detector._explain

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that the model can name, "normal" first. Only a classifier has any."""
        return ()

    @property
    def alert_rule(self) -> AlertRule:
        """How this model's scores become alerts, unless another rule is given."""
        return AlertRule()

    def opening_bars(self, entities: Sequence[str]) -> Floats:
        """The score that each VM's first alert needs, as a multiple of the threshold."""
        return np.ones(len(entities))

    def peer_groups(self, entities: Sequence[str]) -> Ints:
        """A number for each VM. VMs whose scores depend on one another share one."""
        return np.arange(len(entities))

    def stream(self) -> "DetectorStream":
        """A fresh state to feed rows to as they arrive."""
        return DetectorStream(self)

    def score(self, data: Data, past: Data | None = None) -> Scores:
        """Give one score per row of `data`, in its order.

        Parameters
        ----------
        data : Telemetry, DataFrame or array
            The rows to score, with the metrics that the model was fitted on.
        past : Telemetry, DataFrame or array, optional
            The history that leads up to `data`. Without it, a model that reads a window has no
            score for each VM's first rows.
        """
        scores = after_past(self.stream(), past).update(data)
        self._warn_of_unscored(scores.keys, scores.values)
        return scores

    def explain(self, data: Data, past: Data | None = None) -> Explanation:
        """Give the scores, with each metric's share in them and the value expected of it.

        Parameters
        ----------
        data, past
            As for `score`.
        """
        return after_past(self.stream(), past).explain(data)

    def assess(self, data: Data, past: Data | None = None) -> Assessment:
        """Give all that the model says of each row: its score, blame, expected values and class.

        Within `parallel.spread`, the VMs are shared among the workers.

        Parameters
        ----------
        data, past
            As for `score`.
        """
        rows, order = self.inputs.conform(data)
        history = None if past is None else self.inputs.conform(past)[0]

        groups, which = np.unique(self.peer_groups(rows.entities), return_inverse=True)
        sent: list[Ints] = []

        def call_for(some: slice) -> Callable[[], Assessment]:
            if len(groups[some]) == len(groups):
                return partial(self._assess_once, rows, history)
            vms = np.flatnonzero(np.isin(which, np.arange(len(groups))[some]))
            sent.append(rows.rows_of(vms))
            own = rows.take(sent[-1])
            before = history and history.select(list({*history.entities} & {*own.entities}))
            return partial(self._assess_once, own, before)

        parts = per_group(call_for, len(groups))
        if sent:
            order = np.concatenate(sent) if order is None else order[np.concatenate(sent)]
        assessment = Assessment.join(parts, order)
        self._warn_of_unscored(assessment.rows.keys, assessment.score)
        return assessment

    def alerts(self, data: Data, past: Data | None = None, rule: AlertRule | None = None) -> Alerts:
        """Find the incidents and the silences in `data`.

        Parameters
        ----------
        data, past
            As for `score`.
        rule : AlertRule, optional
            How rows above the threshold become alerts, in place of the model's `alert_rule`.
        """
        outside = (rule or self.alert_rule).outside_maintenance
        rows = outside(self.inputs.conform(data)[0])
        history = None if past is None else outside(self.inputs.conform(past)[0])
        return find_alerts(self, self.assess(rows, history), history, rule)

    def as_sklearn(self) -> "SklearnDetector":
        """Wrap this model as a scikit-learn estimator, for `Pipeline` and `GridSearchCV`.

        Its parameters are the model's settings, and `decision_function` is higher for worse.
        """
        from cloudvigil.core.estimators.as_sklearn import SklearnDetector

        return SklearnDetector(self)

    @abstractmethod
    def _score(self, batch: Batch) -> Floats:
        """One score for each of `batch.ends`, which may be none, from that row and earlier ones."""

    def _explain(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        """The scores; per metric, its share of the score and its expected value (NaN if none)."""
        raise InputError(f"{type(self).__name__} cannot attribute its scores to metrics")

    def _assess(self, batch: Batch) -> dict[str, Array]:
        """The arrays of an `Assessment` that this model can fill, by their names there."""
        if self.explains:
            return dict(zip(("score", "blame", "expected"), self._explain(batch), strict=True))
        return {"score": self._score(batch)}

    def _assess_once(self, rows: Telemetry, past: Telemetry | None) -> Assessment:
        return after_past(self.stream(), past).assess(rows)

    def _calibrate(self, batch: Batch, labels: Labels) -> None:
        if self._threshold is None:
            healthy = batch.keep(healthy_windows(batch, labels, self.context))
            self._threshold = float(np.nanquantile(self._score(healthy), DEFAULT_QUANTILE))

    def _rows_needed(self, entity: str) -> int:
        """The rows that a VM must send before it gets its first score."""
        return self.context

    def _warn_of_unscored(self, keys: RowKeys, scores: Floats) -> None:
        """Name the VMs that got no score at all, so that they are not taken for healthy."""
        unscored = np.isnan(scores)
        if not unscored.any():
            return
        rows = np.bincount(keys.codes)
        names = [
            f"{name!r} ({rows[code]} rows, {self._rows_needed(name)} needed in a row)"
            for code in np.flatnonzero(np.bincount(keys.codes, unscored) == rows)
            for name in [keys.entities[code]]
        ]
        if names:
            warnings.warn(f"no score for {listed(names)}", DataWarning, stacklevel=3)


class DetectorStream(Stream[Detector]):
    """Scores rows as they arrive, with the same results as scoring them all at once."""

    def update(self, rows: Data) -> Scores:
        """Advance by `rows`, of any VMs, and score them."""
        return self._assessment(rows, lambda batch: {"score": self.model._score(batch)}).scores

    def assess(self, rows: Data) -> Assessment:
        """Like `update`, with all else that the model says of the rows."""
        return self._assessment(rows, self.model._assess)

    def explain(self, rows: Data) -> Explanation:
        """Like `update`, with each metric's part in the scores."""

        def hook(batch: Batch) -> list[Array]:
            return [*self.model._explain(batch), batch.raw[batch.ends]]

        answers = self.advance(rows, hook)
        scores, shares, expected, observed = answers.arrays
        return Explanation(
            answers.keys,
            scores,
            self.model.threshold,
            answers.imputed,
            metrics=self.model.inputs.metrics,
            shares=shares,
            observed=observed,
            expected=expected,
        )

    def catch_up(self, history: Data) -> Telemetry:
        """Advance by rows whose scores are not wanted. Returns them as the model read them."""
        data = self._conform(history)[0]

        def remember(batch: Batch) -> dict[str, Array]:
            # Without memory, the last rows are all that a model keeps, so none need scoring.
            if batch.memory:
                self.model._score(batch)
            return {}

        self._feed(data, remember, _CELLS_AT_ONCE)
        return data

    def _needed_for(self, arriving: tuple[str, ...], remembered: tuple[str, ...]) -> set[str]:
        names = list(dict.fromkeys(arriving + remembered))
        groups = self.model.peer_groups(names)
        return set(compress(names, np.isin(groups, groups[: len(arriving)])))

    def _assessment(self, rows: Data, hook: Callable[[Batch], dict[str, Array]]) -> Assessment:
        data, order = self._conform(rows)
        arrays, imputed = self._feed(data, hook, _CELLS_AT_ONCE)
        return Assessment(
            data, threshold=self.model.threshold, imputed=imputed, order=order, **arrays
        )


def after_past(stream: StreamT, past: Data | None) -> StreamT:
    """`stream`, once it has been fed `past`."""
    if past is not None:
        stream.catch_up(past)
    return stream


def healthy_windows(batch: Batch, labels: Labels, context: int) -> Bools:
    """Which of `batch.ends` close a window in which no row is labelled faulty."""
    faults_so_far = np.append(0, np.cumsum(labels.faulty))
    healthy: Bools = faults_so_far[batch.ends + 1] == faults_so_far[batch.ends + 1 - context]
    if not healthy.any():
        raise InputError(
            f"no healthy rows to learn from: the labels are {listed(labels.classes[1:])}, and "
            "healthy rows are labelled 'normal', 0 or False"
        )
    return healthy
