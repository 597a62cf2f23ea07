"""The effects that decide the contrastive paper's claims, and ours. The words are in text.yaml."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from cloudvigil.experiments.papers.contrastive.protocols import CONFIRMING
from cloudvigil.experiments.papers.contrastive.studies import (
    CHANCE,
    CROSS_ENTROPY,
    CROSS_ENTROPY_CNN,
    DEFAULT,
    DEFAULT_CNN,
    JITTER,
    LABELLED_ONLY,
    LEARNING_RATE,
    LIGHTGBM,
    NEGATIVES,
    NO_CONTRAST,
    PROPOSED,
    SAME_ENCODER,
    TEMPERATURE,
    Z_SCORE,
    Sensitivity,
    jitters_of_test,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Studies
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import (
    Condition,
    Evidence,
    Test,
    Untestable,
    finding,
    findings,
    lead,
    measured,
    untestable,
    without_interval,
)
from cloudvigil.metrics import Estimate, compare
from cloudvigil.report import Claim, Finding, Verdict

_HEADLINE_AUC = 0.957
_JITTER_TOLERANCE = 0.01
_GAIN = 1.5
_HEADINGS = {"roc_auc": "ROC-AUC", "balanced/f1": "F1"}


def claims(studies: Studies, text: Text) -> list[Claim]:
    """The paper's in its order, then those for `ContrastiveDetector`, from no labels to all."""
    return _paper_claims(studies, text) + _extension_claims(studies, text)


def _paper_claims(studies: Studies, text: Text) -> list[Claim]:
    def peak(sweep: Sensitivity, best: float, metric: str) -> Claim:
        found = findings(PROPOSED.of(studies[sweep.name]), partial(_peaks, sweep, best, metric))
        return text.claim(sweep.name, found, sweep=sweep, best=best, heading=_HEADINGS[metric])

    encoders = studies["encoders"]
    on_yahoo = [
        found
        for found in findings(PROPOSED.of(encoders), _reaches_headline)
        if found.data.startswith("yahoo")
    ]
    term_helps = partial(_clearly_ahead, PROPOSED, SAME_ENCODER, "pr_auc")
    jitter = findings(PROPOSED.of(studies[JITTER.name]), _bears_jitter, ", training and test")
    jitter += findings(PROPOSED.of(studies["test-jitter"]), _bears_test_jitter, ", test only")
    return [
        text.claim("headline", on_yahoo or [untestable("Yahoo S5 may not be redistributed")]),
        text.claim("encoders", findings(encoders, _ahead_of_all)),
        text.claim("contrastive-term", _by_set_and_pooled(term_helps, encoders)),
        peak(TEMPERATURE, 0.2, "roc_auc"),
        peak(LEARNING_RATE, 1e-4, "roc_auc"),
        peak(NEGATIVES, 2, "balanced/f1"),
        text.claim("jitter", jitter, tolerance=_JITTER_TOLERANCE),
    ]


def _extension_claims(studies: Studies, text: Text) -> list[Claim]:
    """Judged on the VMs that did not tune the defaults."""

    def claim(key: str, test: Test, study: str, *rivals: Selection) -> Claim:
        return text.claim(key, _by_set_and_pooled(test, studies[study], *rivals), gain=_GAIN)

    rivals = studies["rivals"]
    per_metric = partial(_multiplies, DEFAULT, [CROSS_ENTROPY, LABELLED_ONLY])
    cnn = partial(_multiplies, DEFAULT_CNN, [CROSS_ENTROPY_CNN, SAME_ENCODER])
    beats_chance = partial(_clearly_ahead, DEFAULT, CHANCE, CONFIRMING)
    term_helps = partial(_clearly_ahead, DEFAULT, NO_CONTRAST, CONFIRMING)
    return [
        claim("no-labels", beats_chance, "no-labels", CHANCE.of(rivals)),
        claim("five-labels", per_metric, "five-labels"),
        claim("five-labels-cnn", cnn, "five-labels"),
        claim("five-labels-contrastive-term", term_helps, "five-labels"),
        claim("ahead-of-lightgbm", partial(_ahead, LIGHTGBM), "all-labels", rivals),
        claim("ahead-of-z-score", partial(_ahead, Z_SCORE), "all-labels", rivals),
        text.claim("left-out", findings(studies["left-out"], _finds_the_unseen)),
    ]


def _by_set_and_pooled(test: Test, jobs: Selection, *rivals: Selection) -> list[Finding]:
    """The verdict on each data set of `jobs` and, if there are several, on all their VMs."""

    def with_rivals(own: Selection) -> Evidence:
        theirs = [job for other in rivals for job in other.jobs if job.dataset in own.datasets]
        return test(Selection(own.results, own.jobs + theirs))

    found = findings(jobs, with_rivals)
    if len(found) > 1 and all(each.verdict != Verdict.UNTESTABLE for each in found):
        found.append(finding("all together", jobs, with_rivals))
    return found


def _by_vm(jobs: Selection, metric: str) -> pd.Series:
    """One model's metric on each data set's VMs, averaged over seeds."""
    return pd.concat({d: jobs.where(dataset=d).by_unit(metric).dropna() for d in jobs.datasets})


def _results_of(method: Method, jobs: Selection, metric: str) -> pd.Series:
    if not (own := method.of(jobs)):
        raise Untestable(f"{method.label(jobs)} has no results")
    return _by_vm(own, metric)


