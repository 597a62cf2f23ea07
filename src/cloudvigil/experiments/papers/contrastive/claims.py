"""The effects that decide the contrastive paper's claims, and ours. The words are in text.yaml."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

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
    supervised,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Studies
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import (
    SHARE,
    Condition,
    Evidence,
    Test,
    Untestable,
    finding,
    findings,
    lead,
    measured,
    saturated,
    untestable,
)
from cloudvigil.report import Claim, Finding, Verdict

MARGIN = 0.01
"""A difference in ROC-AUC, PR-AUC or F1 that is too small to matter."""
_AUC = 0.957
_RIVALS_AUC = {"mlp": 0.872, "cnn": 0.896, "lstm": 0.911, "transformer": 0.928}
_F1_LOST_AT = {0.5: 0.013, 4: 0.011}
_HELPFUL_JITTER, _GAIN_FROM_JITTER = 0.1, 0.003
_TIMES = 1.5
_HEADINGS = {"roc_auc": "ROC-AUC", "balanced/f1": "F1"}

ByLevel: TypeAlias = dict[float, pd.Series]


def claims(studies: Studies, text: Text) -> list[Claim]:
    """The paper's in its order, then those for `ContrastiveDetector`, from no labels to all."""
    return _paper_claims(studies, text) + _our_claims(studies, text)


def _paper_claims(studies: Studies, text: Text) -> list[Claim]:
    def peak(sweep: Sensitivity, best: float, metric: str) -> Claim:
        test = partial(_peaks, sweep, best, metric)
        found = _by_set_and_pooled(test, PROPOSED.of(studies[sweep.name]))
        heading = _HEADINGS[metric]
        return text.claim(sweep.name, found, sweep=sweep, best=best, heading=heading, margin=MARGIN)

    def jitter(key: str, test: Callable[[ByLevel], Evidence]) -> Claim:
        both, later = (PROPOSED.of(studies[name]) for name in (JITTER.name, "test-jitter"))
        found = findings(both, lambda jobs: test(_swept(jobs, JITTER.key)), ", training and test")
        found += findings(later, lambda jobs: test(_by_test_jitter(jobs)), ", test only")
        return text.claim(key, found, margin=MARGIN)

    encoders = studies["encoders"]
    reached = findings(PROPOSED.of(encoders), _reaches_the_papers_auc)
    on_yahoo = [found for found in reached if found.basis.data == "paper's"]
    on_yahoo = on_yahoo or [untestable("Yahoo S5 may not be redistributed")]
    return [
        text.claim("auc", on_yahoo, margin=MARGIN),
        text.claim("encoders", _by_set_and_pooled(_ahead_of_encoders, encoders)),
        peak(TEMPERATURE, 0.2, "roc_auc"),
        peak(LEARNING_RATE, 1e-4, "roc_auc"),
        peak(NEGATIVES, 2, "balanced/f1"),
        jitter("jitter-helps", _jitter_helps),
        jitter("jitter-is-borne", _jitter_is_borne),
    ]


def _our_claims(studies: Studies, text: Text) -> list[Claim]:
    """Those on the extension are judged on the VMs that did not tune its defaults."""

    def claim(key: str, test: Test, study: str, rivals: Selection | None = None) -> Claim:
        found = _by_set_and_pooled(test, studies[study], rivals)
        return text.claim(key, found, times=_TIMES, margin=MARGIN)

    def ahead(ours: Method, *theirs: Method, times: float = 1, metric: str = CONFIRMING) -> Test:
        return partial(_ahead, ours, theirs, times, metric)

    rivals = studies["rivals"]
    per_metric = ahead(DEFAULT, CROSS_ENTROPY, LABELLED_ONLY, times=_TIMES)
    cnn = ahead(DEFAULT_CNN, CROSS_ENTROPY_CNN, SAME_ENCODER, times=_TIMES)
    return [
        claim("contrastive-term", ahead(PROPOSED, SAME_ENCODER, metric="pr_auc"), "encoders"),
        claim("no-labels", ahead(DEFAULT, CHANCE), "no-labels", CHANCE.of(rivals)),
        claim("five-labels", per_metric, "five-labels"),
        claim("five-labels-cnn", cnn, "five-labels"),
        claim("five-labels-contrastive-term", ahead(DEFAULT, NO_CONTRAST), "five-labels"),
        claim("ahead-of-lightgbm", ahead(DEFAULT, LIGHTGBM), "all-labels", rivals),
        claim("ahead-of-z-score", ahead(DEFAULT, Z_SCORE), "all-labels", rivals),
        text.claim("left-out", findings(studies["left-out"], _finds_the_unseen), margin=MARGIN),
    ]


def _by_set_and_pooled(
    test: Test, jobs: Selection, rivals: Selection | None = None
) -> list[Finding]:
    """The verdict on each data set of `jobs` and, if there are several, on all their VMs."""
    found = findings(jobs, test, rivals=rivals)
    if len(found) > 1 and all(each.verdict != Verdict.UNTESTABLE for each in found):
        found.append(finding("all together", jobs, test, rivals))
    return found


def _by_vm(jobs: Selection, metric: str = "roc_auc") -> pd.Series:
    """One model's metric on each data set's VMs, averaged over seeds; for a lone VM, by seed."""
    if not jobs:
        raise Untestable("a model that it needs has no results")
    if len(jobs.datasets) == 1:
        return jobs.samples(metric)
    return pd.concat({d: jobs.where(dataset=d).by_unit(metric).dropna() for d in jobs.datasets})


