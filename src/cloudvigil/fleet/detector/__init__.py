"""`FleetDetector`: a baseline for each metric, a map for each VM, and one score from the two."""

from cloudvigil.fleet.detector.model import FleetDetector

__all__ = ["FleetDetector"]
