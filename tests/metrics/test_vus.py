import numpy as np
import pytest

from cloudvigil.metrics import vus_pr


def series(rows, incidents, decimals):
    truth = np.zeros(rows, bool)
    for start, stop in incidents:
        truth[start:stop] = True
    t = np.arange(rows)
    return truth, np.round(np.sin(t * t * 0.37) + 0.9 * np.roll(truth, 3), decimals)


# From TSB-AD 1.5's generate_curve(..., "opt", 250): incidents far apart, at the ends and close
# together; tied scores; fewer rows than thresholds; odd and zero buffers.
@pytest.mark.parametrize(
    ("rows", "incidents", "decimals", "buffer", "expected"),
    [
        (2000, [(300, 340), (1200, 1205)], 6, 100, 0.5242525295230352),
        (1000, [(0, 7), (990, 1000)], 6, 100, 0.38167184175849256),
        (
            1500,
            [(100, 110), (113, 114), (130, 170), (171, 175), (260, 262)],
            6,
            100,
            0.5409344407186987,
        ),
        (800, [(200, 260), (500, 501)], 0, 100, 0.3397454866607513),
        (120, [(50, 55)], 6, 100, 0.7806571830866191),
        (600, [(100, 120), (140, 150)], 2, 7, 0.3748113842906755),
        (600, [(100, 120)], 2, 0, 0.2306209064663687),
    ],
)
def test_it_equals_tsb_ad(rows, incidents, decimals, buffer, expected):
    assert vus_pr(*series(rows, incidents, decimals), buffer) == pytest.approx(expected, abs=1e-9)


def test_nan_ranks_lowest():
    truth, scores = series(500, [(100, 130)], 6)
    scores[110:140] = np.nan
    assert vus_pr(truth, scores) == vus_pr(truth, np.nan_to_num(scores, nan=-9))


def test_it_is_undefined_without_incidents():
    assert np.isnan(vus_pr(*series(100, [], 6)))
