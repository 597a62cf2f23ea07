"""The one rule: its worked cases, its error rates, and what is written down."""

import numpy as np
import pandas as pd
import pytest

from cloudvigil.experiments import Condition, Evidence, lead
from cloudvigil.experiments.results import range_of
from cloudvigil.experiments.verdicts import SHARE, Untestable, judge, saturated
from cloudvigil.metrics import Estimate, estimate
from cloudvigil.report import Claim, Report, Verdict, as_html
from cloudvigil.report.claims import Basis
from cloudvigil.report.tables import claims_csv

HOLDS, FAILS, OPEN = Verdict.HOLDS, Verdict.FAILS, Verdict.INCONCLUSIVE
FULL, REDUCED = Basis("real", "full", 5), Basis("real", "reduced", 5)


def found(*conditions, basis=FULL, obstacle=""):
    return judge("smd", Evidence(conditions, "", obstacle), basis)


@pytest.mark.parametrize(
    ("mean", "spread", "relation", "claimed", "margin", "verdict"),
    [
        (0.065, 0.966, "positive", None, 0.01, OPEN),
        (0.027, 0.043, "positive", 0.029, 0, OPEN),
        (0.7, 0.57, "positive", 2.0, 0, HOLDS),
        (0.19, 0.54, "positive", 3.3, 0, FAILS),
        (0.002, 0.003, "positive", None, 0.02, FAILS),
        (0.002, 0.03, "positive", None, 0.02, OPEN),
        (99.6, 0.2, "at least", 99.8, 0.5, HOLDS),
        (99.45, 0.57, "at least", 99.8, 0.5, OPEN),
        (92.3, 0.3, "at least", 99.8, 0.5, FAILS),
        (43, 2, "at most", 42.3, 4, HOLDS),
        (50, 10, "at most", 42.3, 4, OPEN),
        (60, 10, "at most", 42.3, 4, FAILS),
        (-0.01, 0.005, "no loss", None, 0.02, HOLDS),
        (-0.019, 0.005, "no loss", None, 0.02, OPEN),
        (-0.08, 0.005, "no loss", None, 0.02, FAILS),
    ],
)
def test_worked_cases(mean, spread, relation, claimed, margin, verdict):
    condition = Condition(Estimate(mean, spread, 5), relation, claimed, margin)
    assert found(condition).verdict == verdict
    assert found(condition, basis=REDUCED).verdict == (HOLDS if verdict == HOLDS else OPEN)
    assert found(condition, obstacle="all are at the ceiling").verdict == OPEN


@pytest.mark.parametrize(("runs", "conditions"), [(3, 1), (10, 1), (5, 15)])
@pytest.mark.parametrize(
    ("relation", "claimed", "true", "false"),
    [
        ("positive", 0.5, 0.5, 0),
        ("positive", None, 0.1, 0),
        ("at least", 3, 3, 2.9),
        ("at most", 3, 3, 3.1),
        ("no loss", None, -0.1, -0.1),
    ],
)
def test_it_wrongly_confirms_or_refutes_at_most_5_percent(
    runs, conditions, relation, claimed, true, false
):
    """Each truth is the hardest of its kind, on the very edge of what the claim allows."""
    rng = np.random.default_rng(0)

    def share(verdict, truths):
        draws = rng.normal(truths, 1, (500, runs, conditions)).transpose(0, 2, 1)
        tests = [[Condition(estimate(d), relation, claimed, 0.1) for d in draw] for draw in draws]
        return np.mean([found(*test).verdict == verdict for test in tests])

    assert share(FAILS, true) <= 0.05
    plainly_true = -50 if relation == "at most" else 50
    assert share(HOLDS, [false] + [plainly_true] * (conditions - 1)) <= 0.05


def test_enough_runs_decide_either_way():
    rng = np.random.default_rng(0)
    for truth, verdict in [(1, HOLDS), (0, FAILS)]:
        tests = [Condition(estimate(d), "positive", 1) for d in rng.normal(truth, 1, (100, 20))]
        assert np.mean([found(test).verdict == verdict for test in tests]) > 0.9


def test_the_effect_shown_is_the_one_that_decides():
    met, wide, refuted = (
        Condition(Estimate(mean, spread, 5), "positive", 1)
        for mean, spread in [(2, 1), (0, 9), (0, 0.1)]
    )
    assert (found(met, wide).verdict, found(met, wide).effect.high) == (OPEN, 9)
    assert (found(met, wide, refuted).verdict, found(wide, refuted).effect.high) == (FAILS, 0.1)
    assert found(Condition(estimate([5]), "positive")).verdict == OPEN
    with pytest.raises(Untestable):
        found()


@pytest.mark.parametrize(
    ("aucs", "word"), [([0.999, 0.996], "ceiling"), ([0.54, 0.59], "chance"), ([0.54, 0.999], "")]
)
def test_models_at_one_end_of_the_scale_cannot_be_ranked(aucs, word):
    assert saturated([pd.Series([auc]) for auc in aucs], chance=0.5).split(" ")[-1] == word


def test_intervals_stay_in_the_measures_range():
    precision = estimate([0.8, 1.0], within=range_of("balanced/precision"))
    assert f"{precision:.1f}" == "0.9 (0.0 to 1.0)"
    gain = lead(pd.Series([0.9, 0.1]), pd.Series([0.1, 0.2]), SHARE)
    assert (gain.low, gain.high) == (-1, 1)
    assert range_of("dqn/stream_seconds") == range_of("mse/cpu/6") == (0, np.inf)
    assert range_of("reward/dqn") == (-np.inf, np.inf)


def test_our_claims_are_written_down_and_counted_apart():
    finding = found(Condition(Estimate(2, 1, 5), "positive", 3))
    claims = [
        Claim("Table 1", "It leads.", "3.", "The lead.", [finding], headline="lead"),
        Claim("Extension", "So do we.", "", "", [finding] * 2, origin="ours"),
    ]
    assert claims_csv(claims).splitlines()[:3] == [
        "claim,dataset,origin,verdict,data,budget,runs,effect,low,high,paper_effect",
        "Table 1: It leads.,smd,paper,holds,real,full,5,2,1,3,3",
        "Extension: So do we.,smd,ours,holds,real,full,5,2,1,3,",
    ]
    report = Report("", [], [], claims)
    assert report.tally[HOLDS] == 1
    page = as_html(report)
    assert page.index("<img") < page.index("holds: 1") < page.index("holds: 2")
