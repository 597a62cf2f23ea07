import numpy as np
import pytest

import cloudvigil as cv
from cloudvigil.core.errors import ConfigError, InputError
from cloudvigil.data import FAULTS, inject_faults
from cloudvigil.metrics import runs

HEALTHY = cv.simulate(5, 2016, faults=())


def test_the_seed_decides_the_fleet():
    np.testing.assert_array_equal(cv.simulate(2, 50).values, cv.simulate(2, 50).values)
    assert (cv.simulate(2, 50, seed=1).values != cv.simulate(2, 50).values).mean() > 0.9


def test_web_servers_have_a_daily_cycle_and_correlated_metrics():
    web = HEALTHY.select(["web-000"])
    assert np.corrcoef(web["cpu"][:-288], web["cpu"][288:])[0, 1] > 0.6
    assert np.corrcoef(web["cpu"][:-144], web["cpu"][144:])[0, 1] < -0.4
    assert 0.5 < np.corrcoef(web.values.T)[0, 1:].min() < 0.95


def test_drift_moves_the_load():
    def change(drift):
        cpu = cv.simulate(20, 864, roles=["web"], drift=drift, faults=())["cpu"].reshape(20, 3, -1)
        return np.abs(np.log(cpu[:, 2].mean(axis=1) / cpu[:, 0].mean(axis=1))).mean()

    assert change(0.8) > 3 * change(0)


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_changes_exactly_its_labelled_rows_and_stays_in_range(kind):
    faulty = inject_faults(HEALTHY, [kind], share=0.1, clean_share=0.5)
    labelled = faulty["label"] == kind
    np.testing.assert_array_equal((faulty.values != HEALTHY.values).any(axis=1), labelled)
    assert not labelled[faulty.positions < 1008].any()
    assert labelled.mean() == pytest.approx(0.05, abs=0.015)
    assert len(runs(labelled)[0]) == faulty["episode"].max() + 1
    assert faulty.values.min() >= 0
    assert faulty.select(metrics=["cpu", "memory"]).values.max() <= 100


def test_a_leak_grows_and_a_hog_scales_with_severity():
    def excess(kind, metric, severity):
        faulty = inject_faults(HEALTHY, [kind], severity=(severity, severity))
        return (faulty[metric] - HEALTHY[metric])[faulty["episode"] == 0]

    leak = excess("memory_leak", "memory", 1)
    assert leak[-1] > 5 * leak[0]
    np.testing.assert_allclose(excess("cpu_hog", "cpu", 1), 10 * excess("cpu_hog", "cpu", 0.1))


def test_faults_go_into_traces_with_fewer_metrics_if_theirs_is_there():
    trace = HEALTHY.select(metrics=["cpu"])
    assert inject_faults(trace, ["cpu_hog"])["cpu"].sum() > trace["cpu"].sum()
    with pytest.raises(InputError, match="disk_hog needs a metric named 'disk'"):
        inject_faults(trace, ["disk_hog"])
    with pytest.raises(ConfigError, match="did you mean 'cpu_hog'"):
        inject_faults(trace, ["cpuhog"])
