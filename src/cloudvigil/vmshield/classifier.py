"""The Transformer-Boosting Classifier (TBC): Eq 47-62."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field
from torch import Tensor

from cloudvigil.boosting import BoostedTrees, Boosting
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import InputError, NotFittedError
from cloudvigil.core.labels import Labels
from cloudvigil.core.model import Model
from cloudvigil.core.registry import register
from cloudvigil.nn import Training, infer, seeded
from cloudvigil.nn.classifier import Width
from cloudvigil.nn.sampling import drawn_batches, validation_split
from cloudvigil.preprocessing import smote
from cloudvigil.vmshield import calibration
from cloudvigil.vmshield.inputs import finite_array
from cloudvigil.vmshield.networks import ThreatTransformer

_MOST_FOR_TRIAL_TREES = 16_384
_FEATURES_A_TREE = 32
# Overlapping windows repeat the same noise many times over, which random cuts cannot chase.
_FOR_WINDOWS: dict[str, Any] = {"extra_trees": True, "max_bin": 63}
# Records often repeat exact values, such as a port or a program's size, so cuts must be fine.
_FOR_RECORDS: dict[str, Any] = {
    "max_bin": 1023,
    "feature_fraction_bynode": 0.5,
    "min_data_in_leaf": 5,
    "min_data_per_group": 5,
    "cat_smooth": 2,
    "cat_l2": 1,
}


class Classifying(Training, Boosting):
    """The classifier's settings."""

    width: Width = 32
    heads: Width = 4
    layers: int = Field(default=2, ge=0, le=64)
    """0 leaves the transformer out."""
    trees: int = Field(default=300, ge=0, le=100_000)
    """0 leaves the boosting out."""
    smoothing: float = Field(default=0.1, ge=0, lt=1)
    """Eq 59."""
    smoothing_weight: float = Field(default=0.5, ge=0, le=1)
    """Eq 60."""
    smote: bool = False
    """Even out the transformer's classes with synthetic sequences."""
    validation_share: float = Field(default=0.15, ge=0, le=0.5)
    """Held out to fit the temperature and the threshold."""
    transformer_share: float = Field(default=0.3, gt=0, lt=1)
    """Of the rest. The trees learn from what remains, where the transformer's errors are honest."""
    regrow: bool = True
    """Once the temperature and the threshold are known, grow the trees again on every sequence."""
    printed: tuple[Literal["attention", "scaling"], ...] = ()
    """Eq 51-52 or Eq 61 as the paper prints them."""
    epoch_size: int = Field(default=4096, ge=1)
    """The sequences drawn for one epoch, however many there are."""
    epochs: int = Field(default=4, ge=1)
    batch_size: int = Field(default=128, ge=1)
    learning_rate: float = Field(default=3e-3, gt=0)


