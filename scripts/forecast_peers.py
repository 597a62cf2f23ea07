"""Score and time `FleetForecaster` beside Chronos-2 on Bitbrains, on one thread.

The data: CPU and memory (%) as five-minute means, gaps filled forward, for VMs with 8,000 steps
or more and at most 10 % of them missing. Two hours ahead: fit once on the first 80 %; from there,
forecast 24 steps ahead every 72 steps, from the past alone. Seven days ahead: hourly means, fitted
on the first 60 %, and 168 steps ahead every 60. Per series, divide the error by the last value's
(skipping series where that is zero), clip to [0.01, 100] and take the geometric mean. The mean is
scored by MSE and the median by MAE. The 1st, 3rd, ... VMs in name order are for tuning and the
others for confirming. Chronos-2's mean is that of its deciles. It is slow, so its output is kept
in `--keep` and reused.
"""

import argparse
import sys
import time
from dataclasses import replace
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

PROTOCOLS = {
    "two-hours": RollingOrigin(horizon=24, stride=72, least_steps=8000),
    "seven-days": RollingOrigin(
        horizon=168, stride=60, least_steps=667, step="1h", train_share=0.6
    ),
}
OURS, TUNED, CHRONOS = "pre-trained", "fine-tuned", "Chronos-2"


class Benchmark:
    """Each method gives `STATISTICS` by origins (VM after VM) by steps by metrics."""

    def __init__(self, data, protocol):
        self.horizon, self.stride = protocol.horizon, protocol.stride
        self.train, self.test = protocol.split(data)
        self.data = concat([self.train, self.test])
        self.truth = self.backtest(cv.create("last-value"))
        self.counts = np.bincount(self.truth.origins.codes)

    def backtest(self, model):
        model = model.clone(horizon=self.horizon).fit(self.train)
        return model.backtest(self.test, self.train, self.stride)

    def baseline(self, name, **settings):
        found = self.backtest(cv.create(name, **settings))
        return np.stack([getattr(found, statistic) for statistic in STATISTICS])

    def ours(self, **settings):
        """One `forecast` call per origin, each given the whole history again."""
        model = cv.FleetForecaster(horizon=self.horizon, **settings).fit(self.train)
        found = np.empty((len(STATISTICS), *self.truth.mean.shape))
        firsts, codes = np.cumsum(self.counts) - self.counts, self.data.codes
        for turn in range(self.counts.max()):
            due = turn < self.counts
            seen = self.data.positions < (self.train.lengths + turn * self.stride)[codes]
            forecast = model.forecast(self.data.take(seen & due[codes]))
            found[:, firsts[due] + turn] = [getattr(forecast, name) for name in STATISTICS]
        return found

    def straight_line(self):
        """Least squares through the whole history, not below 0. It has no interval."""
        lines = []
        for code, (_, vm) in enumerate(self.data.by_entity()):
            for stop in self.train.lengths[code] + self.stride * np.arange(self.counts[code]):
                slope, start = np.polyfit(np.arange(stop), vm.values[:stop], 1)
                lines.append(
                    (start + slope * (stop + np.arange(self.horizon))[:, None]).clip(min=0)
                )
        return np.stack([lines] * len(STATISTICS))

    def scores(self, found):
        forecasts = dict(zip(STATISTICS, found, strict=True))
        return metrics.series_scores(replace(self.truth, **forecasts)).drop(columns="mae")


def timed(work, *arguments, **settings):
    started = time.process_time()
    return work(*arguments, **settings), time.process_time() - started


def chronos(benchmark, path):
    if not path.exists():
        cv.create("chronos-2").fit(range(20)).forecast(range(20))  # loads the weights
        found, seconds = timed(benchmark.baseline, "chronos-2")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, found=found, seconds=seconds)
    return np.load(path)["found"], float(np.load(path)["seconds"])


def compare(name, data, options):
    """Print the tables, and return whether every target is met."""
    benchmark = Benchmark(data, PROTOCOLS[name])
    runs = {OURS: timed(benchmark.ours, seed=options.seed)}
    if name == "seven-days":
        runs["same as last week"] = timed(benchmark.baseline, "seasonal-naive", season=168)
        runs["straight line"] = timed(benchmark.straight_line)
    elif "fine-tuning" not in options.skip:
        runs[TUNED] = timed(benchmark.ours, seed=options.seed, fine_tune=True)
    if "chronos" not in options.skip:
        runs[CHRONOS] = chronos(benchmark, options.keep / f"chronos-2-{name}.npz")

    scores = {model: benchmark.scores(found) for model, (found, _) in runs.items()}
    vms = list(benchmark.data.entities)
    for title, part in {"tuning": vms[::2], "confirming": vms[1::2], "all": vms}.items():
        table = pd.DataFrame({m: metrics.fleet_scores(s.loc[part]) for m, s in scores.items()})
        print(f"\n{name}, {title} VMs ({len(part)})\n{table.T.round(3)}")
        for rival in list(scores)[1:]:
            logs = np.log(scores[OURS] / scores[rival]).loc[part].filter(like="relative")
            for measure, by_vm in logs.groupby("entity").mean().items():
                lead = metrics.estimate(by_vm.dropna())
                mean, low, high = np.exp([lead.mean, lead.low, lead.high])
                print(f"{OURS} over {rival}, {measure}: {mean:.3f} ({low:.3f} to {high:.3f})")
    print("\nCPU s:", ", ".join(f"{model} {seconds:.1f}" for model, (_, seconds) in runs.items()))

    errors = table.drop("coverage")
    targets = {"coverage of 87 to 93 %": 0.87 <= table.loc["coverage", OURS] <= 0.93}
    if name == "two-hours" and CHRONOS in runs:
        targets["no worse than Chronos-2"] = (errors[OURS] <= errors[CHRONOS]).all()
        targets["a hundredth of its CPU time"] = runs[OURS][1] <= runs[CHRONOS][1] / 100
    if TUNED in runs:
        targets["0.44 and 0.61 with fine-tuning"] = (errors[TUNED] <= [0.44, 0.61]).all()
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED':7}{target}")
    return all(targets.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    parser.add_argument("--only", choices=PROTOCOLS)
    parser.add_argument("--skip", nargs="+", choices=["chronos", "fine-tuning"], default=[])
    parser.add_argument("--keep", type=Path, default=Path(".peers/forecasts"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        cv.FleetForecaster().fit(range(99)).forecast(range(99))  # loads the compiled kernels
        data = load_dataset("bitbrains", options.data_dir).select(metrics=["cpu", "memory"])
        met = [compare(name, data, options) for name in PROTOCOLS if options.only in (None, name)]
    sys.exit(0 if all(met) else 1)
