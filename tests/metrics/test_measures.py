import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from cloudvigil import metrics
from cloudvigil.core.errors import InputError

rows = st.lists(st.tuples(st.booleans(), st.integers(0, 8)), max_size=60)


def both_classes(pairs):
    truth, scores = zip((True, 6), (False, 2), *pairs, strict=True)
    return np.array(truth), np.array(scores, float)


@given(rows)
def test_areas_equal_scikit_learns_with_ties(pairs):
    truth, scores = both_classes(pairs)
    assert metrics.roc_auc(truth, scores) == pytest.approx(reference.roc_auc_score(truth, scores))
    expected = reference.average_precision_score(truth, scores)
    assert metrics.pr_auc(truth, scores) == pytest.approx(expected)


@given(rows, st.floats(0, 1))
def test_tpr_is_the_best_within_the_fpr(pairs, limit):
    truth, scores = both_classes(pairs)
    fpr, tpr, _ = reference.roc_curve(truth, scores, drop_intermediate=False)
    assert metrics.tpr_at_fpr(truth, scores, limit) == pytest.approx(tpr[fpr <= limit].max())


@given(rows)
def test_point_metrics_equal_scikit_learns(pairs):
    truth, scores = both_classes(pairs)
    ours = metrics.point_metrics(truth, scores > 4)
    for name in ("accuracy", "precision", "recall", "f1"):
        assert ours[name] == pytest.approx(getattr(reference, f"{name}_score")(truth, scores > 4))
    assert ours["false_alarm_rate"] == pytest.approx((scores > 4)[~truth].mean())


def test_text_labels_are_read_and_unlabelled_rows_left_out():
    assert metrics.roc_auc(["normal", "leak", None, "normal"], [0.1, 0.5, 0.9, 0.2]) == 1


def test_an_unscored_fault_is_a_miss_and_an_undefined_measure_is_nan():
    assert metrics.roc_auc([0, 1], [0.1, np.nan]) == 0
    assert np.isnan(metrics.roc_auc([0, 0], [1, 2]))
    assert np.isnan(metrics.tpr_at_fpr([0, 0], [1, 2], 0.1))
    assert np.isnan(metrics.point_metrics([0, 1], [False, False])["precision"])


def test_lengths_must_match():
    with pytest.raises(InputError, match=r"\(2,\) for outputs of shape \(3,\)"):
        metrics.pr_auc([0, 1], [1, 2, 3])


def test_events_by_hand():
    def mask(text):
        return np.array([mark == "#" for mark in text])

    truth_ = mask("..###.......##......#.......")
    firing = mask("#...#.....#....##.......####")
    counts = metrics.event_counts(truth_, firing, grace=2)
    assert counts == metrics.EventCounts(
        incidents=3, caught=2, delay_steps=2 + 3, false_alerts=3, steps_firing_outside=7, steps=28
    )
    assert (counts + counts).metrics(steps_per_day=14) == pytest.approx(
        {
            "event_recall": 2 / 3,
            "delay_steps": 2.5,
            "false_alerts_per_day": 1.5,
            "firing_outside": 0.25,
        }
    )


def test_intervals_and_paired_tests_equal_scipys():
    first, second = np.random.default_rng(0).normal([[1], [0]], size=(2, 10))
    result, t_test = metrics.compare(first, second), stats.ttest_rel(first, second)
    interval = result.difference.low, result.difference.high
    assert interval == pytest.approx(tuple(t_test.confidence_interval()))
    assert result.t_test_p == pytest.approx(t_test.pvalue)
    assert result.wilcoxon_p == pytest.approx(stats.wilcoxon(first, second).pvalue)
    assert result.effect_size == pytest.approx(t_test.statistic / np.sqrt(10))


def test_degenerate_samples_claim_nothing():
    assert metrics.compare([1, 2], [1, 2]).t_test_p == 1
    assert np.isnan(metrics.compare([1], [0]).t_test_p)
    shown = [f"{metrics.estimate(values)}" for values in ([], [1, np.nan], [1, 3])]
    assert shown == ["n/a", "1.000", "2.000 ± 12.706"]
