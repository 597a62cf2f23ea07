"""VMShield: the four stages as one model, and its stream."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.classifier import Classifier, ClassifierStream
from cloudvigil.core.estimators.detector import after_past
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.estimators.stream import StreamState
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.labels import NORMAL, Labels
from cloudvigil.core.tables.scores import Scores
from cloudvigil.core.tables.telemetry import Data
from cloudvigil.nn import Device, History
from cloudvigil.vmshield.afe.encoder import EncoderInput, EncoderSettings, FeatureEncoder
from cloudvigil.vmshield.afe.profiles import FLEET
from cloudvigil.vmshield.dac.clustering import ClusteringSettings, DensityClustering
from cloudvigil.vmshield.dmc.controller import MitigationController
from cloudvigil.vmshield.dmc.decisions import Decisions
from cloudvigil.vmshield.dmc.threats import threat_of
from cloudvigil.vmshield.tbc.classifier import AttackKinds, BoostedTransformer, ClassifierSettings
from cloudvigil.vmshield.tbc.tokens import Tokeniser

ANOMALY = "anomaly"

_WINDOWS_AT_A_TIME = 8192
_NEW_VM_SHARE = 0.2


@register("vmshield")
class VMShield(Classifier):
    """Encodes windows, clusters them, classifies their sequences, and proposes actions.

    With labels, a score is the probability of an attack (Eq 61). Without them it fits only the
    first two stages, and scores by how novel they find a window, with a threshold of 0.5.

    References
    ----------
    "Adaptive and scalable protection framework for virtual machines leveraging deep learning and
    dynamic defense", Scientific Reports, 2025. DOI 10.1038/s41598-025-26221-8.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.vmshield import VMShield
    >>> rows = np.random.default_rng(0).normal(50, 2, size=(200, 2))
    >>> attack = np.arange(200) % 20 < 5
    >>> rows[attack, 0] += 40
    >>> shield = VMShield(window=1, afe={"epochs": 1}, tbc={"trees": 30}).fit(rows, attack)
    >>> shield.decide(np.array([[50.0, 50.0], [90.0, 50.0]]))["action"].tolist()
    ['none', 'quarantine']
    """

    reads_categories: ClassVar[bool] = True
    needs_labels: ClassVar[bool] = False
    # A subclass may name its own registered subclasses of these stages.
    encoder_class: ClassVar[type[FeatureEncoder]] = FeatureEncoder
    classifier_class: ClassVar[type[BoostedTransformer]] = BoostedTransformer

    window: int = Field(default=25, ge=1, le=4096)
    """All the rows behind a score. 25 is a sequence of 8 means of 3 windows of 16 rows."""
    tokens: int = Field(default=8, ge=1, le=1024)
    """The length of the classifier's sequence, up to a third of `window`."""
    boost_inputs: bool = True
    """The trees see the readings. Otherwise, as in the paper, only what the bottleneck keeps."""
    healthy_only: bool = True
    """The first two stages learn from the healthy rows. Otherwise, as in the paper, from all."""
    quantile: float = Field(default=0.995, gt=0, le=1)
    """Without labels, this share of the training windows scores below the threshold."""
    most_windows: int = Field(default=200_000, ge=2)
    """The classifier learns from a sample of about this many, which spares the rarer class."""
    device: Device = "auto"
    """Where the networks run. "auto" is CUDA where there is one, and otherwise the CPU."""
    afe: EncoderSettings = Field(default_factory=EncoderSettings)
    """The settings of the first stage, `FeatureEncoder`."""
    dac: ClusteringSettings | None = Field(default_factory=ClusteringSettings)
    """The settings of the second stage, `DensityClustering`. None leaves it out."""
    tbc: ClassifierSettings = Field(default_factory=ClassifierSettings)
    """The settings of the third stage, `BoostedTransformer`."""
    dmc: MitigationController = Field(default_factory=MitigationController)
    """The settings of the fourth stage, `MitigationController`."""

    _tokeniser: Tokeniser
    _classifier: BoostedTransformer | None = None
    _kinds: AttackKinds | None = None
    _usual_novelty: float = 1.0

    @property
    def encoder(self) -> FeatureEncoder:
        """The fitted first stage."""
        self.require_fitted()
        return self._tokeniser.encoder

    @property
    def clusters(self) -> DensityClustering | None:
        """The fitted second stage."""
        self.require_fitted()
        return self._tokeniser.clusters

    @property
    def classifier(self) -> BoostedTransformer | None:
        """The fitted third stage, if there were labels."""
        self.require_fitted()
        return self._classifier

    @property
    def history(self) -> History:
        """The losses of the last network trained. `encoder` and `classifier` have their own."""
        last = self.classifier
        return last.history if last and last.history.training else self.encoder.history

    @property
    def tokeniser(self) -> Tokeniser:
        """The first two stages together, which make the classifier's input."""
        self.require_fitted()
        return self._tokeniser

    def stream(self) -> "ShieldStream":
        """A fresh state to feed rows to as they arrive; its `decide` runs all four stages."""
        return ShieldStream(self)

    def decide(self, data: Data, past: Data | None = None) -> pd.DataFrame:
        """Run all four stages, and give the action proposed at each row.

        Parameters
        ----------
        data : Telemetry, pandas.DataFrame or numpy.ndarray
            The rows to answer for.
        past : Telemetry, pandas.DataFrame or numpy.ndarray, optional
            The rows that precede them, so that the first rows have full windows.

        Returns
        -------
        pandas.DataFrame
            One row for each of `data`, in its order, as from `MitigationController.replay`.
        """
        stream = after_past(self.stream(), past)
        return stream.state.controller.replay(*stream.threats(data))

    @classmethod
    def migrate(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 called the tokeniser `reader`."""
        if version == 1 and "reader" in saved["state"]:
            saved["state"]["tokeniser"] = saved["state"].pop("reader")
        return super().migrate(saved, version)

    def _fit(self, batch: Batch, labels: Labels) -> None:
        labelled = self._labelled_windows(batch, labels) if labels.known.any() else None
        tokens = min(self.tokens, (self.window + 2) // 3)
        averaged = min(self.afe.averaged, (self.window + 7) // 8)
        span = self.window - (tokens - 1) - (averaged - 1)
        encoder = self.encoder_class(**self._for(self.afe, window=span, averaged=averaged))
        known = labels if self.healthy_only else Labels.parse(np.zeros(len(batch.data), bool))
        encoder.fit(batch.data, known.faulty)
        self._tokeniser, rows = Tokeniser(encoder, None, tokens), encoder.rows(batch.data)
        if self.dac:
            healthy = encoder.healthy_ends(batch, known)
            clusters = DensityClustering(**self._for(self.dac))
            self._tokeniser = self._tokeniser.with_clusters(clusters, rows, healthy)
        if labelled is None:
            spaced = batch.ends[:: len(batch.ends) // _WINDOWS_AT_A_TIME + 1]
            novelty = self._tokeniser.novelty(rows, spaced, self._tokeniser.tokenise(rows, spaced))
            # A little above, so that rounding cannot flag a VM whose rows are all alike.
            usual = 1.001 * np.quantile(novelty, self.quantile)
            self._classes, self._usual_novelty = (NORMAL, ANOMALY), max(float(usual), 1e-6)
        else:
            self._learn_attacks(labelled, rows, labels)

    def _for(self, stage: Settings, **changes: int) -> dict[str, Any]:
        """A stage's settings, with the model's seed and device."""
        settings = stage.model_dump() | changes | {"seed": self.seed}
        return settings | ({"device": self.device} if settings.get("device") == "auto" else {})

    def _learn_attacks(self, batch: Batch, rows: EncoderInput, labels: Labels) -> None:
        rng = np.random.default_rng(self.seed)
        ends = batch.ends[_capped(labels.faulty[batch.ends], self.most_windows, rng)]
        views = [(rows, ends)]
        if len(self.encoder.profiles.entities) > 1:
            # A VM that is new after training is measured against the fleet, so some are now.
            as_new_vms = self.encoder.rows(batch.data, np.full(len(batch.data), FLEET))
            views.append((as_new_vms, ends[rng.random(len(ends)) < _NEW_VM_SHARE]))
        ends = np.concatenate([chosen for _, chosen in views])
        order = np.argsort(ends, kind="stable")
        tokenised = [
            (view, chosen, self._tokeniser.tokenise(view, chosen)) for view, chosen in views
        ]
        sequences = np.concatenate([tokens.sequences for *_, tokens in tokenised])[order]
        table = np.concatenate([self._tokeniser.table(*parts) for parts in tokenised])[order]
        codes, text = labels.codes[ends[order]], len(batch.data.categories)

        self._classifier = self.classifier_class(**self._for(self.tbc)).fit(
            sequences,
            codes > 0,
            table if self.boost_inputs else None,
            text_columns=text if self.boost_inputs else 0,
            ends=ends[order],
            context=self.window,
        )
        self._threshold = self._classifier.threshold
        if len(self.classes) > 2:
            self._kinds = AttackKinds.fit(table, codes, len(self.classes), text, self.seed)

    def _score_windows(self, rows: EncoderInput, ends: Ints, kinds: bool = False) -> list[Floats]:
        """For each of `ends`: the score, Eq 46's score, and each kind's share of the score."""
        parts = []
        for start in range(0, max(len(ends), 1), _WINDOWS_AT_A_TIME):
            chosen = ends[start : start + _WINDOWS_AT_A_TIME]
            tokens = self._tokeniser.tokenise(rows, chosen)
            shares = np.ones_like(tokens.anomaly)[:, None]
            if self._classifier:
                table = self._tokeniser.table(rows, chosen, tokens)
                seen = table if self.boost_inputs else None
                scores = self._classifier.probability(tokens.sequences, seen)
                shares = self._kinds.shares(table) if kinds and self._kinds else shares
            else:
                novelty = self._tokeniser.novelty(rows, chosen, tokens)
                scores = novelty / (novelty + self._usual_novelty)
            parts.append((scores, tokens.anomaly, shares))
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _scores_and_anomalies(self, batch: Batch) -> list[Floats]:
        return self._score_windows(self.encoder.rows(batch.data), batch.ends)[:2]

    def _score(self, batch: Batch) -> Floats:
        return self._scores_and_anomalies(batch)[0]

    def _predict_proba(self, batch: Batch) -> Floats:
        rows = self.encoder.rows(batch.data)
        scores, _, shares = self._score_windows(rows, batch.ends, kinds=True)
        return np.column_stack([1 - scores, scores[:, None] * shares])

    def _explain(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        rows, ends = self.encoder.rows(batch.data), batch.ends
        blame = np.maximum(self._tokeniser.mahalanobis_terms(rows, ends), 1e-9)
        expected = self.encoder.profiles.levels(rows.profiles[ends])
        shares = blame / blame.sum(axis=1, keepdims=True)
        return self._score_windows(rows, ends)[0], shares, expected


@storable("vmshield-stream-state")
@dataclass(eq=False)
class ShieldState(StreamState):
    """A stream's last rows, and its controller's memory of each VM."""

    controller: MitigationController = field(default_factory=MitigationController)


class ShieldStream(ClassifierStream):
    """Scores rows as they arrive, like any stream, and can also decide what to do about them.

    Its `save` keeps the controller's memory too.

    Parameters
    ----------
    model : VMShield
        A fitted model, whose `stream` method is the usual way to get one.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.vmshield import ShieldStream, VMShield
    >>> healthy = np.random.default_rng(0).normal(50, 2, size=(200, 2))
    >>> stream = ShieldStream(VMShield(window=1, afe={"epochs": 1}).fit(healthy))
    >>> stream.decide(np.array([[500.0, 50.0]]))
    Decisions(1 VMs, 1 acted on, 1 restricted)
    """

    model: VMShield
    state: ShieldState

    def __init__(self, model: VMShield) -> None:
        super().__init__(model)
        self.state = ShieldState(controller=model.dmc.clone(seed=model.seed))

    def decide(self, rows: Data) -> Decisions:
        """Advance by one tick, and propose an action for each VM in it.

        Parameters
        ----------
        rows : Telemetry, pandas.DataFrame or numpy.ndarray
            One row for each VM that reports.
        """
        tick = self.model.inputs.conform(rows)[0]
        if len(tick) > len(tick.entities):
            raise InputError(
                f"a tick has one row for each VM, but {tick.entities[np.argmax(tick.lengths)]!r} "
                f"has {tick.lengths.max()}; give history to `update`, or use the model's `decide`"
            )
        threat, anomaly = self.threats(tick)
        return self.state.controller.act(threat.values, anomaly, tick.entities)

    def threats(self, rows: Data) -> tuple[Scores, Floats]:
        """Advance by `rows`, and give the controller's inputs: the threats and Eq 46's scores."""
        answers = self.advance(rows, self.model._scores_and_anomalies)
        scores, anomaly = answers.arrays
        scored = Scores(answers.keys, scores, self.model.threshold, answers.imputed)
        return threat_of(self.model, scored), anomaly


def _capped(faulty: Bools, most: int, rng: np.random.Generator) -> Ints:
    """Up to `most` of the windows, in order. The rarer class may have half of them."""
    rare, common = sorted((np.flatnonzero(faulty), np.flatnonzero(~faulty)), key=len)
    rare = rng.permutation(rare)[: most // 2]
    return np.sort(np.append(rare, rng.permutation(common)[: most - len(rare)]))
