from contextlib import closing
from types import SimpleNamespace

import pytest
from stand_ins import FIRST, StandInAlertmanager, StandInPrometheus, fleet
from watching import Watching

import cloudvigil as cv


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def waits(monkeypatch):
    """The seconds waited before each retry. They pass at once, on a clock of their own."""
    waited = []
    monkeypatch.setattr("cloudvigil.live.prometheus.client.sleep", waited.append)
    clock = SimpleNamespace(monotonic=lambda: sum(waited), time=lambda: FIRST + sum(waited))
    monkeypatch.setattr("cloudvigil.live.endpoint.time", clock)
    return waited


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
