"""Eq 3-4: readings in deviations from what is usual for their VM."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.saving.storage import storable
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.preprocessing import Scaler, glitches

FLEET = -1
"""The profile of a VM that has none of its own."""

_LEAST_ROWS = 100
_LEAST_SHARE_OF_FLEET_SPREAD = 0.02
_RIDGE = 0.02
_LARGEST_DEVIATION = 1e3


@storable("vm-profiles")
@dataclass(frozen=True, eq=False)
class VMProfiles:
    """Each training VM's healthy levels, spreads and correlations; last, the whole fleet's."""

    knee: Floats
    """Per metric, the size above which readings count by their logarithm."""
    entities: tuple[str, ...]
    mean: Floats
    spread: Floats
    precision: Floats
    """The inverse of each correlation matrix."""

    @classmethod
    def fit(cls, data: Telemetry, rows: Ints, per_vm: bool) -> Self:
        """Learn from these healthy rows. A VM with few of them gets no profile of its own."""
        rows = rows[~glitches(data.values[rows])]
        knee = np.array([_knee(column) for column in data.values[rows].T])
        values = np.arcsinh(data.values[rows] / knee)
        parts = np.split(values, np.searchsorted(rows, data.offsets[1:-1]))
        named = zip(data.entities, parts, strict=True)
        own = {name: part for name, part in named if per_vm and len(part) >= _LEAST_ROWS}
        least = _LEAST_SHARE_OF_FLEET_SPREAD * Scaler.fit(values).scale
        profiles = [_profile(part, least) for part in [*own.values(), values]]
        return cls(knee, tuple(own), *map(np.array, zip(*profiles, strict=True)))

    def of(self, data: Telemetry) -> Ints:
        """The profile of each row."""
        return np.array([self._places.get(name, FLEET) for name in data.entities], int)[data.codes]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.entities)}

    def standardise(self, values: Floats, profiles: Ints) -> Floats:
        """From the user's units to deviations."""
        with np.errstate(over="ignore"):
            centred = np.arcsinh(values / self.knee) - self.mean[profiles]
        return np.clip(centred / self.spread[profiles], -_LARGEST_DEVIATION, _LARGEST_DEVIATION)

    def levels(self, profiles: Ints) -> Floats:
        """The usual readings, in the user's units."""
        return self.knee * np.sinh(self.mean[profiles])

    def residuals(self, deviations: Floats, profiles: Ints) -> Floats:
        """How far each metric is from what the others imply, in deviations of that distance."""
        scales = np.sqrt(np.diagonal(self.precision, axis1=1, axis2=2))
        return self.times_precision(deviations, profiles) / scales[profiles]

    def signals(self, deviations: Floats, profiles: Ints) -> Floats:
        """Each metric's deviation and residual, and the size of all the residuals together."""
        residuals = self.residuals(deviations, profiles)
        return np.column_stack([deviations, residuals, np.sqrt(np.square(residuals).mean(axis=1))])

    def times_precision(self, deviations: Floats, profiles: Ints) -> Floats:
        """Each row times its profile's precision matrix."""
        total = np.zeros_like(deviations)
        for metric, column in enumerate(deviations.T):
            total += column[:, None] * self.precision[profiles, metric]
        return total


def _knee(column: Floats) -> float:
    """Rates and sizes span decades, so their knee is low. A signed metric is left mostly linear."""
    sizes = np.abs(column[column != 0])
    return float(np.quantile(sizes, 0.1 if column.min() >= 0 else 0.99)) if len(sizes) else 1.0


def _profile(values: Floats, least_spread: Floats) -> tuple[Floats, Floats, Floats]:
    mean, spread = values.mean(axis=0), np.maximum(values.std(axis=0), least_spread)
    deviations = (values - mean) / spread
    correlation = deviations.T @ deviations / len(values)
    np.fill_diagonal(correlation, 1 + _RIDGE)
    return mean, spread, np.linalg.inv(correlation)
