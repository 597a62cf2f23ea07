"""Splitting labelled telemetry by episode, and measuring a classifier on the result."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from cloudvigil.core.arrays import Floats, Ints, offsets_of
from cloudvigil.core.errors import InputError
from cloudvigil.core.fine_tuning import FineTunable
from cloudvigil.core.tables.labels import UNLABELLED
from cloudvigil.core.tables.telemetry import Telemetry
from cloudvigil.experiments.protocol import labels_of
from cloudvigil.metrics import point_metrics, roc_auc
from cloudvigil.nn.sampling import episodes
from cloudvigil.preprocessing import Windows, run_depth

FOLDS = 5
STRIDE = 7


def as_episodes(data: Telemetry, window: int) -> Telemetry:
    """Each labelled episode that can hold a window, as a VM of its own, which no window leaves."""
    codes = labels_of(data).codes
    episode = episodes(codes, run_depth(data) == 0, window)
    kept = (codes != UNLABELLED) & (np.bincount(episode)[episode] >= window)
    numbers, lengths = np.unique(episode[kept], return_counts=True)
    if not len(numbers):
        raise InputError(f"no labelled episode is as long as a window of {window} rows")
    names = tuple(f"episode-{number}" for number in numbers)
    return replace(data.take(kept), entities=names, offsets=offsets_of(lengths))


def episode_fold(data: Telemetry, window: int, seed: int) -> tuple[Telemetry, Telemetry]:
    """Training and test episodes. Each class's are dealt to five folds; `seed` picks one."""
    data = as_episodes(data, window)
    classes = pd.Series(data["label"][data.offsets[:-1]])
    test = (classes.groupby(classes).cumcount() % FOLDS == seed % FOLDS).to_numpy()[data.codes]
    return data.take(~test), data.take(test)


def environments(data: Telemetry) -> tuple[Telemetry, Telemetry]:
    """The first half of the VMs, which is familiar, and the rest, which is not."""
    half = len(data.entities) // 2
    if not half:
        raise InputError("two environments need at least two VMs")
    return data.select(data.entities[:half]), data.select(data.entities[half:])


def spaced_windows(model: FineTunable, data: Telemetry, scale: float = 1) -> tuple[Floats, Ints]:
    """Every seventh window of `data` times `scale`, standardised by the model, and its class."""
    batch = model.inputs.batch(model.inputs.conform(data)[0], model.window)
    ends = batch.ends[::STRIDE]
    codes = labels_of(data).codes_among(model.classes)[ends]
    return model.standardise(scale * Windows(batch.data.values, ends, model.window)[:]), codes


def quality(probabilities: Floats, codes: Ints) -> dict[str, float]:
    """Accuracy and macro F1 over all classes, then measures of fault against normal (Eq 7)."""
    predicted, scores = probabilities.argmax(axis=1), probabilities[:, 1:].sum(axis=1)
    binary = point_metrics(codes > 0, scores >= 0.5)
    return {
        "accuracy": float(np.mean(predicted == codes)),
        "f1": float(f1_score(codes, predicted, average="macro")),
        "binary_accuracy": binary["accuracy"],
        "roc_auc": roc_auc(codes > 0, scores),
        "false_alarm_rate": binary["false_alarm_rate"],
    }
