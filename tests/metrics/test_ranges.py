from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from cloudvigil.core.errors import InputError
from cloudvigil.metrics import (
    affiliation_f1,
    at_best_threshold,
    point_adjusted_f1,
    range_f1,
    runs,
)

MEASURES = range_f1, affiliation_f1, partial(point_adjusted_f1, k=0)
each_measure = pytest.mark.parametrize("measure", MEASURES)
# Labels and flags, with at least one incident and one alert.
masks = (
    st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=30)
    .map(lambda rows: np.array(rows).T)
    .filter(lambda both: both.any(axis=1).all())
)


def series(rows, incidents, decimals=6, unscored=slice(0)):
    truth = np.zeros(rows, bool)
    for start, stop in incidents:
        truth[start:stop] = True
    t = np.arange(rows)
    scores = np.round(np.sin(t * t * 0.37) + 0.9 * np.roll(truth, 3), decimals)
    scores[unscored] = np.nan
    return truth, scores


# TSB-AD 1.5's metric_RF1, metric_Affiliation and metric_PointF1PA, each for scores > 0.8 and at its
# best threshold. It was given the lowest score in place of NaN. Its point adjustment skips a
# series' first row, so that measure was given one more quiet row in front.
TSB_AD = {
    "far apart": (
        series(2000, [(300, 340), (1200, 1205)]),
        [[0.06093715, 0.453039878], [0.697810013, 0.998861682], [0.17578125, 1.0]],
    ),
    "at the ends": (
        series(1000, [(0, 7), (990, 1000)]),
        [[0.042678557, 0.523206751], [0.676504721, 0.997666441], [0.143459916, 1.0]],
    ),
    "close together": (
        series(400, [(100, 110), (113, 114), (130, 170), (171, 175), (260, 262)]),
        [[0.185657125, 0.302885989], [0.758185395, 0.892249741], [0.583783784, 0.955752212]],
    ),
    "single rows": (
        series(300, [(0, 1), (40, 41), (43, 44), (46, 47), (299, 300)]),
        [[0.038461538, 0.077310924], [0.602544446, 0.774064754], [0.028985507, 0.051282051]],
    ),
    "tied scores": (
        series(800, [(200, 260), (500, 501)], decimals=0),
        [[0.085895756, 0.201315789], [0.68152054, 0.68152054], [0.337078652, 0.983606557]],
    ),
    "unscored rows": (
        series(500, [(100, 130), (300, 320)], unscored=slice(110, 140)),
        [[0.134866885, 0.402987472], [0.658549532, 0.979191819], [0.523560209, 1.0]],
    ),
}


@pytest.mark.parametrize("case", TSB_AD)
def test_they_equal_tsb_ad(case):
    (truth, scores), expected = TSB_AD[case]
    found = [[m(truth, scores > 0.8), at_best_threshold(m, truth, scores)] for m in MEASURES]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


@given(masks)
def test_affiliation_equals_its_definition_on_a_fine_grid(both):
    fine = 16
    truth, flagged = np.repeat(both, fine, axis=1)
    time = np.arange(len(truth))
    starts, stops = runs(truth)
    distances = np.maximum(np.maximum(starts[:, None] - time, time - stops[:, None] + 1), 0)
    precisions, recalls = [], np.zeros(len(starts))
    for incident, distance in enumerate(distances):
        zone = distances.argmin(axis=0) == incident
        if (zone & flagged).any():
            precisions.append(np.mean(distance[zone] >= distance[zone & flagged, None]))
            apart = np.abs(time[zone] - time[zone & truth, None])
            recalls[incident] = np.mean(apart >= apart[:, flagged[zone]].min(axis=1)[:, None])
    precision, recall = np.mean(precisions), recalls.mean()
    expected = 2 * precision * recall / (precision + recall)
    assert affiliation_f1(*both) == pytest.approx(expected, abs=0.03)


@given(masks, st.integers(0, 100))
def test_point_adjustment_equals_the_f1_of_adjusted_rows(both, k):
    truth, flagged = both
    adjusted = flagged.copy()
    for start, stop in zip(*runs(truth), strict=True):
        adjusted[start:stop] |= 100 * flagged[start:stop].sum() > k * (stop - start)
    assert point_adjusted_f1(truth, flagged, k) == pytest.approx(f1_score(truth, adjusted))


@each_measure
@given(masks)
def test_the_truth_scores_one_and_time_has_no_direction(measure, both):
    assert measure(both[0], both[0]) == pytest.approx(1)
    assert 0 <= measure(*both) <= 1 + 1e-12
    assert measure(*both[:, ::-1]) == pytest.approx(measure(*both))


def test_flagging_every_row_is_one_long_alert():
    # It covers two incidents with half its rows: precision 1/2 x 1/2, and recall 1.
    assert range_f1([0, 1, 0, 1], [1, 1, 1, 1]) == pytest.approx(0.4)


@each_measure
def test_no_alerts_score_zero_and_no_incidents_are_undefined(measure):
    assert measure([0, 1, 0], [0, 0, 0]) == 0
    assert at_best_threshold(measure, [0, 1, 0], [2, 2, 2]) == 0
    assert at_best_threshold(measure, [0, 1, 0], [np.nan] * 3) == 0
    assert np.isnan(measure([0, 0, 0], [0, 1, 0]))
    assert np.isnan(at_best_threshold(measure, [0, 0], [1, 2]))
    assert np.isnan(at_best_threshold(measure, [], []))


@each_measure
def test_an_infinite_score_is_flagged_and_unlabelled_rows_are_left_out(measure):
    assert at_best_threshold(measure, ["normal", "leak", None], [1, np.inf, np.inf]) == 1


@each_measure
def test_a_missing_flag_is_no_alert_and_scores_are_not_taken_for_flags(measure):
    assert measure([0, 1, 0], [np.nan, 1, 0]) == 1
    with pytest.raises(InputError, match="compare scores with a threshold"):
        measure([0, 1], [0.2, 0.9])


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (partial(point_adjusted_f1, k=120), "percentage"),
        (partial(range_f1, existence_weight=-1), "from 0 to 1"),
        (partial(at_best_threshold, range_f1, thresholds=0), "at least one threshold"),
    ],
)
def test_settings_are_checked(measure, message):
    with pytest.raises(InputError, match=message):
        measure([0, 1], [0, 1])
