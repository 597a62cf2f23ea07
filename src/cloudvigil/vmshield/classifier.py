"""The Transformer-Boosting Classifier (TBC): Eq 47-62."""

from functools import partial
from typing import Any, Self

import numpy as np
from torch import Tensor

from cloudvigil.boosting import BoostedTrees
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import InputError, NotFittedError
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.nn import infer, seeded
from cloudvigil.nn.sampling import drawn_batches, sampled_loss, validation_split
from cloudvigil.preprocessing import smote
from cloudvigil.vmshield import calibration
from cloudvigil.vmshield.classifying import Classifying
from cloudvigil.vmshield.inputs import single_array
from cloudvigil.vmshield.networks import ThreatTransformer

_MOST_FOR_TRIAL_TREES = 16_384


@register("vmshield-classifier")
class BoostedTransformer(Model, Classifying):
    """A transformer gives each sequence a logit, and boosted trees correct it.

    The trees read its pooled state and the last token, or else a `table` given with the sequences.
    """

    _shape: tuple[int, ...] | None = None
    _table_shape: tuple[int, ...] | None
    _network: ThreatTransformer | None = None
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
        sequences, parsed = single_array("sequences", sequences, 3), Labels.parse(labels)
        codes = parsed.faulty.astype(np.int64)
        if len(codes) != len(sequences) or not parsed.known.all() or len(set(codes)) < 2:
            raise InputError("give a label for every sequence, with both classes among them")
        fresh = self.clone()
        fresh._shape, fresh._table_shape = sequences.shape[1:], None
        if table is not None:
            fresh._table_shape = single_array("the table's rows", table, 2).shape[1:]
        ends = np.arange(len(codes)) if ends is None else ends
        fresh._fit(sequences, codes, table, text_columns, ends, context or sequences.shape[1])
        self.__pydantic_private__ = fresh.__pydantic_private__
        return self

    def logits(self, sequences: Any, table: Any = None) -> Floats:
        """Eq 56, as the transformer's logit plus the trees' sum."""
        if self._shape is None:
            raise NotFittedError("this BoostedTransformer is not fitted; call fit first")
        sequences = single_array("sequences", sequences, 3, self._shape)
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
        # One token leaves nothing to attend to, and its logit misleads the trees on shifted data.
        attends = self.layers and (sequences.shape[1] > 1 or table is None or not self.trees)
        if attends and self.trees:
            parts = validation_split(
                ends[first], codes[first], context, self.transformer_share, rng
            )
            # With too few episodes to share out, both learn from all of them.
            if len(set(codes[first[parts[1]]])) == 2:
                second, first = (first[part] for part in parts)
        if attends:
            self._network = self._transformer(sequences, codes, first, held, rng)
        base, features = self._base(sequences, table)

        def grow(rows: Ints) -> BoostedTrees | None:
            columns = features[rows], codes[rows], base[rows]
            overlapping = sequences.shape[1] > 1
            return self._grow(*columns, text, overlapping, self.seed) if self.trees else None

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
        self, sequences: Floats, codes: Ints, rows: Ints, held: Ints, rng: np.random.Generator
    ) -> ThreatTransformer:
        taught = sequences[rows], codes[rows]
        if self.smote:
            taught = smote(taught[0].astype(float), taught[1], self.seed)

        def loss(among: tuple[Floats, Ints], chosen: Ints) -> Tensor:
            inputs, truth = (network.tensor(part[chosen]) for part in among)
            weights = self.smoothing, self.smoothing_weight
            return calibration.smoothed_loss(network(inputs)[:, 0], truth, *weights)

        validation = None
        if self.early_stopping and len(held):
            validation = partial(sampled_loss, partial(loss, (sequences, codes)), held, 4096)
        with seeded(self.seed, self.device):
            network = ThreatTransformer(
                window=sequences.shape[1],
                metrics=sequences.shape[2],
                hidden=2 * self.width,
                printed="attention" in self.printed,
                **self.model_dump(include={"width", "heads", "layers"}),
            )
            sizes = len(taught[1]), self.epoch_size, self.batch_size
            batches = partial(drawn_batches, *sizes, rng)
            self._train(network, batches, partial(loss, taught), validation)
        return network.settle()

    def _base(self, sequences: Floats, table: Any) -> tuple[Floats, Floats]:
        """The transformer's logits, and what the trees read."""
        if (table is None) != (self._table_shape is None):
            raise InputError("give a table in scoring if, and only if, there was one in training")
        found = infer(self._network, sequences) if self._network else np.zeros((len(sequences), 1))
        seen = [found, sequences[:, -1]]
        if table is not None:
            seen = [found[:, :1], single_array("the table's rows", table, 2, self._table_shape)]
            if len(seen[1]) != len(sequences):
                raise InputError(f"{len(seen[1]):,} table rows for {len(sequences):,} sequences")
        return found[:, 0].astype(float), np.hstack(seen, dtype=np.float32)

    def _corrected(self, base: Floats, features: Floats) -> Floats:
        return base + self._trees.predict(features, raw=True) if self._trees else base

    def _scaled(self, logits: Floats) -> Floats:
        return calibration.scaled(logits, self._temperature, "scaling" in self.printed)
