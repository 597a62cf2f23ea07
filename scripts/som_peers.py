"""Time and score the SOM beside MiniSom, and VUS-PR beside TSB-AD, on one thread.

Run it with `make benchmark-som`, which builds the peers' own environment. Each side runs this
same file with `--side`, so both get the same inputs and the same stopwatch.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SEEDS = range(5)
SPEED_TARGETS = {"train": 30, "score": 3, "VUS-PR": 50}


def best_of_three(work):
    work()
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


class Ours:
    def __init__(self):
        from cloudvigil.metrics import vus_pr
        from cloudvigil.som import DomainSOM

        self.model, self.vus_pr = DomainSOM, vus_pr

    def train(self, rows, seed=0):
        """As many updates as rows: the stopping test is off."""
        return self.model(steps=len(rows), epsilon=0, seed=seed).fit(rows)

    def score(self, model, rows):
        return model.score(rows).values

    def detect(self, train, test, seed):
        return self.score(self.model(seed=seed).fit(train), test)


class Peers:
    def train(self, rows, seed=0):
        from minisom import MiniSom

        model = MiniSom(13, 13, rows.shape[1], sigma=3, random_seed=seed)
        model.train(rows, len(rows), random_order=True)
        return model

    def score(self, model, rows):
        return np.linalg.norm(rows - model.quantization(rows), axis=1)

    def detect(self, train, test, seed):
        mean, deviation = train.mean(axis=0), train.std(axis=0)
        deviation[deviation < 1e-12] = 1
        return self.score(self.train((train - mean) / deviation, seed), (test - mean) / deviation)

    def vus_pr(self, truth, scores):
        from TSB_AD.evaluation.basic_metrics import generate_curve

        return generate_curve(truth.astype(int), scores, 100, "opt", 250)[-1]


def measure(side, folder):
    """One side's timings, and its scores on each machine saved in `folder`."""
    rng, seconds = np.random.default_rng(0), {}
    for metrics in (3, 38):
        rows = rng.normal(size=(100_000, metrics))
        model = side.train(rows)
        seconds[f"train, {metrics} metrics"] = best_of_three(lambda rows=rows: side.train(rows))
        seconds[f"score, {metrics} metrics"] = best_of_three(
            lambda model=model, rows=rows: side.score(model, rows)
        )
    truth = np.zeros(23_700, bool)
    for start in rng.integers(23_500, size=10):
        truth[start : start + rng.integers(5, 200)] = True
    scores = rng.normal(size=len(truth)) + truth
    seconds["VUS-PR, 23,700 points"] = best_of_three(lambda: side.vus_pr(truth, scores))

    for path in sorted(folder.glob("*.npz")):
        machine = np.load(path)
        found = [side.detect(machine["train"], machine["test"], seed) for seed in SEEDS]
        np.save(path.with_suffix(f".{type(side).__name__}.npy"), found)
    return {"seconds": seconds, "vus_pr": side.vus_pr(truth, scores)}


def run_side(python, side, folder):
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    command = [python, __file__, "--side", side, "--folder", folder]
    return json.loads(subprocess.check_output(command, env=os.environ | threads))


def compare(peer_python, data_dir, folder):
    from cloudvigil import metrics
    from cloudvigil.data import load_dataset

    truths = {}
    for name, vm in load_dataset("smd", data_dir).by_entity():
        test = vm["split"] == "test"
        truths[name] = vm["label"][test] > 0
        np.savez(folder / f"{name}.npz", train=vm.values[~test], test=vm.values[test])
    ours, theirs = run_side(sys.executable, "ours", folder), run_side(peer_python, "peers", folder)

    met = True
    print(f"{'work':24}{'ours, s':>10}{'peer, s':>10}{'ratio':>8}{'target':>8}")
    for work, seconds in ours["seconds"].items():
        peer, target = theirs["seconds"][work], SPEED_TARGETS[work.split(",")[0]]
        print(f"{work:24}{seconds:10.4f}{peer:10.3f}{peer / seconds:7.0f}x{target:7}x")
        met &= peer / seconds >= target
    disagreement = abs(ours["vus_pr"] - theirs["vus_pr"])
    print(f"VUS-PR differs from TSB-AD's by {disagreement:.1e}")

    quality = {
        side: np.array(
            [
                [metrics.vus_pr(truth, scores) for scores in np.load(folder / f"{name}.{side}.npy")]
                for name, truth in truths.items()
            ]
        )
        for side in ("Ours", "Peers")
    }
    print(f"\nSMD VUS-PR, one map per machine, {len(SEEDS)} seeds")
    for side, table in quality.items():
        halves = f"1st, 3rd, ... machines {table[::2].mean():.3f}, others {table[1::2].mean():.3f}"
        print(f"{side:6}{metrics.estimate(table.mean(axis=0))}  ({halves})")
    lead = metrics.compare(quality["Ours"].mean(axis=1), quality["Peers"].mean(axis=1)).difference
    print(f"Lead, paired by machine: {lead:+.3f}")
    return met and disagreement < 1e-9 and lead.mean >= 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=".peers/bin/python")
    parser.add_argument("--data-dir")
    parser.add_argument("--side", choices=["ours", "peers"], help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(measure(Ours() if options.side == "ours" else Peers(), options.folder)))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(0 if compare(options.peer_python, options.data_dir, Path(scratch)) else 1)
