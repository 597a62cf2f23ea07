"""One model for the fleet, fitted on every VM's past and measured on what follows."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from cloudvigil.contrastive import JointDetector
from cloudvigil.core.arrays import Array, Bools, Floats, Ints
from cloudvigil.core.errors import InputError, suggest
from cloudvigil.core.estimators.detector import Detector
from cloudvigil.core.estimators.inputs import Batch
from cloudvigil.core.tables.labels import Labels
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.experiments.general_protocols import without_annotations
from cloudvigil.experiments.protocol import Outcome, Protocol, cpu_seconds, labels_of
from cloudvigil.metrics import point_metrics, pr_auc, roc_auc
from cloudvigil.preprocessing import Scaler, hold_out_latest, run_depth

Jitter = Annotated[float, Field(ge=0, le=1)]

CONFIRMING = "confirming_pr_auc"
_BALANCED = ("accuracy", "f1", "precision")
_EMBEDDED = 400

SURROUNDINGS = 256
"""The healthy rows on either side of an incident that are labelled along with it."""


class TimeSplit(Protocol):
    """`pr_auc` is a mean over VMs and the rest are pooled. There is no point adjustment.

    Each VM that has a test incident also has its own figures, by which the claims are paired.

    The 1st, 3rd... VMs are for tuning defaults. The others confirm them, as `confirming_pr_auc`.
    """

    train_share: float = Field(default=0.5, gt=0, lt=1)
    """Of each VM's labelled rows. Unlabelled rows before them are trained on too."""
    gap: int = Field(default=128, ge=0)
    """The test rows after the split, or after a silence, that are not measured."""
    incidents: Annotated[int, Field(ge=0)] | Literal["all"] = "all"
    """How many of the fleet's training incidents keep their labels."""
    labels: bool = False
    """Give those labels to every model, and not only to those that learn from labels."""
    left_out: str | None = None
    """A kind of fault whose rows are taken out of the training data."""
    measured: Literal["all", "tuning"] = "all"
    """The VMs whose test rows are looked at."""
    most_windows: int = Field(default=40_000, ge=1)
    """The test rows measured: a uniform sample, the same for every model and seed."""
    jitter: Jitter = 0
    """Of the sampling times, in intervals, in training and test alike."""
    test_jitters: tuple[Jitter, ...] = ()
    """Also measure ROC-AUC with each of these jitters in the test rows alone."""

    def run(self, data: Telemetry, model: Detector, seed: int) -> Outcome:
        rng = np.random.default_rng(seed)
        train, test, labels = self._parts(in_own_steps(data), seed)
        train, test = (jittered(part, self.jitter, rng) for part in (train, test))
        rows = self._measured_rows(test, labels, model)
        taught = self.labels or model.needs_labels or isinstance(model, JointDetector)
        shown = train["label"] if taught else None
        fit_seconds = cpu_seconds(model.fit, without_annotations(train), shown)

        joint = model if isinstance(model, JointDetector) else None
        faulty = joint.window_codes(labels, rows) > 0 if joint else labels.faulty[rows]
        scores = _scores(model, train, test, rows)
        vms = np.array(test.entities)[test.codes[rows]]
        units = _by_vm(vms, faulty, scores, confirming=data.entities[1::2])

        metrics = pd.DataFrame(units).drop("roc_auc").mean(axis=1).to_dict()
        metrics |= {"roc_auc": roc_auc(faulty, scores), "prevalence": float(faulty.mean())}
        metrics |= point_metrics(faulty, scores > model.threshold)
        incidents = incidents_of(train, train["label"] == 1).max() + 1
        metrics["labelled_incidents"] = int(incidents) if taught else 0
        for code, kind in enumerate(labels.classes[1:] if len(labels.classes) > 2 else (), 1):
            own = np.isin(labels.codes[rows], (0, code))
            metrics[f"pr_auc/{kind}"] = pr_auc(faulty[own], scores[own])
        for jitter in self.test_jitters:
            shaken = _scores(model, train, jittered(test, jitter, rng), rows)
            metrics[f"roc_auc/{jitter}"] = roc_auc(faulty, shaken)
            for name, unit in units.items():
                unit[f"roc_auc/{jitter}"] = roc_auc(faulty[vms == name], shaken[vms == name])

        raw: dict[str, Array] = {}
        if joint:
            even = _balanced(faulty)
            metrics["f1_at_half"] = point_metrics(faulty, scores > 0.5)["f1"]
            at_half = point_metrics(faulty[even], scores[even] > 0.5)
            metrics |= {f"balanced/{name}": at_half[name] for name in _BALANCED}
            for name, unit in units.items():
                pairs = np.flatnonzero(vms == name)[_balanced(faulty[vms == name])]
                unit["balanced/f1"] = point_metrics(faulty[pairs], scores[pairs] > 0.5)["f1"]
            embeddings = joint._embed(_only(joint, test, rows[even[:_EMBEDDED]]))
            raw = {"embeddings": embeddings, "faulty": faulty[even[:_EMBEDDED]]}
        return Outcome(metrics | {"fit_seconds": fit_seconds}, units, raw)

    def _parts(self, data: Telemetry, seed: int) -> tuple[Telemetry, Telemetry, Labels]:
        """The training rows, with a `label` of 0, 1 or NaN; the test rows; and their labels."""
        labels = labels_of(data)
        later = later_rows(data, labels, self.train_share)
        data, earlier = standardised(without_annotations(data), ~later), ~later
        if self.left_out:
            if self.left_out not in labels.classes[1:]:
                hint = suggest(self.left_out, labels.classes[1:])
                raise InputError(f"the data have no fault {self.left_out!r}; {hint}")
            earlier &= labels.codes != labels.classes.index(self.left_out)
        if self.measured == "tuning":
            later &= data.codes % 2 == 0
        train, faulty, shown = data.take(earlier), labels.faulty[earlier], labels.known[earlier]
        if self.incidents != "all":
            shown &= labelled_rows(train, faulty, self.incidents, seed)
        train = train.annotate(label=np.where(shown, faulty, np.nan))
        return train, data.take(later), labels[later]

    def _measured_rows(self, test: Telemetry, labels: Labels, model: Detector) -> Ints:
        if model.context > self.gap + 1:
            raise InputError(f"a window of {model.context} rows needs a gap of {model.context - 1}")
        rows = np.flatnonzero(labels.known & (run_depth(test) >= self.gap))
        rows = np.sort(np.random.default_rng(0).permutation(rows)[: self.most_windows])
        if len(np.unique(labels.faulty[rows])) < 2:
            raise InputError("the test rows must hold both healthy and faulty ones")
        return rows


