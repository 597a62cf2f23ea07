"""PCA, LOF and the deep baselines, against independent references."""

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.neighbors import LocalOutlierFactor
from torch.distributions import Normal
from torch.nn.functional import mse_loss

import cloudvigil as cv
from cloudvigil.baselines.omni_anomaly import PlanarFlow, StochasticRnn
from cloudvigil.nn import seeded

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(400, 2)) @ RNG.normal(size=(2, 6)) + RNG.normal(0, 0.2, (400, 6))
TRAIN, TEST = ROWS[:300], 1.5 * ROWS[300:]


def scaled(rows):
    return (rows - TRAIN.mean(axis=0)) / TRAIN.std(axis=0)


def test_lof_is_scikit_learns():
    theirs = LocalOutlierFactor(7, novelty=True).fit(scaled(TRAIN))
    ours = cv.create("lof", k=7, holdout=0).fit(TRAIN)
    np.testing.assert_allclose(ours.score(TEST).values, -theirs.score_samples(scaled(TEST)))


def test_repeated_rows_do_not_make_a_density_infinite():
    model = cv.create("lof").fit(np.tile([1.0, 2.0, 3.0], 100))
    near, far = model.score([2.1, 30]).values
    assert near < 1.5 < far < 100


def test_pca_is_the_distance_under_scikit_learns_probabilistic_pca():
    theirs = PCA(0.9).fit(scaled(TRAIN))
    distances = ((scaled(TEST) @ theirs.get_precision()) * scaled(TEST)).sum(axis=1)
    ours = cv.create("pca", holdout=0).fit(TRAIN).score(TEST).values
    np.testing.assert_allclose(ours, distances * 300 / 299)


@pytest.mark.parametrize("name", ["pca", "lof"])
def test_a_constant_metric_stays_watched(name):
    model = cv.create(name).fit(np.full(50, 5.0))
    assert model.score([5, 6]).flagged.tolist() == [False, True]


def test_each_of_usads_players_descends_its_own_loss():
    model, n = cv.create("usad", window=2), 3
    with seeded(0, "cpu"):
        module, windows = model._module(3), torch.rand(8, 2, 3)
    real, encoder, first, second = windows.flatten(1), *module.children()
    both = mse_loss(second(encoder(first(encoder(real)))), real)
    loss_1 = mse_loss(first(encoder(real)), real) / n + (1 - 1 / n) * both
    loss_2 = mse_loss(second(encoder(real)), real) / n - (1 - 1 / n) * both
    model._training_loss(module, windows, n).backward()
    for part, loss in ((first, loss_1), (second, loss_2), (encoder, loss_1 + loss_2)):
        wanted = torch.autograd.grad(loss, list(part.parameters()), retain_graph=True)
        torch.testing.assert_close([weight.grad for weight in part.parameters()], list(wanted))


def test_a_planar_flow_gives_its_own_jacobian():
    with seeded(0, "cpu"):
        flow, z = PlanarFlow(3), torch.randn(3)
        flow.u.data = -9 * flow.plane.weight.data[0] + torch.randn(3)
    jacobian = torch.autograd.functional.jacobian(lambda z: flow(z)[0], z)
    torch.testing.assert_close(flow(z)[1], jacobian.logdet())


def test_omni_anomalys_divergence_is_that_of_two_gaussians():
    with seeded(0, "cpu"), torch.no_grad():
        module, row = StochasticRnn(2, 8, 3, flows=0, least=0.1), torch.ones(1, 1, 2)
        estimate = module(row.expand(20_000, 1, 2))[1].mean()
        inputs = torch.cat([torch.zeros(1, 3), module.q_gru(row)[0][0]], 1)
        posterior = Normal(*module.q_latent.moments(module.q_dense(inputs)))
    exact = torch.distributions.kl_divergence(posterior, Normal(0, 1)).sum()
    assert estimate.item() == pytest.approx(exact.item(), abs=0.02)


@pytest.mark.parametrize("name", ["lstm-autoencoder", "usad", "tranad", "omni-anomaly"])
def test_learns_that_two_metrics_move_together(name):
    wave = np.sin(np.arange(700) / 4)
    rows = np.column_stack([wave, wave, wave])
    rows[600:, 1] *= -1  # No reading leaves its usual range.
    model = cv.create(name, window=4, batch_size=32, epochs=8).fit(rows[:500])
    scores = model.score(rows).values
    assert np.median(scores[610:]) > scores[500:600].max()
