"""The effects that decide the VMShield paper's claims. Their words are in text.yaml."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from cloudvigil.experiments.papers.vmshield.studies import (
    DEFAULT,
    FOREST,
    GRU_GBM,
    LIGHTGBM,
    LSTM,
    PUBLISHED,
    TESTED_MEASURES,
    TESTED_RIVALS,
    TRANSFORMER,
    WITHOUT_STAGE,
    XGBOOST,
    baselines,
    policies_of,
    unequal_features,
    worlds_of,
)
from cloudvigil.experiments.results import Selection
from cloudvigil.experiments.studies import Method, Studies, first_model
from cloudvigil.experiments.text import Text
from cloudvigil.experiments.verdicts import (
    AMOUNT,
    PERCENT,
    Condition,
    Evidence,
    Untestable,
    findings,
    lead,
    measured,
    saturated,
    untestable,
)
from cloudvigil.report import Claim, Finding

MARGIN = 1
"""Percentage points that are too few to matter."""
_LEAD_IN_ACCURACY = {TRANSFORMER: 99.8 - 98.3, GRU_GBM: 99.8 - 98.5, LSTM: 99.8 - 98}


def claims(studies: Studies, text: Text) -> list[Claim]:
    """The paper's, on its own design. Ours are on its stages, our defaults and its controller."""

    def of_design(method: Method) -> list[Claim]:
        def claim(key: str, test: Callable[..., Evidence], study: str, rivals: str = "") -> Claim:
            jobs, found = studies[study], []
            for data in method.of(jobs).levels("dataset"):
                own = jobs.where(dataset=data)
                found += findings(own, partial(test, method), rivals=studies.get(rivals))
            return text.claim(key, found, published=method is PUBLISHED, margin=MARGIN)

        return [
            claim("near-perfect", _near_perfect, "random"),
            claim("beats-trees", _beats_trees, "contiguous"),
            claim("fewer-false-alarms", _fewer_false_alarms, "contiguous"),
            claim("significant", _significant, "contiguous"),
            claim("no-leak", _no_leak, "random", rivals="contiguous"),
            claim("in-good-time", _in_good_time, "cost"),
        ]

    def in_the_loop(key: str, test: Callable[[str, Selection], Evidence]) -> Claim:
        return text.claim(key, _in_each_world(studies["mitigation"], test), margin=MARGIN)

    stages = {
        stage: findings(studies["ablations"], partial(_adds, without))
        for stage, without in WITHOUT_STAGE.items()
    }
    return [
        *of_design(PUBLISHED),
        text.claim("host", [untestable("see the throughput against load instead")]),
        *[text.claim("stage-adds", found, stage=s, margin=MARGIN) for s, found in stages.items()],
        *of_design(DEFAULT),
        in_the_loop("printed-controller", partial(_protects, "printed")),
        in_the_loop("corrected-controller", partial(_protects, "controller")),
        in_the_loop("graded-actions", _beats_fixed_threshold),
    ]


def _percent(jobs: Selection, metric: str) -> pd.Series:
    return 100 * jobs.samples(metric)


def _obstacle(method: Method, rivals: list[str], jobs: Selection) -> str:
    f1 = [jobs.where(model=model).samples("f1") for model in (method.label(jobs), *rivals)]
    return unequal_features(method, jobs) or saturated(f1, chance=0)


def _near_perfect(method: Method, jobs: Selection) -> Evidence:
    accuracy, f1 = (measured(_percent(method.of(jobs), m), PERCENT) for m in ("accuracy", "f1"))
    return Evidence(
        [Condition(accuracy, "at least", 99.8, 0.2), Condition(f1, "at least", 99.6, 0.3)],
        f"accuracy {accuracy:.1f} %, F1 {f1:.1f} %",
    )


def _beats_trees(method: Method, jobs: Selection) -> Evidence:
    """The paper's design meets the paper's rivals and measure. Ours also meets LightGBM, on F1."""
    trees, metric, claimed = (
        ((FOREST, XGBOOST), "accuracy", 99.8 - 96.2)
        if method is PUBLISHED
        else ((FOREST, XGBOOST, LIGHTGBM), "f1", None)
    )
    rivals = [name for kind in trees for name in kind.labels(jobs) if jobs.where(model=name)]
    if not rivals:
        raise Untestable("the baselines have no results")
    ours = _percent(method.of(jobs), metric)
    gains = {name: lead(ours, _percent(jobs.where(model=name), metric), PERCENT) for name in rivals}
    best = min(gains, key=lambda name: gains[name].mean)
    return Evidence(
        [Condition(gain, "positive", claimed, MARGIN) for gain in gains.values()],
        f"{TESTED_MEASURES[metric]} {ours.mean():.1f} %; lead {gains[best]:+.1f} on {best}",
        _obstacle(method, rivals, jobs),
    )


