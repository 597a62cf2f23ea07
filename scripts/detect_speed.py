"""Time `FleetDetector` beside MiniSom, one live step of a large fleet, and `cloudvigil detect`.

python scripts/detect_speed.py [machine] [step] [command] [--vms 500] [--days 7]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np
from minisom import MiniSom

import cloudvigil as cv
from cloudvigil.alerting import AlertStream
from cloudvigil.data.csv_files import write_csv


def fleet(vms, steps, metrics, **faults):
    """A simulated fleet at one minute, widened with noisy multiples of its five metrics."""
    data = cv.simulate(vms, steps, step_seconds=60, **faults)
    values = data.values[:, np.arange(metrics) % len(data.metrics)]
    values *= np.random.default_rng(0).lognormal(0, 0.02, values.shape)
    names = tuple(f"{data.metrics[k % 5]}{k // 5 or ''}" for k in range(metrics))
    return replace(data, metrics=names, values=np.ascontiguousarray(values), annotations={})


def machine(_):
    """Fit and score one machine of SMD's size."""
    data = fleet(1, 50_000, 38)
    train, test = data.take(data.positions < 25_000), data.take(data.positions >= 25_000)

    def ours():
        cv.FleetDetector().fit(train).score(test, past=train)

    def peer():
        mean, deviation = train.values.mean(axis=0), train.values.std(axis=0)
        som = MiniSom(13, 13, 38, sigma=3, random_seed=0)
        som.train((train.values - mean) / deviation, len(train))
        scaled = (test.values - mean) / deviation
        np.linalg.norm(scaled - som.quantization(scaled), axis=1)

    mine, theirs = (min(timeit.repeat(run, number=1, repeat=3)) for run in (ours, peer))
    print(f"One machine: {mine:.2f} s, MiniSom {theirs:.2f} s ({theirs / mine:.1f}x)")


def step(_):
    """Score and alert on one new row of each of 10,000 VMs."""
    data = fleet(10_000, 70, 8, faults=[])
    stream = AlertStream(cv.FleetDetector().fit(data.take(data.positions < 64)))
    rows = iter([data.take(data.positions == row) for row in range(64, 70)])
    seconds = timeit.repeat(lambda: stream.update(next(rows)), number=1, repeat=6)
    print(f"One step of 10,000 VMs: {np.median(seconds[1:]):.2f} s, the first {seconds[0]:.2f} s")


def command(options):
    """From CSV to report, in a process of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        export = Path(scratch, "export.csv")
        # Made in a child too, since a process starts with its parent's peak memory.
        size = ["--vms", str(options.vms), "--days", str(options.days)]
        subprocess.run([sys.executable, __file__, "--write", export, *size], check=True)
        detect = [
            sys.executable,
            "-m",
            "cloudvigil",
            "detect",
            export,
            "--out",
            options.out or scratch,
        ]
        started = perf_counter()
        usage = os.wait4(subprocess.Popen(detect).pid, 0)[2]
        seconds, size = perf_counter() - started, export.stat().st_size
    print(
        f"{size / 1e6:.0f} MB of CSV to a report: {seconds:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"
    )


if __name__ == "__main__":
    parts = {run.__name__: run for run in (command, machine, step)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--vms", type=int, default=500)
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--out", help="Keep the report here.")
    parser.add_argument("--write", type=Path, help="Only write the CSV, to this path.")
    options = parser.parse_args()
    if options.write:
        data = fleet(options.vms, options.days * 1440, 8, fault_share=0.005)
        write_csv(data.to_frame().sort_values("time", kind="stable"), options.write)
    else:
        for part in options.parts:
            parts[part](options)
