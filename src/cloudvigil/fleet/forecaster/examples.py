"""Drawing a fleet's training cases, and weighing them so that every series counts alike."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Bools, Floats, Ints
from cloudvigil.core.estimators.series import Series
from cloudvigil.fleet.forecaster.features import Features, View
from cloudvigil.fleet.forecaster.past import LEAST_ROWS
from cloudvigil.fleet.forecaster.record import STEPS_PER_TRIAL, Trials, spread_steps

_HELD_SHARES, _MOST_HELD_BLOCKS = (0.05, 0.2), 3
_STRETCH, _DENSITY, _FEW_CASES = 288, 0.25, 30_000
_LEAST_ORIGINS, _CASES_PER_WEIGHT = 200, 400
_DISTURBED_SHARE, _LEAST_COPIES, _ROWS_PER_SHIFT = 0.25, 24, 700
_ROWS_PER_LEAK, _USUAL_SLOPE = 2000, 0.06


@dataclass(frozen=True, eq=False)
class Examples:
    """Arrays with a row per case. Features are in half precision, to halve the memory."""

    candidates: int
    by_origin: Floats
    by_step: Floats
    targets: Floats
    """NaN where there is no reading, or it lies across the edge of a held-out block."""
    weights: Floats
    """One over the absolute error, and over the squared error, that is usual for the series."""
    held: Bools
    """Cases kept out of training, to calibrate the intervals."""
    zeros: Floats
    """Where a reading of 0 would lie among the targets; minus infinity if it is no floor."""

    @classmethod
    def draw(
        cls, fleet: list[Series], view: View, horizon: int, most: int, rng: np.random.Generator
    ) -> Self:
        """At most about `most` cases, each with a few steps spread over the horizon."""
        # A large fleet is sampled, so that each VM has enough cases to tell its usual error.
        room = max(1, most // (_LEAST_ORIGINS * len(view.companions)))
        fleet = [fleet[index] for index in np.sort(rng.permutation(len(fleet))[:room])]
        cases = sum(series.readings.size for series in fleet)
        # Neighbouring cases are much alike, so only a small fleet needs all of its own.
        share = min(most, max(_DENSITY * cases, _FEW_CASES)) / cases
        # A few VMs are each disturbed several times, or the same few leaks would be memorised.
        copies, parts = math.ceil(_LEAST_COPIES / len(fleet)), []
        for index, series in enumerate(fleet):
            # Some VMs hold out their latest rows and the others elsewhere, so that the fleet
            # still trains on every day.
            held = _held_rows(len(series), horizon, rng.random() if index % 3 else 0)
            versions = [(series, _origins(series, share * (1 - _DISTURBED_SHARE), rng))]
            for _ in range(copies):
                extra = _origins(series, share * _DISTURBED_SHARE / copies, rng)
                versions.append((_disturbed(series, rng), extra[~held[extra]]))
            for version, origins in versions:
                if len(origins):
                    parts.append(_cases(version, origins, held, view, horizon, rng))
        *arrays, candidates = zip(*parts, strict=True)
        return cls(candidates[0], *map(np.concatenate, arrays))


def _held_rows(rows: int, horizon: int, phase: float) -> Bools:
    """Evenly spaced blocks, each long enough to test the whole horizon if the rows allow."""
    share = np.clip(2 * horizon / rows, *_HELD_SHARES)
    blocks = np.clip(share * rows // (2 * horizon), 1, _MOST_HELD_BLOCKS)
    turns = (rows - 1 - np.arange(rows + horizon)) * blocks / rows + phase
    return np.asarray(turns % 1 < share)


def _disturbed(series: Series, rng: np.random.Generator) -> Series:
    """A copy whose level now and then jumps, as after a deploy, or climbs, as in a leak.

    Without such cases, a real jump or leak can send the network back to the old level.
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


def _cases(
    series: Series, origins: Ints, held: Bools, view: View, horizon: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats, Floats, Bools, Floats, int]:
    steps = spread_steps(horizon, rng.random((len(origins), STEPS_PER_TRIAL)))
    count, metrics = steps.shape[1], series.readings.shape[1]
    features = view.features(series, origins, steps)
    # Earlier cases serve as the trials of later ones, which costs nothing.
    features = Trials.of(series, origins, steps, features, horizon).added_to(features, origins)

    same_side = held[origins[:, None] + steps] == held[origins, None]
    truth = np.where(same_side[..., None], series.ahead(origins, steps), np.nan)
    scale = np.where(features.scale > 0, features.scale, np.nan)
    truth = truth.transpose(2, 0, 1).reshape(-1, count)
    targets = ((truth - features.centre[:, None]) / scale[:, None]).clip(-1e4, 1e4)
    floored = np.repeat(series.values.min(axis=0) >= 0, len(origins))
    zeros = np.where(floored, -features.centre / scale, -np.inf)

    usable = ~np.isnan(targets).all(axis=1)
    weights = np.zeros((len(targets), 2), np.float32)
    for cases in np.arange(len(targets)).reshape(metrics, -1):
        cases = cases[usable[cases]]
        for group in np.array_split(cases, max(1, len(cases) // _CASES_PER_WEIGHT)):
            if len(group):
                weights[group] = _weights(features, targets, group)
    return (
        features.by_origin[usable].astype(np.float16),
        features.by_step[usable].astype(np.float16),
        targets[usable].astype(np.float32),
        weights[usable],
        np.tile(held[origins], metrics)[usable],
        zeros[usable],
        features.candidates,
    )


def _weights(features: Features, targets: Floats, group: Ints) -> Floats:
    """The usual error is that of the best candidate over this stretch of one series."""
    scale, sample = features.scale[group], group[:: 1 + len(group) // 200]
    errors = np.sinh(features.by_step[sample, :, : features.candidates]) - targets[sample, :, None]
    errors = np.abs(errors) * features.scale[sample, None, None]
    squares = np.nanmean(errors**2, axis=1)
    absolute = np.nanmean(errors, axis=1).mean(axis=0).min()
    squared = np.minimum(squares, np.quantile(squares, 0.97, axis=0)).mean(axis=0).min()
    return np.column_stack([1 / (absolute / scale + 0.05), 1 / (squared / scale**2 + 0.01)])
