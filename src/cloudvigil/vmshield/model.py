"""VMShield: the four stages as one model."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.detector import after_past
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.settings import Settings
from cloudvigil.core.tables.labels import NORMAL, Labels
from cloudvigil.core.tables.telemetry import Data
from cloudvigil.nn import Device
from cloudvigil.vmshield.classifier import BoostedTransformer
from cloudvigil.vmshield.classifying import Classifying
from cloudvigil.vmshield.clustering import Clustering, DensityClustering
from cloudvigil.vmshield.controller import MitigationController
from cloudvigil.vmshield.encoder import Encoding, FeatureEncoder, Rows
from cloudvigil.vmshield.kinds import Kinds
from cloudvigil.vmshield.profiles import FLEET
from cloudvigil.vmshield.reader import Reader
from cloudvigil.vmshield.stream import ShieldStream

ANOMALY = "anomaly"

_WINDOWS_AT_A_TIME = 8192
_STRANGER_SHARE = 0.2


@register("vmshield")
class VMShield(Classifier):
    """Encodes windows, clusters them, classifies their sequences, and proposes actions.

    Without labels it fits the first two stages, and scores by how novel they find a window.
    """

    reads_categories: ClassVar[bool] = True
    needs_labels: ClassVar[bool] = False

    window: int = Field(default=25, ge=1, le=4096)
    """All the rows behind a score. 25 is a sequence of 8 means of 3 windows of 16 rows."""
    tokens: int = Field(default=8, ge=1, le=1024)
    """The length of the classifier's sequence, up to a third of `window`."""
    boost_inputs: bool = True
    """The trees see the readings. Otherwise, as in the paper, only what the bottleneck keeps."""
    quantile: float = Field(default=0.995, gt=0, le=1)
    """Without labels, this share of the training windows scores below the threshold."""
    most_windows: int = Field(default=200_000, ge=2)
    """The classifier learns from a sample of about this many, which spares the rarer class."""
    device: Device = "auto"
    afe: Encoding = Field(default_factory=Encoding)
    dac: Clustering | None = Field(default_factory=Clustering)
    """None leaves the clustering out."""
    tbc: Classifying = Field(default_factory=Classifying)
    dmc: MitigationController = Field(default_factory=MitigationController)

    _reader: Reader
    _classifier: BoostedTransformer | None = None
    _kinds: Kinds | None = None
    _usual_novelty: float = 1.0

    @property
    def encoder(self) -> FeatureEncoder:
        """The fitted first stage."""
        self.require_fitted()
        return self._reader.encoder

    @property
    def clusters(self) -> DensityClustering | None:
        """The fitted second stage."""
        self.require_fitted()
        return self._reader.clusters

    @property
    def classifier(self) -> BoostedTransformer | None:
        """The fitted third stage, if there were labels."""
        self.require_fitted()
        return self._classifier

    def stream(self) -> ShieldStream:
        """A fresh state to feed rows to as they arrive; its `decide` runs all four stages."""
        return ShieldStream(self)

    def decide(self, data: Data, past: Data | None = None) -> pd.DataFrame:
        """The action proposed at each row of `data`, in its order, with the reason."""
        stream = after_past(self.stream(), past)
        return stream.state.controller.replay(*stream.threats(data))

    def _fit(self, batch: Batch, labels: Labels) -> None:
        labelled = self._labelled_windows(batch, labels) if labels.known.any() else None
        tokens = min(self.tokens, (self.window + 2) // 3)
        averaged = min(self.afe.averaged, (self.window + 7) // 8)
        span = self.window - (tokens - 1) - (averaged - 1)
        encoder = FeatureEncoder(**self._for(self.afe, window=span, averaged=averaged))
        encoder.fit(batch.data, labels.faulty)
        self._reader, rows = Reader(encoder, None, tokens), encoder.rows(batch.data)
        if self.dac:
            healthy = encoder.healthy_ends(batch, labels)
            clusters = DensityClustering(**self._for(self.dac))
            self._reader = self._reader.with_clusters(clusters, rows, healthy)
        if labelled is None:
            spaced = batch.ends[:: len(batch.ends) // _WINDOWS_AT_A_TIME + 1]
            novelty = self._reader.novelty(rows, spaced, self._reader.read(rows, spaced))
            # A little above, so that rounding cannot flag a VM whose rows are all alike.
            usual = 1.001 * np.quantile(novelty, self.quantile)
            self._classes, self._usual_novelty = (NORMAL, ANOMALY), max(float(usual), 1e-6)
        else:
            self._learn_attacks(labelled, rows, labels)

    def _for(self, stage: Settings, **changes: int) -> dict[str, Any]:
        """A stage's settings, with the model's seed and device."""
        settings = stage.model_dump() | changes | {"seed": self.seed}
        return settings | ({"device": self.device} if settings.get("device") == "auto" else {})

    def _learn_attacks(self, batch: Batch, rows: Rows, labels: Labels) -> None:
        rng = np.random.default_rng(self.seed)
        ends = batch.ends[_capped(labels.faulty[batch.ends], self.most_windows, rng)]
        views = [(rows, ends)]
        if len(self.encoder.profiles.entities) > 1:
            # A VM that is new after training is measured against the fleet, so some are now.
            as_strangers = self.encoder.rows(batch.data, np.full(len(batch.data), FLEET))
            views.append((as_strangers, ends[rng.random(len(ends)) < _STRANGER_SHARE]))
        ends = np.concatenate([chosen for _, chosen in views])
        order = np.argsort(ends, kind="stable")
        read = [(view, chosen, self._reader.read(view, chosen)) for view, chosen in views]
        sequences = np.concatenate([reading.sequences for *_, reading in read])[order]
        table = np.concatenate([self._reader.table(*parts) for parts in read])[order]
        codes, text = labels.codes[ends[order]], len(batch.data.categories)

        self._classifier = BoostedTransformer(**self._for(self.tbc)).fit(
            sequences,
            codes > 0,
            table if self.boost_inputs else None,
            text_columns=text if self.boost_inputs else 0,
            ends=ends[order],
            context=self.window,
        )
        self._threshold = self._classifier.threshold
        if len(self.classes) > 2:
            self._kinds = Kinds.fit(table, codes, len(self.classes), text, self.seed)

    def _judge(self, rows: Rows, ends: Ints, kinds: bool = False) -> list[Floats]:
        """For each of `ends`: the score, Eq 46's score, and each kind's share of the score."""
        parts = []
        for start in range(0, max(len(ends), 1), _WINDOWS_AT_A_TIME):
            chosen = ends[start : start + _WINDOWS_AT_A_TIME]
            reading = self._reader.read(rows, chosen)
            shares = np.ones_like(reading.anomaly)[:, None]
            if self._classifier:
                table = self._reader.table(rows, chosen, reading)
                seen = table if self.boost_inputs else None
                scores = self._classifier.probability(reading.sequences, seen)
                shares = self._kinds.shares(table) if kinds and self._kinds else shares
            else:
                novelty = self._reader.novelty(rows, chosen, reading)
                scores = novelty / (novelty + self._usual_novelty)
            parts.append((scores, reading.anomaly, shares))
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _scores_and_anomalies(self, batch: Batch) -> list[Floats]:
        return self._judge(self.encoder.rows(batch.data), batch.ends)[:2]

    def _score(self, batch: Batch) -> Floats:
        return self._scores_and_anomalies(batch)[0]

    def _predict_proba(self, batch: Batch) -> Floats:
        scores, _, shares = self._judge(self.encoder.rows(batch.data), batch.ends, kinds=True)
        return np.column_stack([1 - scores, scores[:, None] * shares])

    def _explain(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        rows, ends = self.encoder.rows(batch.data), batch.ends
        blame = np.maximum(self._reader.oddness(rows, ends), 1e-9)
        expected = self.encoder.profiles.levels(rows.profiles[ends])
        return self._judge(rows, ends)[0], blame / blame.sum(axis=1, keepdims=True), expected


def _capped(faulty: Bools, most: int, rng: np.random.Generator) -> Ints:
    """Up to `most` of the windows, in order. The rarer class may have half of them."""
    rare, common = sorted((np.flatnonzero(faulty), np.flatnonzero(~faulty)), key=len)
    rare = rng.permutation(rare)[: most // 2]
    return np.sort(np.append(rare, rng.permutation(common)[: most - len(rare)]))
