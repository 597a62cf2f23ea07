"""What holds for every registered model that trains a network by epochs."""

import contextlib

import pytest
from registered import fitted, models_of, quick, training
from test_models import saved_form

from cloudvigil.core.errors import NotFittedError
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.saving.registry import model_class

NEURAL = [
    name
    for name in models_of(Estimator)
    if isinstance(getattr(model_class(name), "history", 0), property)
]

pytestmark = [
    pytest.mark.parametrize("name", NEURAL),
    pytest.mark.filterwarnings("ignore:constant or collinear"),
]


def test_an_interrupted_fit_goes_on_to_the_same_model(name, tmp_path):
    """It is interrupted after every epoch."""
    seen = []

    def note_and_interrupt(epoch):
        seen.append(epoch)
        raise KeyboardInterrupt

    model = quick(name)
    with pytest.raises(NotFittedError):
        model.history  # noqa: B018
    for _ in range(5):
        with contextlib.suppress(KeyboardInterrupt):
            model.fit(training(), "label", callback=note_and_interrupt, checkpoint=tmp_path)
            break
    assert not list(tmp_path.iterdir())
    assert saved_form(model, tmp_path / "resumed") == saved_form(fitted(name), tmp_path / "whole")
    losses = model.history.training
    assert [epoch.training_loss for epoch in seen[-len(losses) :]] == losses
    assert len({(epoch.model, epoch.number) for epoch in seen}) == len(seen)
