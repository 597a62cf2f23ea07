import os
import warnings

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from registered import fitted, later, quick, training

import cloudvigil as cv
from cloudvigil.core.errors import InputError
from cloudvigil.core.per_vm import SPREADER, per_vm
from cloudvigil.parallel import spread


class Copies:
    """Groups that share nothing, without the cost of processes."""

    def __init__(self, count):
        self.count = count

    def __enter__(self):
        self.token = SPREADER.set(self)

    def __exit__(self, *_):
        SPREADER.reset(self.token)

    def groups(self):
        return self.count

    def call_all(self, calls):
        return [cloudpickle.loads(cloudpickle.dumps(call))() for call in calls]


@pytest.mark.filterwarnings("ignore:no score")
@settings(max_examples=10)
@given(
    groups=st.integers(2, 5),
    kept=st.lists(st.sampled_from([0, 3, 60, 100]), min_size=4, max_size=4),
    without_past=st.integers(0, 4),
)
def test_scores_and_alerts_do_not_depend_on_the_groups(groups, kept, without_past):
    """Rows come in any order, and VMs may fall silent early or be new."""
    rows, past = later(), training()
    rows = rows[rows.index % 100 < np.repeat(kept, 100)].sample(frac=1, random_state=0)
    rows.iloc[::7, 2] = np.nan
    past = past[past.index // 300 != without_past]
    model = fitted("fleet-detector")
    expected = model.assess(rows, past).scores, model.alerts(rows, past)
    with Copies(groups):
        found = model.assess(rows, past).scores, model.alerts(rows, past)
    assert found[0].imputed == expected[0].imputed
    for ours, theirs in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), check_exact=True)


@pytest.mark.filterwarnings("ignore:constant or collinear")
@pytest.mark.parametrize("name", ["fleet-detector", "var"])
def test_a_fit_does_not_depend_on_the_groups(name, tmp_path):
    fitted(name).save(tmp_path / "one")
    with Copies(3):
        quick(name).fit(training(), "label").save(tmp_path / "three")
    assert len({path.read_text() for path in tmp_path.glob("*/manifest.json")}) == 1


def test_forecast_with_jobs_writes_the_same_files(cli, tmp_path):
    training().to_csv("fleet.csv", index=False)
    command = ["forecast", "fleet.csv", "--model", "seasonal-naive", "--out"]
    assert (cli(*command, "one").code, cli(*command, "two", "--jobs", 2).code) == (0, 0)
    for name in ("forecast.csv", "capacity.csv", "report.html"):
        assert (tmp_path / "one" / name).read_text() == (tmp_path / "two" / name).read_text()


def test_work_leaves_this_process_only_when_asked():
    def where(_):
        return os.getpid()

    with spread(jobs=2):
        assert os.getpid() not in per_vm(where, range(9))
    with spread():
        assert per_vm(where, range(9)) == [os.getpid()] * 9


def test_warnings_and_the_first_refusal_come_back_from_the_workers():
    def check(vm):
        warnings.warn(f"saw {vm}", cv.DataWarning, stacklevel=1)
        if vm:
            raise InputError(f"refused {vm}")

    with spread(jobs=2):
        with pytest.warns(cv.DataWarning) as caught, pytest.raises(InputError, match="refused 1"):
            per_vm(check, range(4))
        with pytest.raises(cv.CloudvigilError, match="ZeroDivisionError"):
            per_vm(divmod, [1, 1], [1, 0])
    assert [str(warning.message) for warning in caught] == ["saw 0", "saw 1"]
