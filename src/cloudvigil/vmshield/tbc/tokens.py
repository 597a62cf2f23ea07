"""The classifier's input, made by the first two stages: tokens (Eq 47) and the trees' table."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.preprocessing import window_moments, window_table
from cloudvigil.vmshield.afe.encoder import EncoderInput, FeatureEncoder, trailing
from cloudvigil.vmshield.afe.profiles import FLEET
from cloudvigil.vmshield.dac.clustering import DensityClustering

_MOST_CLUSTERED = 1_000_000
_USUAL_QUANTILE = 0.99
_LEAST_MAHALANOBIS = 0.25  # a quarter of the healthy mean


@dataclass(frozen=True, eq=False)
class Tokens:
    """What the first two stages make of some windows."""

    sequences: Floats
    """A token is a latent vector, then its novelty, Eq 46's score and Eq 44's flag."""
    novelty: Floats
    """Of the last token: its reconstruction error plus Eq 45, each over its usual most."""
    anomaly: Floats
    """Eq 46, of the last token."""


@storable("vmshield-reader")
@dataclass(frozen=True, eq=False)
class Tokeniser:
    """A fitted encoder, the clusters of its latent vectors, and the length of a sequence."""

    encoder: FeatureEncoder
    clusters: DensityClustering | None
    tokens: int
    usual_distance: float = 1.0

    @property
    def window(self) -> int:
        """All the rows behind a sequence."""
        return self.encoder.context + self.tokens - 1

    def with_clusters(self, clusters: DensityClustering, rows: EncoderInput, healthy: Ints) -> Self:
        """A copy with `clusters`, fitted on the windows that end at the `healthy` rows."""
        healthy = healthy[:: len(healthy) // _MOST_CLUSTERED + 1]
        latents = self.encoder.encode(rows, healthy)[0]
        clusters.fit(latents, (np.diff(healthy, prepend=-2) == 1) & (self.window > 1))
        distances = clusters.assign(latents[:: len(latents) // clusters.samples + 1]).distance
        usual = float(np.quantile(distances, _USUAL_QUANTILE))
        return replace(self, clusters=clusters, usual_distance=usual if usual > 1e-6 else 1.0)

    def tokenise(self, rows: EncoderInput, ends: Ints) -> Tokens:
        """The sequence that ends at each of `ends`."""
        needed, places = trailing(ends, self.tokens)
        latents, errors = self.encoder.encode(rows, needed)
        novelty = errors / max(self.encoder.threshold, 1e-12)
        score = flag = np.zeros_like(errors)
        if self.clusters:
            found = self.clusters.assign(latents)
            novelty += found.distance / self.usual_distance
            score, flag = found.score, found.anomalous.astype(float)
        # An attack can lie hundreds of deviations out, which would drown a token's other parts.
        tokens = np.column_stack([np.arcsinh(latents), np.log1p(novelty), score, flag])
        last = places[:, -1]
        return Tokens(tokens.astype(np.float32)[places], novelty[last], score[last])

    def table(self, rows: EncoderInput, ends: Ints, tokens: Tokens) -> Floats:
        """What the trees see past the bottleneck. The categories' codes come last."""
        parts = [tokens.sequences[:, -1, -3:], window_table(rows.readings, ends, self.window)]
        if self.window > 1:
            needed, places = trailing(ends, self.window)
            signals = self.encoder.profiles.signals(rows.deviations[needed], rows.profiles[needed])
            last = places[:, -1]
            spans = sorted({max(self.window // share, 2) for share in (8, 3, 1)})
            parts += [signals[last], (rows.profiles[ends] == FLEET)[:, None]]
            parts += [moment for span in spans for moment in window_moments(signals, last, span)]
        return np.hstack([*parts, rows.codes[ends]], dtype=np.float32)

    def mahalanobis_terms(self, rows: EncoderInput, ends: Ints) -> Floats:
        """Each metric's term in the latest rows' squared Mahalanobis distance from their profile.

        A term is large where the metric is both far from its level and at odds with the others.
        """
        needed, places = trailing(ends, max(self.window // 8, 1))
        deviations, profiles = rows.deviations[needed], rows.profiles[needed]
        terms = deviations * self.encoder.profiles.times_precision(deviations, profiles)
        return terms[places].mean(axis=1)

    def novelty(self, rows: EncoderInput, ends: Ints, tokens: Tokens) -> Floats:
        """The score without labels.

        A window stays novel long after an attack has left its latest rows, so their Mahalanobis
        distance has an equal say.
        """
        distance = _LEAST_MAHALANOBIS + self.mahalanobis_terms(rows, ends).mean(axis=1)
        return np.sqrt(tokens.novelty * distance)