def _swept(jobs: Selection, key: str, metric: str = "roc_auc") -> ByLevel:
    return {level: _by_vm(jobs.where(**{key: level}), metric) for level in sorted(jobs.levels(key))}


def _by_test_jitter(jobs: Selection) -> ByLevel:
    return {jitter: _by_vm(jobs, metric) for jitter, metric in jitters_of_test(jobs).items()}


def _reaches_the_papers_auc(jobs: Selection) -> Evidence:
    auc = measured(jobs.by_seed("roc_auc"), SHARE)
    return Evidence([Condition(auc, "at least", _AUC, MARGIN)], f"{auc}")


def _ahead_of_encoders(jobs: Selection) -> Evidence:
    ours, aucs, conditions = _by_vm(PROPOSED.of(jobs)), {}, []
    for encoder, papers in _RIVALS_AUC.items():
        if own := supervised(encoder, encoder).of(jobs):
            aucs[encoder] = _by_vm(own)
            conditions.append(
                Condition(lead(ours, aucs[encoder], SHARE), "positive", _AUC - papers)
            )
    if not aucs:
        raise Untestable("it lacks its rivals")
    best = max(aucs, key=lambda encoder: aucs[encoder].mean())
    return Evidence(
        conditions,
        f"{ours.mean():.3f} against {aucs[best].mean():.3f} for the best of {len(aucs)} rivals, "
        f"the {best}; lead {lead(ours, aucs[best], SHARE):+.3f}",
        "the run lacks some of the rivals"
        if len(aucs) < len(_RIVALS_AUC)
        else saturated([ours, *aucs.values()], chance=0.5),
    )


def _peaks(sweep: Sensitivity, best: float, metric: str, jobs: Selection) -> Evidence:
    values = _swept(jobs, sweep.key, metric)
    levels, stated = list(values), _F1_LOST_AT if sweep == NEGATIVES else {}
    if best not in levels[1:-1]:
        raise Untestable("the sweep lacks values on both sides of the paper's")
    leads = {level: lead(values[best], values[level], SHARE) for level in levels}
    ends = [Condition(leads[n], "positive", stated.get(n), MARGIN) for n in (levels[0], levels[-1])]
    between = [Condition(leads[n], "no loss", margin=MARGIN) for n in levels[1:-1] if n != best]
    words = ", ".join(f"{own.mean():.3f} at {level:g}" for level, own in values.items())
    obstacle = saturated(_swept(jobs, sweep.key).values(), chance=0.5)
    return Evidence(ends + between, f"{_HEADINGS[metric]} {words}", obstacle)


def _jitter_helps(aucs: ByLevel) -> Evidence:
    if not {0, _HELPFUL_JITTER} <= aucs.keys():
        raise Untestable("it lacks results without jitter or at 10 %")
    gain = lead(aucs[_HELPFUL_JITTER], aucs[0], SHARE)
    words = f"{aucs[0].mean():.3f} without; {gain:+.3f} at 10 %"
    conditions = [Condition(gain, "positive", _GAIN_FROM_JITTER)]
    return Evidence(conditions, words, saturated(aucs.values(), chance=0.5))


def _jitter_is_borne(aucs: ByLevel) -> Evidence:
    if 0 not in aucs or len(aucs) < 2:
        raise Untestable("it lacks results with and without jitter")
    changes = {jitter: lead(own, aucs[0], SHARE) for jitter, own in aucs.items() if jitter}
    worst = min(changes, key=lambda jitter: changes[jitter].mean)
    return Evidence(
        [Condition(change, "no loss", margin=MARGIN) for change in changes.values()],
        f"{aucs[0].mean():.3f} without; at worst {changes[worst]:+.3f}, at {100 * worst:g} %",
        saturated(aucs.values(), chance=0.5),
    )


def _ahead(
    method: Method, rivals: Sequence[Method], times: float, metric: str, jobs: Selection
) -> Evidence:
    """Whether the method's PR-AUC is above `times` that of every variant of the rivals."""
    labels = [label for rival in rivals for label in rival.labels(jobs) if jobs.where(model=label)]
    if not labels:
        raise Untestable("the rival has no results")
    ours = _by_vm(method.of(jobs), metric)
    theirs = {label: _by_vm(jobs.where(model=label), metric) for label in labels}
    excesses = [measured(ours - times * own, (-times, 1)) for own in theirs.values()]
    best = max(theirs, key=lambda label: theirs[label].mean())
    aucs = [_by_vm(jobs.where(model=label)) for label in (method.label(jobs), *labels)]
    return Evidence(
        [Condition(excess, "positive", margin=MARGIN) for excess in excesses],
        f"PR-AUC {ours.mean():.3f} against {theirs[best].mean():.3f} for {best}; "
        f"lead {lead(ours, theirs[best], SHARE):+.3f}",
        saturated(aucs, chance=0.5),
    )


def _finds_the_unseen(jobs: Selection) -> Evidence:
    def unseen(method: Method) -> pd.Series:
        by_kind = {
            kind: method.of(jobs).where(left_out=kind).by_seed(f"pr_auc/{kind}")
            for kind in jobs.levels("left_out")
        }
        return pd.DataFrame(by_kind).mean(axis=1)

    ours, theirs = unseen(DEFAULT), unseen(CROSS_ENTROPY)
    gain = lead(ours, theirs, SHARE)
    words = f"{ours.mean():.3f} against {theirs.mean():.3f}; lead {gain:+.3f}"
    return Evidence([Condition(gain, "positive", margin=MARGIN)], words)
