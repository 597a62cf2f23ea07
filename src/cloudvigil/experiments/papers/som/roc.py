"""ROC curves from the raw scores that the injected-faults protocol saves."""

import numpy as np

from cloudvigil.core.arrays import Floats
from cloudvigil.experiments.papers.som.protocols import MAIN_FAULTS
from cloudvigil.experiments.results import Selection
from cloudvigil.metrics import tpr_at_fpr


def sensitivity(jobs: Selection, false_alarm_rates: Floats) -> Floats:
    """Recall by seed, main fault and false-alarm rate."""
    return np.array(
        [
            [
                tpr_at_fpr(kinds[rows] > 0, scores[rows], false_alarm_rates)
                for kind in range(1, len(MAIN_FAULTS) + 1)
                for rows in [(kinds == 0) | (kinds == kind)]
            ]
            for scores, kinds in zip(jobs.raw("scores"), jobs.raw("kinds"), strict=True)
        ]
    )
