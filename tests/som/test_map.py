import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from minisom import MiniSom

from cloudvigil.core.errors import InputError
from cloudvigil.som import Schedule, SelfOrganisingMap
from cloudvigil.som.map import REACH


def random_map(size, metrics, schedule):
    weights = np.random.default_rng(0).random((size**2, metrics))
    return SelfOrganisingMap.from_weights(weights, schedule)


def test_the_schedule_has_the_worked_values():
    t = np.array([1, 500, 1000, 2000])
    assert Schedule().sigma(t) == pytest.approx([2.655503, 1.153244, 0.5, 0.5], abs=1e-6)
    assert Schedule().alpha(t) == pytest.approx([1, 0.447574, 0.2, 0.1], abs=1e-6)
    assert Schedule(radius=0.1).sigma(t) == pytest.approx(0.5)


def test_one_update_has_the_worked_values():
    grid, x = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0.2, 0.1]]
    som = SelfOrganisingMap.from_weights(grid, Schedule(radius=REACH, first_alpha=0.5))
    assert som.nearest(x) == ([0], pytest.approx([0.223607], abs=1e-6))
    expected = [[0.1, 0.05], [0.060653, 0.727061], [0.757388, 0.030327], [0.852848, 0.834454]]
    np.testing.assert_allclose(som.update(x).weights, expected, atol=1e-6)


def test_in_convergence_an_inner_winner_moves_five_neurons():
    som = random_map(5, 3, Schedule(radius=0.1))
    som.update(som.weights[[12]] + 0.001)
    assert np.flatnonzero(som.last_move > 0).tolist() == [7, 11, 12, 13, 17]


@pytest.mark.parametrize("metrics", [1, 3, 4, 9])
def test_training_equals_minisom_on_the_same_schedule(metrics):
    schedule, samples = Schedule(3.1, 0.9, 100), np.random.default_rng(1).random((300, metrics))
    som = random_map(6, metrics, schedule)
    peer = MiniSom(
        6,
        6,
        metrics,
        decay_function=lambda _, t, __: schedule.alpha(t),
    )
    peer._sigma_decay_function = lambda _, t, __: schedule.sigma(t)
    gaussian = peer.neighborhood
    peer.neighborhood = lambda *at: gaussian(*at) * (gaussian(*at) >= 0.05 - 1e-12)
    peer._weights = som.weights.reshape(6, 6, metrics).copy()
    for t, x in enumerate(samples, 1):
        peer.update(x, peer.winner(x), t, None)

    som.update(samples[:120]).update(samples[120:])
    np.testing.assert_allclose(som.weights, peer.get_weights().reshape(36, metrics), atol=1e-10)


@given(st.integers(1, 11), st.integers(0, 600))
def test_nearest_equals_brute_force(metrics, rows):
    som, samples = (
        random_map(4, metrics, Schedule()),
        np.random.default_rng(rows).random((rows, metrics)),
    )
    expected = np.linalg.norm(samples[:, None] - som.weights, axis=2).min(axis=1)
    np.testing.assert_allclose(som.nearest(samples)[1], expected, atol=1e-6)


def test_training_stops_at_the_first_step_after_ordering_where_eq_6_holds():
    samples = np.random.default_rng(2).normal(0.5, 0.1, (500, 2))

    def trained(steps, epsilon):
        return random_map(6, 2, Schedule(3, 1, 200)).fit(
            samples, steps, epsilon, np.random.default_rng(0)
        )

    stopped = trained(10_000, 1e-3)
    assert 200 < stopped.steps < 10_000
    assert (
        np.nanmean(stopped.last_move) < 1e-3 <= np.nanmean(trained(stopped.steps - 1, 0).last_move)
    )
    assert trained(10_000, 10).steps == 201
    assert trained(10_000, 0).steps == 10_000


def test_a_wild_reading_scores_high():
    assert random_map(3, 2, Schedule()).nearest([[1e100, 0]])[1][0] == pytest.approx(1e100)


def test_rows_of_the_wrong_width_are_refused():
    with pytest.raises(InputError, match="rows of 2"):
        random_map(3, 2, Schedule()).nearest(np.zeros((4, 3)))


def test_the_u_matrix_averages_the_distances_to_direct_neighbours():
    weights = np.zeros((9, 2))
    weights[4] = 3, 4
    found = SelfOrganisingMap.from_weights(weights, Schedule()).u_matrix()
    np.testing.assert_allclose(found, [[0, 5 / 3, 0], [5 / 3, 5, 5 / 3], [0, 5 / 3, 0]])