def _clearly_ahead(first: Method, second: Method, metric: str, jobs: Selection) -> Evidence:
    ours, theirs = _results_of(first, jobs, metric).align(_results_of(second, jobs, metric))
    gain, tests = lead(ours, theirs), compare(ours, theirs)
    return Evidence(
        [Condition(gain, "clearly above")],
        f"PR-AUC {ours.mean():.3f} against {theirs.mean():.3f}; lead {gain:+.3f} on {gain.count} "
        f"VMs; t-test p = {tests.t_test_p:.2g}, Wilcoxon p = {tests.wilcoxon_p:.2g}",
    )


def _multiplies(method: Method, rivals: Sequence[Method], jobs: Selection) -> Evidence:
    ours = _results_of(method, jobs, CONFIRMING)
    gain, words = _against_best(ours, rivals, jobs)
    ratio = ours.mean() / (ours.mean() - gain.mean)
    return Evidence(
        [Condition(without_interval(ratio), "at least", _GAIN)], f"{ratio:.2f} times: {words}"
    )


def _ahead(rival: Method, jobs: Selection) -> Evidence:
    gain, words = _against_best(_results_of(DEFAULT, jobs, CONFIRMING), [rival], jobs)
    return Evidence([Condition(gain, "above")], words)


def _against_best(
    ours: pd.Series, rivals: Sequence[Method], jobs: Selection
) -> tuple[Estimate, str]:
    theirs = {
        label: _by_vm(own, CONFIRMING)
        for rival in rivals
        for label in rival.labels(jobs)
        if (own := jobs.where(model=label))
    }
    if not theirs:
        raise Untestable("the rival has no results")
    best = max(theirs, key=lambda label: theirs[label].mean())
    gain = lead(ours, theirs[best])
    noise = ", within noise" if gain.low <= 0 <= gain.high else ""
    words = f"{ours.mean():.3f} against {theirs[best].mean():.3f} for {best}"
    return gain, f"{words}; lead {gain:+.3f} on {gain.count} VMs{noise}"


def _finds_the_unseen(jobs: Selection) -> Evidence:
    def unseen(method: Method) -> pd.Series:
        by_kind = {
            kind: method.of(jobs).where(left_out=kind).by_seed(f"pr_auc/{kind}")
            for kind in jobs.levels("left_out")
        }
        return pd.DataFrame(by_kind).mean(axis=1)

    ours, theirs = unseen(DEFAULT), unseen(CROSS_ENTROPY)
    gain = lead(ours, theirs)
    words = f"{ours.mean():.3f} against {theirs.mean():.3f}; lead {gain:+.3f}"
    return Evidence([Condition(gain, "clearly above")], words)


def _reaches_headline(jobs: Selection) -> Evidence:
    auc = measured(jobs.by_seed("roc_auc"))
    return Evidence([Condition(auc, "not clearly below", _HEADLINE_AUC)], f"{auc}")


def _ahead_of_all(jobs: Selection) -> Evidence:
    aucs = {model: jobs.where(model=model).by_seed("roc_auc") for model in jobs.levels("model")}
    ours = aucs.pop(PROPOSED.label(jobs))
    if not aucs:
        raise Untestable("it lacks its rivals")
    leads = {model: lead(ours, theirs) for model, theirs in aucs.items()}
    best = min(leads, key=lambda model: leads[model].mean)
    return Evidence(
        [Condition(gain, "clearly above") for gain in leads.values()],
        f"{ours.mean():.3f} against {aucs[best].mean():.3f} for the best rival, {best}; "
        f"lead {leads[best]:+.3f}",
    )


def _peaks(sweep: Sensitivity, claimed: float, metric: str, jobs: Selection) -> Evidence:
    values = _swept(jobs, sweep.key, metric)
    if claimed not in list(values)[1:-1]:
        raise Untestable("the sweep lacks values on both sides of the paper's")
    leads = [lead(values[claimed], other) for other in values.values()]
    ends = [Condition(gain, "clearly above") for gain in (leads[0], leads[-1])]
    words = ", ".join(f"{v.mean():.3f} at {level:g}" for level, v in values.items())
    return Evidence(
        [*ends, *[Condition(gain, "at least") for gain in leads]], f"{_HEADINGS[metric]} {words}"
    )


def _bears_jitter(jobs: Selection) -> Evidence:
    return _steady(_swept(jobs, JITTER.key, "roc_auc"))


def _bears_test_jitter(jobs: Selection) -> Evidence:
    return _steady({jitter: jobs.by_seed(name) for jitter, name in jitters_of_test(jobs).items()})


def _steady(aucs: dict[float, pd.Series]) -> Evidence:
    still = aucs.pop(0, None)
    if still is None or not aucs:
        raise Untestable("it lacks results with and without jitter")
    changes = {jitter: lead(values, still) for jitter, values in aucs.items()}
    worst = min(changes, key=lambda jitter: changes[jitter].mean)
    return Evidence(
        [Condition(changes[worst], "above", -_JITTER_TOLERANCE)],
        f"{still.mean():.3f} without; at worst {changes[worst]:+.3f}, at {100 * worst:g} %",
    )


def _swept(jobs: Selection, key: str, metric: str) -> dict[float, pd.Series]:
    return {level: jobs.where(**{key: level}).by_seed(metric) for level in sorted(jobs.levels(key))}
