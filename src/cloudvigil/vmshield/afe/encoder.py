"""The Adaptive Feature Encoder (AFE): Eq 1-31."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.detector import Detector, after_past, healthy_windows
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.saving.registry import register
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Data, Telemetry
from cloudvigil.nn import Encoder, Training, infer, seeded
from cloudvigil.nn.classifier import Width
from cloudvigil.nn.sampling import drawn_batches, sampled_loss
from cloudvigil.preprocessing import CategoryEncoder, Scaler, Smoother, Windows
from cloudvigil.vmshield.afe.autoencoder import DenoisingAutoencoder
from cloudvigil.vmshield.afe.profiles import VMProfiles

_MOST_FOR_STATISTICS = 8192
_MOST_CATEGORIES = 1024
_LEAST_CLEAN_SHARE = 0.1


class EncoderSettings(Training):
    """The settings of `FeatureEncoder`, which `VMShield` takes as `afe`."""

    widths: tuple[Width, ...] = Field(default=(128, 64, 16), min_length=1)
    """Eq 17-19: the widths of the narrowing layers. The last is the latent vector's."""
    smoother: Smoother | None = "exponential"
    """Eq 9-11: how readings are smoothed within each window. None leaves them as they are."""
    per_vm: bool = True
    """Measure a VM against its own healthy past, if windows are longer than one row."""
    embedding: Width | None = None
    """The width of each text column's learned embedding (Eq 13); by default, one-hot (Eq 12)."""
    keep: float = Field(default=0.9, gt=0, le=1)
    """Eq 21: the share of inputs that corruption leaves."""
    noise: float = Field(default=0.1, ge=0)
    """Eq 22: the deviation of the Gaussian noise that corruption adds."""
    temporal_weight: float = Field(default=0.1, ge=0)
    """Eq 28: the weight of the loss on the change between neighbouring latent vectors."""
    averaged: int = Field(default=3, ge=1, le=256)
    """Eq 26: how many of the latest latent vectors are averaged."""
    quantum: float = Field(default=0.05, ge=0)
    """Eq 31: latent vectors are rounded to multiples of this, or not at all if it is 0."""
    validation_share: float = Field(default=0.0, ge=0, le=0.5)
    """Eq 29: the latest windows, held out to decide when to stop. With 0, every epoch is run."""
    epoch_size: int = Field(default=4096, ge=4)
    """The windows drawn for one epoch, however many there are."""
    epochs: int = Field(default=8, ge=1)
    """The most epochs of training."""
    batch_size: int = Field(default=128, ge=4)
    """The windows in one update."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """The size of Adam's steps."""


@dataclass(frozen=True, eq=False)
class EncoderInput:
    """Telemetry as the stages read it."""

    readings: Floats
    profiles: Ints
    deviations: Floats
    encoded: Floats
    """The network's input: the deviations, then the codes of the commonest categories."""
    codes: Floats
    """Of all categories."""


