"""How the contrastive paper's experiments and methods are recognised in a config."""

from collections.abc import Iterator
from dataclasses import dataclass

from cloudvigil.experiments.budget import JobSettings, below, unlike
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Setup, Study


def supervised(name: str, encoder: str) -> Method:
    """The paper's model at lambda = 0, which is plain cross-entropy on the labelled windows."""
    return Method(
        name, "contrastive-paper", lambda s: not s["contrastive_weight"] and s["encoder"] == encoder
    )


def _ours(name: str, *, cnn: bool = False, contrast: bool, self_supervised: bool) -> Method:
    """`ContrastiveDetector` with or without the paper's encoder, and each of its two parts."""
    wanted = cnn, contrast, self_supervised
    return Method(
        name,
        "contrastive",
        lambda s: (
            (s["encoder"] == "cnn", s["contrastive_weight"] > 0, s["self_supervised"]) == wanted
        ),
    )


PROPOSED = Method("proposed", "contrastive-paper", lambda s: s["contrastive_weight"] > 0)
SAME_ENCODER = supervised("cnn", "cnn")
LABELLED_ONLY = supervised("labelled-only", "per-metric")
DEFAULT = _ours("contrastive", contrast=True, self_supervised=True)
NO_CONTRAST = _ours("no-contrast", contrast=False, self_supervised=True)
CROSS_ENTROPY = _ours("cross-entropy", contrast=False, self_supervised=False)
DEFAULT_CNN = _ours("contrastive-cnn", cnn=True, contrast=True, self_supervised=True)
CROSS_ENTROPY_CNN = _ours("cross-entropy-cnn", cnn=True, contrast=False, self_supervised=False)
LIGHTGBM = Method("lightgbm", "lightgbm-classifier")
Z_SCORE, CHANCE = Method("z-score", "robust-z"), Method("random", "random")


@dataclass(frozen=True)
class Sensitivity:
    """One of the sensitivity studies."""

    name: str
    key: str
    title: str
    where: str
    logarithmic: bool = False


TEMPERATURE = Sensitivity("temperature", "temperature", "temperature", "Fig 2", True)
LEARNING_RATE = Sensitivity("learning-rate", "learning_rate", "learning rate", "Fig 3", True)
NEGATIVES = Sensitivity("negative-ratio", "negative_ratio", "negative ratio", "Fig 4")
JITTER = Sensitivity("jitter", "jitter", "sampling jitter", "Fig 5")
WEIGHT = Sensitivity(
    "lambda", "contrastive_weight", "contrastive weight lambda", "Not in the paper"
)
SWEEPS = (TEMPERATURE, LEARNING_RATE, NEGATIVES, JITTER, WEIGHT)


def _with_labels(incidents: int | str, *methods: Method) -> Study:
    """So many incidents are labelled, and one of these methods is there."""
    return Study(
        _PROTOCOL,
        when=lambda setup: setup.options["incidents"] == incidents and any(map(setup.has, methods)),
    )


def _is_proposed(setup: Setup) -> bool:
    return setup.has_only(PROPOSED)


_PROTOCOL = "contrastive/time-split"
STUDIES = {
    "test-jitter": Study(
        _PROTOCOL, when=lambda setup: _is_proposed(setup) and setup.options["test_jitters"]
    ),
    "encoders": _with_labels("all", PROPOSED),
    **{sweep.name: Study(_PROTOCOL, (sweep.key,), _is_proposed) for sweep in SWEEPS},
    "no-labels": _with_labels(0, DEFAULT),
    "five-labels": _with_labels(5, DEFAULT, DEFAULT_CNN),
    "all-labels": _with_labels("all", DEFAULT),
    "rivals": _with_labels("all", LIGHTGBM, Z_SCORE, CHANCE),
    "few-labels": Study(_PROTOCOL, ("incidents",)),
    "left-out": Study(_PROTOCOL, ("left_out",)),
}


def budget(job: JobSettings) -> Iterator[str]:
    """The paper states three settings and no length of training, so that is the model's default."""
    if job.model["model"] == "contrastive" or job.options["incidents"] != "all":
        # Our extension, and the rivals that get its budget.
        yield from below(job.model, epochs=8, epoch_steps=25, batch_size=128)
    elif job.model["model"] == "contrastive-paper":
        yield from below(
            job.model, epochs=100, patience=10, epoch_steps=25, batch_size=128, window=64
        )
        if PROPOSED.matches(job.model):
            stated = {"temperature": 0.2, "learning_rate": 1e-4, "negative_ratio": 2}
            yield from unlike(job.model, job.swept, **stated)


def jitters_of_test(jobs: Selection) -> dict[float, str]:
    """The name of the ROC-AUC at each jitter of the test rows alone."""
    shaken = [name for name in jobs.metrics if name.startswith("roc_auc/")]
    return {0: "roc_auc"} | {float(name.split("/")[1]): name for name in shaken}
