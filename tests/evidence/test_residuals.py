"""Each residual on its own, against its equation."""

import numpy as np
import pytest

from cloudvigil.evidence import FEATURES, pooling
from cloudvigil.evidence.peers import NO_DOMAIN, Peers
from cloudvigil.evidence.ranges import past_ranges
from cloudvigil.evidence.rates import RATE, directions, to_readings
from cloudvigil.evidence.recent import recent_residuals
from cloudvigil.evidence.relations import Relations
from cloudvigil.evidence.residuals import blank_memory
from cloudvigil.evidence.seasonal import Seasonal, seasonal_residuals
from cloudvigil.evidence.state import Pace, Timeline, records
from cloudvigil.evidence.trend import TREND, trends

DAY = 288
PACE = Pace.of(DAY, warm_up=60, dated=False)


def timeline(rows, vms=1):
    steps = np.tile(np.arange(1, rows + 1), vms)
    return Timeline(np.repeat(np.arange(vms), rows), steps, (steps - 0.5) / DAY, steps == 1)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def ranges_of(x, memory=None):
    memory = memory or blank_memory(1, 1, PACE)
    return past_ranges(x[:, None].copy(), timeline(len(x)), memory["ranges"], memory["hours"], PACE)


def seasonal_of(x):
    memory = blank_memory(1, 1, PACE)
    band = ranges_of(x, memory)[1]
    return seasonal_residuals(x[:, None].copy(), band, timeline(len(x)), memory, PACE)


def test_only_what_keeps_moving_one_way_is_a_total():
    total = np.cumsum(1 + np.abs(noise(300)))
    columns = [total, -total, total % 200, total + 9 * noise(300), np.ones(300)]
    assert directions(np.column_stack(columns)).tolist() == [1, -1, 1, 0, 0]


def test_a_total_is_a_rate_across_a_restart_and_a_dip_is_measured_from_its_course():
    state = blank_memory(1, 1, PACE)["rates"]
    records(state, RATE)["direction"], records(state, RATE)["origin"] = 1, 2
    x = np.array([[500.0], [503], [400], [400], [509], [1], [3]])
    readings, base, _ = to_readings(x, timeline(7), state, PACE)
    np.testing.assert_array_equal(readings[:, 0], [np.nan, 1, -105, -107, 0, np.nan, 0])
    assert base[2:5, 0].tolist() == [505, 507, 509]


def test_the_excess_is_in_tenths_of_each_range():
    x = np.tile([0.0, 1], 3 * DAY)
    x[DAY + 1 : DAY + 40 : 2] = 2  # the week's high, in the small hours
    x[5 * DAY + 150] = 3
    assert ranges_of(x)[0][5 * DAY + 150, 0].tolist() == [20, 5, 20]


def test_a_glitch_widens_a_range_by_its_width_at_most():
    x = np.tile([0.0, 1], 2 * DAY)
    x[DAY], x[3 * DAY] = 65535, 6
    assert ranges_of(x)[0][3 * DAY, 0, 1] == 20


def test_the_weekly_band_moves_once_two_weeks_agree():
    x, at = np.tile([0.0, 1], 14 * DAY), np.arange(4) * 7 * DAY + 500
    x[at[1:]] = 9
    assert ranges_of(x)[1][at[1:], 0, 1].tolist() == [1, 1, 9]


def test_a_daily_cycle_is_expected_and_a_step_is_given_in_deviations():
    cycle = 20 * np.sin(np.arange(20 * DAY) * 2 * np.pi / DAY)
    x = cycle + noise(len(cycle))
    x[-1] = cycle[-1] + 30
    found = seasonal_of(x)
    assert np.abs(found.expected[-DAY:, 0] - cycle[-DAY:]).mean() < 0.5
    assert found.z[-DAY:-1].std() == pytest.approx(1, abs=0.15)
    assert found.z[-1, 0] == pytest.approx(30 / found.deviation[-1, 0], rel=0.05)


