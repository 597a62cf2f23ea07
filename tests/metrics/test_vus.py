import numpy as np
import pytest

from cloudvigil.core.errors import InputError
from cloudvigil.metrics import vus_pr, vus_roc


def series(rows, incidents, decimals):
    truth = np.zeros(rows, bool)
    for start, stop in incidents:
        truth[start:stop] = True
    t = np.arange(rows)
    return truth, np.round(np.sin(t * t * 0.37) + 0.9 * np.roll(truth, 3), decimals)


# From TSB-AD 1.5's generate_curve(..., "opt", 250): incidents far apart, at the ends and close
# together; tied scores; fewer rows than thresholds; odd and zero buffers.
@pytest.mark.parametrize(
    ("rows", "incidents", "decimals", "buffer", "pr", "roc"),
    [
        (2000, [(300, 340), (1200, 1205)], 6, 100, 0.5242525295230352, 0.8877022208),
        (1000, [(0, 7), (990, 1000)], 6, 100, 0.38167184175849256, 0.8688994044),
        (
            1500,
            [(100, 110), (113, 114), (130, 170), (171, 175), (260, 262)],
            6,
            100,
            0.5409344407186987,
            0.8828285833,
        ),
        (800, [(200, 260), (500, 501)], 0, 100, 0.3397454866607513, 0.8095508638),
        (120, [(50, 55)], 6, 100, 0.7806571830866191, 0.9758639519),
        (600, [(100, 120), (140, 150)], 2, 7, 0.3748113842906755, 0.7410021413),
        (600, [(100, 120)], 2, 0, 0.2306209064663687, 0.6347413793),
    ],
)
def test_it_equals_tsb_ad(rows, incidents, decimals, buffer, pr, roc):
    given = *series(rows, incidents, decimals), buffer
    assert (vus_pr(*given), vus_roc(*given)) == pytest.approx((pr, roc), abs=1e-9)


@pytest.mark.parametrize("vus", [vus_pr, vus_roc])
def test_nan_ranks_lowest(vus):
    truth, scores = series(500, [(100, 130)], 6)
    scores[110:140] = np.nan
    assert vus(truth, scores) == vus(truth, np.nan_to_num(scores, nan=-9))


def test_it_is_undefined_without_incidents():
    assert np.isnan(vus_pr(*series(100, [], 6)))
    assert np.isnan(vus_roc(*series(100, [], 6)))


def test_roc_is_undefined_without_normal_rows():
    assert np.isnan(vus_roc(*series(100, [(0, 100)], 6)))


@pytest.mark.parametrize("setting", [{"buffer": -1}, {"thresholds": 1}])
def test_settings_are_checked(setting):
    with pytest.raises(InputError, match="VUS needs"):
        vus_roc([0, 1], [0, 1], **setting)
