"""Score and time forecasters beside Chronos on Bitbrains, on one thread.

The protocol: CPU and memory (%) as five-minute means, gaps filled forward, for VMs with 8,000
steps or more and at most 10 % of them missing. Fit once on the first 80 %; from there, forecast 24
steps ahead every 72 steps, from the past alone. Per series, divide the error by the last value's
(skipping series where that is zero), clip to [0.01, 100] and take the geometric mean. The mean
is scored by MSE and the median by MAE. The 1st, 3rd, ... VMs in name order are for tuning and the
others for confirming. A peer's mean is that of its deciles. The peers are slow, so their output
is kept in `--keep` and reused.
"""

import argparse
import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

import cloudvigil as cv
from cloudvigil import metrics
from cloudvigil.core.estimators.forecasts import STATISTICS
from cloudvigil.core.tables.telemetry import concat
from cloudvigil.data import load_dataset
from cloudvigil.experiments.general_protocols.rolling_origin import RollingOrigin

HORIZON, STRIDE, PEER_CONTEXT = 24, 72, 2048
CHRONOS_2, BOLT = "amazon/chronos-2", "amazon/chronos-bolt-small"
OURS, BLEND = "FleetForecaster", "blend"


class Benchmark:
    """Forecasts are arrays of `STATISTICS` by origins (VM after VM) by steps by metrics."""

    def __init__(self, data_dir):
        data = load_dataset("bitbrains", data_dir).select(metrics=["cpu", "memory"])
        self.train, test = RollingOrigin(least_steps=8000).split(data)
        self.data = concat([self.train, test])
        self.truth = cv.create("last-value").fit(self.train).backtest(test, self.train, STRIDE)
        self.counts = np.bincount(self.truth.origins.codes)

    def ours(self, seed):
        """One `forecast` call per origin, each given the whole history again."""
        cv.FleetForecaster(samples=100).fit(self.train.last(100))  # loads the compiled kernels
        started = time.process_time()
        model = cv.FleetForecaster(horizon=HORIZON, seed=seed).fit(self.train)
        fitted = time.process_time()
        found = np.empty((len(STATISTICS), *self.truth.mean.shape))
        firsts, codes = np.cumsum(self.counts) - self.counts, self.data.codes
        for turn in range(self.counts.max()):
            due = turn < self.counts
            seen = self.data.positions < (self.train.lengths + turn * STRIDE)[codes]
            forecast = model.forecast(self.data.take(seen & due[codes]))
            found[:, firsts[due] + turn] = [getattr(forecast, name) for name in STATISTICS]
        print(f"Fitting took {fitted - started:.1f} CPU s.")
        return found, time.process_time() - started

    def peer(self, name, keep):
        found, seconds = [], 0.0
        for code, (vm, rows) in enumerate(self.data.by_entity()):
            path = keep / Path(name).name / f"{vm}.npz"
            if not path.exists():
                stops = self.train.lengths[code] + STRIDE * np.arange(self.counts[code])
                run_peer(name, [rows.values[at - PEER_CONTEXT : at].T for at in stops], path)
            saved = np.load(path)
            # Bolt's quantiles end at 0.1 and 0.9, so its interval is one of 80 %.
            wanted = 0.5, 0.05, 0.95, *np.arange(1, 10) / 10
            picks = [np.abs(saved["levels"] - level).argmin() for level in wanted]
            quantiles = np.moveaxis(saved["quantiles"], -1, 0)
            found.append([quantiles[picks[3:]].mean(axis=0), *quantiles[picks[:3]]])
            seconds += saved["seconds"]
        return np.concatenate(found, axis=1), seconds

    def scores(self, found):
        forecasts = dict(zip(STATISTICS, found, strict=True))
        return metrics.series_scores(replace(self.truth, **forecasts))


@cache
def pipeline(name):
    from chronos import BaseChronosPipeline

    return BaseChronosPipeline.from_pretrained(name, device_map="cpu")


def run_peer(name, pasts, path):
    """Save one VM's quantiles, as origins x steps x metrics x levels, and their CPU time."""
    model, pasts = pipeline(name), torch.tensor(np.stack(pasts), dtype=torch.float32)
    started = time.process_time()
    if name == BOLT:
        found = model.predict(pasts.flatten(0, 1), HORIZON).unflatten(0, pasts.shape[:2])
    else:
        found = torch.stack(model.predict(pasts, HORIZON, batch_size=8))
    seconds = time.process_time() - started
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, quantiles=found.permute(0, 3, 1, 2), levels=model.quantiles, seconds=seconds)


def compare(benchmark, keep, seed):
    """Print the tables, and return whether every target is met."""
    runs = {OURS: benchmark.ours(seed)} | {p: benchmark.peer(p, keep) for p in (CHRONOS_2, BOLT)}
    (ours, our_seconds), (theirs, their_seconds) = runs[OURS], runs[CHRONOS_2]
    runs[BLEND] = (ours + np.maximum(theirs, 0)) / 2, our_seconds + their_seconds
    scores = {
        name: benchmark.scores(found).drop(columns="mae") for name, (found, _) in runs.items()
    }
    vms = list(benchmark.data.entities)
    for title, part in {"Tuning": vms[::2], "Confirming": vms[1::2], "All": vms}.items():
        table = pd.DataFrame(
            {name: metrics.fleet_scores(s.loc[part]) for name, s in scores.items()}
        )
        print(f"\n{title} VMs ({len(part)})\n{table.T.round(3)}")
        for name in (OURS, BLEND):
            logs = np.log(scores[name] / scores[CHRONOS_2]).loc[part].filter(like="relative")
            for measure, by_vm in logs.groupby("entity").mean().items():
                lead = metrics.estimate(by_vm)
                mean, low, high = np.exp([lead.mean, lead.low, lead.high])
                print(f"{name} over Chronos-2, {measure}: {mean:.3f} ({low:.3f} to {high:.3f})")
    print("\nCPU s:", ", ".join(f"{name} {seconds:.0f}" for name, (_, seconds) in runs.items()))

    errors = table.drop("coverage")
    targets = {
        "no worse than Chronos-2": (errors[OURS] <= errors[CHRONOS_2]).all(),
        "a tenth of its CPU time": our_seconds <= their_seconds / 10,
        "10 % below Chronos-Bolt": (errors[OURS] <= 0.9 * errors[BOLT]).all(),
        "the blend ahead of Chronos-2": (errors[BLEND] < errors[CHRONOS_2]).all(),
        "coverage of 87 to 93 %": 0.87 <= table.loc["coverage", OURS] <= 0.93,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED':7}{target}")
    return all(targets.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    parser.add_argument("--keep", type=Path, default=Path(".peers/forecasts"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        sys.exit(0 if compare(Benchmark(options.data_dir), options.keep, options.seed) else 1)
