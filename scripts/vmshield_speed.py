"""Time VMShield's four stages on a stream, and its clustering on a million windows.

OMP_NUM_THREADS=1 python scripts/vmshield_speed.py [ticks] [clustering]
"""

import sys
import tracemalloc
from time import process_time

import numpy as np

import cloudvigil as cv
from cloudvigil.experiments.papers.vmshield.mitigation import ATTACKS
from cloudvigil.experiments.papers.vmshield.protocols import copies
from cloudvigil.vmshield import DensityClustering, VMShield

HISTORY = 30


def ticks():
    """The median CPU time of a tick, from a new row of each VM to the decisions."""
    data = cv.simulate(faults=ATTACKS, fault_share=0.1, clean_share=0)
    started = process_time()
    model = VMShield().fit(data, "label")
    print(f"Fitting {len(data):,} rows: {process_time() - started:.1f} s")
    for vms, count in ((1, 300), (1000, 10)):
        fleet = copies(data.last(HISTORY + count), vms)
        packed = [fleet.take(fleet.positions == HISTORY + tick) for tick in range(count)]
        for form, rows in (("Telemetry", packed), ("DataFrame", [t.to_frame() for t in packed])):
            stream, seconds = model.stream(), []
            stream.update(fleet.take(fleet.positions < HISTORY))
            for tick in rows:
                started = process_time()
                stream.decide(tick)
                seconds.append(process_time() - started)
            print(f"A tick of {vms:,} VMs, as a {form}: {1000 * np.median(seconds):.1f} ms")


def clustering():
    """A million latent vectors in eight clusters."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1_000_000, 16))
    points += rng.normal(0, 4, (8, 16))[rng.integers(8, size=len(points))]
    tracemalloc.start()
    started = process_time()
    found = len(DensityClustering().fit(points).clusters)
    seconds, peak = process_time() - started, tracemalloc.get_traced_memory()[1]
    print(f"{found} clusters in {seconds:.1f} s; {peak / 1e6:.0f} MB beyond the points themselves")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("ticks", "clustering"):
        {"ticks": ticks, "clustering": clustering}[name]()
