"""The protocol for labelled series: fit on each VM's past, score what follows."""

import warnings
from time import process_time

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.core.arrays import Array
from cloudvigil.core.errors import DataWarning, InputError, listed
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.experiments.general_protocols import LABELS_USED, without_annotations
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.metrics import EventCounts, event_counts, pr_auc, roc_auc, vus_pr
from cloudvigil.preprocessing import sampling_step, split_by_time

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class SplitSeries(Protocol):
    """What the protocols for labelled series share."""

    train_share: float = Field(default=0.5, gt=0, lt=1)
    """Of each VM's rows, unless the data have a `split` column."""
    buffer: int = Field(default=100, ge=0, le=10_000)
    """VUS-PR's widest tolerance, in rows."""
    labels: bool = False
    """Give the training labels to every model, and not only to those that require them."""

    def _gives_labels(self, model: Detector) -> bool:
        return self.labels or bool(getattr(model, "needs_labels", False))

    def _fit(self, model: Detector, train: Telemetry) -> Detector:
        labels = train["label"] if self._gives_labels(model) else None
        return model.fit(without_annotations(train), labels)

    def _split(self, data: Telemetry) -> tuple[Telemetry, Telemetry]:
        if "split" not in data.annotations:
            return split_by_time(data, self.train_share)
        codes, values = pd.factorize(data["split"], use_na_sentinel=False)
        names = np.array([str(value).strip().lower() for value in values])
        if others := [repr(str(name)) for name in names if name not in _SPLITS]:
            raise InputError(
                f"the `split` column holds {listed(others)}; every row must be 'train', 'val' or "
                "'test'"
            )
        roles = np.array([_SPLITS[name] for name in names])
        if "val" in roles:
            message = "rows whose `split` is 'val' count as training rows"
            warnings.warn(message, DataWarning, stacklevel=2)
        is_test = (roles == "test")[codes]
        if is_test.all() or not is_test.any():
            absent = "train" if is_test.all() else "test"
            raise InputError(f"no row of {listed(data.entities)} has the `split` {absent!r}")
        return data.take(~is_test), data.take(is_test)


class Detection(SplitSeries):
    """Ranking metrics are means over VMs and alert metrics are pooled. No point adjustment."""

    per_vm: bool = True
    """One fit for each VM, as opposed to one for the fleet."""

    def run(self, data: Telemetry, model: Detector, seed: int) -> Outcome:
        if "label" not in data.annotations:
            raise InputError("the data have no `label` column; add one, or inject `faults`")
        units, events, seconds = {}, EventCounts(), 0.0
        raw: dict[str, Array] = {}
        for part in [vm for _, vm in data.by_entity()] if self.per_vm else [data]:
            train, test = self._split(part)
            started = process_time()
            fitted = self._fit(model, train)
            scores = fitted.score(without_annotations(test), past=without_annotations(train))
            seconds += process_time() - started
            for name, start, stop in zip(
                test.entities, test.offsets, test.offsets[1:], strict=False
            ):
                truth, values = test["label"][start:stop], scores.values[start:stop]
                events += event_counts(truth, values > scores.threshold)
                raw[f"scores/{name}"] = values.astype(np.float32)
                raw[f"faulty/{name}"] = Labels.parse(truth).faulty
                units[name] = {
                    "vus_pr": vus_pr(truth, values, self.buffer),
                    "pr_auc": pr_auc(truth, values),
                    "roc_auc": roc_auc(truth, values),
                }

        steps_per_day = NANOSECONDS_PER_DAY / sampling_step(data) if data.dated else np.nan
        metrics = pd.DataFrame(units).mean(axis=1).to_dict() | events.metrics(steps_per_day)
        metrics["per_vm_seconds"] = seconds / len(units)
        metrics[LABELS_USED] = float(self._gives_labels(model))
        return Outcome(metrics, units, raw)
