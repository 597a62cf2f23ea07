"""The Transformer-Boosting Classifier (TBC): boosted trees on a transformer's logit (Eq 47-62)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field
from torch import Tensor

from cloudvigil.boosting import BoostedTrees, Boosting, random_cuts
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.errors import InputError, NotFittedError
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.saving.registry import register
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.labels import Labels
from cloudvigil.nn import Encoder, Training, infer, seeded
from cloudvigil.nn.classifier import Width
from cloudvigil.nn.sampling import drawn_batches, sampled_loss, validation_split
from cloudvigil.preprocessing import smote
from cloudvigil.vmshield.numerics import single_array
from cloudvigil.vmshield.tbc.transformer import (
    ThreatTransformer,
    fit_temperature,
    fit_threshold,
    scaled,
    smoothed_loss,
)

_MOST_FOR_TRIAL_TREES = 16_384
_KIND_BOOSTING = Boosting(trees=40, leaves=15, shrinkage=0.2)
_MOST_KIND_ROWS = 20_000


class ClassifierSettings(Training, Boosting):
    """The settings of `BoostedTransformer`, which `VMShield` takes as `tbc`."""

    width: Width = 32
    """Eq 48: the width of a token's embedding."""
    heads: Width = 4
    """Eq 50: the attention heads."""
    layers: int = Field(default=2, ge=0, le=64)
    """Eq 52: the transformer's layers. 0 leaves it out, and so does a single token if the trees
    have a table to read."""
    trees: int = Field(default=300, ge=0, le=100_000)
    """Eq 56: the number of boosted trees. 0 leaves the boosting out."""
    smoothing: float = Field(default=0.1, ge=0, lt=1)
    """Eq 59: how far labels are smoothed towards one half."""
    smoothing_weight: float = Field(default=0.5, ge=0, le=1)
    """Eq 60: the share of the loss that is taken against the smoothed labels."""
    smote: bool = False
    """Even out the transformer's classes with synthetic sequences."""
    validation_share: float = Field(default=0.15, ge=0, le=0.5)
    """The share of the sequences that is held out to fit the temperature and the threshold."""
    early_stopping: bool = False
    """The held-out sequences also decide when the transformer's training stops."""
    transformer_share: float = Field(default=0.3, gt=0, lt=1)
    """The transformer's share of the other sequences. The trees learn from what remains, where its
    errors are like those on new data."""
    regrow: bool = True
    """Once the temperature and the threshold are known, grow the trees again on every sequence."""
    printed: tuple[Literal["attention", "scaling"], ...] = ()
    """Eq 51-52 or Eq 61 as the paper prints them."""
    epoch_size: int = Field(default=4096, ge=1)
    """The sequences drawn for one epoch, however many there are."""
    epochs: int = Field(default=4, ge=1)
    """The most epochs of training."""
    batch_size: int = Field(default=128, ge=1)
    """The sequences in one update."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """The size of Adam's steps."""

    def _grow(
        self, features: Floats, codes: Ints, base: Floats, text: int, overlapping: bool, seed: int
    ) -> BoostedTrees:
        """Eq 57, from the `base` logits: LightGBM's steps are second-order ones."""
        count = features.shape[1]
        parameters: dict[str, Any] = {"objective": "binary"}
        if overlapping:
            parameters |= random_cuts(count)
        columns = {"init_score": base, "categorical_feature": list(range(count - text, count))}
        return self._boost(features, codes, seed, parameters, **columns)


