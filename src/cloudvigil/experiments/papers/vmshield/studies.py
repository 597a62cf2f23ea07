"""How the VMShield paper's experiments and methods are recognised in a config."""

from collections.abc import Iterator, Mapping
from typing import Any

from cloudvigil.core.saving.registry import model_class
from cloudvigil.experiments.budget import JobSettings, below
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
PUBLISHED = Method("vmshield-paper", "vmshield-paper")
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


def budget(job: JobSettings) -> Iterator[str]:
    """The paper has ten folds of all its rows. It gives no settings, so they are the defaults."""
    yield from below(job.options, folds=10)
    if most := job.options.get("most_labels"):
        yield f"most_labels is {most:,}, and the paper trains on every row"
    if job.model["model"] not in (DEFAULT.model, PUBLISHED.model):
        yield from below(job.model, epochs=40, trees=100)
        return
    defaults = model_class(job.model["model"])().model_dump()
    for stage in ("afe", "tbc"):
        # A part that is switched off is an ablation, not a reduction.
        sizes = [
            key for key in ("epochs", "epoch_size", "trees", "width") if job.model[stage].get(key)
        ]
        short = below(job.model[stage], **{key: defaults[stage][key] for key in sizes})
        yield from (f"{stage}.{phrase}" for phrase in short)


def baselines(jobs: Selection) -> list[str]:
    """The models other than VMShield that have results."""
    shields = ANY_VMSHIELD.labels(jobs) + PUBLISHED.labels(jobs)
    return [name for name in jobs.levels("model") if name not in shields and jobs.where(model=name)]


def unequal_features(method: Method, jobs: Selection) -> str:
    """Why the baselines were not given what this VMShield works from, if they were not."""
    job = method.of(jobs).jobs[0]
    model = jobs.results.config.models[job.model] | job.setting
    # A protocol without the option gave the baselines the bare readings.
    given = jobs.results.config.experiments[job.experiment].options.get("profiles", False)
    if model["window"] == 1 or given == model["afe"]["per_vm"]:
        return ""
    return f"only {'the baselines know' if given else 'VMShield knows'} what is usual for each VM"


def worlds_of(jobs: Selection) -> list[str]:
    """The worlds in which the closed loop ran."""
    return list(dict.fromkeys(metric.split("/", 2)[1] for metric in jobs.metrics))


def policies_of(jobs: Selection) -> list[str]:
    """The policies that acted in the closed loop."""
    return list(dict.fromkeys(metric.split("/", 2)[2] for metric in jobs.metrics))
