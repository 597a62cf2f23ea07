"""Each stage alone, against worked values and scikit-learn."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score, silhouette_samples

import cloudvigil as cv
from cloudvigil.core.errors import InputError, NotFittedError
from cloudvigil.metrics import roc_auc
from cloudvigil.vmshield import BoostedTransformer, DensityClustering, FeatureEncoder
from cloudvigil.vmshield.afe.autoencoder import DenoisingAutoencoder
from cloudvigil.vmshield.dac.clustering import RefinementSettings, inconsistency, sparsity
from cloudvigil.vmshield.dac.density import silhouettes
from cloudvigil.vmshield.tbc.transformer import (
    fit_temperature,
    fit_threshold,
    scaled,
    smoothed_loss,
)

SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
SQUARES = np.vstack([SQUARE, SQUARE + 10, [[5, 5]]])
SMALL = {"widths": (16, 4), "epochs": 2, "epoch_size": 1024}


def blobs(seed, points=120):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(points, 3)) + 6 * rng.integers(3, size=(points, 1))


def smoothing(kind, window):
    return DenoisingAutoencoder(1, [], None, window, kind, (2,)).smoothing.numpy()


def test_the_smoothers_are_the_papers_with_weights_that_sum_to_one():
    np.testing.assert_allclose(smoothing("exponential", 3) @ [4, 8, 2], [4, 6, 4])
    bell = smoothing("gaussian", 5)[-1][::-1]
    assert bell.sum() == pytest.approx(1)
    printed = bell[[2, 1, 0, 1, 2]] / bell[0] / np.sqrt(2 * np.pi * 2**2)
    assert printed.sum() == pytest.approx(0.793507, abs=1e-6)


def test_latents_are_standardised_rounded_and_steadied_by_the_temporal_term():
    data = cv.simulate(2, 300, fault_share=0)

    def latents(**settings):
        encoder = FeatureEncoder(window=4, smoother=None, **SMALL, **settings).fit(data)
        found = encoder.transform(data)
        assert np.isnan(found[:, 0]).sum() == 2 * (encoder.context - 1)
        return found[encoder.context : 300]

    found = latents()
    np.testing.assert_allclose(found / 0.05, np.round(found / 0.05), atol=1e-3)
    assert np.abs(found.mean(axis=0)).max() < 0.5
    free, held = (np.diff(latents(temporal_weight=w, averaged=1), axis=0).std() for w in (0, 30))
    assert held < 0.95 * free


def test_the_encoder_stops_early_when_asked(monkeypatch):
    epochs, train = [], FeatureEncoder._train
    monkeypatch.setattr(FeatureEncoder, "_train", lambda *a: epochs.extend(train(*a).validation))
    settings = {"epochs": 200, "epoch_size": 16, "patience": 1, "validation_share": 0.2}
    FeatureEncoder(window=2, widths=(4,), **settings).fit(blobs(0))
    assert 1 < len(epochs) < 200


@pytest.mark.parametrize("embedding", [None, 3])
def test_an_unknown_category_is_novel_to_the_encoder(embedding):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"cpu": rng.normal(size=300), "process": rng.choice(["a", "b"], 300)})
    settings = SMALL | {"epochs": 8, "learning_rate": 0.03}
    encoder = FeatureEncoder(window=1, embedding=embedding, **settings).fit(frame)
    usual, novel = (encoder.score(f).values for f in (frame, frame.assign(process="miner")))
    assert np.median(novel) > 2 * np.median(usual)


def test_two_squares_and_an_outlier():
    model = DensityClustering(eps=1.5, min_points=3).fit(SQUARES)
    found = model.assign(SQUARES)
    assert found.cluster.tolist() == [0] * 4 + [1] * 4 + [-1]
    assert found.anomalous.tolist() == [False] * 8 + [True]
    assert found.distance[-1] == pytest.approx(40.5)
    assert model.clusters["silhouette"].mean() == pytest.approx(0.993333, abs=1e-6)
    assert model.assign([[0.5, 0.5], [5, 5], [99, 0]]).score.tolist() == [0, 1, 1]
    # Squared distances of 1.69 and 1.96 from a core point, against a reach of 1.8.
    assert model.assign([[-1.3, 0], [-1.4, 0]]).cluster.tolist() == [0, -1]


@given(st.integers(0, 999), st.floats(0.3, 3), st.integers(1, 8))
def test_clusters_are_dbscans(seed, eps, min_points):
    points = blobs(seed)
    theirs = DBSCAN(eps=np.sqrt(eps), min_samples=min_points).fit(points)
    model = DensityClustering(eps=eps, min_points=min_points, margin=0, steps=0).fit(points)
    ours, cores = model.assign(points).cluster, theirs.core_sample_indices_
    np.testing.assert_array_equal(ours < 0, theirs.labels_ < 0)
    assert adjusted_rand_score(ours[cores], theirs.labels_[cores]) == 1


@given(st.integers(0, 999))
def test_silhouettes_are_scikit_learns(seed):
    points, clusters = blobs(seed, 30), np.arange(30) % 3
    expected = silhouette_samples(points, clusters, metric="sqeuclidean")
    np.testing.assert_allclose(silhouettes(points, clusters), expected, atol=1e-9)


def test_a_small_cluster_is_anomalous_and_far_from_the_normal_ones():
    points = np.vstack([blobs(0, 1000), 0.1 * blobs(1, 15) + 40])
    found = DensityClustering().fit(points).assign(points)
    assert (found.cluster[1000:] >= 0).all() and found.anomalous[1000:].all()
    assert found.score[1000:].min() > 0.9 > 0.1 > found.score[:1000].max()


@pytest.mark.parametrize(
    ("points", "settings", "clusters"),
    [(SQUARE, {}, 0), (SQUARE, {"min_points": 2}, 1), (np.ones((50, 2)), {}, 1)],
)
def test_one_cluster_or_none_still_scores(points, settings, clusters):
    model = DensityClustering(**settings).fit(points)
    assert len(model.clusters) == clusters
    centre = points.mean(axis=0)
    assert model.assign([centre, centre + [3, 4]]).distance == pytest.approx([0, 25])  # noqa: RUF005


def test_clustering_needs_no_matrix_of_all_pairs():
    points = blobs(0, 50_000)
    tracemalloc.start()
    model = DensityClustering(samples=256, steps=0).fit(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * points.nbytes
    assert model.clusters["share"].tolist() == pytest.approx([1 / 3] * 3, abs=0.02)


def test_the_soft_assignment_terms_by_worked_values():
    even, sharp = torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[0.9, 0.1]]).log()
    assert sparsity(even, printed=True) == pytest.approx(-0.693147, abs=1e-6)
    assert sparsity(sharp, printed=True) == pytest.approx(-0.325083, abs=1e-6)
    assert sparsity(sharp) < sparsity(even)
    assert inconsistency(sharp, even) == pytest.approx(0.368064, abs=1e-6)


def test_refinement_lowers_its_loss():
    points, start = blobs(0), np.array([[1.0] * 3, [9.0] * 3])
    settings = RefinementSettings(step_size=1)
    moved = settings.refine(start, points, points, 4)
    before, after = (
        settings.loss(*map(torch.tensor, (centres, points, points)), 4)
        for centres in (start, moved)
    )
    assert after < before


def test_scaling_and_smoothed_labels_by_worked_values():
    assert scaled(logit(0.01), 1, printed=True) == pytest.approx(0.502500, abs=1e-6)
    assert scaled(logit(0.9), 2) == pytest.approx(0.75)
    loss = smoothed_loss(torch.tensor([logit(0.9)]), torch.ones(1).double(), 0.1, 0.5)
    plain, smooth = -np.log(0.9), -0.95 * np.log(0.9) - 0.05 * np.log(0.1)
    assert loss == pytest.approx((plain + smooth) / 2)


def test_calibration_recovers_the_temperature_and_the_best_threshold():
    rng = np.random.default_rng(0)
    true_logits = rng.normal(-2, 2, 40_000)
    truth = rng.random(40_000) < expit(true_logits)
    assert fit_temperature(3 * true_logits, truth) == pytest.approx(3, rel=0.03)

    def f1(threshold):
        return cv.metrics.point_metrics(truth, expit(true_logits) > threshold)["f1"]

    best = max(map(f1, np.linspace(0.05, 0.95, 19)))
    assert f1(fit_threshold(expit(true_logits), truth)) > best - 0.005 > f1(0.5)


@pytest.mark.parametrize(
    "settings",
    [{"trees": 0, "early_stopping": True}, {"regrow": False, "smote": True}],
)
def test_the_classifier_learns_what_only_an_earlier_token_shows(settings, tmp_path):
    sequences = np.random.default_rng(0).normal(size=(1500, 3, 2))
    truth = sequences[:, 0, 0] > 0.5
    small = {"width": 16, "layers": 1, "trees": 10, "epochs": 2, "learning_rate": 0.01}
    BoostedTransformer(**small | settings).fit(sequences[:1000], truth[:1000]).save(tmp_path)
    assert roc_auc(truth[1000:], cv.load(tmp_path).probability(sequences[1000:])) > 0.95


def test_the_printed_scaling_flags_everything_at_one_half():
    sequences = np.random.default_rng(0).normal(size=(200, 1, 2))
    model = BoostedTransformer(layers=0, trees=5, printed=["scaling"])
    assert (model.fit(sequences, sequences[:, 0, 0] > 1).probability(sequences) > 0.5).all()


def test_bad_arrays_are_named():
    for unfitted in (DensityClustering().assign, BoostedTransformer().probability):
        with pytest.raises(NotFittedError):
            unfitted(SQUARE)
    with pytest.raises(InputError, match="leave out rows that have no full window"):
        DensityClustering().fit([[np.nan]])
    with pytest.raises(InputError, match=r"shape \(2,\) in training, not \(3,\)"):
        DensityClustering().fit(SQUARE).assign([[1, 2, 3]])
    with pytest.raises(InputError, match="both classes"):
        BoostedTransformer().fit(SQUARE[:, None], [0, 0, 0, 0])
    model = BoostedTransformer(layers=0, trees=1).fit(SQUARE[:, None], [0, 1, 0, 1], SQUARE)
    with pytest.raises(InputError, match="give a table"):
        model.probability(SQUARE[:, None])