def _scores(model: Detector, train: Telemetry, test: Telemetry, rows: Ints) -> Floats:
    if isinstance(model, JointDetector):
        return model._score(_only(model, test, rows))
    return model.score(test, past=without_annotations(train)).values[rows]


def _only(model: JointDetector, test: Telemetry, rows: Ints) -> Batch:
    """A batch that asks for these rows, without the cost of all the others."""
    batch = model.inputs.batch(test, model.context)
    return replace(batch, ends=rows, memory=model._new_memory(test.entities))


def _balanced(faulty: Bools) -> Ints:
    """As many healthy rows as faulty ones, the same for every model."""
    rng, size = np.random.default_rng(0), min(faulty.sum(), (~faulty).sum())
    classes = [rng.permutation(np.flatnonzero(members))[:size] for members in (~faulty, faulty)]
    return np.stack(classes, axis=1).ravel()


def _by_vm(
    vms: Array, faulty: Bools, scores: Floats, confirming: tuple[str, ...]
) -> dict[str, dict[str, float]]:
    """The PR-AUC and ROC-AUC of each VM that has a faulty row."""
    units = {}
    for name in dict.fromkeys(vms[faulty].tolist()):
        value = pr_auc(faulty[vms == name], scores[vms == name])
        units[name] = {"pr_auc": value} | ({CONFIRMING: value} if name in confirming else {})
        units[name]["roc_auc"] = roc_auc(faulty[vms == name], scores[vms == name])
    return units


def in_own_steps(data: Telemetry) -> Telemetry:
    """Where VMs differ in their sampling step, each one's times as counts of its own steps."""
    intervals = pd.Series(data.time.view(np.int64)).groupby(data.codes).diff()
    steps = intervals.groupby(data.codes).transform("median")
    if not steps.max() > 1.5 * steps.min():
        return data
    ticks = (intervals / steps).round().clip(lower=1).fillna(0).groupby(data.codes).cumsum()
    return replace(data, time=ticks.to_numpy(np.int64))


def later_rows(data: Telemetry, labels: Labels, train_share: float) -> Bools:
    """Each VM's rows from where `train_share` of its labelled ones have passed."""
    later = np.zeros(len(data), bool)
    later[labels.known] = hold_out_latest(data.codes[labels.known], 1 - train_share)
    if not later.any():
        raise InputError("too few rows have a label to split them by time")
    latest = np.maximum.accumulate(np.where(later, np.arange(len(data)), -1))
    return latest >= data.offsets[data.codes]


def standardised(data: Telemetry, training: Bools) -> Telemetry:
    """Each VM z-scored by its training rows, so that no baseline suffers from their scales."""
    values = np.empty_like(data.values)
    for start, stop in zip(data.offsets, data.offsets[1:], strict=False):
        own = data.values[start:stop]
        complete = own[training[start:stop] & ~np.isnan(own).any(axis=1)]
        values[start:stop] = Scaler.fit(complete).transform(own) if len(complete) else own
    return replace(data, values=values)


def incidents_of(data: Telemetry, faulty: Bools) -> Ints:
    """For each row, the number of the run of faulty rows that it is in, or -1."""
    starts = faulty & ((data.positions == 0) | ~np.roll(faulty, 1))
    return np.where(faulty, np.cumsum(starts) - 1, -1)


def labelled_rows(data: Telemetry, faulty: Bools, count: int, seed: int) -> Bools:
    """`count` of the fleet's incidents and their surroundings. A larger count keeps these."""
    incident, shown = incidents_of(data, faulty), np.zeros(len(data), bool)
    chosen = np.random.default_rng(seed).permutation(incident.max() + 1)[:count]
    for number in chosen:
        first, last = np.flatnonzero(incident == number)[[0, -1]]
        start, stop = data.offsets[data.codes[first] :][:2]
        shown[max(start, first - SURROUNDINGS) : min(stop, last + 1 + SURROUNDINGS)] = True
    return shown & (~faulty | np.isin(incident, chosen))


def jittered(data: Telemetry, jitter: float, rng: np.random.Generator) -> Telemetry:
    """Each row read again up to `jitter` sampling intervals early or late, by interpolation."""
    if not jitter:
        return data
    shift = rng.uniform(-jitter, jitter, len(data))
    towards = np.arange(len(data)) + np.sign(shift).astype(int)
    neighbours = data.values[
        towards.clip(data.offsets[data.codes], data.offsets[data.codes + 1] - 1)
    ]
    return replace(data, values=data.values + np.abs(shift)[:, None] * (neighbours - data.values))
