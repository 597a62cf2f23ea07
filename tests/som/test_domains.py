from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import cloudvigil as cv
from cloudvigil.core.errors import InputError
from cloudvigil.metrics import roc_auc, tpr_at_fpr
from cloudvigil.preprocessing import split_by_time
from cloudvigil.som import DomainSOM, k_medoids

LOW, HIGH = (20, 30), (70, 80)


def fleet(rows=300, seed=0, spread=1, **centres):
    rng = np.random.default_rng(seed)
    frames = [
        pd.DataFrame(rng.normal(centre, spread, (rows, 2)), columns=["cpu", "memory"]).assign(
            entity=vm
        )
        for vm, centre in centres.items()
    ]
    return pd.concat(frames, ignore_index=True)


@pytest.fixture
def model():
    return DomainSOM(warm_up=10).fit(fleet(a=LOW, b=LOW, c=HIGH, d=HIGH))


@given(st.integers(0, 1000), st.integers(1, 4))
def test_no_single_swap_improves_the_medoids(seed, k):
    points = np.random.default_rng(seed).random((9, 2))
    distances = cdist(points, points)
    medoids = set(k_medoids(distances, k).tolist())

    def cost(chosen):
        return distances[:, list(chosen)].min(axis=1).sum()

    swaps = [other for other in combinations(range(9), k) if len(medoids - set(other)) == 1]
    assert len(medoids) == k
    assert cost(medoids) <= min(map(cost, swaps)) + 1e-9


def test_domains_recover_the_simulators_roles():
    assignment = DomainSOM().fit(cv.simulate(20, 576, faults=())).assignment
    pairs = {(vm.split("-")[0], domain) for vm, domain in assignment.items()}
    assert len(pairs) == len(set(assignment.values())) == 5


@pytest.mark.parametrize(("domains", "maps"), [(1, 1), (3, 3), ("auto", 2), ("per-vm", 4)])
def test_the_number_of_maps(domains, maps):
    assert len(DomainSOM(domains=domains).fit(fleet(a=LOW, b=LOW, c=HIGH, d=HIGH)).maps) == maps


def test_more_domains_than_vms_is_an_error():
    with pytest.raises(InputError, match="3 domains of 2"):
        DomainSOM(domains=3).fit(fleet(a=LOW, b=HIGH))


def test_a_vm_acting_like_another_domain_is_abnormal(model):
    assert model.score(fleet(a=HIGH)).flagged.all()
    one_map = model.clone(domains=1).fit(fleet(a=LOW, b=LOW, c=HIGH, d=HIGH))
    assert one_map.score(fleet(a=HIGH, seed=1)).flagged.mean() < 0.1


def test_each_domain_keeps_its_own_false_alarm_rate():
    def data(seed):
        return pd.concat([fleet(50_000, seed, 0.1, calm=LOW), fleet(50_000, seed, 5, wild=HIGH)])

    flagged = DomainSOM(domains="per-vm").fit(data(0)).score(data(1)).flagged
    assert flagged.reshape(2, -1).mean(axis=1) == pytest.approx(0.01, abs=0.003)


def test_a_new_vm_joins_the_nearest_domain_and_stays_there(model):
    scores = model.score(pd.concat([fleet(50, 1, new=LOW), fleet(500, new=HIGH)]))
    assert np.isnan(scores.values).tolist() == [True] * 10 + [False] * 540
    assert scores.flagged[10:50].mean() < 0.1
    assert scores.flagged[50:].all()


def test_the_metric_that_moved_is_named_in_its_own_units(model):
    explanation = model.explain(fleet(5, a=(20, 60)))
    frame = explanation.to_frame()
    assert (frame["metric"] == "memory").all()
    assert frame["observed"].between(55, 65).all()
    assert frame["expected"].between(27, 35).all()
    np.testing.assert_allclose(explanation.shares.sum(axis=1), 1)
    np.testing.assert_array_equal(explanation, model.score(fleet(5, a=(20, 60))))


def test_incremental_updates_follow_slow_drift_but_not_a_fault(model):
    before = [domain.som.weights.copy() for domain in model.maps]
    model.partial_fit(fleet(a=(50, 30)))
    np.testing.assert_array_equal([domain.som.weights for domain in model.maps], before)

    drifted = fleet(seed=99, a=(24, 30))
    assert model.score(drifted).flagged.mean() > 0.7
    for step in range(1, 41):
        model.partial_fit(fleet(500, step, a=(20 + step / 10, 30)))
    assert model.score(drifted).flagged.mean() < 0.3


def test_a_metric_constant_in_training_is_still_watched():
    model = DomainSOM().fit(fleet(a=LOW).assign(swap=0.5))
    assert model.score(fleet(a=LOW).assign(swap=2.0)).flagged.all()


def test_faults_in_training_hide_later_ones_unless_labelled_or_rare_and_skipped():
    def samples(rng, rows, faulty):
        values = rng.normal([0.3, 0.4, 0.2], 0.05, (rows, 3))
        labels = rng.permutation(rows) < faulty
        values[labels, 0] += 0.65
        return values, labels

    def recall(faulty, labelled=False, **settings):
        found = []
        for seed in range(5):
            rng = np.random.default_rng(seed)
            (train, labels), (test, truth) = samples(rng, 1000, faulty), samples(rng, 2000, 200)
            model = DomainSOM(single_pass=True, scaling="min-max", holdout=0, seed=seed, **settings)
            model.fit(train, labels if labelled else None)
            found.append(tpr_at_fpr(truth, model.score(test), 0.01))
        return np.mean(found)

    assert recall(0) == recall(50, labelled=True) == 1
    assert recall(50) < 0.5
    assert recall(10, neurons="busy") > recall(10) + 0.1


def test_neurons_that_never_win_can_be_left_out():
    data = fleet(30, a=LOW)
    som = DomainSOM(neurons="winners", holdout=0, neighbourhood=0.1).fit(data).maps[0].som
    assert 0 < som.active.sum() <= 30


def test_the_simulated_faults_are_neither_trivial_nor_hopeless():
    train, test = split_by_time(cv.simulate(15, 1152, fault_share=0.2), 0.5)
    scores, severity = DomainSOM().fit(train).score(test), test["severity"]
    assert 0.85 < roc_auc(test["label"], scores) < 0.995
    subtle, blatant = (severity > 0) & (severity < 0.3), severity > 0.8
    assert scores.flagged[subtle].mean() + 0.15 < scores.flagged[blatant].mean()


def test_the_u_matrix_of_each_chosen_domain_is_drawn():
    detector = DomainSOM(domains="per-vm", size=4, steps=200).fit(cv.simulate(5, 100, faults=[]))

    def drawn(*domains):
        panels = detector.plot_u_matrix(*domains).axes
        return {panel.get_title(): panel.images[0].get_array() for panel in panels if panel.images}

    assert list(drawn()) == [f"Domain {domain}: 1 VM" for domain in range(5)]
    np.testing.assert_equal(drawn([3]), {"Domain 3: 1 VM": detector.maps[3].som.u_matrix()})
    with pytest.raises(InputError, match="domains 0 to 4"):
        detector.plot_u_matrix([5])
