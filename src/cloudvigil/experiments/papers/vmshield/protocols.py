"""Attack against normal by cross-validation, on kinds never seen, and against the clock."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, precision_recall_curve

from cloudvigil.core.arrays import Array, Bools, Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.estimators.classifier import Classifier
from cloudvigil.core.estimators.model import Model
from cloudvigil.core.tables.labels import NORMAL, Labels
from cloudvigil.core.tables.telemetry import Telemetry, concat
from cloudvigil.experiments.general_protocols import without_annotations
from cloudvigil.experiments.protocol import (
    Outcome,
    Protocol,
    cpu_seconds,
    labels_of,
    window_seconds,
)
from cloudvigil.metrics import point_metrics, pr_auc, tpr_at_fpr
from cloudvigil.preprocessing import CategoryEncoder, contiguous_folds, hold_out_latest, purge
from cloudvigil.vmshield import VMShield
from cloudvigil.vmshield.afe.encoder import trailing
from cloudvigil.vmshield.afe.profiles import VMProfiles

ATTACK = "attack"
_ROWS_SHOWN = 10


LOW_FPR = 0.005
RECALLS = np.linspace(0.02, 1, 50)
_BINS = 10


class Folds(Protocol):
    """Each row is tested once, by a model that was fitted on the other folds."""

    role: ClassVar[type[Model]] = Classifier

    folds: int = Field(default=10, ge=2, le=100)
    split: Literal["contiguous", "random"] = "contiguous"
    """Runs of rows, with a window's gap on each side; or single rows, as the paper draws them."""
    within: Literal["vm", "class"] = "vm"
    """What is cut into runs: each VM's time, or each class's rows where files are sorted by it."""
    most_labels: int | None = Field(default=None, ge=2)
    """Train on a random sample of this many of a fold's labelled rows."""
    profiles: bool = True
    """Give a baseline that reads windows VMShield's deviations from each VM's healthy profile."""
    window_label: Literal["last", "any"] = "last"
    """A window is an attack if its last row is; or, as in Eq 16, if any of its rows is."""

    def run(self, data: Telemetry, model: Classifier, seed: int) -> Outcome:
        labels, rng = labels_of(data), np.random.default_rng(seed)
        if self.window_label == "any":
            labels = any_row_labels(data, labels, model.context)
        truth, scores = labels.faulty, np.full(len(data), np.nan)
        flagged, units = np.zeros(len(data), bool), {}
        for fold, (train, test) in enumerate(self._parts(data, labels, model.context, rng)):
            readable = as_read_by(model, data, train, self.profiles)
            seconds = cpu_seconds(self._fit, model, readable, labels, train, rng)
            scores[test] = scores_of(model, readable, test)
            flagged[test] = scores[test] > model.threshold
            judged = test & labels.known & ~np.isnan(scores)
            measures = quality(truth[judged], scores[judged], flagged[judged])
            units[f"fold {fold}"] = measures | {"fit_seconds": seconds}

        judged = labels.known & ~np.isnan(scores)
        pooled = quality(truth[judged], scores[judged], flagged[judged])
        metrics = pd.DataFrame(units).mean(axis=1).to_dict()
        metrics |= {f"pooled/{name}": pooled[name] for name in ("f1", "tpr")}
        metrics["window_seconds"] = window_seconds(model, _part(model, readable, judged))
        # The rows around the first attack that follows a full window of scored ones.
        onset = int(np.argmax(judged & truth & np.roll(judged & ~truth, _ROWS_SHOWN // 2)))
        shown = slice(max(onset - _ROWS_SHOWN // 2, 0), onset + _ROWS_SHOWN // 2)
        sample = {
            "metrics": np.array(data.metrics),
            "readings": data.values[shown],
            "truth": truth[shown],
            "flagged": flagged[shown],
        }
        return Outcome(metrics, units, curves(truth[judged], scores[judged]) | sample)

    def _parts(
        self, data: Telemetry, labels: Labels, context: int, rng: np.random.Generator
    ) -> Iterator[tuple[Bools, Bools]]:
        if self.split == "contiguous":
            series = data.codes if self.within == "vm" else labels.codes
            folds = contiguous_folds(series, self.folds, context - 1)
            if self.within == "vm" or context > 1:
                return folds
            # A record's duplicates go to the fold of its first occurrence.
            records = pd.DataFrame(data.values).assign(**data.categories)
            kinds = pd.util.hash_pandas_object(records, index=False)
            _, first, inverse = np.unique(kinds, return_index=True, return_inverse=True)
            return ((~test[first[inverse]], test[first[inverse]]) for _, test in folds)
        fold_of = rng.permutation(len(data)) % self.folds
        return ((fold_of != fold, fold_of == fold) for fold in range(self.folds))

    def _fit(
        self,
        model: Classifier,
        data: Telemetry,
        labels: Labels,
        train: Bools,
        rng: np.random.Generator,
    ) -> None:
        taught = np.zeros(len(data), bool)
        taught[rng.permutation(np.flatnonzero(train & labels.known))[: self.most_labels]] = True
        # Windows need their neighbours. After a random split, those include the test rows.
        seen = taught if model.context == 1 else train | (self.split == "random")
        fit_binary(model, data, labels, taught, seen)


def any_row_labels(data: Telemetry, labels: Labels, window: int) -> Labels:
    """Eq 16: each row is an attack if any row of the window that ends there is."""
    rows = np.arange(len(data))
    since = rows - np.maximum.accumulate(np.where(labels.faulty, rows, -len(data) - window))
    attack = since <= np.minimum(data.positions, window - 1)
    return Labels.parse(np.where(attack, ATTACK, np.where(labels.known, NORMAL, "")))


def fit_binary(
    model: Classifier, data: Telemetry, labels: Labels, taught: Bools, seen: Bools
) -> None:
    """Fit on the `seen` rows, with "attack" or "normal" for the `taught` ones."""
    binary = np.where(taught, np.where(labels.faulty, ATTACK, NORMAL), "")
    model.fit(_part(model, replace(data, annotations={"label": binary}), seen), "label")


def scores_of(model: Classifier, data: Telemetry, test: Bools) -> Floats:
    """The scores of the `test` rows, whose windows may reach into the rows around them."""
    near = ~purge(test, model.context - 1)
    return model.stream().update(_part(model, without_annotations(data), near)).values[test[near]]


def as_read_by(model: Classifier, data: Telemetry, train: Bools, profiles: bool) -> Telemetry:
    """The data for a baseline: with VMShield's features if asked, and text one-hot if need be."""
    if profiles and model.context > 1 and not isinstance(model, VMShield):
        data = _with_profile_features(data, train & ~labels_of(data).faulty)
    if model.reads_categories or not data.categories:
        return data
    encoder = CategoryEncoder.fit({name: text[train] for name, text in data.categories.items()})
    one_hot = encoder.one_hot(data.categories)
    names = (*data.metrics, *(f"category {code}" for code in range(one_hot.shape[1])))
    return replace(data, metrics=names, values=np.hstack([data.values, one_hot]), categories={})


def _with_profile_features(data: Telemetry, healthy: Bools) -> Telemetry:
    """Beside the readings, their deviations and residuals from what is usual for each VM."""
    readings = pd.DataFrame(data.values)
    filled = readings.groupby(data.codes).ffill().fillna(readings[healthy].median()).fillna(0)
    complete = replace(data, values=filled.to_numpy())
    fitted = VMProfiles.fit(complete, np.flatnonzero(healthy), per_vm=True)
    own = fitted.of(data)
    signals = fitted.signals(fitted.standardise(complete.values, own), own)
    names = [f"{kind} of {name}" for kind in ("deviation", "residual") for name in data.metrics]
    metrics = (*data.metrics, *names, "size of the residuals")
    return replace(data, metrics=metrics, values=np.hstack([data.values, signals]))


def _part(model: Classifier, data: Telemetry, rows: Bools) -> Telemetry:
    """Single rows are numbered afresh, since a sample of them has no regular step."""
    part = data.take(rows)
    return replace(part, time=part.positions) if model.context == 1 else part


class Unseen(Protocol):
    """Train on each VM's past, less one kind of attack at a time, and test on what follows.

    Each metric is one kind's TPR at 0.5 % FPR: `seen/` with every kind in training, `unseen/`
    without that one, and `unlabelled/` from healthy rows alone, for models that can do that.
    """

    role: ClassVar[type[Model]] = Classifier

    train_share: float = Field(default=0.6, gt=0, lt=1)
    profiles: bool = True
    """Give a baseline that reads windows VMShield's deviations from each VM's healthy profile."""

    def run(self, data: Telemetry, model: Classifier, seed: int) -> Outcome:
        labels = labels_of(data)
        test = hold_out_latest(data.codes, 1 - self.train_share)
        data, kinds = (
            as_read_by(model, data, ~test, self.profiles),
            dict(enumerate(labels.classes[1:], 1)),
        )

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


class Latency(Protocol):
    """Median CPU times on one thread. A tick takes a new row of each VM through all four stages."""

    role: ClassVar[type[Model]] = VMShield

    fleets: tuple[Annotated[int, Field(ge=1, le=100_000)], ...] = (1, 10, 100, 1000)
    """Numbers of VMs, which are copies of the data's."""
    ticks: int = Field(default=20, ge=1)

    def run(self, data: Telemetry, model: VMShield, seed: int) -> Outcome:
        rows = model.window + self.ticks
        if data.lengths.min() < rows:
            raise InputError(f"timing needs {rows} rows of every VM")
        model.fit(data, "label")
        latest = without_annotations(data).last(rows)
        metrics = {f"{vms}/tick_seconds": self._tick(model, latest, vms) for vms in self.fleets}
        for stage, work in _stages(model, latest.select(latest.entities[:1])).items():
            metrics[f"{stage}/stage_seconds"] = _median_seconds([work] * self.ticks)
        return Outcome(metrics)

    def _tick(self, model: VMShield, data: Telemetry, vms: int) -> float:
        fleet, stream = copies(data, vms), model.stream()
        stream.update(fleet.take(fleet.positions < model.window))
        ticks = [fleet.take(fleet.positions == model.window + tick) for tick in range(self.ticks)]
        return _median_seconds([partial(stream.decide, tick) for tick in ticks])


def copies(data: Telemetry, vms: int) -> Telemetry:
    """A fleet of this many VMs, made by repeating those of `data`."""
    own = [vm for _, vm in data.by_entity()]
    more = [replace(own[n % len(own)], entities=(f"copy {n}",)) for n in range(len(own), vms)]
    return concat([*own[:vms], *more])


def _stages(model: VMShield, one_vm: Telemetry) -> dict[str, Callable[[], object]]:
    """Each stage's own work for the VM's last row."""
    encoder, tokeniser, controller = model.encoder, model.tokeniser, model.dmc.clone()
    data = model.inputs.batch(model.inputs.conform(one_vm)[0], model.window).data
    rows, ends = encoder.rows(data), np.array([len(data) - 1])
    needed, reading = trailing(ends, tokeniser.tokens)[0], tokeniser.tokenise(rows, ends)
    stages: dict[str, Callable[[], object]] = {
        "encoder": lambda: encoder.encode(encoder.rows(data), needed)
    }
    if model.clusters:
        stages["clustering"] = partial(model.clusters.assign, encoder.encode(rows, needed)[0])
    if classifier := model.classifier:
        stages["classifier"] = lambda: classifier.probability(
            reading.sequences, tokeniser.table(rows, ends, reading) if model.boost_inputs else None
        )
    return stages | {"controller": partial(controller.act, [0.9])}


def _median_seconds(calls: list[Callable[[], object]]) -> float:
    return float(np.median([cpu_seconds(call) for call in calls]))


def quality(truth: Bools, scores: Floats, flagged: Bools) -> dict[str, float]:
    """`tpr` is at 0.5 % FPR; `false_alarms` are per 10,000 rows of either class."""
    counted = point_metrics(truth, flagged)
    rows, predicted, observed = _reliability(truth, scores)
    return {name: counted[name] for name in ("f1", "accuracy", "precision", "recall")} | {
        "tpr": tpr_at_fpr(truth, scores, LOW_FPR),
        "pr_auc": pr_auc(truth, scores),
        "false_alarms": 10_000 * float(np.mean(flagged & ~truth)),
        "brier": float(brier_score_loss(truth, scores.clip(0, 1), pos_label=True)),
        "calibration_error": float(np.average(np.abs(predicted - observed), weights=rows)),
    }


def curves(truth: Bools, scores: Floats) -> dict[str, Array]:
    """The precision at each of `RECALLS`, and the share of attacks against the mean score."""
    precision, recall, _ = precision_recall_curve(truth, scores)
    strictest = np.searchsorted(-recall, -RECALLS, side="right") - 1
    _, predicted, observed = _reliability(truth, scores)
    return {"precision": precision[strictest], "predicted": predicted, "observed": observed}


def _reliability(truth: Bools, scores: Floats) -> tuple[Array, Floats, Floats]:
    """For each tenth of the range that has scores: their number, mean, and share of attacks."""
    observed, predicted = calibration_curve(truth, scores.clip(0, 1), pos_label=True, n_bins=_BINS)
    bins = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], scores)
    return np.unique(bins, return_counts=True)[1], predicted, observed
