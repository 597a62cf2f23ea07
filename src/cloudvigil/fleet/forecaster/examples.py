"""Training cases, weighed so that every series counts alike."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from torch import Tensor

from cloudvigil.core.arrays import Floats, Ints, offsets_of
from cloudvigil.core.estimators.series import Series
from cloudvigil.fleet.forecaster.features import FeatureMaker
from cloudvigil.fleet.forecaster.mixer import Mixer
from cloudvigil.fleet.forecaster.past import LARGEST
from cloudvigil.fleet.forecaster.record import spread_steps

_STEPS_PER_CASE, _CASES_PER_WEIGHT, _NEAR_STEPS = 4, 200, 32


@dataclass(frozen=True, eq=False)
class TrainingCases:
    """Arrays with a row per case. The four of `Features.inputs` are in half precision."""

    by_origin: Floats
    by_step: Floats
    least_error: Floats
    records: Floats
    targets: Floats
    """NaN where there is no reading."""
    weights: Floats
    """One over the absolute error, and over the squared error, that is usual for the series; and
    how much the case counts."""

    def __len__(self) -> int:
        return len(self.targets)

    @classmethod
    def of(
        cls,
        maker: FeatureMaker,
        fleet: Sequence[Series],
        origins: Sequence[Ints],
        ahead: Sequence[Ints],
        horizon: int,
    ) -> Self:
        """The cases at each VM's `origins`, each at its own row of steps `ahead`."""
        metrics = len(maker.companions)
        steps = [np.tile(rows, (metrics, 1)) for rows in ahead]
        truth = [
            series.ahead(rows, later).transpose(2, 0, 1).reshape(-1, later.shape[1])
            for series, rows, later in zip(fleet, origins, ahead, strict=True)
        ]
        found = maker.features(fleet, origins, np.concatenate(steps), horizon)
        scale = np.where(found.scale > 0, found.scale, np.nan)
        targets = ((np.concatenate(truth).T - found.centre) / scale).T.clip(-LARGEST, LARGEST)

        usable = ~np.isnan(targets).all(axis=1)
        candidates = np.sinh(found.by_step[..., : len(maker.design.candidates)])
        errors = np.abs(candidates - targets[..., None].astype(np.float32))
        weights = np.zeros((len(targets), 3), np.float32)
        # Far steps have the wilder errors, which would drown out everything else.
        weights[:, 2] = np.sqrt(_NEAR_STEPS / np.concatenate(steps)[:, -1]).clip(max=1)
        edges = offsets_of(np.repeat([len(rows) for rows in origins], metrics))
        for cases in np.split(np.arange(len(targets)), edges[1:-1]):
            if len(cases := cases[usable[cases]]):
                for group in np.array_split(cases, max(1, len(cases) // _CASES_PER_WEIGHT)):
                    weights[group, :2] = _weights(errors[group], scale[group])
        arrays: list[Floats] = [array.astype(np.float16) for array in found.inputs]
        arrays += [targets.astype(np.float32), weights]
        return cls(*(array[usable] for array in arrays))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the cases of `parts`."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def loss(self, mixer: Mixer, rows: Ints) -> Tensor:
        """The network's loss on these cases."""
        *inputs, targets, weights = (getattr(self, f.name)[rows] for f in fields(self))
        return mixer.loss(inputs, mixer.tensor(targets), mixer.tensor(weights))


def draw_steps(origins: Sequence[Ints], horizon: int, rng: np.random.Generator) -> list[Ints]:
    """A few steps across the horizon for each origin. A long one would neglect the near steps."""
    offsets = [rng.random((len(rows), _STEPS_PER_CASE)) for rows in origins]
    skew = 1 + np.log10(horizon) / 5
    return [spread_steps(horizon, rows, _STEPS_PER_CASE, skew) for rows in offsets]


def _weights(errors: Floats, scale: Floats) -> Floats:
    """The usual error is that of the best candidate over this stretch of one series."""
    scale = (scale / scale.max()).clip(min=1e-6)
    known = ~np.isnan(errors[..., :1])
    errors, counts = np.where(known, errors, 0) * scale[:, None, None], known.sum(axis=1)
    absolute = (errors.sum(axis=1) / counts).mean(axis=0).min()
    squares = np.sort((errors**2).sum(axis=1) / counts, axis=0)
    squared = np.minimum(squares, squares[int(0.97 * (len(squares) - 1))]).mean(axis=0).min()
    return np.column_stack([1 / (absolute / scale + 0.05), 1 / (squared / scale**2 + 0.01)])
