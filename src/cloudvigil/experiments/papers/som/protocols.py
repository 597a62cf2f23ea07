"""The paper's protocol, faults injected into a healthy fleet, and its argument about cost."""

import numpy as np
from pydantic import Field

from cloudvigil.core.arrays import Bools
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.tables.labels import NORMAL
from cloudvigil.core.tables.scores import Scores
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.data import inject_faults
from cloudvigil.experiments.general_protocols import without_annotations
from cloudvigil.experiments.protocol import Outcome, Protocol, cpu_seconds
from cloudvigil.metrics import point_metrics, roc_auc, tpr_at_fpr
from cloudvigil.preprocessing import split_by_time
from cloudvigil.som import DomainSOM

MAIN_FAULTS = ("memory_leak", "cpu_hog", "network_hog")
DISK_FAULT = "disk_hog"
PAPER_METRICS = ("cpu", "memory", "network")


class InjectedFaults(Protocol):
    """Train on each VM's past, inject the four faults into what follows, and classify every row.

    A metric such as `recall` covers the three main faults, and `recall/cpu_hog` that one alone.
    For one seed, every model and setting meets the same faults.
    """

    metrics: tuple[str, ...] = PAPER_METRICS
    train_share: float = Field(default=0.85, gt=0, lt=1)
    training_samples: int | None = Field(default=None, ge=10)
    """Train on only the last rounds of readings, enough to give this many: the paper has 1,000."""
    contamination: float = Field(default=0.0, ge=0, le=0.8)
    """The share of training rows under a main fault. The model is not told which."""
    fault_share: float = Field(default=0.2, gt=0, le=0.8)
    """Of the test rows, for the four faults together."""

    def run(self, data: Telemetry, model: Detector, seed: int) -> Outcome:
        train, test = split_by_time(data, self.train_share)
        if self.contamination:
            # Its own seed, so that training faults do not mirror the test's.
            train = inject_faults(train, MAIN_FAULTS, share=self.contamination, seed=seed + 2**32)
        if self.training_samples:
            train = _last_rounds(train, self.training_samples)
        test = inject_faults(test, (*MAIN_FAULTS, DISK_FAULT), share=self.fault_share, seed=seed)
        model.fit(without_annotations(train.select(metrics=self.metrics)))
        scores = model.score(without_annotations(test))

        faults = np.stack([test["label"] == fault for fault in (*MAIN_FAULTS, DISK_FAULT)])
        normal = test["label"] == NORMAL
        metrics = _measure(scores, normal, ~normal & ~faults[-1])
        for fault, rows in zip((*MAIN_FAULTS, DISK_FAULT), faults, strict=True):
            own = _measure(scores, normal, rows)
            metrics |= {f"{name}/{fault}": own[name] for name in ("accuracy", "recall", "roc_auc")}
        if isinstance(model, DomainSOM):
            metrics["maps"] = len(model.maps)
            metrics["quantisation_error"] = np.mean(
                [m.quantisation_error for m in model.maps]
            ).item()
        # 0 for normal, then the faults in the order above.
        kinds = (faults.argmax(axis=0) + ~normal).astype(np.int8)
        return Outcome(metrics, raw={"scores": scores.values.astype(np.float32), "kinds": kinds})


class Cost(Protocol):
    """CPU seconds on one thread to fit, and to score 10,000 rows: the best of three."""

    training_samples: int = Field(default=1000, ge=10)

    def run(self, data: Telemetry, model: Detector, seed: int) -> Outcome:
        train, test = split_by_time(without_annotations(data.select(metrics=PAPER_METRICS)), 0.85)
        train = _last_rounds(train, self.training_samples)
        fitting = min(cpu_seconds(model.fit, train) for _ in range(3))
        scoring = min(cpu_seconds(model.score, test) for _ in range(3)) * 10_000 / len(test)
        return Outcome({"fit_seconds": fitting, "score_seconds": scoring})


def _measure(scores: Scores, normal: Bools, faulty: Bools) -> dict[str, float]:
    rows = normal | faulty
    truth, values = faulty[rows], scores.values[rows]
    point = point_metrics(truth, scores.flagged[rows])
    return {
        "roc_auc": roc_auc(truth, values),
        **{name: point[name] for name in ("accuracy", "recall", "false_alarm_rate")},
        "recall_at_1pc": tpr_at_fpr(truth, values, 0.01),
        "fault_share": float(truth.mean()),
    }


def _last_rounds(data: Telemetry, rows: int) -> Telemetry:
    """Consecutive rounds over all the VMs, as the paper samples them."""
    if rows > len(data):
        raise InputError(f"cannot take {rows:,} training samples from {len(data):,} rows")
    return data.last(-(-rows // len(data.entities)))
