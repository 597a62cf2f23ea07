"""Do five marked incidents help FleetDetector on the rows after them?

python scripts/scorer/marks.py [SET ...] [--work runs/scorer]

On each machine with at least seven incidents, both fits see the rows up to the fifth, and one gets
their labels. The scorer was trained without the set.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from evaluate import detector_without

from cloudvigil.core.tables.labels import Labels
from cloudvigil.data import load_dataset
from cloudvigil.metrics import runs, vus_pr

MARKED = 5


def compare(detector, vm):
    faulty = Labels.parse(vm["label"]).faulty
    starts, stops = runs(faulty)
    if len(starts) < MARKED + 2:
        return None
    early = np.arange(len(vm)) < (stops[MARKED - 1] + starts[MARKED]) // 2
    past, later = vm.take(early), vm.take(~early)
    given = {"without": None, "with": np.where(faulty[early], 1, np.nan)}
    return {
        name: vus_pr(faulty[~early], detector.fit(past, labels).score(later, past).values)
        for name, labels in given.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["smd", "asd"])
    parser.add_argument("--work", type=Path, default=Path("runs/scorer"))
    options = parser.parse_args()
    for name in options.sets:
        detector = detector_without(name, options.work)
        found = (compare(detector, vm) for _, vm in load_dataset(name).by_entity())
        areas = pd.DataFrame(filter(None, found))
        wins = (areas["with"] > areas["without"]).sum()
        print(name, areas.mean().round(3).to_dict(), f"better on {wins} of {len(areas)} machines")