@register("vmshield-classifier")
class BoostedTransformer(Model, ClassifierSettings):
    """The Transformer-Boosting Classifier: boosted trees correct a transformer's logit (Eq 47-62).

    The trees read its pooled state and the last token, or else a `table` given with the sequences.

    References
    ----------
    "Adaptive and scalable protection framework for virtual machines leveraging deep learning and
    dynamic defense", Scientific Reports, 2025. DOI 10.1038/s41598-025-26221-8.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.vmshield import BoostedTransformer
    >>> attack = np.arange(400) % 40 < 10
    >>> sequences = np.random.default_rng(0).normal(size=(400, 3, 2)) + 6 * attack[:, None, None]
    >>> classifier = BoostedTransformer(layers=1, trees=5, epochs=1).fit(sequences, attack)
    >>> classifier.probability([np.zeros((3, 2)), np.full((3, 2), 6)]) > classifier.threshold
    array([False,  True])
    """

    _shape: tuple[int, ...] | None = None
    _table_shape: tuple[int, ...] | None
    _network: ThreatTransformer | None = None
    _trees: BoostedTrees | None
    _temperature: float
    _threshold: float = 0.5

    @property
    def fitted(self) -> bool:
        """Whether `fit` has run."""
        return self._shape is not None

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
        """Train the transformer and the trees, then fit the temperature and the threshold.

        Parameters
        ----------
        sequences : array-like
            Sequences by tokens by features, in time order.
        labels : array-like
            One for each sequence, with both normal ones and attacks among them.
        table : array-like, optional
            One row for each sequence, for the trees to read.
        text_columns : int
            How many of the table's last columns are category codes.
        ends : numpy.ndarray, optional
            The number of each sequence's last row. By default they are consecutive.
        context : int, optional
            The rows behind a sequence, by default its length. With `ends`, it keeps held-out
            sequences from sharing a row with the others.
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
        if not self.fitted:
            raise NotFittedError("this BoostedTransformer is not fitted; call fit first")
        sequences = single_array("sequences", sequences, 3, self._shape)
        return self._corrected(*self._base(sequences, table))

    def probability(self, sequences: Any, table: Any = None) -> Floats:
        """Give the probability that each sequence ends in an attack (Eq 61).

        Parameters
        ----------
        sequences : array-like
            Sequences by tokens by features.
        table : array-like, optional
            One row for each sequence, if there was a table in training.
        """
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
            self._temperature = fit_temperature(logits, truth)
            self._threshold = fit_threshold(self._scaled(logits), truth)
        if self.regrow or not calibrated:
            self._trees = grow(np.arange(len(codes)) if self.regrow else second)

    def _encoder(self, features: int, steps: int) -> Encoder | None:
        """A subclass may return an encoder of sequences, to take the transformer's place."""
        return None

    def _transformer(
        self, sequences: Floats, codes: Ints, rows: Ints, held: Ints, rng: np.random.Generator
    ) -> ThreatTransformer:
        taught = sequences[rows], codes[rows]
        if self.smote:
            taught = smote(taught[0].astype(float), taught[1], self.seed)

        def loss(among: tuple[Floats, Ints], chosen: Ints) -> Tensor:
            inputs, truth = (network.tensor(part[chosen]) for part in among)
            weights = self.smoothing, self.smoothing_weight
            return smoothed_loss(network(inputs)[:, 0], truth, *weights)

        validation = None
        if self.early_stopping and len(held):
            validation = partial(sampled_loss, partial(loss, (sequences, codes)), held, 4096)
        with seeded(self.seed, self.device):
            network = ThreatTransformer(
                self._encoder(sequences.shape[2], sequences.shape[1]),
                window=sequences.shape[1],
                metrics=sequences.shape[2],
                hidden=2 * self.width,
                printed="attention" in self.printed,
                **self.model_dump(include={"width", "heads", "layers"}),
            )
            sizes = len(taught[1]), self.epoch_size, self.batch_size
            batches = partial(drawn_batches, *sizes, rng)
            self._train(network, batches, partial(loss, taught), validation)
        return network.for_scoring()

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
        return scaled(logits, self._temperature, "scaling" in self.printed)


@storable("attack-kinds")
@dataclass(frozen=True, eq=False)
class AttackKinds:
    """A few trees that name an attack's kind. The paper only tells attacks from healthy windows."""

    trees: BoostedTrees

    @classmethod
    def fit(cls, table: Floats, codes: Ints, classes: int, text_columns: int, seed: int) -> Self:
        """`codes` count from normal, and the last `text_columns` of `table` are categories."""
        attacks = codes.nonzero()[0]
        attacks = attacks[:: len(attacks) // _MOST_KIND_ROWS + 1]
        text = list(range(table.shape[1] - text_columns, table.shape[1]))
        columns = table[attacks], codes[attacks] - 1
        return cls(
            _KIND_BOOSTING._boost_classes(*columns, classes - 1, seed, categorical_feature=text)
        )

    def shares(self, table: Floats) -> Floats:
        """The probability of each kind, if the row is an attack."""
        return self.trees.probabilities(table)
