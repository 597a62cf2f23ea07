"""The paper's method: an encoder and a linear head, trained together on labelled windows."""

from collections.abc import Callable
from itertools import islice
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import expit
from torch import Tensor, nn

from cloudvigil.alerting import AlertRule
from cloudvigil.contrastive.batches import FAULTY, HEALTHY, Batches, balanced_batches
from cloudvigil.contrastive.encoder import EncoderName, build_encoder
from cloudvigil.contrastive.loss import Pairs, joint_loss
from cloudvigil.contrastive.scaling import learn_scales, scaled_windows, starting_memory
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.errors import InputError, suggest
from cloudvigil.core.estimators.detector import DEFAULT_QUANTILE, Detector, after_past
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Data
from cloudvigil.metrics import roc_auc
from cloudvigil.nn import Encoder, Training, infer, seeded
from cloudvigil.nn.device import bfloat16
from cloudvigil.nn.head import ClassifierNetwork, Head
from cloudvigil.nn.sampling import validation_split
from cloudvigil.nn.scorer import MAX_Z_SCORE, Scorer
from cloudvigil.preprocessing import Scaler, Windows

_CALIBRATION_WINDOWS = 4096
_SCORING_BATCH = 128

# Validation windows of each class. The threshold is set once, so it can afford more.
_EACH_EPOCH, _FOR_THRESHOLD = 256, 2048


@register("contrastive-paper")
class JointDetector(Detector, Training):
    """The paper's detector, which needs labelled windows of both classes.

    An encoder (C1) turns a window into a vector, and a linear head (C3) turns that into the
    probability of an anomaly. Both are trained together on C5, which adds a contrastive loss (C2)
    to the cross-entropy (C4).

    References
    ----------
    Cheng, "Enhancing Intelligent Anomaly Detection in Cloud Backend Systems through Contrastive
    Learning and Sensitivity Analysis", Journal of Computer Technology and Software 3(4), 2024.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.contrastive import JointDetector
    >>> cpu = np.tile([10.0] * 20 + [90.0] * 20, 5)[:, None] + np.sin(np.arange(200))[:, None]
    >>> model = JointDetector(window=4, encoder="mlp", epochs=1).fit(cpu, cpu[:, 0] > 50)
    >>> model.score(cpu).flagged[[15, 35]].tolist()
    [False, True]
    """

    needs_labels: ClassVar[bool] = True

    window: int = Field(default=64, ge=1, le=4096)
    """The rows behind each score."""
    encoder: EncoderName = "cnn"
    """The network that turns a window into a vector (C1)."""
    contrastive_weight: float = Field(default=0.5, ge=0, lt=1)
    """Lambda in C5. At 0 this is a plain classifier; at 1 the head would never learn."""
    temperature: float = Field(default=0.2, ge=1e-3)
    """Tau in C2. The lower it is, the more the nearest negatives count."""
    positives: int = Field(default=8, ge=1)
    """The most samples of its own class that an anchor is drawn towards."""
    negative_ratio: float = Field(default=2.0, gt=0)
    """An anchor's negatives for each of its positives."""
    window_label: Literal["last", "any"] = "last"
    """A window is faulty if its last row is, or if any row is."""
    batch_size: int = Field(default=128, ge=4, le=4096)
    """The windows in one update, of which half are faulty."""
    epoch_steps: int = Field(default=25, ge=1)
    """The class-balanced batches in an epoch."""
    learning_rate: float = Field(default=1e-4, gt=0)
    validation_share: float = Field(default=0.25, ge=0, le=0.5)
    """The share of each class's episodes that decides when to stop, and sets the threshold."""
    precision: Literal["float32", "mixed", "bfloat16"] = "float32"
    """Where the processor has bfloat16, "mixed" trains in it and "bfloat16" scores in it too."""

    _scales: Scaler
    """A row for each training VM."""
    _network: ClassifierNetwork

    @property
    def network(self) -> ClassifierNetwork:
        """The torch module, from z-scored windows to one logit each. Its sigmoid is the score."""
        self.require_fitted()
        return self._network

    @property
    def alert_rule(self) -> AlertRule:
        """No budget of alerts, which would soon lift the bar above any probability."""
        return AlertRule(false_alerts_per_day=None)

    def scaler(self, entity: str) -> Scaler:
        """The z-scoring of a training VM."""
        if entity not in (known := self.inputs.entities):
            hint = suggest(entity, known)
            raise InputError(f"VM {entity!r} was not in the training data; {hint}")
        row = known.index(entity)
        return Scaler(self._scales.offset[row], self._scales.scale[row])

    def scorer(self) -> Scorer:
        """For `cloudvigil export`. It covers the training VMs, whose scaling is settled."""
        self.require_fitted()
        return Scorer(self._scales, MAX_Z_SCORE, self._network)

    def transform(self, data: Data, past: Data | None = None) -> Floats:
        """The embedding (C1) of each row of `data`, in its order; NaN where there is no window.

        Parameters
        ----------
        data : DataFrame, Telemetry or array
            The rows to embed.
        past : DataFrame, Telemetry or array, optional
            The rows just before `data`, which complete its first windows.
        """
        stream = after_past(self.stream(), past)
        return stream.advance(data, lambda batch: [self._embed(batch)]).arrays[0]

    def window_codes(self, labels: Labels, ends: Ints) -> Ints:
        """For the windows that end at these rows: 1 if faulty, 0 if healthy, -1 if unlabelled."""
        codes = np.minimum(labels.codes[ends], FAULTY)
        if self.window_label == "any":
            faults = np.append(0, np.cumsum(labels.faulty))
            codes[faults[ends + 1] > faults[ends + 1 - self.window]] = FAULTY
        return codes

    def _fit(self, batch: Batch, labels: Labels) -> None:
        codes, rng = self.window_codes(labels, batch.ends), np.random.default_rng(self.seed)
        self._check_classes(codes)
        self._scales = learn_scales(batch, labels.faulty)
        windows = scaled_windows(batch, self.window, self._new_memory(batch.data.entities))
        training, validation = np.arange(len(codes)), None
        if share := self.validation_share:
            rest, held = validation_split(batch.ends, codes, self.window, share, rng)
            if HEALTHY in codes[held] and FAULTY in codes[held]:
                training, validation = (
                    rest,
                    ValidationSample(windows, codes, held, self._scores_of, rng),
                )

        batches = self._batches(windows.keep(training), codes[training], rng)
        paired = (
            (drawn, faulty, Pairs.draw(faulty, self.positives, self.negative_ratio, rng))
            for drawn, faulty in batches
        )
        with seeded(self.seed, self.device):
            encoder = self._encoder(batch.data.metrics)
            self._network = ClassifierNetwork(encoder, Head((encoder.width, 1), 0))
            self._train(
                self._network,
                lambda: islice(paired, self.epoch_steps),
                lambda drawn: self._loss(*drawn),
                validation.loss if validation else None,
            )
        if validation:
            self._threshold = validation.threshold()
        else:
            usual = rng.permutation(np.flatnonzero(codes != FAULTY))[:_CALIBRATION_WINDOWS]
            scores = self._scores_of(windows.keep(usual))
            self._threshold = float(np.quantile(scores, DEFAULT_QUANTILE))

    def _encoder(self, metrics: tuple[str, ...]) -> Encoder:
        """A new encoder for windows of these metrics. A subclass may return its own."""
        return build_encoder(self.encoder, len(metrics), self.window)

    def _check_classes(self, codes: Ints) -> None:
        for code, kind in ((HEALTHY, "healthy ('normal', 0 or False)"), (FAULTY, "faulty")):
            if code not in codes:
                raise InputError(
                    f"{type(self).__name__} needs labels of both classes, but no window of "
                    f"{self.window} rows is labelled {kind}. The default ContrastiveDetector can "
                    "also learn with some labels missing, or with none"
                )

    def _batches(self, windows: Windows, codes: Ints, rng: np.random.Generator) -> Batches:
        return balanced_batches(windows, codes, self.batch_size, rng)

    def _loss(self, windows: Floats, faulty: Bools, pairs: Pairs) -> Tensor:
        embeddings = self._encode(self._network.tensor(windows), self.precision != "float32")
        logits, weight = self._network.head(embeddings)[:, 0], self.contrastive_weight
        return joint_loss(embeddings, logits, faulty, pairs, self.temperature, weight)

    def _new_memory(self, entities: tuple[str, ...]) -> dict[str, Array]:
        places = pd.Index(self.inputs.entities).get_indexer(pd.Index(entities, dtype="str"))
        return starting_memory(self._scales, places)

    def _score(self, batch: Batch) -> Floats:
        return self._scores_of(scaled_windows(batch, self.window, batch.memory))

    def _embed(self, batch: Batch) -> Floats:
        return self._infer(scaled_windows(batch, self.window, batch.memory), nn.Identity())

    def _scores_of(self, windows: Windows | Floats) -> Floats:
        # In double precision, which keeps scores near 1 apart.
        return expit(self._infer(windows, self._network.head)[:, 0].astype(float))

    def _infer(self, windows: Windows | Floats, finish: nn.Module) -> Floats:
        def forward(inputs: Tensor) -> Tensor:
            return finish(self._encode(inputs, self.precision == "bfloat16"))

        return infer(self._network, windows, forward, _SCORING_BATCH)

    def _encode(self, inputs: Tensor, reduced: bool) -> Tensor:
        if not len(inputs):
            return inputs.new_empty(0, self._network.encoder.width)
        with bfloat16(inputs.device, reduced):
            return self._network.encoder(inputs).float()


