from xml.etree import ElementTree

import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.som import DomainSOM


@pytest.fixture
def check(cli, config):
    def run(*options):
        return cli("check", config, "--jobs", 1, "--junit", "junit.xml", *options)

    return run


def edit_numbers(config, change):
    path = config.with_suffix(".expected.csv")
    change(pd.read_csv(path)).to_csv(path, index=False)


def untrained_som():
    """A local class, which reaches the workers by value as a notebook's would."""

    class Untrained(DomainSOM):
        def _train_map(self, samples, vms, rng):
            domain = super()._train_map(samples, vms, rng)
            domain.som.weights[:] = 0
            return domain

    return Untrained


def test_it_passes_on_its_own_numbers_and_catches_a_broken_model(check, register, tmp_path):
    assert check("--update").code == check().code == 0
    register("domain-som", untrained_som())
    failed = check()
    assert failed.code == 1
    assert "FAIL main fleet som roc_auc: moved from" in failed.out
    cases = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")
    models = {case.get("name").split()[2] for case in cases if case.find("failure") is not None}
    assert (models, len(cases)) == ({"som"}, 20)


@pytest.mark.parametrize(("shift", "code"), [(0.004, 0), (-0.004, 0), (0.006, 1), (-0.006, 1)])
def test_a_number_may_move_within_its_tolerance_either_way(check, config, shift, code):
    check("--update")
    edit_numbers(config, lambda table: table.assign(value=table["value"] + shift))
    assert check().code == code
    assert check("--set", "check.metrics={'*': 0.01}").code == 0


def test_a_number_missing_on_either_side_fails(check, config):
    missing = check()
    assert (missing.code, "no numbers are committed" in missing.out) == (1, True)
    check("--update")
    edit_numbers(config, lambda table: table.replace({"pr_auc": "gone"}))
    failed = check()
    assert failed.code == 1
    assert "but no number is committed" in failed.out
    assert "but it was not measured" in failed.out


def test_a_file_without_the_range_measures_passes_and_one_with_some_of_their_rows_fails(
    check, config
):
    check("--update")
    edit_numbers(config, lambda table: table.query("metric != 'range_f1' or model == 'som'"))
    assert check().code == 1
    edit_numbers(config, lambda table: table.query("metric not in ['range_f1', 'vus_roc']"))
    passed = check()
    assert (passed.code, "has no range_f1" in passed.out) == (0, True)


def test_numbers_are_not_committed_from_an_incomplete_run(check, config):
    assert check("--update", "--set", "experiments.main.datasets=[fleet, smd]").code == 1
    assert not config.with_suffix(".expected.csv").exists()


def test_other_data_fail_though_the_numbers_hold(check, config):
    frame = cv.simulate(1, 400, fault_share=0.3).to_frame()
    frame.to_csv("mine.csv", index=False)
    sets = ["--set", "datasets.fleet={source: file, path: mine.csv}", "--set", "seeds=1"]
    assert check("--update", *sets).code == 0
    frame.to_csv("mine.csv", index=False, lineterminator="\r\n")
    assert check(*sets).code == 0
    frame.loc[0, "cpu"] += 0.001
    frame.to_csv("mine.csv", index=False)
    failed = check(*sets)
    assert (failed.code, failed.out.count("FAIL"), "FAIL data fleet" in failed.out) == (1, 1, True)

    config.with_suffix(".expected.sha256").unlink()
    unchecked = check(*sets)
    assert (unchecked.code, "the data are not checked" in unchecked.out) == (0, True)


@pytest.mark.parametrize("name", ["small.yaml", "small.expected.csv", "notes.xml"])
def test_the_junit_file_replaces_nothing_else(cli, config, tmp_path, name):
    if name != config.name:
        (tmp_path / name).write_text("mine")
    before = (tmp_path / name).read_text()
    assert cli("check", config, "--junit", name).code == 2
    assert (tmp_path / name).read_text() == before
