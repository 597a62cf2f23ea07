from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil import experiments
from cloudvigil.core.errors import ConfigError
from cloudvigil.experiments.config import Validation
from cloudvigil.experiments.gate import means
from cloudvigil.experiments.general_protocols.rolling_origin import RollingOrigin
from cloudvigil.experiments.jobs import Stage, plan

ROWS = 200


def column_model():
    class Column(cv.Detector):
        registered_as: ClassVar[str] = "column"
        column: int = 0

        def _fit(self, batch, labels):
            pass

        def _score(self, batch):
            return batch.values[:, self.column]

    return Column


def fleet(select, telling_on_test, seed):
    """Column 1 shows the incidents outside the test, and `telling_on_test` those inside it."""
    row, vm = np.tile(np.arange(ROWS), 4), np.repeat(list("abcd"), ROWS)
    is_test = (row >= ROWS // 2) & (vm != "a" if "machines" in select else True)
    fixed, varied = np.random.default_rng(0), np.random.default_rng(seed)
    label = (row + is_test * seed) % 20 < 4
    values = np.where(is_test[:, None], varied.random((len(row), 3)), fixed.random((len(row), 3)))
    values[np.arange(len(row)), np.where(is_test, telling_on_test, 1)] += 9 * label
    frame = pd.DataFrame(values, columns=list("xyz")).assign(vm=vm, time=row, label=label * 1)
    if select == {"share": 0.01}:  # too few rows to choose on, unless the `val` rows rule
        frame["split"] = np.where(is_test, "test", np.where(row < 50, "train", "val"))
    return frame


def config(select, **more):
    main = {"datasets": ["mine"], "models": ["column"], "sweep": {"column": [0, 1, 2]}}
    return experiments.Config(
        seeds=1,
        datasets={"mine": {"source": "file", "path": "mine.csv"}},
        experiments={"main": main | {"select": select, "options": {"buffer": 0}} | more},
    )


@pytest.fixture(autouse=True)
def column(register, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    register("column", column_model())


@pytest.mark.parametrize("select", [{}, {"share": 0.01}, {"machines": ["a"]}, {"machines": 0.25}])
def test_changing_the_test_rows_never_changes_which_setting_is_selected(select):
    validation = []
    for telling in (0, 1, 2):
        fleet(select, telling, seed=telling + 1).to_csv("mine.csv", index=False)
        results = experiments.run(config(select), f"out{telling}", jobs=1, report=False)
        assert set(pd.read_csv(f"out{telling}/results.csv")["setting"]) == {"column=1"}
        assert {key[3] for key in means(results)} == {"column=1"}
        # The choice stands even where it is the worst on the test.
        assert (results.of("main").estimate("pr_auc").mean == 1) == (telling == 1)
        assert len(list(results.folder.path.glob("jobs/*"))) == 3 + 1
        tested = set(results.machine_frame["machine"])
        assert tested == set("bcd" if "machines" in select else "abcd")
        validation.append(results.validation_frame.query("metric != 'per_vm_seconds'"))
    for other in validation[1:]:
        pd.testing.assert_frame_equal(other, validation[0])


def test_a_forecasters_validation_sees_no_test_row():
    stage, data = Stage(select=Validation(), validating=True), cv.simulate(2, 500, faults=[])
    changed = replace(data, values=np.where(data.positions[:, None] >= 400, 7.0, data.values))
    protocol, seen = stage.narrow(RollingOrigin(), data)
    np.testing.assert_array_equal(seen.values, stage.narrow(RollingOrigin(), changed)[1].values)
    assert [len(part) for part in protocol.split(seen)] == [600, 200]


def test_the_tables_hold_only_the_selected_setting_and_a_sweep_on_test_says_so(tmp_path):
    fleet({}, 0, seed=1).to_csv("mine.csv", index=False)
    chosen = experiments.run(config({}, metric="roc_auc", best="lowest"), "out", jobs=1)
    table = (tmp_path / "out/tables/main.tex").read_text()
    assert (table.count("mine & column"), "selected on validation rows" in table) == (1, True)
    assert chosen.of("main").levels("column") in ([0], [2])
    assert (tmp_path / "out/tables/main-validation.tex").read_text().count("mine & column") == 3
    assert experiments.Results("out").record == chosen.record

    swept = experiments.run(config(None), "out", jobs=1, overwrite=True)
    assert "scored on the test data" in (tmp_path / "out/tables/main.tex").read_text()
    assert "scored on the test data" in swept.notes()[-1]
    assert not (tmp_path / "out/validation.csv").exists()


@pytest.mark.parametrize(
    ("select", "more", "message"),
    [
        ({"share": 0.01}, {}, "vus_pr is undefined on the validation data"),
        ({}, {"metric": "vus-pr"}, "'vus-pr' is not measured"),
        ({}, {"metric": "labels_used"}, "say which end"),
        ({"machines": list("abcd")}, {}, "leaves none to test"),
    ],
)
def test_without_a_winner_nothing_is_tested(select, more, message):
    fleet({}, 0, seed=1).to_csv("mine.csv", index=False)
    results = experiments.run(config(select, **more), "out", jobs=1)
    assert results.frame[["setting", "status"]].to_numpy().tolist() == [["", "failed"]]
    assert message in results.problems()[0]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"sweep": {}}, "needs a `sweep`"),
        ({"sweep": {"train_share": [0.3, 0.6]}}, "cannot choose how the models are measured"),
        ({"protocol": "contrastive/time-split", "options": {}}, "has no validation rows"),
    ],
)
def test_a_selection_that_cannot_be_honest_is_refused_before_any_job(more, message):
    with pytest.raises(ConfigError, match=message):
        plan(config({}, **more))
