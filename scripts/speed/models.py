"""Each registered model through Python: fit, score or forecast, one streamed step, save, load."""

import tempfile
from statistics import median
from time import process_time

from inputs import SIZES, labelled_fleet
from stopwatch import measure

import cloudvigil as cv
from cloudvigil.core.estimators.estimator import Estimator
from cloudvigil.core.saving.registry import model_class

# Early stopping would make the work depend on luck, so networks get one pass over the data.
ONE_PASS = {"epochs": 1, "classifier_settings": {"epochs": 1}, "agent_settings": {"steps": 500}}
STREAMED = 3
SLOW_SECONDS = 5
"""A model that scores more slowly is not tried at the next size."""


def subjects():
    return [name for name in cv.model_names() if issubclass(model_class(name), Estimator)]


def rows(name):
    fields = model_class(name).model_fields
    model = cv.create(name, **{key: value for key, value in ONE_PASS.items() if key in fields})
    # The first round only loads libraries and compiled loops.
    _time(model, "small")
    found = []
    for size in SIZES:
        works = _time(model, size)
        found += [{"work": work, "size": size} | cost for work, cost in works.items()]
        if works["batch"]["seconds"] > SLOW_SECONDS:
            break
    return found


def _time(model, size):
    data, first_streamed = labelled_fleet(size), SIZES[size][1] - STREAMED
    past, forecasts = data.take(data.positions < first_streamed), isinstance(model, cv.Forecaster)
    found = {"fit": measure(lambda: model.fit(past, None if forecasts else "label"))}
    streams = []

    def batch():
        # Scoring is a fresh stream fed once, so this one can go on to the streamed steps.
        streams[:] = [model.stream()]
        streams[0].update(past)

    found["batch"] = measure(batch)
    steps = []
    for position in range(first_streamed, first_streamed + STREAMED):
        row, started = data.take(data.positions == position), process_time()
        streams[0].update(row)
        steps.append(process_time() - started)
        if steps[-1] > 1:
            break
    found["step"] = {"seconds": median(steps)}
    with tempfile.TemporaryDirectory() as folder:
        found["save"] = measure(lambda: model.save(folder))
        found["load"] = measure(lambda: cv.load(folder))
    return found
