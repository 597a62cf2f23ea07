"""The protocol for labelled series: fit on each VM's past, score what follows."""

import warnings
from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Literal, get_args

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.core.arrays import Array, Bools
from cloudvigil.core.errors import DataWarning, InputError, listed
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.core.tables.times import NANOSECONDS_PER_DAY
from cloudvigil.experiments.general_protocols import LABELS_USED, without_annotations
from cloudvigil.experiments.protocol import Outcome, Protocol
from cloudvigil.metrics import (
    EventCounts,
    affiliation_f1,
    at_best_threshold,
    event_counts,
    point_adjusted_f1,
    pr_auc,
    range_f1,
    roc_auc,
    vus_pr,
    vus_roc,
)
from cloudvigil.preprocessing import hold_out_latest, sampling_step, split_by_time

Measure = Literal[
    "vus_pr",
    "pr_auc",
    "roc_auc",
    "vus_roc",
    "affiliation_f1",
    "range_f1",
    "point_adjusted_f1",
    "best_threshold_affiliation_f1",
    "best_threshold_range_f1",
    "best_threshold_point_adjusted_f1",
]
DEFAULT_MEASURES = get_args(Measure)[:6]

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
    """VUS's widest tolerance, in rows."""
    labels: bool = False
    """Give the training labels to every model, and not only to those that require them."""

    def _gives_labels(self, model: Detector) -> bool:
        return self.labels or bool(getattr(model, "needs_labels", False))

    def _fits_fleet(self) -> bool:
        return False

    def _fit(self, model: Detector, train: Telemetry) -> Detector:
        labels = train["label"] if self._gives_labels(model) else None
        return model.fit(without_annotations(train), labels)

    def for_validation(self, data: Telemetry, share: float) -> tuple[Protocol, Telemetry]:
        if "split" in data.annotations:
            roles = _roles(data)
            train, is_val = data.take(roles != "test"), roles[roles != "test"] == "val"
        else:
            train, is_val = split_by_time(data, self.train_share)[0], np.zeros(0, bool)
        if not is_val.any():
            is_val = hold_out_latest(train.codes, share)
        else:
            # A VM that only trains has nothing to be measured on, unless the fit is the fleet's.
            measured = np.isin(train.codes, train.codes[is_val]) | self._fits_fleet()
            train, is_val = train.take(measured), is_val[measured]
        return self, train.annotate(split=np.where(is_val, "test", "train").astype(object))

    def _split(self, data: Telemetry) -> tuple[Telemetry, Telemetry]:
        if "split" not in data.annotations:
            return split_by_time(data, self.train_share)
        roles = _roles(data)
        if "val" in roles:
            message = "rows whose `split` is 'val' count as training rows for the test"
            warnings.warn(message, DataWarning, stacklevel=2)
        is_test = roles == "test"
        if is_test.all() or not is_test.any():
            absent = "train" if is_test.all() else "test"
            raise InputError(f"no row of {listed(data.entities)} has the `split` {absent!r}")
        return data.take(~is_test), data.take(is_test)


class Detection(SplitSeries):
    """`measures` are means over the VMs that have incidents, and alert metrics are pooled."""

    per_vm: bool = True
    """One fit for each VM, as opposed to one for the fleet."""
    measures: tuple[Measure, ...] = Field(default=DEFAULT_MEASURES, min_length=1)
    """What is measured on each VM, beside the counts of alerts."""
    adjust_percent: float = Field(default=20, ge=0, le=100)
    """The K of PA%K: an incident with more than this share flagged counts as wholly flagged."""

    def run(self, data: Telemetry, model: Detector, seed: int) -> Outcome:
        if "label" not in data.annotations:
            raise InputError("the data have no `label` column; add one, or inject `faults`")
        steps_per_day = NANOSECONDS_PER_DAY / sampling_step(data) if data.dated else np.nan
        measured, events, seconds = {}, {}, 0.0
        raw: dict[str, Array] = {}
        for part in (vm for _, vm in data.by_entity()) if self.per_vm else [data]:
            train, test = self._split(_without_absent_metrics(part))
            started = process_time()
            fitted = self._fit(model, train)
            scores = fitted.score(without_annotations(test), past=without_annotations(train))
            seconds += process_time() - started
            for name, start, stop in zip(
                test.entities, test.offsets, test.offsets[1:], strict=False
            ):
                truth, values = test["label"][start:stop], scores.values[start:stop]
                flagged = values > scores.threshold
                events[name] = event_counts(truth, flagged)
                measured[name] = {
                    m: self._measure(m, truth, values, flagged) for m in self.measures
                }
                raw[f"scores/{name}"] = values.astype(np.float32)
                raw[f"faulty/{name}"] = Labels.parse(truth).faulty

        metrics = pd.DataFrame(measured).mean(axis=1).to_dict()
        metrics |= sum(events.values(), EventCounts()).metrics(steps_per_day)
        metrics["per_vm_seconds"] = seconds / len(measured)
        metrics[LABELS_USED] = float(self._gives_labels(model))
        units = {name: measured[name] | events[name].metrics(steps_per_day) for name in measured}
        return Outcome(metrics, units, raw)

    def _fits_fleet(self) -> bool:
        return not self.per_vm

    def _measure(self, name: str, truth: Array, scores: Array, flagged: Bools) -> float:
        of_scores: dict[str, Callable[[Array, Array], float]] = {
            "vus_pr": partial(vus_pr, buffer=self.buffer),
            "vus_roc": partial(vus_roc, buffer=self.buffer),
            "pr_auc": pr_auc,
            "roc_auc": roc_auc,
        }
        of_flags: dict[str, Callable[[Array, Array], float]] = {
            "affiliation_f1": affiliation_f1,
            "range_f1": range_f1,
            "point_adjusted_f1": partial(point_adjusted_f1, k=self.adjust_percent),
        }
        if name in of_scores:
            return of_scores[name](truth, scores)
        if name in of_flags:
            return of_flags[name](truth, flagged)
        return at_best_threshold(of_flags[name.removeprefix("best_threshold_")], truth, scores)


def _roles(data: Telemetry) -> Array:
    """Each row's `split`, as "train", "val" or "test"."""
    codes, values = pd.factorize(data["split"], use_na_sentinel=False)
    names = [str(value).strip().lower() for value in values]
    if others := [repr(name) for name in names if name not in _SPLITS]:
        raise InputError(
            f"the `split` column holds {listed(others)}; every row must be 'train', 'val' or 'test'"
        )
    return np.array([_SPLITS[name] for name in names])[codes]


def _without_absent_metrics(data: Telemetry) -> Telemetry:
    """Less the metrics that only the data set's other VMs have."""
    present = [
        data.metrics[column] for column in np.flatnonzero(~np.isnan(data.values).all(axis=0))
    ]
    return data.select(metrics=present or None)
