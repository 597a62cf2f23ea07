"""Fine-tuning: drawing a fleet's own cases, and training the networks on them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.series import Series
from cloudvigil.fleet.forecaster.design import Design
from cloudvigil.fleet.forecaster.examples import TrainingCases, draw_steps
from cloudvigil.fleet.forecaster.features import FeatureMaker
from cloudvigil.fleet.forecaster.mixer import Mixer
from cloudvigil.fleet.forecaster.optimiser import Muon
from cloudvigil.fleet.forecaster.past import LEAST_ROWS
from cloudvigil.nn.training import linear_decay, shuffled_batches, train

_STRETCH, _DENSITY, _FEW_CASES, _LEAST_ORIGINS = 576, 0.25, 30_000, 200
_DISTURBED_SHARE, _ROWS_PER_SHIFT, _ROWS_PER_LEAK, _USUAL_SLOPE = 0.1, 700, 2000, 0.06
_LEAST_BATCH, _LEAST_BATCHES, _WARM_UP_UPDATES = 32, 64, 20


def new_mixer(design: Design, width: int, depth: int = 2) -> Mixer:
    """An untrained network for the features of `design`."""
    return Mixer(
        by_origin=len(design.origin_features),
        by_step=len(design.candidates) + len(design.step_features),
        candidates=len(design.candidates),
        records=len(design.records),
        width=width,
        depth=depth,
    )


def adapted(mixer: Mixer, trained_for: Design, design: Design) -> Mixer:
    """A copy that reads the origin features of `design`. Those that are new start without a say."""
    old, weights = trained_for.origin_features, mixer.state_dict()
    first = torch.nn.functional.pad(weights["origin.1.weight"], (0, 1))
    columns = [old.index(name) if name in old else -1 for name in design.origin_features]
    weights["origin.1.weight"] = first[:, [*columns, *range(len(old), first.shape[1] - 1)]]
    architecture: dict[str, Any] = {**mixer.architecture, "by_origin": len(columns)}
    copy = Mixer(**architecture)
    copy.load_state_dict(weights)
    return copy.eval()


def draw_examples(
    maker: FeatureMaker, fleet: Sequence[Series], horizon: int, most: int, rng: np.random.Generator
) -> Iterator[TrainingCases]:
    """About `most` cases at most, a VM at a time."""
    # A large fleet is sampled, so that each VM has enough cases to tell its usual error.
    room = max(1, most // (_LEAST_ORIGINS * len(maker.companions)))
    fleet = [fleet[index] for index in np.sort(rng.permutation(len(fleet))[:room])]
    cases = sum(series.readings.size for series in fleet)
    # Neighbouring cases are much alike, so only a small fleet needs all of its own.
    share = min(most, cases, max(_DENSITY * cases, _FEW_CASES)) / cases
    for series in fleet:
        versions = {series: 1 - _DISTURBED_SHARE, _disturbed(series, rng): _DISTURBED_SHARE}
        origins = [_origins(series, share * part, rng) for part in versions.values()]
        if len(origins[-1]):
            yield TrainingCases.of(
                maker, list(versions), origins, draw_steps(origins, horizon, rng), horizon
            )


def train_mixer(
    mixer: Mixer,
    examples: TrainingCases,
    rng: np.random.Generator,
    *,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    weight_decay: float,
) -> None:
    """Few cases get smaller batches, to make enough updates, and a smaller rate to match."""
    size = min(batch_size, max(_LEAST_BATCH, len(examples) // _LEAST_BATCHES))
    updates = epochs * math.ceil(len(examples) / size)
    optimiser = Muon(mixer.parameters(), learning_rate * (size / batch_size) ** 0.75, weight_decay)
    train(
        mixer,
        optimiser,
        lambda: shuffled_batches(np.arange(len(examples)), size, rng),
        lambda rows: examples.loss(mixer, rows),
        epochs=epochs,
        scheduler=linear_decay(optimiser, updates, updates, _WARM_UP_UPDATES),
        clip_norm=1.0,
    )


def _disturbed(series: Series, rng: np.random.Generator) -> Series:
    """A copy whose level now and then jumps, as after a deploy, or climbs, as in a leak.

    A fleet that has had neither would otherwise teach the network that levels always return.
    """
    rows, metrics = series.readings.shape

    def by_spell(spell_rows: int) -> Floats:
        """For each row and metric, a value of any size that changes only between spells."""
        spells = np.cumsum(rng.random(rows) < 1 / min(spell_rows, rows / 3))
        count = spells[-1] + 1
        return (rng.normal(size=(count, metrics)) * rng.lognormal(0, 1, (count, 1)))[spells]

    climbs = _USUAL_SLOPE * np.cumsum(by_spell(_ROWS_PER_LEAK).clip(min=0), axis=0)
    offsets = by_spell(_ROWS_PER_SHIFT) + climbs
    size = np.abs(np.diff(series.values, axis=0)).mean(axis=0) * 3
    return replace(series, readings=series.readings + (offsets - offsets.min(axis=0)) * size)


def _origins(series: Series, share: float, rng: np.random.Generator) -> Ints:
    """A `share` of the rows. A small one comes in stretches, since neighbours share their work."""
    rows = LEAST_ROWS - 1 + np.flatnonzero(series.present[LEAST_ROWS - 1 : -1])
    wanted = int(np.ceil(share * len(rows)))
    stretches = rng.permutation(len(series) // _STRETCH + 1)[rows // _STRETCH]
    pool = rows[np.argsort(stretches, kind="stable")][: int(wanted / _DENSITY)]
    # Later rows are likelier: they have the longer past, and are more like what is to come.
    draws = rng.exponential(size=len(pool)) / (0.2 + pool / len(series))
    return np.sort(pool[np.argsort(draws)[:wanted]])
