from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import cloudvigil as cv
from cloudvigil.core.saving import registry
from cloudvigil.experiments import load_config

KEPT = Path(__file__).parents[2] / "results/leaderboard"


@pytest.fixture(scope="module")
def experiment():
    return load_config("benchmarks/leaderboard").experiments["detectors"]


def test_every_detector_that_needs_no_labels_takes_part(experiment):
    classes = {name: registry.model_class(name) for name in registry._BUILT_IN}
    unlabelled = {
        n for n, c in classes.items() if issubclass(c, cv.Detector) and not c.needs_labels
    }
    # The page says why it leaves this one out.
    assert set(experiment.models) == unlabelled - {"vmshield-paper"}


def test_the_committed_numbers_cover_the_config_and_are_those_of_the_table(experiment):
    means = pd.read_csv(KEPT / "means.csv").query("metric == 'vus_pr'")
    means = means.set_index(["model", "dataset"])["mean"]
    assert set(means.index) == set(product(experiment.models, experiment.datasets))
    lines = (KEPT / "by-data.md").read_text().replace("*", "").splitlines()
    (_, *datasets), _, *rows = [line.strip("| ").split(" | ") for line in lines]
    shown = {
        (model, data): float(cell.split()[0])
        for model, *cells in rows
        for data, cell in zip(datasets, cells, strict=True)
    }
    assert shown == pytest.approx(means.to_dict(), abs=6e-4)