@register("vmshield-classifier")
class BoostedTransformer(Model, Classifying):
    """A transformer gives each sequence a logit, and boosted trees correct it.

    The trees read its pooled state and the last token, or else a `table` given with the sequences.
    """

    _shape: tuple[int, ...] | None = None
    _table_shape: tuple[int, ...] | None
    _network: ThreatTransformer | None
    _trees: BoostedTrees | None
    _temperature: float
    _threshold: float = 0.5

    @property
    def threshold(self) -> float:
        """Eq 62: a higher probability is an alert."""
        return self._threshold

    def fit(
        self,
        sequences: Any,
        labels: Any,
        table: Any = None,
        *,
        text_columns: int = 0,
        ends: Ints | None = None,
        context: int | None = None,
    ) -> Self:
        """Learn from sequences by tokens by features, in time order, with a label for each.

        The last `text_columns` of `table` are category codes. So that held-out sequences share no
        row with the others, `ends` gives each one's last row, and `context` the rows behind it.
        """
        sequences, parsed = finite_array("sequences", sequences, 3), Labels.parse(labels)
        codes = parsed.faulty.astype(np.int64)
        if len(codes) != len(sequences) or not parsed.known.all() or len(set(codes)) < 2:
            raise InputError("give a label for every sequence, with both classes among them")
        fresh = self.clone()
        fresh._shape, fresh._table_shape = sequences.shape[1:], None
        if table is not None:
            fresh._table_shape = finite_array("the table's rows", table, 2).shape[1:]
        ends = np.arange(len(codes)) if ends is None else ends
        fresh._fit(sequences, codes, table, text_columns, ends, context or sequences.shape[1])
        self.__pydantic_private__ = fresh.__pydantic_private__
        return self

    def logits(self, sequences: Any, table: Any = None) -> Floats:
        """Eq 56, as the transformer's logit plus the trees' sum."""
        if self._shape is None:
            raise NotFittedError("this BoostedTransformer is not fitted; call fit first")
        sequences = finite_array("sequences", sequences, 3, self._shape)
        return self._corrected(*self._base(sequences, table))

    def probability(self, sequences: Any, table: Any = None) -> Floats:
        """Eq 61: the probability that each sequence ends in an attack."""
        return self._scaled(self.logits(sequences, table))

    def _fit(
        self, sequences: Floats, codes: Ints, table: Any, text: int, ends: Ints, context: int
    ) -> None:
        rng = np.random.default_rng(self.seed)
        first, held = validation_split(ends, codes, context, self.validation_share, rng)
        second = first
        if self.layers and self.trees:
            parts = validation_split(
                ends[first], codes[first], context, self.transformer_share, rng
            )
            # With too few episodes to share out, both learn from all of them.
            if len(set(codes[first[parts[1]]])) == 2:
                second, first = (first[part] for part in parts)
        self._network = self._transformer(sequences[first], codes[first], rng)
        base, features = self._base(sequences, table)

        def grow(rows: Ints) -> BoostedTrees | None:
            return self._grow(features[rows], codes[rows], base[rows], text) if self.trees else None

        self._temperature = 1.0
        calibrated = len(set(codes[held])) == 2
        if calibrated:
            most = _MOST_FOR_TRIAL_TREES if self.regrow else None
            self._trees = grow(rng.permutation(second)[:most])
            logits, truth = self._corrected(base[held], features[held]), codes[held] > 0
            self._temperature = calibration.fit_temperature(logits, truth)
            self._threshold = calibration.fit_threshold(self._scaled(logits), truth)
        if self.regrow or not calibrated:
            self._trees = grow(np.arange(len(codes)) if self.regrow else second)

    def _transformer(
        self, sequences: Floats, codes: Ints, rng: np.random.Generator
    ) -> ThreatTransformer | None:
        if not self.layers:
            return None
        if self.smote:
            sequences, codes = smote(sequences, codes, self.seed)

        def loss(rows: Ints) -> Tensor:
            logits, truth = network(network.tensor(sequences[rows]))[:, 0], codes[rows]
            return calibration.smoothed_loss(
                logits, network.tensor(truth), self.smoothing, self.smoothing_weight
            )

        with seeded(self.seed):
            network = ThreatTransformer(
                window=sequences.shape[1],
                metrics=sequences.shape[2],
                hidden=2 * self.width,
                printed="attention" in self.printed,
                **self.model_dump(include={"width", "heads", "layers"}),
            )
            sizes = len(codes), self.epoch_size, self.batch_size
            self._train(network, lambda: drawn_batches(*sizes, rng), loss)
        return network.settle()

    def _grow(self, features: Floats, codes: Ints, base: Floats, text: int) -> BoostedTrees:
        """Eq 57: LightGBM's steps are second-order ones."""
        count = features.shape[1]
        overlapping = self._shape is not None and self._shape[0] > 1
        parameters = _FOR_WINDOWS if overlapping else _FOR_RECORDS
        parameters = parameters | {
            "objective": "binary",
            "lambda_l2": 1,
            "feature_fraction": min(_FEATURES_A_TREE / count, 1),
        }
        columns = {"init_score": base, "categorical_feature": list(range(count - text, count))}
        return self._boost(features, codes, self.seed, parameters, **columns)

    def _base(self, sequences: Floats, table: Any) -> tuple[Floats, Floats]:
        """The transformer's logits, and what the trees read."""
        if (table is None) != (self._table_shape is None):
            raise InputError("give a table in scoring if, and only if, there was one in training")
        found = infer(self._network, sequences) if self._network else np.zeros((len(sequences), 1))
        seen = [found, sequences[:, -1]]
        if table is not None:
            seen = [found[:, :1], finite_array("the table's rows", table, 2, self._table_shape)]
            if len(seen[1]) != len(sequences):
                raise InputError(f"{len(seen[1]):,} table rows for {len(sequences):,} sequences")
        return found[:, 0].astype(float), np.hstack(seen, dtype=np.float32)

    def _corrected(self, base: Floats, features: Floats) -> Floats:
        return base + self._trees.predict(features, raw=True) if self._trees else base

    def _scaled(self, logits: Floats) -> Floats:
        return calibration.scaled(logits, self._temperature, "scaling" in self.printed)
