"""The peers' side of each race: `python peers.py FUNCTION INPUTS.npz` prints its seconds.

Each function prepares, and returns the work to time. None of this imports cloudvigil.
"""

import sys

import numpy as np
from stopwatch import warm_seconds

HORIZON = 24


def minisom_training(rows):
    from minisom import MiniSom

    def train():
        som = MiniSom(13, 13, rows.shape[1], sigma=3, random_seed=0)
        som.train(rows, len(rows), random_order=True)
        return som

    return train


def minisom_scoring(rows, som=None):
    som = som or minisom_training(rows[:1000])()
    return lambda: np.linalg.norm(rows - som.quantization(rows), axis=1)


def minisom_detection(train, test):
    train, test = _standardised(train, test)
    return lambda: minisom_scoring(test, minisom_training(train)())()


def _torchsom(rows):
    import torch
    from torchsom import SOM

    # Its default batch of 5 rows would not show it at its best.
    return SOM(13, 13, rows.shape[1], epochs=1, batch_size=256, sigma=3), torch.tensor(rows).float()


def torchsom_training(rows):
    som, rows = _torchsom(rows)
    return lambda: som.fit(rows, verbose=False)


def torchsom_scoring(rows):
    som, rows = _torchsom(rows)
    return lambda: [
        (part - som.weights[*som.identify_bmus(part).T]).norm(dim=1) for part in rows.split(1024)
    ]


def pyod_knn(train, test):
    from pyod.models.knn import KNN

    train, test = _standardised(train, test)
    return lambda: KNN().fit(train).decision_function(test)


def pyod_forest(train, test):
    from pyod.models.iforest import IForest

    return lambda: IForest().fit(train).decision_function(test)


def _standardised(train, test):
    return [(rows - train.mean(axis=0)) / train.std(axis=0) for rows in (train, test)]


def tsb_ad(truth, scores):
    from TSB_AD.evaluation.basic_metrics import generate_curve

    return lambda: generate_curve(truth.astype(int), scores, 100, "opt", 250)


def sb3(steps):
    from stable_baselines3 import DQN

    settings = {"learning_starts": 300, "batch_size": 64, "train_freq": 1}
    settings |= {"buffer_size": 50_000, "target_update_interval": 100}
    settings |= {"exploration_fraction": 0.5, "exploration_final_eps": 0.1}
    settings |= {"policy_kwargs": {"net_arch": [64, 128, 64]}}
    return lambda: DQN("MlpPolicy", "CartPole-v1", 1e-3, **settings).learn(int(steps))


def plain_tcn_cnn(windows, labels):
    import torch
    from plain_tcn_cnn import PlainTcnCnn

    network, images = PlainTcnCnn().eval(), torch.tensor(windows)[:, None]
    return torch.inference_mode()(lambda: [network(part) for part in images.split(32)])


def minirocket(windows, labels):
    from aeon.classification.convolution_based import MiniRocketClassifier

    windows = np.ascontiguousarray(windows)
    model = MiniRocketClassifier(random_state=0).fit(windows[::7], labels[::7])
    return lambda: model.predict(windows)


def _origins(series, first):
    return range(first, series.shape[-1], HORIZON)


def chronos(series, first):
    import torch
    from chronos import BaseChronosPipeline

    model = BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    pasts = torch.tensor(series, dtype=torch.float32)
    return lambda: [
        model.predict(pasts[..., stop - 2048 : stop], HORIZON, batch_size=8)
        for stop in _origins(series, first)
    ]


def _nixtla_frame(series):
    import pandas as pd

    table = pd.DataFrame(series.reshape(-1, series.shape[-1]))
    return table.stack().rename_axis(["unique_id", "ds"]).rename("y").reset_index()


def auto_ets(series, first):
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS

    frame, count = _nixtla_frame(series), len(_origins(series, first))
    model = StatsForecast([AutoETS()], freq=1)
    return lambda: model.cross_validation(HORIZON, frame, count, HORIZON, refit=False)


def nhits(series, first):
    from neuralforecast import NeuralForecast
    from neuralforecast.models import NHITS

    # A twentieth of its default 1,000 updates, which flatters its time.
    quiet = {"enable_progress_bar": False, "logger": False, "enable_model_summary": False}
    model = NeuralForecast([NHITS(HORIZON, 576, max_steps=50, **quiet)], freq=1)
    frame, count = _nixtla_frame(series), len(_origins(series, first))
    return lambda: model.cross_validation(frame, n_windows=count, step_size=HORIZON)


if __name__ == "__main__":
    print(warm_seconds(globals()[sys.argv[1]](**np.load(sys.argv[2]))))
