"""Anomaly detection and load forecasting for cloud and VM telemetry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from cloudvigil.baselines.wrapped import register_estimator as register_estimator
    from cloudvigil.core.errors import CloudvigilError as CloudvigilError
    from cloudvigil.core.errors import DataWarning as DataWarning
    from cloudvigil.core.estimators.classifier import Classifier as Classifier
    from cloudvigil.core.estimators.detector import Detector as Detector
    from cloudvigil.core.estimators.forecaster import Forecaster as Forecaster
    from cloudvigil.core.estimators.model import load as load
    from cloudvigil.core.estimators.stream import Stream as Stream
    from cloudvigil.core.saving.registry import create as create
    from cloudvigil.core.saving.registry import model_names as model_names
    from cloudvigil.core.saving.registry import register as register
    from cloudvigil.core.saving.storage import storable as storable
    from cloudvigil.core.tables.scores import Assessment as Assessment
    from cloudvigil.core.tables.scores import Probabilities as Probabilities
    from cloudvigil.core.tables.scores import Scores as Scores
    from cloudvigil.core.tables.telemetry import Telemetry as Telemetry
    from cloudvigil.data.reading import read as read
    from cloudvigil.data.simulator import simulate as simulate
    from cloudvigil.fleet.detector import FleetDetector as FleetDetector
    from cloudvigil.fleet.forecaster import FleetForecaster as FleetForecaster
    from cloudvigil.nn.detector import NeuralDetector as NeuralDetector
    from cloudvigil.workflows.detect import detect as detect
    from cloudvigil.workflows.forecast import forecast as forecast

# Resolved on first use, so that `import cloudvigil` and `--help` load no numerical library.
_HOMES = {
    "Assessment": "core.tables.scores",
    "Classifier": "core.estimators.classifier",
    "CloudvigilError": "core.errors",
    "DataWarning": "core.errors",
    "Detector": "core.estimators.detector",
    "FleetForecaster": "fleet.forecaster",
    "Forecaster": "core.estimators.forecaster",
    "FleetDetector": "fleet.detector",
    "NeuralDetector": "nn.detector",
    "Probabilities": "core.tables.scores",
    "Scores": "core.tables.scores",
    "Stream": "core.estimators.stream",
    "Telemetry": "core.tables.telemetry",
    "create": "core.saving.registry",
    "detect": "workflows.detect",
    "forecast": "workflows.forecast",
    "load": "core.estimators.model",
    "model_names": "core.saving.registry",
    "read": "data.reading",
    "register": "core.saving.registry",
    "register_estimator": "baselines.wrapped",
    "simulate": "data.simulator",
    "storable": "core.saving.storage",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cloudvigil' has no attribute {name!r}")
    return getattr(import_module(f"cloudvigil.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
