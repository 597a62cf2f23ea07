from functools import cache

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import cloudvigil as cv
from cloudvigil.core.errors import InputError, NotFittedError
from cloudvigil.dqn import Action, AdaptationEnv, Control, DQNAgent, Examples, Streams
from cloudvigil.dqn.agent import ReplayBuffer
from cloudvigil.dqn.transfer import BatchOutcome, TransferModule, compression
from cloudvigil.experiments.papers.tcn_cnn_dqn.policies import Policy, best_within, play

CODES = np.tile(np.repeat([0, 1], 20), 10)
VALUES = np.random.default_rng(0).normal(size=(400, 2)) + 6 * CODES[:, None]


@cache
def classifier():
    return cv.create("mlp-classifier", window=1, epochs=5, hidden=(16, 16)).fit(VALUES, CODES)


def environment(control=None, **streams):
    """In the unfamiliar regime the two classes have changed places."""
    tuner, windows = classifier().tuner(3, 0.03), classifier().standardise(VALUES)[:, None]
    regimes = [Examples.of(tuner, windows, codes) for codes in (CODES, 1 - CODES)]
    settings = {"course": "steady", "batches": 20, "wrong_label_bursts": 0} | streams
    return AdaptationEnv(tuner, regimes, Streams(**settings), control)


@pytest.mark.parametrize(
    ("accuracy", "loss", "printed", "bounded"),
    [(0.99, 0.05, -51.54, 8.317143), (0.5, 1.2, 4.0, 4.863636), (0, 10, 4.2, 1.772727)],
)
def test_rewards_by_worked_values(accuracy, loss, printed, bounded):
    outcome = BatchOutcome(accuracy, loss, 0.5)
    assert (outcome.reward("printed"), outcome.reward()) == pytest.approx((printed, bounded))


def test_compression_runs_from_idle_to_busy_and_is_clipped():
    windows = np.array([-9, -3, 0, 3, 9])[:, None, None] * np.ones((64, 4))
    assert compression(windows).tolist() == [1, 1, 0.5, 0, 0]


@pytest.mark.parametrize("state", ["paper", "rich"])
def test_it_is_a_valid_gymnasium_environment(state):
    check_env(environment(Control(state=state)), skip_render_check=True)


def test_fine_tuning_adapts_a_reset_undoes_it_and_an_update_has_its_cost():
    def last_step(actions, cost=0):
        env = environment(Control(update_cost=cost))
        env.reset(seed=0)
        return [env.step(action) for action in actions][-1]

    tunes, keeps = [Action.FINE_TUNE] * 12, [Action.KEEP] * 12
    assert last_step(keeps)[4]["accuracy"] < 0.1
    assert last_step(tunes)[4]["accuracy"] > 0.9
    assert last_step(tunes)[1] - last_step(tunes, cost=0.7)[1] == pytest.approx(0.7)
    reset, kept = last_step([*tunes, Action.RESET]), last_step([*keeps, Action.KEEP])
    np.testing.assert_array_equal(reset[4]["probabilities"], kept[4]["probabilities"])


@pytest.mark.parametrize(("streams", "first"), [({"label_delay": 5}, 5), ({"label_share": 0}, 19)])
def test_the_weights_are_kept_until_labels_arrive(streams, first):
    actions = play(environment(**streams), Policy({}), [0])["action"]
    assert actions.tolist() == [Action.KEEP] * first + [Action.FINE_TUNE] * (19 - first)


def test_wrong_labels_mislead_the_state_but_not_the_measurements():
    streams = Streams(batches=200, wrong_label_bursts=1)
    codes = np.zeros((200, 32), int)
    wrong = (streams.reported(codes, 6, np.random.default_rng(0)) != codes).mean(axis=1)
    assert 4 <= np.count_nonzero(wrong) <= 24
    env = environment(wrong_label_bursts=10)
    env.reset(seed=0)
    steps = [env.step(Action.KEEP) for _ in range(19)]
    assert max(step[0][0] for step in steps) > 0.4 > max(step[4]["accuracy"] for step in steps)
    with pytest.raises(InputError, match="call reset"):
        env.step(Action.KEEP)


def test_spells_leave_the_familiar_regime_drift_and_return():
    away = Streams(batches=1000).regimes(2, np.random.default_rng(0)).mean(axis=1)
    assert not away[:30].any()
    assert (away == 1).any() and ((away > 0) & (away < 1)).any()
    assert (away[np.argmax(away == 1) :] == 0).any()


@pytest.mark.parametrize(
    ("seen", "accuracy", "loss", "due"),
    [(5, 1, 0.1, True), (6, 1, 0.1, False), (6, 0.89, 0.1, True), (6, 1, 0.21, True)],
)
def test_triggers(seen, accuracy, loss, due):
    outcomes = [BatchOutcome(1, 0.1, 0.5), BatchOutcome(accuracy, loss, 0.5)]
    module = TransferModule(None, 0, outcomes=outcomes, seen=seen)
    assert module.decision_due(Control(period=5)) is due


def test_the_best_fixed_policy_may_blend_two_but_never_overspends():
    points = [(0, 0.5), (0.2, 0.9), (0.5, 0.8), (1, 0.98)]
    assert best_within(0.1, points) == pytest.approx(0.7)
    assert best_within(0.6, points) == pytest.approx(0.94)
    assert best_within(0, points) == 0.5


class Corridor(gymnasium.Env):
    """Stopping pays 1 at once; walking the three steps to the end pays 5."""

    observation_space = gymnasium.spaces.Box(0, 1, (3,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.place = 0
        return np.eye(3, dtype=np.float32)[0], {}

    def step(self, action):
        self.place += action
        reward = 1 if action == 0 else 5 * (self.place == 3)
        return np.eye(3, dtype=np.float32)[self.place % 3], reward, reward > 0, False, {}


@pytest.mark.parametrize(("gamma", "first_action"), [(0.99, 1), (0.3, 0)])
def test_the_agent_waits_for_a_reward_only_if_its_discount_allows(gamma, first_action, tmp_path):
    settings = {"steps": 500, "learning_starts": 50, "target_period": 25, "hidden": (16,)}
    DQNAgent(gamma=gamma, learning_rate=0.01, **settings).fit(Corridor()).save(tmp_path)
    assert [cv.load(tmp_path).act(state) for state in np.eye(3)] == [first_action, 1, 1]


def test_the_default_agent_has_the_papers_size_and_schedule():
    agent = DQNAgent(steps=2).fit(environment(Control(state="paper")))
    assert sum(parameter.numel() for parameter in agent.network.parameters()) == 17_027
    assert [DQNAgent().epsilon(s) for s in (0, 2500, 9000)] == pytest.approx([1, 0.55, 0.1])
    with pytest.raises(NotFittedError):
        DQNAgent().act(np.zeros(3))
    with pytest.raises(InputError, match="actions numbered from 0"):
        DQNAgent().fit(gymnasium.make("Pendulum-v1"))


def test_replay_forgets_its_oldest_transitions():
    replay = ReplayBuffer(3, 1)
    for reward in range(5):
        replay.add([0], [0], 0, reward, 1)
    assert set(replay.sample(100, np.random.default_rng(0))[3].flatten().tolist()) == {2, 3, 4}
