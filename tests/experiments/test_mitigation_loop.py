"""Actions change the telemetry, the measures are right, and the verdicts follow them."""

from dataclasses import replace

import numpy as np
import pytest

import cloudvigil as cv
from cloudvigil import experiments
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.data import inject_faults
from cloudvigil.data.simulator import Fleet
from cloudvigil.experiments.papers.vmshield.mitigation import AttackedFleet, Mitigation
from cloudvigil.experiments.write_up import claims_of, report_of
from cloudvigil.report import Verdict
from cloudvigil.vmshield import Response

HEALTHY = Fleet(vms=2, steps=100).simulate(0)
ATTACKED = inject_faults(HEALTHY, ["flood"], share=0.6)
FLEET = AttackedFleet.of(HEALTHY, ATTACKED, HEALTHY)


def reported(action, world):
    rows = [FLEET.rows(tick, np.full(2, action), world).values for tick in range(100)]
    return np.stack(rows, axis=1).reshape(ATTACKED.values.shape)


def test_the_telemetry_follows_the_action_and_the_world():
    np.testing.assert_allclose(reported(Response.NONE, "assumed"), ATTACKED.values)
    quarantined = reported(Response.QUARANTINE, "assumed")
    assert (quarantined <= HEALTHY.values).all()
    assert quarantined[:, 0].mean() < 0.7 * HEALTHY["cpu"].mean()
    leaked = reported(Response.QUARANTINE, "weak") - quarantined
    np.testing.assert_allclose(leaked, 0.3 * (ATTACKED.values - HEALTHY.values), atol=1e-9)


def test_measures_by_worked_values():
    episode = np.array([[-1, 0, 0, 0, 0, -1, 1, 1], [-1] * 8]).T
    severity = np.array([0, 1, 0.5])[episode + 1]
    fleet = replace(FLEET, episode=episode, kind=np.minimum(episode, 0), severity=severity)
    actions = np.array([[0, 0, 1, 2, 4, 4, 0, 0], [0, 0, 0, 0, 0, 0, 0, 2]]).T
    assert fleet.measure(actions, "assumed") == pytest.approx(
        {
            "damage_prevented": (0.2 + 0.5 + 1) / 5,
            "contained": 0.5,
            "ticks_to_contain": 2,
            "disruption": (1 + 0.3) / 10,
            "bystander_disruption": 0.3 / 8,
            "disruption_under_attack": (0.05 + 0.3 + 1) / 6,
        }
    )


def test_bad_data_and_policies_are_named():
    with pytest.raises(InputError, match="without faults"):
        Mitigation().run(ATTACKED, cv.create("robust-z"), 0)
    with pytest.raises(InputError, match="400 rows"):
        Mitigation().run(HEALTHY, cv.create("robust-z"), 0)
    with pytest.raises(ConfigError, match="did you mean 'hold'"):
        Mitigation(policies={"mine": {"hld": 3}})


def test_a_run_is_written_up(tmp_path):
    experiment = {
        "protocol": "vmshield/mitigation",
        "options": {"ticks": 80, "attack_share": 0.4, "labels": True, "worlds": ["assumed"]},
        "datasets": ["fleet"],
        "models": ["robust-z"],
    }
    config = experiments.Config(
        paper="vmshield",
        seeds=2,
        datasets={"fleet": {"source": "simulated", "vms": 8, "steps": 300}},
        experiments={"mitigation": experiment},
    )
    results = experiments.run(config, tmp_path, jobs=1, report=False)
    _, table, _ = report_of(results).sections[0].blocks
    cells = table.cells.set_index("Policy")
    assert cells.loc["do-nothing", "Damage prevented %"] == "0.0 ± 0.0"
    assert cells.loc["always-quarantine", "Healthy work lost %"] == "100.0 ± 0.0"
    lost = results.of("mitigation").by_seed
    assert (lost("disruption/assumed/printed") > 2 * lost("disruption/assumed/controller")).all()
    assert claims_of(results)[-3].findings[0].verdict == Verdict.INCONCLUSIVE

    for outcome in results.outcomes.values():
        outcome.metrics["damage_prevented/assumed/controller"] = 1
        outcome.metrics["disruption/assumed/controller"] = 0
    assert claims_of(results)[-2].findings[0].verdict == Verdict.HOLDS
