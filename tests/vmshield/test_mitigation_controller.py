from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.core.tables.scores import Scores
from cloudvigil.vmshield import MitigationController, Reason, Response, threat_of

NAN = float("nan")
STORED = Path(__file__).parents[1] / "stored" / "format-1" / "mitigation-controller"
quickly = settings(max_examples=30, deadline=None, derandomize=True)


def alone(**changes):
    return MitigationController(fleet_weight=0, **changes)


def run(controller, threats, anomalies=None):
    """One VM's decisions, by field."""
    ticks = [controller.act([y], [s]) for y, s in zip(threats, anomalies or threats, strict=True)]
    fields = ("action", "in_force", "reason", "threshold")
    return pd.DataFrame({name: [getattr(tick, name)[0] for tick in ticks] for name in fields})


def test_costs_and_choices_are_the_reference_values():
    threats = [0.55, 0.65, 0.8, 0.95]
    np.testing.assert_allclose(alone().costs, [0.1, 0.275, 0.5, 0.675])
    actions = alone().act(threats).to_frame()["action"]
    assert actions.tolist() == ["check", "throttle", "sandbox", "quarantine"]
    assert (alone(printed=["choice"]).act(threats).action == Response.CHECK).all()


def test_printed_preferences_go_uniform_and_corrected_ones_follow_the_choice():
    def after(controller, steps):
        row = np.array([[0.7, 0.2, 0.1]])
        for _ in range(steps):
            row = controller.reinforce(row, np.array([0.1 * 0.9]), np.array([Response.SANDBOX]))
        return row[0]

    printed = alone(printed=["preferences"])
    np.testing.assert_allclose(after(printed, 1), [0.616102, 0.230508, 0.153390], atol=1e-6)
    np.testing.assert_allclose(after(printed, 10), [0.360615, 0.323413, 0.315972], atol=1e-6)
    np.testing.assert_allclose(after(alone(), 1), np.array([0.7, 0.2, 0.181]) / 1.081)


