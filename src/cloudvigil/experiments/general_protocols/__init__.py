"""The protocols that belong to no paper: `detection`, `alerts` and `rolling-origin`."""

from dataclasses import replace

from cloudvigil.core.tables.telemetry import Telemetry

# The metric that is 1 if the model was fitted with labels, and 0 if it was not.
LABELS_USED = "labels_used"


def without_annotations(data: Telemetry) -> Telemetry:
    """The readings alone, so that a model cannot come upon the labels."""
    return replace(data, annotations={})
