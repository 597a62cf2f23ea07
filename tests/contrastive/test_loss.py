"""The objective, against worked values and a loop written straight from the formula."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cloudvigil.contrastive import Pairs, contrastive_loss, joint_loss

EMBEDDINGS = torch.tensor([[1, 0], [0.8, 0.6], [0, 1], [-0.6, 0.8]], dtype=torch.float64)
FAULTY = np.array([False, False, True, True])
LOGITS = torch.tensor([0.1, 0.2, 0.7, 0.6], dtype=torch.float64).logit()
EVERY = Pairs.every(FAULTY)

classes = st.lists(st.booleans(), min_size=1, max_size=24).map(np.array)


@pytest.mark.parametrize(("weight", "expected"), [(1, 0.172804), (0, 0.299001), (0.5, 0.235902)])
def test_the_worked_values(weight, expected):
    loss = joint_loss(EMBEDDINGS, LOGITS, FAULTY, EVERY, 0.2, weight)
    assert loss.item() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("anchor", "expected"), list(enumerate([0.019045, 0.326563, 0.326563, 0.019045]))
)
def test_the_worked_value_of_each_anchor(anchor, expected):
    alone = Pairs(EVERY.positives & (np.arange(4) == anchor)[:, None], EVERY.negatives)
    assert contrastive_loss(EMBEDDINGS, alone, 0.2).item() == pytest.approx(expected, abs=1e-6)


@given(classes, st.floats(0.05, 1), st.floats(0.1, 4))
def test_it_equals_a_loop_over_anchors_at_any_lengths(faulty, temperature, ratio):
    rng = np.random.default_rng(len(faulty))
    pairs, vectors = Pairs.draw(faulty, 3, ratio, rng), rng.normal(size=(len(faulty), 5))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    by_anchor = [
        np.mean(-np.log(weights[positives] / (weights[positives] + weights[negatives].sum())))
        for weights, positives, negatives in zip(
            np.exp(vectors @ vectors.T / temperature), pairs.positives, pairs.negatives, strict=True
        )
        if positives.any() and negatives.any()
    ]
    stretched = torch.from_numpy(vectors * rng.uniform(0.1, 10, (len(faulty), 1)))
    loss = contrastive_loss(stretched, pairs, temperature).item()
    assert loss == pytest.approx(np.mean(by_anchor or 0))


@given(classes, st.integers(1, 30), st.floats(0.01, 40))
def test_each_anchor_draws_its_share_of_each_class(faulty, most, ratio):
    pairs, every = Pairs.draw(faulty, most, ratio, np.random.default_rng(0)), Pairs.every(faulty)
    assert not (pairs.positives & ~every.positives | pairs.negatives & ~every.negatives).any()
    for anchor, own in enumerate(faulty):
        positives = min(most, (faulty == own).sum() - 1)
        negatives = min(max(1, round(ratio * positives)), (faulty != own).sum())
        assert pairs.positives[anchor].sum() == positives
        assert pairs.negatives[anchor].sum() == negatives


def test_coinciding_embeddings_cost_the_log_of_the_choices():
    assert contrastive_loss(torch.ones(4, 3), EVERY, 0.2).item() == pytest.approx(math.log(3))


@pytest.mark.parametrize("labels", [[0, 0, 0], [1, 1, 1], [0, 1], [1], [0, 0, 1]])
def test_a_batch_without_pairs_or_with_zero_vectors_has_finite_gradients(labels):
    faulty = np.array(labels, bool)
    embeddings = torch.zeros(len(faulty), 3, requires_grad=True)
    loss = joint_loss(embeddings, embeddings.sum(1), faulty, Pairs.every(faulty), 0.001, 0.5)
    loss.backward()
    contrast = math.log(2) if labels == [0, 0, 1] else 0
    assert loss.item() == pytest.approx((contrast + math.log(2)) / 2)
    assert embeddings.grad.isfinite().all()


def test_the_head_gets_no_gradient_from_the_contrastive_term():
    logits = LOGITS.clone().requires_grad_()
    joint_loss(EMBEDDINGS, logits, FAULTY, EVERY, 0.2, 1).backward()
    assert not logits.grad.any()
