"""Detecting a kind of attack that training never showed."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.experiments.papers.vmshield.folds import as_read_by, fit_binary, scores_of
from cloudvigil.experiments.papers.vmshield.measures import LOW_FPR
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.metrics import tpr_at_fpr
from cloudvigil.preprocessing import hold_out_latest


class Unseen(Protocol):
    """Train on each VM's past, less one kind of attack at a time, and test on what follows.

    Each metric is one kind's TPR at 0.5 % FPR: `seen/` with every kind in training, `unseen/`
    without that one, and `unlabelled/` from healthy rows alone, for models that can do that.
    """

    role: ClassVar[type[Model]] = Classifier

    train_share: float = Field(default=0.6, gt=0, lt=1)

    def run(self, data: Telemetry, model: Classifier, seed: int) -> Outcome:
        labels = Labels.parse(data["label"])
        test = hold_out_latest(data.codes, 1 - self.train_share)
        data, kinds = as_read_by(model, data, ~test), dict(enumerate(labels.classes[1:], 1))

        def measured(name: str, chosen: dict[int, str]) -> dict[str, float]:
            scores, codes = scores_of(model, data, test), labels.codes[test]
            return {
                f"{name}/{kind}": tpr_at_fpr(codes[rows] > 0, scores[rows], LOW_FPR)
                for code, kind in chosen.items()
                for rows in [np.isin(codes, (0, code))]
            }

        fit_binary(model, data, labels, labels.known, ~test)
        metrics = measured("seen", kinds)
        for code, kind in kinds.items():
            fit_binary(model, data, labels, labels.known, ~test & (labels.codes != code))
            metrics |= measured("unseen", {code: kind})
        if not model.needs_labels:
            fit_binary(model, data, labels, np.zeros(len(data), bool), ~test & ~labels.faulty)
            metrics |= measured("unlabelled", kinds)
        return Outcome(metrics)
