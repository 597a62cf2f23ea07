"""The deep baselines beside TSB-AD's versions: VUS-PR and CPU time on two servers of ASD.

    python scripts/baselines_tsb_ad.py                  run ours, and write the comparison
    python scripts/baselines_tsb_ad.py --peer PYTHON    run TSB-AD's, in that interpreter

TSB-AD needs an environment of its own:

    pip install --no-deps TSB-AD==1.5
    pip install torch==2.13.0 'numpy<2' scikit-learn statsmodels tqdm torchinfo

As in TSB-AD's benchmark, a model is fitted on the training rows and scores all rows. VUS-PR is
taken on the test rows. Both sides use their default settings and one thread.
"""

import argparse
import contextlib
import io
import json
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from time import process_time

import numpy as np
import torch

RESULTS = Path(__file__).parents[1] / "results" / "baselines"
SERVERS, SEEDS = ("omi-1", "omi-3"), range(3)
# TSB-AD has no LSTM autoencoder. Its nearest model is an LSTM encoder and decoder that forecasts.
THEIR_NAMES = {
    "lstm-autoencoder": "LSTMAD",
    "usad": "USAD",
    "tranad": "TranAD",
    "omni-anomaly": "OmniAnomaly",
}


def ours(name, seed, train, everything):
    import cloudvigil as cv

    return cv.create(name, seed=seed, device="cpu").fit(train).score(everything).values


def theirs(name, seed, train, everything):
    from TSB_AD import model_wrapper

    torch.manual_seed(seed)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return getattr(model_wrapper, f"run_{THEIR_NAMES[name]}")(train, everything)


def runs(detect, arrays):
    """Each model's scores and CPU seconds, after a short run that pays for its imports."""
    torch.set_num_threads(1)
    detect("usad", 0, *[arrays[SERVERS[0]][:140]] * 2)
    for seed, server, name in product(SEEDS, SERVERS, THEIR_NAMES):
        started = process_time()
        scores = detect(name, seed, arrays[f"{server}/train"], arrays[server])
        seconds = round(process_time() - started, 2)
        yield {"model": name, "server": server, "seed": seed, "cpu_seconds": seconds}, scores


def runs_in(python, arrays):
    """TSB-AD's `runs`, in another interpreter."""
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **arrays)
        command = [python, __file__, "--arrays", file.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as peer:
            yield from map(json.loads, peer.stdout)
    if peer.returncode:
        sys.exit("TSB-AD failed")


def measure(peer, data_dir):
    import pandas as pd

    from cloudvigil.data import load_dataset
    from cloudvigil.metrics import vus_pr

    servers = dict(load_dataset("asd", data_dir).select(SERVERS).by_entity())
    arrays = {name: vm.values for name, vm in servers.items()}
    arrays |= {f"{name}/train": vm.values[vm["split"] == "train"] for name, vm in servers.items()}
    RESULTS.mkdir(exist_ok=True)
    rows = []
    for row, scores in runs_in(peer, arrays) if peer else runs(ours, arrays):
        vm = servers[row["server"]]
        test = vm["split"] == "test"
        quality = vus_pr(vm["label"][test] > 0, np.array(scores)[test])
        rows.append(row | {"vus_pr": round(quality, 4)})
        pd.DataFrame(rows).to_csv(RESULTS / f"{'tsb-ad' if peer else 'ours'}.csv", index=False)


def comparison():
    """A Markdown table of the means over the servers, with their range over the seeds."""
    import pandas as pd

    lines = ["| Model | VUS-PR | TSB-AD's | CPU seconds | TSB-AD's |", "|---|---|---|---|---|"]
    sides = [pd.read_csv(RESULTS / f"{side}.csv") for side in ("ours", "tsb-ad")]
    for name in THEIR_NAMES:
        both = [side[side["model"] == name].groupby("seed") for side in sides]
        quality = [seeds["vus_pr"].mean() for seeds in both]
        cells = [f"{q.mean():.3f} ({q.min():.3f} to {q.max():.3f})" for q in quality]
        cells += [f"{seeds['cpu_seconds'].mean().mean():.1f}" for seeds in both]
        lines.append(f"| `{name}` | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--data-dir")
    parser.add_argument("--arrays", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.arrays:
        for row, scores in runs(theirs, dict(np.load(options.arrays))):
            print(json.dumps([row, scores.tolist()]), flush=True)
    else:
        measure(options.peer, options.data_dir)
        print(table := comparison())
        (RESULTS / "comparison.md").write_text(table)