@register("vmshield-encoder")
class FeatureEncoder(Detector, EncoderSettings):
    """The Adaptive Feature Encoder: a denoising autoencoder of healthy windows (Eq 1-31).

    `transform` gives its latent vectors. Used alone, it is a detector whose score is the
    reconstruction error of a window's newest row.

    References
    ----------
    "Adaptive and scalable protection framework for virtual machines leveraging deep learning and
    dynamic defense", Scientific Reports, 2025. DOI 10.1038/s41598-025-26221-8.

    Examples
    --------
    >>> import numpy as np
    >>> from cloudvigil.vmshield import FeatureEncoder
    >>> healthy = np.random.default_rng(0).normal(50, 2, size=(200, 3))
    >>> encoder = FeatureEncoder(window=4, widths=(8, 2), epochs=1).fit(healthy)
    >>> encoder.transform(healthy).shape
    (200, 2)
    """

    reads_categories: ClassVar[bool] = True

    window: int = Field(default=16, ge=1, le=4096)
    """Eq 7-8: the rows in a window."""

    _profiles: VMProfiles
    _categories: CategoryEncoder
    _common: CategoryEncoder
    """The network reads only the commonest categories, since each costs it a column per row."""
    _network: DenoisingAutoencoder
    _latent_scaler: Scaler

    @property
    def context(self) -> int:
        """All the rows behind a latent vector, which is a mean over `averaged` windows."""
        return 1 if self.window == 1 else self.window + self.averaged - 1

    @property
    def profiles(self) -> VMProfiles:
        """What is usual for each VM."""
        self.require_fitted()
        return self._profiles

    def transform(self, data: Data, past: Data | None = None) -> Floats:
        """Encode the window that ends at each row.

        Parameters
        ----------
        data : Telemetry, pandas.DataFrame or numpy.ndarray
            The rows to answer for.
        past : Telemetry, pandas.DataFrame or numpy.ndarray, optional
            The rows that precede them, so that the first rows have full windows.

        Returns
        -------
        numpy.ndarray
            One latent vector for each row of `data`, in its order; NaN until a window is full.
        """
        stream = after_past(self.stream(), past)
        return stream.advance(data, lambda b: self.encode(self.rows(b.data), b.ends)[:1]).arrays[0]

    def rows(self, data: Telemetry, profiles: Ints | None = None) -> EncoderInput:
        """Imputed telemetry, measured against these profiles, or each VM's own."""
        profiles = self._profiles.of(data) if profiles is None else profiles
        deviations = self._profiles.standardise(data.values, profiles)
        encoded = self._common.beside(deviations, data.categories, slice(None))
        codes = self._categories.beside(deviations[:, :0], data.categories, slice(None))
        return EncoderInput(data.values, profiles, deviations, encoded, codes)

    def encode(self, rows: EncoderInput, ends: Ints) -> list[Floats]:
        """For each of `ends`: its latent vector (Eq 26, 30, 31), and its newest row's error."""
        latents, errors = self._averaged(rows, ends)
        latents = self._latent_scaler.transform(latents)
        return [
            np.round(latents / self.quantum) * self.quantum if self.quantum else latents,
            errors,
        ]

    def healthy_ends(self, batch: Batch, labels: Labels) -> Ints:
        """Windows without an attack; or, where attacks are everywhere, those that end in none."""
        ending_well = batch.ends[healthy_windows(batch, labels, 1)]
        attacks = np.append(0, np.cumsum(labels.faulty))
        clean = ending_well[attacks[ending_well] == attacks[ending_well + 1 - self.context]]
        return clean if len(clean) >= _LEAST_CLEAN_SHARE * len(ending_well) else ending_well

    def _score(self, batch: Batch) -> Floats:
        return self._averaged(self.rows(batch.data), batch.ends)[1]

    def _fit(self, batch: Batch, labels: Labels) -> None:
        data, rng = batch.data, np.random.default_rng(self.seed)
        ends = self.healthy_ends(batch, labels)
        self._profiles = VMProfiles.fit(data, ends, self.per_vm and self.window > 1)
        self._categories = CategoryEncoder.fit(data.categories, _MOST_CATEGORIES)
        self._common = CategoryEncoder.fit(data.categories)
        rows = self.rows(data)
        with seeded(self.seed, self.device):
            sizes = len(data.metrics), self._common.sizes, self.embedding, self.window
            text = [self.embedding or size for size in self._common.sizes]
            encoder = self._encoder(len(data.metrics) + sum(text), self.window)
            self._network = DenoisingAutoencoder(*sizes, self.smoother, self.widths, encoder)
            self._learn(rows.encoded, ends, rng)
        self._network.for_scoring()
        latents, errors = self._averaged(rows, ends[:: len(ends) // _MOST_FOR_STATISTICS + 1])
        self._latent_scaler = Scaler.fit(latents)
        self._threshold = float(np.quantile(errors, 0.99))

    def _encoder(self, features: int, steps: int) -> Encoder | None:
        """A subclass may return an encoder of windows, to take the place of Eq 17-19."""
        return None

    def _learn(self, table: Floats, ends: Ints, rng: np.random.Generator) -> None:
        network = self._network
        # Eq 27 needs each window's neighbour, which single rows in no order do not have.
        paired = self.window > 1 and self.temporal_weight > 0
        neighbours = np.where(np.isin(ends - 1, ends), ends - 1, ends)

        def loss(chosen: Ints) -> Tensor:
            drawn = np.append(ends[chosen], neighbours[chosen]) if paired else ends[chosen]
            clean = network.clean(network.tensor(Windows(table, drawn, self.window)[:]))
            latents = network(clean, self.keep, self.noise)
            change = torch.sub(*latents.chunk(2)).square().mean() if paired else 0
            return network.errors(latents, clean).mean() + self.temporal_weight * change  # Eq 28

        held = np.arange(len(ends) - int(self.validation_share * len(ends)), len(ends))
        sizes = len(ends) - len(held), self.epoch_size, self.batch_size
        validation = partial(sampled_loss, loss, held, self.epoch_size) if len(held) else None
        self._train(network, lambda: drawn_batches(*sizes, rng), loss, validation)

    def _averaged(self, rows: EncoderInput, ends: Ints) -> tuple[Floats, Floats]:
        network = self._network

        def forward(windows: Tensor) -> Tensor:
            clean = network.clean(windows)
            latents = network(clean)
            return torch.cat([network.errors(latents, clean)[:, -1].mean(1, True), latents], 1)

        needed, latest = trailing(ends, self.context - self.window + 1)
        windows = Windows(rows.encoded, needed, self.window)
        found = infer(network, windows, forward, 1024)[latest]
        return found[:, :, 1:].mean(axis=1), found[:, -1, 0]


def trailing(ends: Ints, count: int) -> tuple[Ints, Ints]:
    """The rows among the `count` up to any of `ends`, and for each end its places among them."""
    return np.unique(ends[:, None] - np.arange(count)[::-1], return_inverse=True)
