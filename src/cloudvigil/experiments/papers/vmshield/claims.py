"""The effects that decide the VMShield paper's claims. Their words are in text.yaml."""

from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd

from cloudvigil.experiments.papers.vmshield.studies import (
    DEFAULT,
    FOREST,
    LIGHTGBM,
    PUBLISHED,
    TESTED_MEASURES,
    TESTED_RIVALS,
    WITHOUT_STAGE,
    XGBOOST,
    baselines,
    policies_of,
    worlds_of,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Studies, first_model
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import (
    Condition,
    Evidence,
    Untestable,
    findings,
    lead,
    measured,
    untestable,
    without_interval,
)
from cloudvigil.metrics import compare
from cloudvigil.report import Claim, Finding

_SIGNIFICANCE = 0.05


def claims(studies: Studies, text: Text) -> list[Claim]:
    """In the paper's order. It asserts what its controller achieves, but does not test it."""
    contiguous, random, loop = studies["contiguous"], studies["random"], studies["mitigation"]
    stages = [
        found
        for stage, without in WITHOUT_STAGE.items()
        for found in findings(studies["ablations"], partial(_adds, without), f", {stage}")
    ]
    return [
        text.claim("near-perfect", _for_both(random, _near_perfect)),
        text.claim("beats-trees", _for_both(contiguous, _beats_trees)),
        text.claim("fewer-false-alarms", _for_both(contiguous, _fewer_false_alarms)),
        text.claim("significant", _for_both(contiguous, _significant)),
        text.claim("no-leak", findings(DEFAULT.of(random), partial(_no_leak, contiguous))),
        text.claim("every-stage-adds", stages),
        text.claim("in-good-time", findings(first_model(studies["cost"]), _in_good_time)),
        text.claim("host", [untestable("see the throughput against load instead")]),
        text.claim("printed-controller", _in_each_world(loop, partial(_protects, "printed"))),
        text.claim("corrected-controller", _in_each_world(loop, partial(_protects, "controller"))),
        text.claim("graded-actions", _in_each_world(loop, _beats_fixed_threshold)),
    ]


def _for_both(jobs: Selection, test: Callable[[Method, Selection], Evidence]) -> list[Finding]:
    """For the paper's design and for our defaults, on the data sets that have each."""
    return [
        found
        for method, suffix in ((PUBLISHED, ", as published"), (DEFAULT, ", our defaults"))
        for own in [jobs.where(dataset=dataset) for dataset in jobs.levels("dataset")]
        if method.labels(own)
        for found in findings(own, partial(test, method), suffix)
    ]


def _percent(jobs: Selection, metric: str) -> pd.Series:
    return 100 * jobs.samples(metric)


def _best(jobs: Selection, models: Iterable[str]) -> str:
    f1 = {m: _percent(own, "f1").mean() for m in models if (own := jobs.where(model=m))}
    if not f1:
        raise Untestable("the baselines have no results")
    return max(f1, key=f1.__getitem__)


def _near_perfect(method: Method, jobs: Selection) -> Evidence:
    accuracy, f1 = (measured(_percent(method.of(jobs), metric)) for metric in ("accuracy", "f1"))
    return Evidence(
        [Condition(accuracy, "at least", 99.6), Condition(f1, "at least", 99.3)],
        f"accuracy {accuracy:.1f} %, F1 {f1:.1f} %",
    )


def _beats_trees(method: Method, jobs: Selection) -> Evidence:
    rival = _best(jobs, [m for trees in (FOREST, XGBOOST, LIGHTGBM) for m in trees.labels(jobs)])
    ours, theirs = _percent(method.of(jobs), "f1"), _percent(jobs.where(model=rival), "f1")
    gain = lead(ours, theirs)
    words = f"F1 {ours.mean():.1f} %, {rival} {theirs.mean():.1f} %; lead {gain:+.1f}"
    return Evidence([Condition(gain, "clearly above")], words)


def _fewer_false_alarms(method: Method, jobs: Selection) -> Evidence:
    rival = _best(jobs, baselines(jobs))
    both = method.of(jobs), jobs.where(model=rival)
    ours, theirs = (measured(own.samples("false_alarms")) for own in both)
    f1 = lead(*(_percent(own, "f1") for own in both))
    return Evidence(
        [Condition(ours, "at most", 0.65 * theirs.mean), Condition(f1, "at least")],
        f"{ours.mean:.0f} in 10,000, {rival} {theirs.mean:.0f}; F1 {f1.mean:+.1f} points",
    )


def _significant(method: Method, jobs: Selection) -> Evidence:
    ours = method.of(jobs)
    tests = [
        compare(*_percent(ours, metric).align(_percent(rival.of(jobs), metric), join="inner"))
        for rival in TESTED_RIVALS
        for metric in TESTED_MEASURES
        if ours and rival.of(jobs)
    ]
    if not tests:
        raise Untestable("it or its rivals have no results")
    # A difference whose 95 % interval excludes zero is one that passes the t-test.
    leads = [Condition(test.difference, "clearly above") for test in tests]
    ranks = [Condition(without_interval(test.wilcoxon_p), "below", _SIGNIFICANCE) for test in tests]
    clear = [t.difference.mean for t in tests if max(t.t_test_p, t.wilcoxon_p) < _SIGNIFICANCE]
    ahead = sum(difference > 0 for difference in clear)
    words = f"ahead in {ahead} of {len(tests)}, behind in {len(clear) - ahead}"
    return Evidence(leads + ranks, words)


def _no_leak(contiguous: Selection, jobs: Selection) -> Evidence:
    honest = measured(_percent(DEFAULT.of(contiguous.where(dataset=jobs.datasets[0])), "f1"))
    random = measured(_percent(jobs, "f1"))
    words = f"F1 {random:.1f} % random, {honest:.1f} % contiguous"
    return Evidence([Condition(random, "at most", honest.mean + 0.3)], words)


def _adds(without: Method, jobs: Selection) -> Evidence:
    gain = lead(_percent(DEFAULT.of(jobs), "tpr"), _percent(without.of(jobs), "tpr"))
    return Evidence([Condition(gain, "clearly above")], f"it adds {gain:+.1f} points")


def _in_good_time(jobs: Selection) -> Evidence:
    milliseconds = measured(1000 * jobs.by_seed("1/tick_seconds"))
    return Evidence([Condition(milliseconds, "below", 240)], f"{milliseconds.mean:.1f} ms")


def _in_each_world(jobs: Selection, test: Callable[[str, Selection], Evidence]) -> list[Finding]:
    jobs = first_model(jobs)
    return [
        found
        for world in worlds_of(jobs) or ["any"]
        for found in findings(jobs, partial(test, world), f", {world} world")
    ]


def _protects(policy: str, world: str, jobs: Selection) -> Evidence:
    prevented, lost = map(measured, _prevented_and_lost(jobs, world, policy))
    return Evidence(
        [Condition(prevented, "clearly above", 50), Condition(lost, "clearly below", 5)],
        f"{prevented:.0f} % of the damage prevented; {lost:.1f} % of healthy work lost",
    )


def _beats_fixed_threshold(world: str, jobs: Selection) -> Evidence:
    policies = "controller", "fixed-threshold-held"
    prevented, lost = map(lead, *(_prevented_and_lost(jobs, world, name) for name in policies))
    either = [Condition(prevented, "clearly above"), Condition(lost, "clearly below")]
    better = max(either, key=lambda condition: condition.is_met)
    return Evidence(
        [better, Condition(prevented, "at least"), Condition(lost, "at most")],
        f"{prevented:+.1f} points of damage prevented; {lost:+.1f} of healthy work lost",
    )


def _prevented_and_lost(jobs: Selection, world: str, policy: str) -> list[pd.Series]:
    if policy not in policies_of(jobs):
        raise Untestable(f"the policy {policy} was not run")
    return [100 * jobs.by_seed(f"{m}/{world}/{policy}") for m in ("damage_prevented", "disruption")]
