"""`FleetForecaster` averaged with Chronos-2, for those who will pay for the last few percent."""

from collections.abc import Sequence

from pydantic import Field

from cloudvigil.baselines.chronos import Chronos2
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.registry import register
from cloudvigil.fleet.forecaster.model import FleetForecaster


@register("fleet-forecaster-blend")
class Blend(FleetForecaster, Chronos2):
    """The average of `FleetForecaster` and Chronos-2.

    It has the settings of both, and needs the `chronos` extra.

    Examples
    --------
    >>> import cloudvigil as cv
    >>> cv.create("fleet-forecaster-blend", chronos_weight=0.3).chronos_weight
    0.3
    """

    chronos_weight: float = Field(default=0.5, ge=0, le=1)
    """The share of the forecast that is Chronos-2's."""

    @property
    def reach(self) -> int:
        return max(super().reach, self.history)

    def _learn(self, fleet: list[Series]) -> None:
        # First, so that a missing extra is reported before the long part.
        Chronos2._learn(self, fleet)
        super()._learn(fleet)

    def _forecast_fleet(self, fleet: Sequence[Series], origins: Sequence[Ints]) -> list[Floats]:
        found = super()._forecast_fleet(fleet, origins)
        for ours, series, rows in zip(found, fleet, origins, strict=True):
            ours += self.chronos_weight * (Chronos2._forecast(self, series, rows) - ours)
        return found