def _fewer_false_alarms(method: Method, jobs: Selection) -> Evidence:
    if not (rivals := baselines(jobs)):
        raise Untestable("the baselines have no results")
    rival = max(rivals, key=lambda name: jobs.where(model=name).samples("f1").mean())
    both = method.of(jobs), jobs.where(model=rival)
    ours, theirs = (own.samples("false_alarms") for own in both)
    # At least one alarm in 10,000, so that a rival without any still gives a ratio.
    fewer = measured(100 * (theirs - ours) / max(theirs.mean(), 1), (-AMOUNT[1], 100))
    f1 = lead(_percent(both[0], "f1"), _percent(both[1], "f1"), PERCENT)
    return Evidence(
        [Condition(fewer, "positive", 35), Condition(f1, "no loss", margin=MARGIN)],
        f"{ours.mean():.0f} in 10,000, {rival} {theirs.mean():.0f}; F1 {f1:+.1f} points",
        _obstacle(method, [rival], jobs),
    )


def _significant(method: Method, jobs: Selection) -> Evidence:
    rivals = [rival for rival in TESTED_RIVALS if rival.of(jobs)]
    conditions = [
        Condition(
            lead(_percent(method.of(jobs), metric), _percent(rival.of(jobs), metric), PERCENT),
            "positive",
            _LEAD_IN_ACCURACY[rival] if metric == "accuracy" and method is PUBLISHED else None,
            MARGIN,
        )
        for rival in rivals
        for metric in TESTED_MEASURES
    ]
    ahead = sum(each.is_confirmed for each in conditions)
    behind = sum(each.effect.high < 0 for each in conditions)
    words = f"ahead in {ahead} of {len(conditions)}, behind in {behind}"
    if len(rivals) < len(TESTED_RIVALS):
        return Evidence(conditions, words, "the run lacks some of the rivals")
    return Evidence(conditions, words, _obstacle(method, [r.label(jobs) for r in rivals], jobs))


def _no_leak(method: Method, jobs: Selection) -> Evidence:
    own, experiments = method.of(jobs), jobs.results.config.experiments
    f1 = {
        split: _percent(Selection(jobs.results, same), "f1")
        for split in ("random", "contiguous")
        for same in [[j for j in own.jobs if experiments[j.experiment].options["split"] == split]]
    }
    change = lead(f1["contiguous"], f1["random"], PERCENT)
    words = f"F1 {f1['random'].mean():.1f} % on random folds; {change:+.1f} on contiguous ones"
    return Evidence([Condition(change, "no loss", margin=MARGIN)], words)


def _adds(without: Method, jobs: Selection) -> Evidence:
    both = [_percent(method.of(jobs), "tpr") for method in (DEFAULT, without)]
    gain, obstacle = lead(both[0], both[1], PERCENT), saturated(both, chance=0.5, perfect=100)
    conditions = [Condition(gain, "positive", margin=MARGIN)]
    return Evidence(conditions, f"it adds {gain:+.1f} points", obstacle)


def _in_good_time(method: Method, jobs: Selection) -> Evidence:
    milliseconds = measured(1000 * method.of(jobs).by_seed("1/tick_seconds"), AMOUNT)
    return Evidence([Condition(milliseconds, "at most", 240, 8)], f"{milliseconds:.1f} ms")


def _in_each_world(jobs: Selection, test: Callable[[str, Selection], Evidence]) -> list[Finding]:
    jobs = first_model(jobs)
    return [
        found
        for world in worlds_of(jobs) or ["any"]
        for found in findings(jobs, partial(test, world), f", {world} world")
    ]


def _protects(policy: str, world: str, jobs: Selection) -> Evidence:
    prevented, lost = _prevented_and_lost(jobs, world, policy)
    stopped, spoilt = measured(prevented, (-AMOUNT[1], 100)), measured(lost, PERCENT)
    return Evidence(
        [Condition(stopped, "at least", 50), Condition(spoilt, "at most", 5)],
        f"{stopped:.0f} % of the damage prevented; {spoilt:.1f} % of healthy work lost",
    )


def _beats_fixed_threshold(world: str, jobs: Selection) -> Evidence:
    (prevented, lost), (fixed_prevented, fixed_lost) = (
        _prevented_and_lost(jobs, world, name) for name in ("controller", "fixed-threshold-held")
    )
    more, spared = lead(prevented, fixed_prevented), lead(fixed_lost, lost, PERCENT)
    together = lead(prevented - lost, fixed_prevented - fixed_lost)
    no_worse = [Condition(gain, "no loss", margin=MARGIN) for gain in (more, spared)]
    return Evidence(
        [Condition(together, "positive", margin=MARGIN), *no_worse],
        f"{more:+.1f} points of damage prevented; {spared:+.1f} of healthy work spared",
    )


def _prevented_and_lost(jobs: Selection, world: str, policy: str) -> list[pd.Series]:
    if policy not in policies_of(jobs):
        raise Untestable(f"the policy {policy} was not run")
    return [100 * jobs.by_seed(f"{m}/{world}/{policy}") for m in ("damage_prevented", "disruption")]
