"""Preprocessing shared by all methods. Whatever is fitted is fitted on training rows only."""

from cloudvigil.core.tables.steps import carry_forward, run_depth, sampling_step
from cloudvigil.preprocessing.balancing import class_weights, oversample, smote, undersample
from cloudvigil.preprocessing.categories import CategoryEncoder
from cloudvigil.preprocessing.features import (
    Smoother,
    counter_rate,
    running_totals,
    smooth,
    trailing_sum,
)
from cloudvigil.preprocessing.grid import find_gaps, impute, steps_by_vm, to_grid
from cloudvigil.preprocessing.novelty import NoveltyDetector
from cloudvigil.preprocessing.scaling import Scaler, Scaling, glitches
from cloudvigil.preprocessing.splits import (
    contiguous_folds,
    hold_out_blocks,
    hold_out_groups,
    hold_out_latest,
    purge,
    split_by_time,
)
from cloudvigil.preprocessing.windows import Windows, window_moments, window_table

__all__ = [
    "CategoryEncoder",
    "NoveltyDetector",
    "Scaler",
    "Scaling",
    "Smoother",
    "Windows",
    "carry_forward",
    "class_weights",
    "contiguous_folds",
    "counter_rate",
    "find_gaps",
    "glitches",
    "hold_out_blocks",
    "hold_out_groups",
    "hold_out_latest",
    "impute",
    "oversample",
    "purge",
    "run_depth",
    "running_totals",
    "sampling_step",
    "smooth",
    "smote",
    "split_by_time",
    "steps_by_vm",
    "to_grid",
    "trailing_sum",
    "undersample",
    "window_moments",
    "window_table",
]
