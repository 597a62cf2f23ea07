"""Our side of each race. The other is in peers.py, which runs in the peers' own environments."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import gymnasium
import numpy as np
from inputs import SEED, wide_fleet
from measures import arguments
from stopwatch import warm_seconds

import cloudvigil as cv
from cloudvigil.dqn import DQNAgent
from cloudvigil.metrics import vus_pr
from cloudvigil.preprocessing import Windows, split_by_time
from cloudvigil.som import DomainSOM
from cloudvigil.tcn_cnn import TcnCnn

ENVIRONMENTS = Path(os.environ.get("PEERS", ".peers"))


def som_training(metrics):
    rows = np.random.default_rng(SEED).normal(size=(100_000, metrics))
    return partial(DomainSOM(steps=len(rows), epsilon=0).fit, rows), {"rows": rows}


def som_scoring(metrics):
    fit, given = som_training(metrics)
    return partial(fit().score, given["rows"]), given


def vus():
    given = {name: arguments(23_700)[name] for name in ("truth", "scores")}
    return partial(vus_pr, **given), given


def dqn():
    return lambda: DQNAgent(steps=2000).fit(gymnasium.make("CartPole-v1")), {"steps": 2000}


def detection(name):
    train, test = split_by_time(wide_fleet(1, 50_000, 38), 0.5)
    given = {"train": train.values, "test": test.values}
    return lambda: cv.create(name).fit(train).score(test, past=train), given


def classification(precision):
    data = cv.simulate(1, 2048 + 63, fault_share=0.3, clean_share=0, seed=SEED)
    data = data.select(metrics=data.metrics[:4])
    model = TcnCnn(epochs=1, precision=precision).fit(data, "label")
    windows = Windows(model.standardise(data.values), np.arange(63, len(data)), 64)[:]
    given = {"windows": windows.transpose(0, 2, 1), "labels": data["label"][63:].astype(str)}
    return partial(model.predict_proba, data), given


def forecasting(origins):
    data = cv.simulate(5, 2304 + 24 * origins, fault_share=0, seed=SEED)
    data = data.select(metrics=["cpu", "memory"])
    train, test = data.take(data.positions < 2304), data.take(data.positions >= 2304)
    given = {"series": np.stack([vm.values.T for _, vm in data.by_entity()]), "first": 2304}
    return lambda: cv.FleetForecaster().fit(train).backtest(test, train), given


_SOMS = {"MiniSom": "minisom_{}", "TorchSOM": "torchsom_{}"}
_FORECASTERS = {"Chronos-2": "chronos", "AutoETS": "auto_ets", "N-HiTS": "nhits"}
# Our side, and the function in peers.py of each rival.
RACES = {
    **{
        f"SOM, {work} 100,000 rows x {metrics}": (
            partial(side, metrics),
            {peer: function.format(work) for peer, function in _SOMS.items()},
        )
        for work, side in (("training", som_training), ("scoring", som_scoring))
        for metrics in (3, 38)
    },
    "VUS-PR, 23,700 points": (vus, {"TSB-AD": "tsb_ad"}),
    "DQN, 2,000 steps of CartPole": (dqn, {"Stable-Baselines3": "sb3"}),
    "FleetDetector, fit and score 50,000 rows x 38": (
        partial(detection, "fleet-detector"),
        {"MiniSom": "minisom_detection", "PyOD k-NN": "pyod_knn"},
    ),
    "k-nn, the same": (partial(detection, "k-nn"), {"PyOD k-NN": "pyod_knn"}),
    "isolation-forest, the same": (
        partial(detection, "isolation-forest"),
        {"PyOD isolation forest": "pyod_forest"},
    ),
    "TCN-CNN, scoring 2,048 windows": (
        partial(classification, "mixed"),
        {"Eager torch": "plain_tcn_cnn", "aeon MiniRocket": "minirocket"},
    ),
    "TCN-CNN, the same in bfloat16": (
        partial(classification, "bfloat16"),
        {"Eager torch": "plain_tcn_cnn"},
    ),
    "FleetForecaster, fit and 10 forecasts of 10 series": (partial(forecasting, 10), _FORECASTERS),
}


def subjects():
    return [*RACES, "Import"]


def rows(name):
    if name == "Import":
        ours = _start(sys.executable, "import cloudvigil")
        theirs = _start(_python("pyod"), "import pyod.models.knn")
        return [{"seconds": ours, "peer": "PyOD k-NN", "peer_seconds": theirs}]
    prepare, rivals = RACES[name]
    work, given = prepare()
    ours = warm_seconds(work)
    return [
        {"seconds": ours, "peer": peer, "peer_seconds": _peer_seconds(function, given)}
        for peer, function in rivals.items()
    ]


def _python(function):
    return ENVIRONMENTS / ("numpy1" if function == "tsb_ad" else "main") / "bin/python"


def _peer_seconds(function, given):
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **given)
        command = [_python(function), Path(__file__).with_name("peers.py"), function, file.name]
        return float(subprocess.check_output(command).splitlines()[-1])


def _start(python, code):
    times = []
    for _ in range(3):
        started = perf_counter()
        subprocess.run([python, "-c", code], check=True)
        times.append(perf_counter() - started)
    return min(times)
