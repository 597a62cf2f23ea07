"""`FleetDetector`: evidence from each metric, weighed by a learned scorer and calibrated."""

from cloudvigil.fleet.detector.model import FleetDetector

__all__ = ["FleetDetector"]
