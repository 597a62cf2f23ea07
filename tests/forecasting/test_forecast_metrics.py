import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cloudvigil import metrics
from cloudvigil.core.errors import InputError
from cloudvigil.experiments.general_protocols.rolling_origin import to_band
from cloudvigil.metrics.forecast import relative_error

TRUTH = [0.2, 0.4, 0.3, 0.5, 0.6, 0.6, 0.8, 0.4]
FORECAST = [0.25, 0.4, 0.3, 0.3, 0.4, 0.4, 0.4, 0.4]


def test_worked_values():
    assert metrics.msse(TRUTH, FORECAST) == pytest.approx(0.0228125)
    assert metrics.mse(TRUTH, FORECAST) == pytest.approx(0.0353125)
    assert metrics.mae(TRUTH, FORECAST) == pytest.approx(1.05 / 8)
    training = np.array([[2.0], [4.0], [10.0]])
    np.testing.assert_allclose(to_band(training, training).ravel(), [0.1, 0.3, 0.9])


@given(arrays(float, (2, 3, 16), elements=st.floats(-100, 100)), st.sampled_from([1, 2, 16]))
def test_msse_never_exceeds_mse(pair, base):
    assert metrics.msse(*pair, base) <= metrics.mse(*pair) + 1e-9


def test_missing_readings_are_left_out():
    truth = [1, np.nan, 3, 5]
    assert metrics.mse(truth, [2, 0, 3, 5]) == pytest.approx(1 / 3)
    assert metrics.msse(truth, [2, 0, 3, 3]) == pytest.approx(1)
    assert metrics.interval_coverage(truth, [1] * 4, [3] * 4) == pytest.approx(2 / 3)
    assert np.isnan(metrics.mae([np.nan], [1]))


def test_ratios_are_clipped_and_skip_a_perfect_baseline():
    scores = pd.DataFrame({"relative_mse": map(relative_error, [0, 4, 1], [1, 1, 0])})
    assert metrics.fleet_scores(scores)["relative_mse"] == pytest.approx(0.2)


def test_shapes_are_checked():
    with pytest.raises(InputError, match="power of two"):
        metrics.msse(TRUTH[:6], FORECAST[:6])
    with pytest.raises(InputError, match="shape"):
        metrics.mse(TRUTH, FORECAST[:1])
