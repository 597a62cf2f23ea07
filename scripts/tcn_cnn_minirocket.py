"""aeon's MiniRocket on the very folds of the `classifiers` experiment, beside that run's TCN-CNN.

    python scripts/tcn_cnn_minirocket.py RUN --peer-python PYTHON

RUN is the folder of `cloudvigil run papers/tcn-cnn-dqn`. PYTHON is an interpreter that has aeon;
it runs this same file with `--side`. MiniRocket trains on every seventh window, as the paper's
detector does, and is tested on every window.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

WINDOW = 64


def minirocket_accuracy(file, seed):
    from aeon.classification.convolution_based import MiniRocketClassifier

    fold, started = np.load(file), time.process_time()
    model = MiniRocketClassifier(random_state=seed).fit(fold["train"], fold["train_codes"])
    print(model.score(fold["test"], fold["test_codes"]), time.process_time() - started)


def write_fold(file, name, seed):
    from cloudvigil.data import load_recordings
    from cloudvigil.experiments.papers.tcn_cnn_dqn.episodes import STRIDE, episode_fold
    from cloudvigil.experiments.protocol import labels_of
    from cloudvigil.preprocessing import Scaler, Windows

    train, test = episode_fold(load_recordings(name), WINDOW, seed)
    scaler, arrays = Scaler.fit(train.values), {}
    for side, data, stride in (("train", train, STRIDE), ("test", test, 1)):
        ends = np.flatnonzero(data.positions >= WINDOW - 1)[::stride]
        windows = Windows(scaler.transform(data.values), ends, WINDOW)[:]
        arrays[side] = np.ascontiguousarray(windows.transpose(0, 2, 1), np.float32)
        arrays[f"{side}_codes"] = labels_of(data).codes[ends]
    np.savez(file, **arrays)


def kept_result(run, peer_python, name, seed):
    """MiniRocket's accuracy and CPU seconds on one fold, kept in the run's folder."""
    kept = Path(run, f"minirocket-{name}-{seed}.txt")
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "fold.npz")
            write_fold(file, name, seed)
            command = [peer_python, __file__, file, "--side", str(seed)]
            kept.write_bytes(subprocess.check_output(command))
    return np.loadtxt(kept)


def compare(run, peer_python):
    from cloudvigil.experiments import Results
    from cloudvigil.metrics import estimate

    jobs = Results(run).of("classifiers", model="tcn-cnn")
    for name in jobs.datasets:
        ours = jobs.where(dataset=name).by_seed("accuracy")
        theirs = [kept_result(run, peer_python, name, seed) for seed in ours.index]
        accuracy, seconds = np.transpose(theirs)
        print(
            f"{name}: TCN-CNN {estimate(100 * ours):.2f} %, MiniRocket "
            f"{estimate(100 * accuracy):.2f} % in {seconds.mean():.0f} s a fold; TCN-CNN's lead "
            f"{estimate(100 * (ours - accuracy)):+.2f}; errors {100 - 100 * ours.mean():.3f} % "
            f"and {100 - 100 * accuracy.mean():.3f} %",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run")
    parser.add_argument("--peer-python", default="python")
    parser.add_argument("--side", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side is None:
        compare(arguments.run, arguments.peer_python)
    else:
        minirocket_accuracy(arguments.run, arguments.side)
