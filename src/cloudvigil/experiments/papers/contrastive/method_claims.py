"""The paper's claims, each with the rule that decides it."""

from functools import partial

import pandas as pd

from cloudvigil.experiments.papers.contrastive.design import (
    JITTER,
    LEARNING_RATE,
    NEGATIVES,
    PROPOSED,
    SAME_ENCODER,
    TEMPERATURE,
)
from cloudvigil.experiments.papers.contrastive.pairing import clearly_ahead, vm_findings
from cloudvigil.experiments.results import Results, Selection
from cloudvigil.experiments.verdicts import Untestable, findings, lead, measured
from cloudvigil.report import Claim, Finding, Verdict

_PEAKS = (
    (TEMPERATURE, 0.2, "roc_auc", "ROC-AUC", "all four metrics peak there."),
    (LEARNING_RATE, 1e-4, "roc_auc", "ROC-AUC", "1e-5 is too slow and 1e-3 unstable."),
    (NEGATIVES, 2.0, "balanced/f1", "F1", "F1 is 0.902 there, 0.889 at 0.5 and 0.891 at 4."),
)
_JITTER_TOLERANCE = 0.01
_NO_YAHOO = Finding("none", Verdict.UNTESTABLE, "Yahoo S5 may not be redistributed")


def claims(results: Results) -> list[Claim]:
    """In the paper's order."""
    encoders = results.of("encoders")
    headline = findings(encoders.where(model=PROPOSED), _reaches_headline)
    return [
        Claim(
            "Table 1",
            "The method reaches a high ROC-AUC on Yahoo S5.",
            "0.957.",
            "The 95 % interval over seeds reaches that figure.",
            [found for found in headline if found.data.startswith("yahoo")] or [_NO_YAHOO],
        ),
        Claim(
            "Table 1",
            "It is ahead of an MLP, a 1D-CNN, an LSTM and a Transformer.",
            "ROC-AUC 0.957 against 0.872, 0.896, 0.911 and 0.928.",
            'Its ROC-AUC is clearly ahead of each. "Clearly" means that the paired 95 % interval '
            "excludes zero.",
            findings(encoders, _ahead_of_all),
        ),
        Claim(
            "Ablation",
            "The contrastive term helps.",
            "implied; it has no ablation.",
            "Paired by VM, its PR-AUC is clearly ahead of the same encoder's at lambda = 0.",
            vm_findings(partial(clearly_ahead, PROPOSED, SAME_ENCODER), "pr_auc", encoders),
        ),
        *[
            Claim(
                sweep.where,
                f"The best {sweep.title} is {best:g}.",
                theirs,
                f"It has the best mean {heading}, and is clearly ahead of both ends of the sweep.",
                findings(
                    results.of(sweep.experiment), partial(_peaks, sweep.key, best, metric, heading)
                ),
            )
            for sweep, best, metric, heading, theirs in _PEAKS
        ],
        Claim(
            JITTER.where,
            "Sampling jitter does little harm.",
            "ROC-AUC stays between 0.949 and 0.957 up to 30 %.",
            f"At no jitter tried is the mean ROC-AUC {_JITTER_TOLERANCE} below that without any.",
            findings(results.of(JITTER.experiment), _bears_jitter, ", training and test")
            + findings(results.of("test-jitter"), _bears_test_jitter, ", test only"),
        ),
    ]


def jitters_of_test(jobs: Selection) -> dict[float, str]:
    """The name of the ROC-AUC at each jitter of the test rows alone."""
    shaken = [name for name in jobs.metrics if name.startswith("roc_auc/")]
    return {0: "roc_auc"} | {float(name.split("/")[1]): name for name in shaken}


def _reaches_headline(jobs: Selection) -> tuple[bool, str]:
    auc = measured(jobs.by_seed("roc_auc"))
    return auc.high >= 0.957, f"{auc}"


def _ahead_of_all(jobs: Selection) -> tuple[bool, str]:
    aucs = {model: jobs.where(model=model).by_seed("roc_auc") for model in jobs.levels("model")}
    ours = aucs.pop(PROPOSED, None)
    if ours is None or not aucs:
        raise Untestable("it lacks the method or its rivals")
    leads = {model: lead(ours, theirs) for model, theirs in aucs.items()}
    best = min(leads, key=lambda model: leads[model].mean)
    figures = f"{ours.mean():.3f} against {aucs[best].mean():.3f} for the best rival, {best}"
    return all(gain.low > 0 for gain in leads.values()), f"{figures}; lead {leads[best]:+.3f}"


def _peaks(
    key: str, claimed: float, metric: str, heading: str, jobs: Selection
) -> tuple[bool, str]:
    values = _swept(jobs, key, metric)
    if claimed not in list(values)[1:-1]:
        raise Untestable("the sweep lacks values on both sides of the paper's")
    best = max(values, key=lambda level: values[level].mean())
    leads = [lead(values[claimed], values[end]) for end in (min(values), max(values))]
    figures = ", ".join(f"{v.mean():.3f} at {level:g}" for level, v in values.items())
    return best == claimed and all(gain.low > 0 for gain in leads), f"{heading} {figures}"


def _bears_jitter(jobs: Selection) -> tuple[bool, str]:
    return _steady(_swept(jobs, JITTER.key, "roc_auc"))


def _bears_test_jitter(jobs: Selection) -> tuple[bool, str]:
    return _steady({jitter: jobs.by_seed(name) for jitter, name in jitters_of_test(jobs).items()})


def _steady(aucs: dict[float, pd.Series]) -> tuple[bool, str]:
    still = aucs.pop(0, None)
    if still is None or not aucs:
        raise Untestable("it lacks results with and without jitter")
    changes = {jitter: lead(values, still) for jitter, values in aucs.items()}
    worst = min(changes, key=lambda jitter: changes[jitter].mean)
    figures = f"{still.mean():.3f} without; at worst {changes[worst]:+.3f}, at {100 * worst:g} %"
    return changes[worst].mean > -_JITTER_TOLERANCE, figures


def _swept(jobs: Selection, key: str, metric: str) -> dict[float, pd.Series]:
    return {level: jobs.where(**{key: level}).by_seed(metric) for level in sorted(jobs.levels(key))}