def test_a_shift_is_a_departure_for_hours_and_going_back_is_none():
    x = noise(9 * DAY)
    x[7 * DAY : 8 * DAY] += 30
    far = np.flatnonzero(np.abs(seasonal_of(x).departure[:, 0]) > 6) - 7 * DAY
    assert far.tolist() == list(range(len(far)))
    assert 36 <= len(far) <= 60


def test_jump_drift_and_volatility_follow_their_equations():
    z = np.array([[0], [12], [12]], np.float32)
    found, state = np.empty((3, 1, 4), np.float32), blank_memory(1, 1, PACE)["recent"]
    seasonal = Seasonal(*np.zeros((2, 3, 1)), z, np.ones_like(z), z)
    recent_residuals(z.astype(float), seasonal, timeline(3), state, found)
    np.testing.assert_allclose(found[1:, 0], [[12, 12, 2, 1], [12, 6, 11 / 3, 17 / 12]], rtol=1e-5)


def test_a_pair_that_parts_is_far_from_its_regression_and_its_map():
    load = noise(2000)
    relations = Relations.fit(np.column_stack([load, load]), np.ones(2), seed=0)
    found, latest = np.zeros((2, 2, 3), np.float32), np.zeros((1, 2), np.float32)
    relations.residuals(np.array([[1.0, 1], [1, -1]]), timeline(2), np.zeros(1, int), latest, found)
    np.testing.assert_allclose(found[:, 0, 1:], [[0.03, 0], [1.97, 1]], atol=0.1)


@pytest.mark.parametrize(("slope", "leaks"), [(0, False), (0.03, True), (-0.03, True)])
def test_a_steady_climb_is_a_trend(slope, leaks):
    x = noise(8 * DAY) + slope * np.maximum(np.arange(8 * DAY) - 7 * DAY, 0)
    state = blank_memory(1, 1, PACE)["trends"]
    records(state, TREND)["count"], records(state, TREND)["spread"] = np.inf, 1
    assert (trends(seasonal_of(x), timeline(len(x)), state, PACE).max() > 1) == leaks


def test_vms_that_move_together_are_a_domain_and_one_that_leaves_it_has_a_residual():
    courses = [np.sin(np.arange(600) / period) for period in (20, 20, 20, 20, 47)]
    values = (np.concatenate(courses) + 0.05 * noise(3000))[:, None]
    rows = timeline(600, vms=5)
    peers = Peers.find(values, rows, np.zeros((6, 1)), np.ones((6, 1)))
    assert peers.domains.tolist() == [0, 0, 0, 0, NO_DOMAIN, NO_DOMAIN]
    values[599] += 2
    residuals = peers.residuals(values, rows.vms, rows.steps)[:, 0]
    assert np.flatnonzero(np.abs(residuals) > 1).tolist() == [599]
    assert residuals[599] == pytest.approx(2 / 0.4, abs=0.5)


def test_pooling_takes_the_largest_the_fourth_and_the_breadth_whatever_is_quiet():
    def features(sizes):
        residuals = np.tile(np.array(sizes, np.float32)[None, :, None], (1, 1, 6))
        excess = np.zeros((1, len(sizes), 3), np.float32)
        scales, rows = pooling.variances_for(np.ones((1, len(sizes), 6))), timeline(1)
        pools = pooling.pooled(residuals, excess, rows.vms, np.ones(1, bool), scales, PACE)
        usual = np.zeros((1, len(FEATURES)), np.float32)
        found = pooling.over_time(pools, rows, pooling.blank_spans(1), usual)[0]
        return dict(zip(FEATURES, found, strict=True))

    found = features([2, -9, 3, 1, 0.5])
    now = [found[f"seasonal, {pool}, now"] for pool in pooling.POOLS]
    np.testing.assert_allclose(np.expm1(now), [9, 1, 6 + 1.5 + 0.5], rtol=1e-5)
    assert found["seasonal, largest, mean"] == pytest.approx(np.log(10) / 12)
    assert features([2, -9, 3, 1, 0.5, *[0.1] * 300]) == found
