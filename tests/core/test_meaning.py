import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError
from cloudvigil.core.tables.levels import Levels
from cloudvigil.core.tables.meaning import Meaning, meanings_of


def meaning(name, level, **given):
    data = cv.Telemetry.from_frame(pd.DataFrame({name: [level] * 3}), metrics=[name])
    return meanings_of(data, {pattern: Meaning(**own) for pattern, own in given.items()})[name]


@pytest.mark.parametrize(
    ("name", "level", "worse", "high", "fills", "limit"),
    [
        ("cpu", 40, "high", 100, False, 90),
        ("cpu", 0.4, "high", 1, False, 0.9),
        ("CPUUtilization", 3, "high", 100, False, 90),
        ("CPU usage [%]", 0.5, "high", 100, False, 90),
        ("CPU usage [MHZ]", 80, "high", None, False, None),
        ("Processor(_Total)\\% Processor Time", 20, "high", 100, False, 90),
        ("% Idle Time", 95, "low", 100, False, 10),
        ("memory", 60, "high", 100, True, 90),
        ("memory", 4e9, "high", None, True, None),
        ("node_memory_MemAvailable_bytes", 4e9, "low", None, True, 0),
        ("Memory capacity provisioned [KB]", 4e6, "either", None, False, None),
        ("disk_used_percent{device=idle}", 50, "high", 100, True, 90),
        ("disk_busy_percent", 50, "high", 100, False, 90),
        ("disk_free_pct", 20, "low", 100, True, 10),
        ("disk_read_kb_s", 50, "high", None, False, None),
        ("error_percent", 0.2, "high", 100, False, None),
        ("success_rate", 99.8, "low", 100, False, None),
        ("request_latency_ms", 100, "high", None, False, None),
        ("cache_hit_ratio", 0.9, "low", 1, False, None),
        ("requests", 100, "either", None, False, None),
        ("widgets", 50, "either", None, False, None),
    ],
)
def test_a_meaning_follows_from_the_name_the_unit_and_the_range(
    name, level, worse, high, fills, limit
):
    found = meaning(name, level)
    assert (found.worse, found.high, found.fills, found.limit) == (worse, high, fills, limit)


def test_the_busiest_vms_set_the_change_that_matters():
    frame = pd.DataFrame({"vm": ["idle", "db"] * 3, "iops": [1, 5000] * 3})
    assert meanings_of(cv.Telemetry.from_frame(frame))["iops"].least_change == 250


def test_what_the_user_states_wins_and_the_rest_is_inferred():
    found = meaning("cpu", 40, **{"c*": {"high": 400}})
    assert (found.worse, found.high, found.limit) == ("high", 400, 360)
    with pytest.raises(ConfigError, match="did you mean 'cpu'"):
        meaning("cpu", 40, cpus={})


def test_levels_are_each_vms_quantiles_and_daily_profile():
    hours = np.arange(240) % 24
    frame = pd.DataFrame({"vm": "a", "x": np.where(hours < 6, 10.0, 50), "y": np.arange(240.0)})
    data = cv.Telemetry.from_frame(pd.concat([frame, frame.assign(vm="b", y=np.nan)]))
    levels = Levels.of(data, day=24)
    assert levels.high[:, 1].tolist() == [np.quantile(frame["y"], 0.95, method="nearest")] * 3
    assert levels.daily[0, :, 0].tolist() == [-40] * 6 + [0] * 18
