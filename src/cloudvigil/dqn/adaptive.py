"""A classifier that keeps up with its data: feed it rows and, when they are known, labels."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from cloudvigil.core.arrays import Array, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.estimators.stream import StreamState
from cloudvigil.core.fine_tuning import FineTunable
from cloudvigil.core.saving.devices import Device
from cloudvigil.core.saving.registry import create, register
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.labels import UNLABELLED, Labels
from cloudvigil.core.tables.scores import Probabilities
from cloudvigil.core.tables.telemetry import Data, RowKeys
from cloudvigil.core.tables.times import as_times
from cloudvigil.dqn.agent import DQNAgent
from cloudvigil.dqn.environment import AdaptationEnv, Streams, shifted_regimes
from cloudvigil.dqn.transfer import BATCH_WINDOWS, Action, Control, Examples, TransferModule
from cloudvigil.nn import History
from cloudvigil.preprocessing import Windows

_ANCHORS_PER_CLASS = 32
_CHUNK_WINDOWS = 4096
_DECISIONS_KEPT = 1000
_REHEARSED_WINDOWS = 4000
# The paper's discount looks so far ahead that an update's small cost drowns in the noise.
_REHEARSED_AGENT: dict[str, Any] = {
    "gamma": 0.9,
    "reward_scale": 0.3,
    "centre_rewards": True,
    "anneal": True,
}


@storable("dqn-progress")
@dataclass(eq=False)
class Progress:
    """Where the live stream stands."""

    waiting: Examples
    """Windows that have been scored but not yet learnt from, with their labels if known."""
    entities: Array = field(default_factory=lambda: np.empty(0, object))
    ticks: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    stream: StreamState = field(default_factory=StreamState)
    decisions: list[tuple[int, float, float, str]] = field(default_factory=list)

    def keep(self, rows: Array | slice) -> None:
        """Drop the other waiting windows."""
        self.waiting = self.waiting[rows]
        self.entities, self.ticks = self.entities[rows], self.ticks[rows]


@register("adaptive")
class AdaptiveClassifier(Classifier, Control):
    """A classifier that keeps up with its data: a DQN chooses to keep, fine-tune or reset it.

    `fit` trains the classifier and its controller; `update` and `reveal` then adapt it. `score`
    and `predict_proba` use the current weights and change nothing. `save` keeps the place in the
    stream too, so a loaded model goes on exactly as this one would.

    References
    ----------
    Chen, Xu and Gou, "IaaS Cloud Adaptive Anomaly Detection Based on the DQN Algorithm", Journal of
    Web Engineering 25(4), 2026. DOI 10.13052/jwe1540-9589.2543.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.dqn import AdaptiveClassifier
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None]
    >>> labels = np.where(cpu[:, 0] > 50, "cpu_hog", "normal")
    >>> model = AdaptiveClassifier(
    ...     classifier="linear-classifier", window=4, stride=1, policy="always"
    ... ).fit(cpu, labels)
    >>> _ = model.update(cpu[:70], labels[:70])  # classifies, and only then learns
    >>> model.decisions["action"].tolist()
    ['fine_tune', 'fine_tune']
    """

    classifier: str = "tcn-cnn"
    """The name of any classifier that can be fine-tuned."""
    classifier_settings: dict[str, Any] = Field(default_factory=dict)
    """That classifier's own settings, apart from `window`, `seed` and `device`."""
    window: int = Field(default=64, ge=1)
    """The rows behind each verdict."""
    policy: Literal["dqn", "always"] = "dqn"
    """What happens when a decision is due: the DQN's choice, or a fine-tune."""
    agent_settings: dict[str, Any] = Field(default_factory=dict)
    """Settings of the `DQNAgent`."""
    stride: int = Field(default=7, ge=1)
    """One in this many of a VM's windows is learnt from; 32 of those make a batch."""
    most_waiting: int = Field(default=10_000, ge=BATCH_WINDOWS, le=10_000_000)
    """The windows kept for labels that come late. Beyond that, the oldest are forgotten."""
    device: Device = "auto"
    """Where the classifier runs."""

    _classifier: FineTunable
    _agent: DQNAgent | None = None
    _module: TransferModule
    _progress: Progress

    @model_validator(mode="after")
    def _parts_can_be_made(self) -> Self:
        self._new_classifier()
        self._new_agent()
        return self

    @property
    def decisions(self) -> pd.DataFrame:
        """The latest labelled batches: accuracy and loss before any training, and the action."""
        self.require_fitted()
        columns = ["batch", "accuracy", "loss", "action"]
        return pd.DataFrame(self._progress.decisions, columns=columns)

    @property
    def history(self) -> History:
        """The losses of the classifier's first training."""
        self.require_fitted()
        return getattr(self._classifier, "history", History())

    @property
    def waiting(self) -> pd.DataFrame:
        """The `entity` and `time` of the rows whose labels `reveal` can still learn from."""
        self.require_fitted()
        progress = self._progress
        vms, names = pd.factorize(progress.entities)
        time = progress.ticks.view("datetime64[ns]") if self.inputs.dated else progress.ticks
        return RowKeys(tuple(names), vms, time).to_frame()

    def forget(self, entities: Collection[str] | None = None) -> None:
        """Drop the last rows of VMs that have left, or of all. What was learnt stays.

        Parameters
        ----------
        entities : collection of str, optional
            The VMs to forget. By default, all are.
        """
        self.require_fitted()
        stream = self._progress.stream
        stream.forget(stream.slots if entities is None else entities)

    def update(self, rows: Data, labels: Any = None) -> Probabilities:
        """Classify the next rows, of any VMs, and only then learn from any `labels`.

        Parameters
        ----------
        rows : DataFrame, Telemetry or array
            The rows that follow those of the last call.
        labels : array or str, optional
            One label for each row, or the name of their column. Missing ones can follow later.
        """
        stream = self.stream()
        stream.state = self._progress.stream
        codes = None if labels is None else self._codes(rows, labels)
        answers = stream.advance(rows, lambda batch: [self._classify_and_keep(batch)])
        if codes is not None:
            self._learn(answers.keys, codes)
        return Probabilities(answers.keys, answers.arrays[0], self.classes)

    def reveal(self, rows: pd.DataFrame, labels: Any = "label") -> None:
        """Learn from the labels of rows that `update` has seen, found by `entity` and `time`.

        Parameters
        ----------
        rows : DataFrame
            It needs the columns `entity` and `time`, but no readings.
        labels : array or str
            One label for each row, or the name of their column.
        """
        self.require_fitted()
        if not isinstance(rows, pd.DataFrame) or not {"entity", "time"} <= set(rows.columns):
            raise InputError("late labels need a DataFrame with the columns entity and time")
        vms, names = pd.factorize(rows["entity"].astype(str), use_na_sentinel=False)
        self._learn(RowKeys(tuple(names), vms, as_times(rows["time"])), self._codes(rows, labels))

    def _new_classifier(self) -> FineTunable:
        shared = {"window": self.window, "seed": self.seed}
        if {*shared, "device"} & self.classifier_settings.keys():
            raise ValueError("give window, seed and device to the AdaptiveClassifier itself")
        model = create(self.classifier, **self.classifier_settings | shared)
        if not isinstance(model, FineTunable):
            raise ValueError(f"{self.classifier!r} is not a classifier that can be fine-tuned")
        return model.clone_on(self.device)

    def _new_agent(self) -> DQNAgent:
        return DQNAgent(**_REHEARSED_AGENT | self.agent_settings).clone(seed=self.seed)

    def _fit(self, batch: Batch, labels: Labels) -> None:
        labelled = self._labelled_windows(batch, labels)
        names = np.array([*labels.classes, None])[labels.codes]
        self._classifier = model = self._new_classifier().fit(batch.data, names)
        tuner = model.tuner(self.layers, self.tuning_rate)

        # As they would arrive: by time, then by VM.
        ends = labelled.ends[np.argsort(batch.data.ticks[labelled.ends], kind="stable")]
        windows, codes = Windows(batch.data.values, ends, self.window), labels.codes[ends]
        rng = np.random.default_rng(self.seed)
        members = [np.flatnonzero(codes == code) for code in np.unique(codes)]
        chosen = np.concatenate([rng.choice(rows, _ANCHORS_PER_CLASS) for rows in members])
        anchors = Examples.of(tuner, model.standardise(windows[chosen]), codes[chosen])
        if self.policy == "dqn":
            spaced = np.flatnonzero(self._on_stride(batch.data.ticks[ends]))
            spaced = spaced[-_REHEARSED_WINDOWS:] if len(spaced) else chosen
            self._agent = self._rehearse(windows[spaced], codes[spaced], anchors, rng)
        self._module = TransferModule(tuner, self.seed, anchors)
        self._progress = Progress(anchors[:0])

    def _rehearse(
        self, windows: Floats, codes: Ints, anchors: Examples, rng: np.random.Generator
    ) -> DQNAgent:
        """An agent trained before any drift has been seen, on shifted copies of these windows.

        Algorithm 1 explores on the live stream. Here the random resets and fine-tunes happen in
        rehearsal, so the live controller only ever takes its best action.
        """
        tuner = self._classifier.tuner(self.layers, self.tuning_rate)
        regimes = shifted_regimes(tuner, self._classifier.standardise(windows), codes, rng)
        env = AdaptationEnv(tuner, regimes, Streams(consecutive=True), self, anchors=anchors)
        return self._new_agent().fit(env)

    def _predict_proba(self, batch: Batch) -> Floats:
        tuner, parts = self._module.tuner, [np.empty((0, len(self.classes)), np.float32)]
        for start in range(0, len(batch.ends), _CHUNK_WINDOWS):
            windows = self._windows(batch, batch.ends[start : start + _CHUNK_WINDOWS])
            parts.append(tuner.probabilities(tuner.features(windows)))
        return np.concatenate(parts)

    def _windows(self, batch: Batch, ends: Ints) -> Floats:
        return self._classifier.standardise(Windows(batch.data.values, ends, self.window)[:])

    def _on_stride(self, ticks: Ints) -> Array:
        """By the clock, so that the way rows are chunked cannot change the choice."""
        return ticks // self.inputs.step % self.stride == 0

    def _classify_and_keep(self, batch: Batch) -> Floats:
        data, progress = batch.data, self._progress
        ends = batch.ends[self._on_stride(data.ticks[batch.ends])]
        ends = ends[np.argsort(data.ticks[ends], kind="stable")][-self.most_waiting :]
        if len(ends):
            unknown = np.full(len(ends), UNLABELLED)
            new = Examples.of(self._module.tuner, self._windows(batch, ends), unknown)
            progress.waiting = Examples.join([progress.waiting, new])
            names = np.array(data.entities, object)[data.codes[ends]]
            progress.entities = np.append(progress.entities, names)
            progress.ticks = np.append(progress.ticks, data.ticks[ends])
            progress.keep(slice(-self.most_waiting, None))
        return self._predict_proba(batch)

    def _codes(self, rows: Data, labels: Any) -> Ints:
        if isinstance(labels, str):
            try:
                labels = rows[labels]
            except (KeyError, IndexError):
                raise InputError(f"the rows have no column {labels!r}") from None
        parsed = Labels.parse(labels)
        if len(parsed) != len(rows):
            raise InputError(f"got {len(parsed):,} labels for {len(rows):,} rows; give one per row")
        return parsed.codes_among(self.classes)

    def _learn(self, keys: RowKeys, codes: Ints) -> None:
        """Label the waiting windows, and decide after each full batch of labelled ones."""
        progress, known = self._progress, codes != UNLABELLED
        names = np.array(keys.entities, object)[keys.codes[known]]
        rows = zip(names, keys.time[known].view(np.int64).tolist(), strict=True)
        given = dict(zip(rows, codes[known], strict=True))
        waiting = zip(progress.entities, progress.ticks.tolist(), strict=True)
        found = np.array(list(map(given.get, waiting, progress.waiting.codes)), np.int64)
        progress.waiting = replace(progress.waiting, codes=found)

        ready = np.flatnonzero(found != UNLABELLED)
        ready = ready[: len(ready) - len(ready) % BATCH_WINDOWS]
        for batch in ready.reshape(-1, BATCH_WINDOWS):
            self._decide(progress.waiting[batch])
        if len(ready):
            progress.keep(np.delete(np.arange(len(found)), ready))

    def _choose(self) -> Action:
        if self._agent is None:
            return Action.FINE_TUNE
        values = self._agent.values(self._module.state(self))
        # One VM's batch often holds a single class: too little evidence to undo all learning.
        if values.argmax() == Action.RESET and not self._module.pretrained_leads():
            values = values[: Action.RESET]
        return Action(int(values.argmax()))

    def _decide(self, batch: Examples) -> None:
        module = self._module
        module.observe(batch, self)
        action = self._choose() if module.decision_due(self) else Action.KEEP
        module.apply(action, self)
        latest, decisions = module.outcomes[-1], self._progress.decisions
        decisions.append((module.seen, latest.accuracy, latest.loss, action.name.lower()))
        del decisions[:-_DECISIONS_KEPT]
