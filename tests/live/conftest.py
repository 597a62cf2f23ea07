from contextlib import closing

import pytest
from stand_ins import StandInAlertmanager, StandInPrometheus, fleet
from watching import Watching

import cloudvigil as cv


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def prometheus():
    with closing(StandInPrometheus()) as service:
        yield service


@pytest.fixture
def alertmanager():
    with closing(StandInAlertmanager()) as service:
        yield service


@pytest.fixture(scope="session")
def saved_detector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    cv.FleetDetector(window=3, warm_up=20).fit(fleet(200)).save(folder)
    return folder


@pytest.fixture
def watch(tmp_path, prometheus, saved_detector):
    watching = Watching(tmp_path, prometheus, saved_detector)
    yield watching
    watching.kill()
