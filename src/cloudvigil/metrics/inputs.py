"""Checking what a measure is given."""

import math
from typing import Any

import numpy as np

from cloudvigil.core.arrays import Array, Bools, Floats
from cloudvigil.core.errors import InputError
from cloudvigil.core.tables.labels import Labels


def with_truth(truth: Any, output: Any) -> tuple[Bools, Array]:
    """Labels, written as for `fit`, and a model's output, less the rows that have no label."""
    truth, output = np.asarray(truth), np.asarray(output)
    if truth.ndim != 1 or truth.shape != output.shape:
        raise InputError(f"got labels of shape {truth.shape} for outputs of shape {output.shape}")
    if truth.dtype == bool:
        return truth, output
    labels = Labels.parse(truth)
    return labels.faulty[labels.known], output[labels.known]


def with_scores(truth: Any, scores: Any) -> tuple[Bools, Floats]:
    """Like `with_truth`, with NaN scores below all others."""
    truth, scores = with_truth(truth, scores)
    return truth, np.where(np.isnan(scores.astype(float)), -np.inf, scores)


def ratio(part: float, whole: float) -> float:
    """`part / whole`, or NaN if there is nothing to measure."""
    return float(part / whole) if whole else math.nan
