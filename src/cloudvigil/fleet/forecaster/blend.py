"""`FleetForecaster` averaged with Chronos-2, for those who will pay for the last few percent."""

from pydantic import Field

from cloudvigil.baselines.chronos import Chronos2
from cloudvigil.core.arrays import Floats, Ints
from cloudvigil.core.estimators.series import Series
from cloudvigil.core.saving.registry import register
from cloudvigil.fleet.forecaster.model import FleetForecaster


@register("fleet-forecaster-blend")
class Blend(FleetForecaster, Chronos2):
    """It has the settings of both, and needs the `chronos` extra."""

    chronos_weight: float = Field(default=0.5, ge=0, le=1)

    @property
    def reach(self) -> int:
        return max(super().reach, self.history)

    def _learn(self, fleet: list[Series]) -> None:
        # First, so that a missing extra is reported before the long part.
        Chronos2._learn(self, fleet)
        super()._learn(fleet)

    def _forecast(self, series: Series, origins: Ints) -> Floats:
        ours, theirs = super()._forecast(series, origins), Chronos2._forecast(self, series, origins)
        return ours + self.chronos_weight * (theirs - ours)
