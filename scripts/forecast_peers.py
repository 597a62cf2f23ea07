"""Score and time forecasters beside Chronos on Bitbrains, on one thread.

The protocol: CPU and memory (%) as five-minute means, gaps filled forward, for VMs with 8,000
steps or more and at most 10 % of them missing. Fit once on the first 80 %; from there, forecast 24
steps ahead every 72 steps, from the past alone. Per series, divide the error by the last value's
(skipping series where that is zero), clip to [0.01, 100] and take the geometric mean. The mean
is scored by MSE and the median by MAE. The 1st, 3rd, ... VMs in name order are for tuning and the
others for confirming. The peers are slow, so their output is kept in `--keep` and reused.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from cloudvigil.data import load_dataset
from cloudvigil.preprocessing import to_grid

HORIZON, STRIDE, TRAIN_SHARE, PEER_CONTEXT = 24, 72, 0.8, 2048
PEERS = ("amazon/chronos-2", "amazon/chronos-bolt-small")


def bitbrains(data_dir):
    grid = to_grid(load_dataset("bitbrains", data_dir).select(metrics=["cpu", "memory"]), "5min")
    return {
        name: pd.DataFrame(vm.values).ffill().bfill().to_numpy()
        for name, vm in sorted(grid.by_entity())
        if len(vm) >= 8000 and np.isnan(vm.values).any(axis=1).mean() <= 0.1
    }


def origins(rows):
    return range(int(TRAIN_SHARE * rows), rows - HORIZON + 1, STRIDE)


def run_peer(name, fleet, keep):
    """Save each VM's quantiles, as origins x steps x metrics x levels, and their CPU time."""
    import torch
    from chronos import BaseChronosPipeline

    torch.set_num_threads(1)
    pipeline = BaseChronosPipeline.from_pretrained(name, device_map="cpu")
    for vm, values in fleet.items():
        path = keep / Path(name).name / f"{vm}.npz"
        if path.exists():
            continue
        started = time.process_time()
        pasts = np.stack([values[at - PEER_CONTEXT : at].T for at in origins(len(values))])
        pasts = torch.tensor(pasts, dtype=torch.float32)
        if "bolt" in name:
            found = pipeline.predict(pasts.flatten(0, 1), HORIZON).unflatten(0, pasts.shape[:2])
        else:
            found = torch.stack(pipeline.predict(pasts, HORIZON, batch_size=8))
        seconds = time.process_time() - started
        path.parent.mkdir(parents=True, exist_ok=True)
        quantiles = found.permute(0, 3, 1, 2).numpy()
        np.savez(path, quantiles=quantiles, levels=pipeline.quantiles, seconds=seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    parser.add_argument("--keep", type=Path, default=Path(".peers/forecasts"))
    options = parser.parse_args()
    fleet = bitbrains(options.data_dir)
    print(len(fleet), "VMs", flush=True)
    for peer in PEERS:
        run_peer(peer, fleet, options.keep)
