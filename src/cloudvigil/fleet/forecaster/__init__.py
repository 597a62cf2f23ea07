"""The recommended forecaster: simple forecasts from each series' own past, mixed by a network."""

from cloudvigil.fleet.forecaster.model import FleetForecaster

__all__ = ["FleetForecaster"]
