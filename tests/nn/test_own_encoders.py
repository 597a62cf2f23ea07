"""Each paper's model trains, saves and loads with a user's network in it."""

from typing import ClassVar

import numpy as np
import pytest
from torch import nn

import cloudvigil as cv
from cloudvigil.contrastive import ContrastiveDetector
from cloudvigil.core.saving import registry
from cloudvigil.forecasting import VarCnnLstm
from cloudvigil.nn import Encoder, Network
from cloudvigil.tcn_cnn import TcnCnn
from cloudvigil.vmshield import BoostedTransformer, FeatureEncoder, VMShield

FAULTY = np.arange(300) % 30 < 8
ROWS = np.random.default_rng(0).normal(50, 2, (300, 2)) + 30 * FAULTY[:, None]


@cv.storable("test-peaks")
class Peaks(Encoder):
    def __init__(self, features):
        super().__init__(features=features)
        self.linear, self.width = nn.Linear(features, 5), 5

    def forward(self, windows):
        return self.linear(windows).amax(1)


@cv.storable("test-ahead")
class Ahead(Network):
    def __init__(self, metrics, horizon):
        super().__init__(metrics=metrics, horizon=horizon)
        self.peaks, self.linear = Peaks(metrics), nn.Linear(5, horizon * metrics)

    def forward(self, windows):
        return self.linear(self.peaks(windows)).unflatten(1, (-1, windows.shape[2]))


class OwnContrastive(ContrastiveDetector):
    def _encoder(self, metrics):
        return Peaks(len(metrics))


class OwnTcnCnn(TcnCnn):
    def _encoder(self, metrics):
        return Peaks(len(metrics))


class OwnAfe(FeatureEncoder):
    def _encoder(self, features, steps):
        return Peaks(features)


class OwnTbc(BoostedTransformer):
    def _encoder(self, features, steps):
        return Peaks(features)


class OwnShield(VMShield):
    encoder_class: ClassVar = OwnAfe
    classifier_class: ClassVar = OwnTbc


class OwnHybrid(VarCnnLstm):
    def _new_network(self, metrics):
        return Ahead(metrics, self.horizon)


@pytest.fixture(autouse=True)
def registered(monkeypatch):

    for model in (OwnContrastive, OwnTcnCnn, OwnAfe, OwnTbc, OwnShield, OwnHybrid):
        monkeypatch.setitem(registry._registered, model.__name__, model)
        cv.register(model.__name__)(model)


def answers(model):
    return model.forecast(ROWS).mean if isinstance(model, OwnHybrid) else model.score(ROWS).values


SMALL = {"epochs": 1, "epoch_size": 256}


@pytest.mark.parametrize(
    ("model", "networks"),
    [
        (OwnContrastive(window=8, epochs=1, epoch_steps=2), lambda m: [m.network]),
        (OwnTcnCnn(window=8, epochs=1), lambda m: [m.network]),
        (OwnHybrid(horizon=2, max_order=2, epochs=1), lambda m: [m._network]),
        (
            OwnShield(window=6, afe=SMALL, tbc=SMALL | {"trees": 3}, dac={"steps": 2}),
            lambda m: [m.encoder._network, m.classifier._network],
        ),
    ],
)
def test_the_users_network_is_used_and_saved(model, networks, tmp_path):
    model.fit(ROWS, FAULTY).save(tmp_path)
    loaded = cv.load(tmp_path)
    np.testing.assert_array_equal(answers(loaded), answers(model))
    for network in networks(loaded):
        assert any(isinstance(part, Peaks) for part in network.modules())
