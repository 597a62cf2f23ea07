"""The names by which the claims and figures find their results in the paper's configs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sweep:
    """One of the sensitivity studies."""

    experiment: str
    key: str
    title: str
    where: str
    logarithmic: bool = False


TEMPERATURE = Sweep("temperature", "temperature", "temperature", "Fig 2", True)
LEARNING_RATE = Sweep("learning-rate", "learning_rate", "learning rate", "Fig 3", True)
NEGATIVES = Sweep("negative-ratio", "negative_ratio", "negative ratio", "Fig 4")
JITTER = Sweep("jitter", "jitter", "sampling jitter", "Fig 5")
WEIGHT = Sweep("lambda", "contrastive_weight", "contrastive weight lambda", "Not in the paper")
SWEEPS = (TEMPERATURE, LEARNING_RATE, NEGATIVES, JITTER, WEIGHT)

EXPERIMENTS = (
    *("encoders", "test-jitter", *[sweep.experiment for sweep in SWEEPS]),
    *("no-labels", "few-labels", "five-labels", "all-labels", "rivals", "left-out"),
)

PROPOSED, SAME_ENCODER = "proposed", "cnn"
"""The paper's method, and its encoder at lambda = 0."""
DEFAULT, CROSS_ENTROPY, NO_CONTRAST = "contrastive", "cross-entropy", "no-contrast"
"""`ContrastiveDetector()`, its encoder by cross-entropy alone, and itself at lambda = 0."""
LABELLED_ONLY, CHANCE = "labelled-only", "random"
WITH_CNN = "-cnn"
"""Ends the names of the twins of these that have the paper's encoder."""
CONFIRMING = "confirming_pr_auc"