class ValidationSample:
    """A fixed sample of each class's `held` windows, which says when to stop and where to alarm."""

    def __init__(
        self,
        windows: Windows,
        codes: Ints,
        held: Ints,
        score: Callable[[Floats], Floats],
        rng: np.random.Generator,
    ) -> None:
        self.windows, self.score = windows, score
        self.classes = [rng.permutation(held[codes[held] == code]) for code in (HEALTHY, FAULTY)]

    def loss(self) -> float:
        """One minus the ROC-AUC."""
        healthy, faulty = self._scores(_EACH_EPOCH)
        truth = np.repeat([False, True], [len(healthy), len(faulty)])
        return 1 - roc_auc(truth, np.append(healthy, faulty))

    def threshold(self) -> float:
        """The one with the best F1, at the classes' natural shares."""
        return best_f1_threshold(*self._scores(_FOR_THRESHOLD), *map(len, self.classes))

    def _scores(self, most: int) -> tuple[Floats, Floats]:
        healthy, faulty = (self.score(self.windows[rows[:most]]) for rows in self.classes)
        return healthy, faulty


def best_f1_threshold(healthy: Floats, faulty: Floats, all_healthy: int, all_faulty: int) -> float:
    """From the scores of a sample of each class, and the sizes of the whole classes."""
    scores = np.unique(np.concatenate([[0], healthy, faulty]))
    cuts = (scores + np.append(scores[1:], scores[-1])) / 2
    false, hits = (
        total * (1 - np.searchsorted(np.sort(sample), cuts, side="right") / len(sample))
        for sample, total in ((healthy, all_healthy), (faulty, all_faulty))
    )
    return float(cuts[np.argmax(hits / (hits + false + all_faulty))])