@quickly
@given(
    threshold=st.floats(0.05, 0.95),
    step=st.floats(0, 1),
    fleet_weight=st.floats(0, 1),
    explore=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_a_healthy_vm_is_never_mitigated(threshold, step, fleet_weight, explore, seed):
    """Its state stays what it was at the start, so a longer run could not differ."""
    controller = MitigationController(
        threshold=threshold, threshold_step=step, fleet_weight=fleet_weight, explore=explore
    )
    rng = np.random.default_rng(seed)
    for _ in range(60):
        healthy = [threshold, rng.uniform(0, threshold), rng.choice([NAN, threshold])]
        decided = controller.act([*healthy, *np.ones(20)], [*rng.random(3), *np.ones(20)])
        assert not decided.action[:3].any() and not decided.in_force[:3].any()
        assert (decided.threshold[:3] == threshold).all()
    assert decided.in_force[3:].all()


@quickly
@given(past=st.lists(st.floats(0, 1) | st.just(NAN), max_size=60), level=st.floats(0.3, 0.5))
def test_whatever_its_past_a_vm_that_is_healthy_again_is_released_for_good(past, level):
    decided = run(MitigationController(longest_hold=10), [*past, *[level] * 40]).tail(31)
    assert not decided[["action", "in_force"]].to_numpy().any()
    assert (decided["threshold"] == 0.5).all()


def test_as_printed_the_threshold_of_a_quiet_vm_decays_until_it_is_mitigated():
    decided = run(alone(printed=["adaptation"]), [0.11] * 30)
    assert decided["action"].to_numpy().nonzero()[0][0] == 20  # 0.5 - 20 x 0.02 < 0.11


def test_the_fleet_term_hardens_the_response_and_does_not_accumulate():
    controller = MitigationController()
    for _ in range(3):
        decided = controller.act([0.55, 0.98, 0.0], [1, 0.6, NAN])
        np.testing.assert_allclose(decided.threat, [0.63, 1, 0.08])
    assert decided.in_force.tolist() == [Response.THROTTLE, Response.QUARANTINE, Response.NONE]


def test_a_stalled_incident_lowers_the_threshold_to_its_floor_and_recovery_restores_it():
    thresholds = run(alone(), [0.6] * 15 + [0.1] * 5)["threshold"]
    np.testing.assert_allclose(thresholds[[0, 1, 10, 18, 19]], [0.5, 0.48, 0.3, 0.3, 0.5])


def test_a_falling_anomaly_score_slows_learning_and_spares_the_threshold():
    controller = alone()
    assert (run(controller, [0.9] * 3, [0.9, 0.6, 0.6])["threshold"] == 0.5).all()
    assert controller._vms.rate[0] == pytest.approx(0.1 * 0.9**2)
    run(controller, [0.9] * 30, [0.6] * 30)
    assert controller._vms.rate[0] == 0.01


def test_an_action_waits_for_its_cooldown_but_a_stricter_one_does_not():
    decided = run(alone(), [0.65] * 8 + [0.95, 0.65])
    assert decided["action"].tolist() == [2, 0, 0, 0, 0, 0, 2, 0, 4, 0]
    assert decided["reason"][[1, 9]].tolist() == [Reason.COOLDOWN, Reason.COVERED]
    assert decided["in_force"].tolist() == [2] * 8 + [4, 4]


def test_no_score_is_neither_health_nor_recovery():
    decided = run(alone(), [NAN, 0.95, 0.1, *[NAN] * 50, *[0.1] * 4])
    assert (decided["reason"][[0, 3, 52]] == Reason.UNSCORED).all()
    assert decided["in_force"].tolist() == [0, *[Response.QUARANTINE] * 55, 0]
    assert decided["reason"].iloc[-1] == Reason.RECOVERED


def test_a_quick_relapse_doubles_the_hold():
    threats = [0.95, *[0] * 6, 0.95, *[0] * 30, 0.95, *[0] * 5]
    recoveries = np.flatnonzero(run(alone(), threats)["reason"] == Reason.RECOVERED)
    assert recoveries.tolist() == [5, 7 + 10, 38 + 5]


def test_exploration_needs_the_switch_a_full_history_and_no_recovery():
    def tried(anomalies=None, **changes):
        return run(alone(cooldown=0, **changes), [0.8] * 11, anomalies)["action"].tolist()

    assert tried() == [Response.SANDBOX] * 11
    assert tried(explore=True) == [Response.SANDBOX] * 10 + [Response.CHECK]
    assert tried([0.9] + [0.5] * 10, explore=True) == [Response.SANDBOX] * 11
    assert tried(explore=True, printed=["exploration"])[:2] == [
        Response.SANDBOX,
        Response.QUARANTINE,
    ]
    with pytest.raises(ConfigError, match="needs explore=True"):
        alone(printed=["exploration"])


def test_once_all_actions_are_tried_one_is_drawn_by_preference():
    controller = alone(explore=True, cooldown=0, history=4, low_entropy=2, rate=0)
    for _ in range(8):
        decided = controller.act(np.full(4000, 0.8))
    assert (decided.reason == Reason.SAMPLED).all()
    np.testing.assert_allclose(np.bincount(decided.action)[1:] / 4000, 0.25, atol=0.03)


def test_vms_come_and_go_and_only_restricted_ones_are_remembered_for_ever():
    controller = alone(forget_after=3)
    controller.act({"bad": 0.95, "good": 0.1})
    for tick in range(50):
        controller.act({f"short-lived-{tick}": 0.1})
    assert len(controller._slots) == len(controller._vms.below_threshold) == 4
    back = controller.act(pd.Series({"good": 0.1, "bad": 0.1}), {"bad": 0.1})
    assert back.in_force.tolist() == [Response.NONE, Response.QUARANTINE]
    controller.forget(["bad"])
    assert controller.act({"bad": 0.1}).reason[0] == Reason.HEALTHY
    assert len(controller.act({})) == 0


def test_a_saved_controller_goes_on_where_it_stopped(tmp_path):
    threats = np.random.default_rng(0).random((60, 8))
    whole = MitigationController(explore=True, history=4, low_entropy=2, cooldown=0)
    for row in threats[:30]:
        whole.act(row)
    whole.save(tmp_path)
    resumed = cv.load(tmp_path)
    for row in threats[30:]:
        pd.testing.assert_frame_equal(resumed.act(row).to_frame(), whole.act(row).to_frame())


def test_a_stored_controller_opens_with_its_restriction():
    assert cv.load(STORED).act({"a": 0.1, "b": 0.1}).in_force.tolist() == [Response.QUARANTINE, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"a": 7.0},), "threat of 'a' is 7"),
        (([0.1], [-1]), "anomaly of '0' is -1"),
        ((["high"],), "should be numbers"),
        (([0.1, 0.2], None, ["a"]), "one number for each VM"),
        ((pd.Series([0.1, 0.9], ["a", "a"]),), "'a' comes twice"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(arguments, message):
    controller = MitigationController()
    with pytest.raises(InputError, match=message):
        controller.act(*arguments)
    assert not controller._slots


def test_any_detectors_scores_replay_as_decisions():
    data = cv.simulate(3, 300, faults=["flood"], fault_share=0.3)
    model = cv.create("robust-z").fit(data, "label")
    scores = model.score(data.to_frame().sample(frac=1, random_state=0))
    threats = threat_of(model, scores)
    assert (threats.flagged == scores.flagged).all()

    decided = MitigationController().replay(threats)
    assert decided[["entity", "time"]].equals(scores.keys.to_frame())
    in_order = MitigationController().replay(threat_of(model, model.score(data)))
    merged = decided.merge(in_order, on=["entity", "time", "action", "in_force", "reason"])
    assert len(merged) == len(data)
    assert not (decided["reason"] == str(Reason.HEALTHY))[scores.flagged].any()
    assert (in_order["action"] != "none")[data["label"] == "flood"].any()


def test_a_classifiers_probability_is_its_threat_once_the_threshold_is_at_one_half():
    model = cv.create("linear-classifier", epochs=1).fit(cv.simulate(2, 600), "label")
    scores = Scores(None, np.array([0, 0.2, 0.9, 1, NAN]), 0.5, 0)
    np.testing.assert_allclose(threat_of(model, scores).values, scores.values)
    model._threshold = 0.9
    np.testing.assert_allclose(threat_of(model, scores).values, [0, 1 / 37, 0.5, 1, NAN])
