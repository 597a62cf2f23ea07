"""Sampling this machine, optionally under a workload and real faults."""

from cloudvigil.recording.recorder import Recorder

__all__ = ["Recorder"]
