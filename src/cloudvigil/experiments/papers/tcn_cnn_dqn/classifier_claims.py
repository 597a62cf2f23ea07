"""The paper's claims about its detector, each with the rule that decides it."""

from functools import partial

import numpy as np
import pandas as pd

from cloudvigil.experiments.papers.tcn_cnn_dqn.design import DETECTOR, RIVALS
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.verdicts import Untestable, findings, lead, measured
from cloudvigil.report import Claim, Finding, Verdict

CLEARLY = '"Clearly" means that the paired 95 % interval excludes zero.'


def percent(jobs: Selection, metric: str = "accuracy", **match: object) -> pd.Series:
    """A metric in percent, by seed."""
    return 100 * jobs.where(**match).by_seed(metric)


def claims(results: Results) -> list[Claim]:
    """In the paper's order."""
    main, ablations = results.of("classifiers"), results.of("ablations")
    return [
        Claim(
            "Table 7",
            "TCN-CNN names the six classes almost without error.",
            "99.8 %, on a random split of overlapping windows.",
            "Its mean accuracy on held-out episodes, to one decimal, is at least 99.8 %.",
            findings(main.where(model=DETECTOR), _near_perfect),
        ),
        *[
            Claim(
                "Tables 5, 7",
                f"TCN-CNN is more accurate than the {rival.upper()}.",
                f"99.8 % against {theirs} %; p < 0.001.",
                f"It is clearly ahead. {CLEARLY}",
                findings(main, partial(_ahead_of, rival, "accuracy")),
            )
            for rival, theirs in zip(RIVALS, (97.8, 96.5, 92.3), strict=True)
        ],
        Claim(
            "Table 5",
            "TCN-CNN overfits less than the MLP.",
            "training minus validation accuracy is 1.23 against 5.68 points.",
            "Its training minus test accuracy is clearly the smaller.",
            findings(main, _overfits_less),
        ),
        Claim(
            "Table 5",
            "One window is classified in good time.",
            "42.3 ms.",
            "A stream takes less CPU time than that for a new row, on one core.",
            findings(main.where(model=DETECTOR), _in_good_time),
        ),
        Claim(
            "Fig 8",
            "With one Zoom branch, a shorter kernel is more accurate.",
            "96.8, 94.3, 92.1 and 91.8 % for kernels of 2, 4, 8 and 16.",
            "The shortest kernel is clearly ahead of the longest.",
            findings(results.of("kernels"), _shorter_is_better),
        ),
        Claim(
            "Fig 9",
            "TCN-CNN converges slowest, but ends with the lowest loss.",
            "by its learning curves.",
            "Of the four models, it takes the most epochs to come within a point of its best "
            "validation accuracy, and its best validation loss is the lowest, on average.",
            findings(main, _slow_but_best),
        ),
        Claim(
            "Table 4",
            "Validation loss turns up again, so early stopping keeps an earlier epoch.",
            "the best is about epoch 200 of 250.",
            "In most runs the best epoch is within the first four fifths of those run.",
            findings(main.where(model=DETECTOR), _stops_early),
        ),
        Claim(
            "Ablation",
            "The Zoom layer matters.",
            "accuracy falls by 8.7 % without it.",
            "TCN-CNN is clearly ahead of the CNN alone.",
            findings(ablations, partial(_ahead_of, "cnn", "accuracy")),
        ),
        Claim(
            "Ablation",
            "The CNN matters for a joint disk and memory fault.",
            "its detection falls by 12.3 % without the CNN.",
            "TCN-CNN's recall of leak_disk is clearly ahead of the Zoom layer's alone.",
            findings(ablations, partial(_ahead_of, "zoom-only", "recall/leak_disk")),
        ),
        Claim(
            "Cost",
            "Training energy, traffic and edge load fall, and latency holds up to 500 VMs.",
            "28.6 % less energy, 42 % less traffic, 18 % more latency.",
            "These describe the authors' hardware and deployment.",
            [Finding("none", Verdict.UNTESTABLE, "there is no such deployment here")],
        ),
    ]


def _near_perfect(jobs: Selection) -> tuple[bool, str]:
    accuracy = measured(percent(jobs))
    return round(accuracy.mean, 1) >= 99.8, f"{accuracy:.2f} %"


def _ahead_of(rival: str, metric: str, jobs: Selection) -> tuple[bool, str]:
    ours, theirs = (percent(jobs, metric, model=model) for model in (DETECTOR, rival))
    gain = lead(ours, theirs)
    return gain.low > 0, f"{ours.mean():.2f} % against {theirs.mean():.2f} %; lead {gain:+.2f}"


def _overfits_less(jobs: Selection) -> tuple[bool, str]:
    ours, theirs = (percent(jobs, "overfit", model=model) for model in (DETECTOR, "mlp"))
    return lead(theirs, ours).low > 0, f"{measured(ours):.2f} against {measured(theirs):.2f} points"


def _in_good_time(jobs: Selection) -> tuple[bool, str]:
    milliseconds = measured(1000 * jobs.by_seed("window_seconds"))
    return milliseconds.high < 42.3, f"{milliseconds:.2f} ms"


def _shorter_is_better(jobs: Selection) -> tuple[bool, str]:
    kernels = sorted(jobs.levels("kernels"))
    if len(kernels) < 2:
        raise Untestable("the sweep lacks the kernels to compare")
    values = [percent(jobs, kernels=kernel) for kernel in kernels]
    ours = ", ".join(f"{v.mean():.1f} % at {k[0]}" for k, v in zip(kernels, values, strict=True))
    gain = lead(values[0], values[-1])
    return gain.low > 0, f"{ours}; lead {gain:+.1f}"


def _slow_but_best(jobs: Selection) -> tuple[bool, str]:
    epochs, losses = {}, {}
    for model in (DETECTOR, *RIVALS):
        if not (own := jobs.where(model=model)):
            raise Untestable(f"the {model} has no results")
        curves = own.raw("validation_accuracy")
        epochs[model] = np.mean([1 + np.argmax(c >= c.max() - 0.01) for c in curves])
        losses[model] = np.mean([curve.min() for curve in own.raw("validation_loss")])
    holds = epochs[DETECTOR] == max(epochs.values()) and losses[DETECTOR] == min(losses.values())
    return holds, "; ".join(f"{m} {epochs[m]:.1f} epochs, loss {losses[m]:.3f}" for m in epochs)


def _stops_early(jobs: Selection) -> tuple[bool, str]:
    curves = jobs.raw("validation_loss")
    best = np.array([1 + curve.argmin() for curve in curves])
    early = best <= 0.8 * np.array([len(curve) for curve in curves])
    return early.mean() > 0.5, f"best epochs {', '.join(map(str, best))} of {len(curves[0])}"
