"""How the VMShield paper's experiments and methods are recognised in a config."""

from collections.abc import Mapping
from typing import Any

from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Setup, Study


def _parts_missing(settings: Mapping[str, Any]) -> set[str]:
    parts = {
        "inputs": settings["boost_inputs"],
        "own profile": settings["afe"]["per_vm"],
        "clustering": settings["dac"],
        "transformer": settings["tbc"]["layers"],
        "boosting": settings["tbc"]["trees"],
    }
    return {part for part, present in parts.items() if not present}


def _without(name: str, *parts: str) -> Method:
    return Method(name, "vmshield", lambda settings: _parts_missing(settings) == set(parts))


ANY_VMSHIELD = Method("vmshield", "vmshield")
DEFAULT = _without("vmshield")
PUBLISHED = _without("as-published", "inputs", "own profile")
WITHOUT_STAGE = {s: _without(f"no-{s}", s) for s in ("clustering", "transformer", "boosting")}
LIGHTGBM, FOREST, XGBOOST, TRANSFORMER, GRU_GBM, LSTM = (
    Method(name, f"{name}-classifier")
    for name in ("lightgbm", "random-forest", "xgboost", "transformer", "gru-gbm", "lstm")
)
TESTED_RIVALS = (TRANSFORMER, GRU_GBM, LSTM)
TESTED_MEASURES = {"accuracy": "Accuracy", "f1": "F1", "tpr": "TPR at 0.5 % FPR"}


def _is_contiguous(setup: Setup) -> bool:
    return bool(setup.options["split"] == "contiguous")


def _is_ablation(setup: Setup) -> bool:
    return _is_contiguous(setup) and len(setup.models) > 1 and setup.has_only(ANY_VMSHIELD)


def _is_whole_set(setup: Setup, single_rows: bool) -> bool:
    """VMShield and LightGBM alone, on all the rows of files that are sorted by class."""
    windows = setup.sweep.get("window") or [model.get("window") for model in setup.models]
    return (
        _is_contiguous(setup)
        and setup.options["within"] == "class"
        and setup.has_only(DEFAULT, LIGHTGBM)
        and (set(windows) == {1}) == single_rows
    )


_FOLDS = "vmshield/folds"
STUDIES = {
    "ablations": Study(_FOLDS, when=_is_ablation),
    "single-rows": Study(_FOLDS, when=lambda setup: _is_whole_set(setup, single_rows=True)),
    "file-order": Study(_FOLDS, when=lambda setup: _is_whole_set(setup, single_rows=False)),
    "pods": Study(_FOLDS, when=lambda setup: _is_contiguous(setup) and setup.sources == {"nezha"}),
    "contiguous": Study(_FOLDS, when=_is_contiguous, in_parts=True),
    "random": Study(_FOLDS, when=lambda setup: not _is_contiguous(setup), in_parts=True),
    "unseen": Study("vmshield/unseen"),
    "cost": Study("vmshield/cost"),
    "mitigation": Study("vmshield/mitigation"),
}


def baselines(jobs: Selection) -> list[str]:
    """The models other than VMShield that have results."""
    others = [model for model in jobs.levels("model") if model not in ANY_VMSHIELD.labels(jobs)]
    return [model for model in others if jobs.where(model=model)]


def worlds_of(jobs: Selection) -> list[str]:
    """The worlds in which the closed loop ran."""
    return list(dict.fromkeys(metric.split("/", 2)[1] for metric in jobs.metrics))


def policies_of(jobs: Selection) -> list[str]:
    """The policies that acted in the closed loop."""
    return list(dict.fromkeys(metric.split("/", 2)[2] for metric in jobs.metrics))
