"""The registered models, made small, and the fleet that they are tried on."""

from functools import cache

import pytest

import cloudvigil as cv
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.saving.registry import model_class

# Applied to whichever models have these settings, to keep the suite quick.
QUICK = {"window": 4, "epochs": 2, "trees": 10, "warm_up": 20, "samples": 300}
QUICK |= {"epoch_steps": 5, "epoch_size": 256}
QUICK |= {"classifier_settings": {"epochs": 1}, "agent_settings": {"steps": 10}}
QUICK |= {"afe": {"epochs": 1, "epoch_size": 512}, "dac": {"steps": 2}}
QUICK |= {"tbc": {"epochs": 1, "epoch_size": 256, "trees": 10}}

STEPS, TRAINING_STEPS = 400, 300


def models_of(role):
    return [name for name in cv.model_names() if issubclass(model_class(name), role)]


def for_each(role=Estimator):
    return pytest.mark.parametrize("name", models_of(role))


def quick(name, **changes):
    fields = model_class(name).model_fields
    return cv.create(
        name, **{key: value for key, value in QUICK.items() if key in fields} | changes
    )


@cache
def _fleet():
    data = cv.simulate(4, STEPS, roles=["web", "cache"], fault_share=0.3, clean_share=0, seed=1)
    return data.to_frame()[["entity", "time", *data.metrics, "label"]], data.positions


def training():
    frame, positions = _fleet()
    return frame[positions < TRAINING_STEPS].reset_index(drop=True)


def later():
    frame, positions = _fleet()
    return frame[positions >= TRAINING_STEPS].drop(columns="label").reset_index(drop=True)


@cache
def fitted(name):
    return quick(name).fit(training(), "label")
